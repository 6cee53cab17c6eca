"""Shortening an ordered list of rules, on bit sets of the rows that pass each test."""

cimport cython
from cython.parallel cimport prange
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

from fastmine._core.common.bits cimport lowest_bit
from fastmine._core.common.matrix cimport Matrix, as_matrix
from fastmine._core.common.memory cimport reserve
from fastmine._core.tree.nodes cimport Node, Term, goes_left

import numpy as np

from fastmine._core.threads import allow_interrupt

cdef enum:
    RULES_AT_ONCE = 256     # between two checks for Ctrl-C
    NO_PREMISE = -1


def pass_bits(
    const Node[::1] tests, const Term[::1] terms, values, const int64_t[::1] rows, int n_threads
):
    """For each test, one bit for each of `rows`: whether it goes left."""
    cdef Matrix X = as_matrix(values)
    cdef const Term* pool = &terms[0] if terms.shape[0] else NULL
    cdef Py_ssize_t n = rows.shape[0], n_words = (n + 63) // 64, word, test, i
    cdef uint64_t bits
    passed = np.empty((tests.shape[0], n_words), dtype=np.uint64)
    cdef uint64_t[:, ::1] out = passed
    for word in prange(n_words, nogil=True, num_threads=n_threads, schedule="static"):
        for test in range(tests.shape[0]):
            bits = 0
            for i in range(min(64, n - 64 * word)):
                bits = bits | <uint64_t>goes_left(&tests[test], pool, &X, rows[64 * word + i]) << i
            out[test, word] = bits
    return passed


cdef struct Draft:
    Py_ssize_t* premises
    Py_ssize_t n_premises
    int32_t decision
    Py_ssize_t first_claim
    double saving

cdef struct RowBits:  # some of the rows of one word
    Py_ssize_t word
    uint64_t rows

cdef struct Match:  # of a word in which some row fails no more than one premise
    Py_ssize_t word
    uint64_t failed, failed_twice


cdef Draft* _drafts(list keep, list rules) except NULL:
    """The rules and one draft that marks their end. Each has room for one more premise."""
    cdef Py_ssize_t[::1] pool = np.array([p for own, _ in rules for p in (*own, 0)], np.intp)
    cdef Draft* drafts = <Draft*>reserve(keep, (len(rules) + 1) * sizeof(Draft))
    cdef Py_ssize_t used = 0, i
    keep.append(pool)
    for i, (premises, decision) in enumerate(rules):
        drafts[i] = Draft(&pool[used], len(premises), decision, 0, 0)
        used += len(premises) + 1
    return drafts


@cython.final
cdef class ListSearch:
    """Shortens lists of rules on labelled rows. It is fastest if a rule's rows are adjacent.

    A rule is a list of premises and a decision. A premise is the index i of a test in `passed` that
    a row must pass, or ~i for one that it must fail. A word holds the bits of 64 rows. With
    `amounts`, the rows have those numbers in place of labels. The first `n_offered` tests may be
    added to any rule. A premise's penalty is multiplied by its test's entry in `sizes`.
    """

    cdef const uint64_t[:, ::1] passed
    cdef const uint64_t[:, :, ::1] uniform  # [all 0 or all 1, test]: a bit for each such word
    cdef const int32_t[::1] labels
    cdef const uint8_t[:, ::1] offered      # by row: a bit for each offered test that it passes
    cdef Py_ssize_t n_decisions, n_words, n_matches, n_offered
    cdef const double[::1] weights, sizes
    cdef const double* amounts
    cdef const double* costs  # [label, decision]; or with amounts, each decision's number
    cdef double* by_byte      # [byte of `offered`, its value]: the saving of such rows
    cdef double* by_test      # twice over the offered tests: the saving of the rows that pass
    cdef uint64_t* padding    # by word: the bits beyond the last row
    cdef uint64_t* unclaimed
    cdef Match* matches       # of the present rule
    cdef RowBits* claims
    cdef int32_t* fallback    # by row: what the rules below the present one decide
    cdef list keep

    def __init__(
        self, passed, labels, weights, const double[::1] amounts=None, n_offered=0, sizes=None
    ):
        cdef Py_ssize_t n = len(labels), n_words = passed.shape[1], n_bytes = (n_offered + 7) // 8
        self.passed, self.labels, self.weights, self.keep = passed, labels, weights, [amounts]
        self.n_words, self.n_offered = n_words, n_offered
        self.sizes = np.ones(len(passed)) if sizes is None else sizes
        if amounts is not None:
            self.amounts = &amounts[0]
        if n_offered:
            bits = np.unpackbits(passed[:n_offered].view("u1"), axis=1, bitorder="little")
            self.offered = np.ascontiguousarray(np.packbits(bits, axis=0, bitorder="little").T)
            self.by_byte = <double*>reserve(self.keep, n_bytes * 256 * sizeof(double))
            self.by_test = <double*>reserve(self.keep, 2 * n_offered * sizeof(double))
        uniform = np.zeros((2, len(passed), (n_words + 63) // 64 * 64), dtype=bool)
        uniform[0, :, :n_words], uniform[1, :, :n_words] = passed == 0, passed == ~np.uint64(0)
        self.uniform = np.packbits(uniform, axis=2, bitorder="little").view("<u8")
        self.padding = <uint64_t*>reserve(self.keep, 2 * n_words * sizeof(uint64_t))
        self.padding[n_words - 1] = ~<uint64_t>1 << (n - 1) % 64
        self.unclaimed = self.padding + n_words
        self.matches = <Match*>reserve(self.keep, n_words * sizeof(Match))
        self.claims = <RowBits*>reserve(self.keep, n * sizeof(RowBits))
        self.fallback = <int32_t*>reserve(self.keep, n * sizeof(int32_t))

    def sweep(
        self, list rules, const double[:, ::1] costs, double rule_penalty, double premise_penalty
    ):
        """From the last rule up, drop each premise and rule that saves no more than its penalty.

        A rule may also gain one offered test, beside its premises or in place of one. `costs` has a
        row for each label, or one row of the numbers that the decisions stand for. The default is
        the cheapest decision for the rows that no rule covers. Returns the rules that are left,
        the cost that each saves, and the cost of the list.
        """
        cdef list keep = []
        cdef Draft* drafts = _drafts(keep, rules)
        cdef Py_ssize_t n = len(rules), last, i, row
        cdef double cost = 0
        self.costs, self.n_decisions = &costs[0, 0], costs.shape[1]
        with nogil:
            self.claim(drafts, n)
            self.choose_default()
        for last in range(n, 0, -RULES_AT_ONCE):
            with nogil:
                for i in range(last - 1, max(last - RULES_AT_ONCE, 0) - 1, -1):
                    self.review(drafts + i, rule_penalty, premise_penalty)
            allow_interrupt()
        for row in range(self.labels.shape[0]):
            cost += self.weights[row] * self.cost(row, self.fallback[row])
        kept = [i for i in range(n) if drafts[i].saving > rule_penalty]
        rules = [
            ([p for p in drafts[i].premises[:drafts[i].n_premises]], drafts[i].decision)
            for i in kept
        ]
        return rules, [drafts[i].saving for i in kept], cost

    def apply(self, list rules):
        """By row, the position of the first rule that holds, or the number of rules."""
        cdef list keep = []
        cdef Draft* drafts = _drafts(keep, rules)
        cdef Py_ssize_t n = len(rules), i, k
        cdef uint64_t rows
        fired = np.full(self.labels.shape[0], n, dtype=np.int32)
        cdef int32_t[::1] out = fired
        with nogil:
            self.claim(drafts, n)
            for i in range(n):
                for k in range(drafts[i].first_claim, drafts[i + 1].first_claim):
                    rows = self.claims[k].rows
                    while rows:
                        out[64 * self.claims[k].word + lowest_bit(rows)] = i
                        rows &= rows - 1
        return fired

    cdef void claim(self, Draft* drafts, Py_ssize_t n) noexcept nogil:
        """Record the rows for which each rule is the first to hold. Draft n marks the end."""
        cdef Py_ssize_t i, k, word, n_claims = 0
        cdef uint64_t rows
        for word in range(self.n_words):
            self.unclaimed[word] = ~self.padding[word]
        for i in range(n):
            drafts[i].first_claim = n_claims
            self.match(drafts + i)
            for k in range(self.n_matches):
                word = self.matches[k].word
                rows = self.unclaimed[word] & ~self.matches[k].failed
                if rows:
                    self.unclaimed[word] ^= rows
                    self.claims[n_claims], n_claims = RowBits(word, rows), n_claims + 1
        drafts[n].first_claim = n_claims

    cdef void choose_default(self) noexcept nogil:
        cdef Py_ssize_t word, row
        cdef int32_t decision, default = 0
        cdef double saving, best = -INFINITY
        for row in range(self.labels.shape[0]):
            self.fallback[row] = 0
        for decision in range(self.n_decisions):
            saving = 0
            for word in range(self.n_words):
                saving += self.saving(word, self.unclaimed[word], decision)
            if saving > best:
                default, best = decision, saving
        for row in range(self.labels.shape[0]):
            self.fallback[row] = default

    cdef void review(
        self, Draft* draft, double rule_penalty, double premise_penalty
    ) noexcept nogil:
        """Shorten one rule, and if it is worth keeping, make it the fallback of its rows."""
        cdef Py_ssize_t k, word
        cdef uint64_t rows
        for k in range(draft.first_claim, draft[1].first_claim):
            self.unclaimed[self.claims[k].word] |= self.claims[k].rows
        self.shorten(draft, premise_penalty)
        if self.n_offered and self.exchange(draft, premise_penalty):
            self.shorten(draft, premise_penalty)
        for k in range(self.n_matches):
            word, rows = self.matches[k].word, ~self.matches[k].failed
            draft.saving += self.saving(word, rows & self.unclaimed[word], draft.decision)
        for k in range(self.n_matches if draft.saving > rule_penalty else 0):
            word, rows = self.matches[k].word, ~self.matches[k].failed
            while rows:
                self.fallback[64 * word + lowest_bit(rows)] = draft.decision
                rows &= rows - 1

    cdef void shorten(self, Draft* draft, double penalty) noexcept nogil:
        """Drop premises, the least useful first. `matches` then describes the shorter rule."""
        cdef Py_ssize_t word, i, k, weakest
        cdef uint64_t near
        cdef double saving, best
        while True:
            self.match(draft)
            weakest, best = -1, -INFINITY
            for i in range(draft.n_premises):
                saving = 0
                for k in range(self.n_matches):
                    # The rows that only this premise keeps out.
                    word = self.matches[k].word
                    near = self.unclaimed[word] & ~self.matches[k].failed_twice
                    near &= self.failing(draft.premises[i], word)
                    saving += self.saving(word, near, draft.decision)
                saving += penalty * self.size(draft.premises[i])
                if saving > best:
                    weakest, best = i, saving
            if best < 0:
                return
            draft.n_premises -= 1
            for i in range(weakest, draft.n_premises):
                draft.premises[i] = draft.premises[i + 1]

    cdef bint exchange(self, Draft* draft, double penalty) noexcept nogil:
        """Add the offered test that saves most, beside the premises or in place of one."""
        cdef double* covered = self.by_test
        cdef double* near = self.by_test + self.n_offered
        cdef double present = self.savings_by_test(draft, NO_PREMISE, covered)
        cdef double best = present + penalty / 4, total, passing, refund, gain
        cdef Py_ssize_t place = NO_PREMISE, premise = 0, i, test
        for i in range(draft.n_premises + 1):
            total, refund = present, 0
            memset(near, 0, self.n_offered * sizeof(double))
            if i < draft.n_premises:
                total += self.savings_by_test(draft, i, near)
                refund = self.size(draft.premises[i])
            for test in range(self.n_offered):
                passing = covered[test] + near[test]
                gain = max(passing, total - passing) - penalty * (self.sizes[test] - refund)
                if gain > best:
                    best = gain
                    place, premise = i, test if passing >= total - passing else ~test
        if place != NO_PREMISE:
            draft.premises[place] = premise
            draft.n_premises += place == draft.n_premises
        return place != NO_PREMISE

    cdef double savings_by_test(self, Draft* draft, Py_ssize_t failed, double* out) noexcept nogil:
        """What the rule would save on the rows that fail just that premise, or that fail none.

        `out` gets the part of it that is on the rows which pass each offered test.
        """
        cdef Py_ssize_t n_bytes = self.offered.shape[1], k, word, row, byte, test, value
        cdef double total = 0, saving
        cdef uint64_t rows
        memset(self.by_byte, 0, n_bytes * 256 * sizeof(double))
        for k in range(self.n_matches):
            word, rows = self.matches[k].word, ~self.matches[k].failed
            if failed != NO_PREMISE:
                rows = ~self.matches[k].failed_twice & self.failing(draft.premises[failed], word)
            rows &= self.unclaimed[word]
            while rows:
                row = 64 * word + lowest_bit(rows)
                saving = self.row_saving(row, draft.decision)
                total += saving
                for byte in range(n_bytes):
                    self.by_byte[256 * byte + self.offered[row, byte]] += saving
                rows &= rows - 1
        for test in range(self.n_offered):
            saving = 0
            for value in range(256):
                saving += self.by_byte[256 * (test >> 3) + value] * (value >> (test & 7) & 1)
            out[test] = saving
        return total

    cdef void match(self, const Draft* draft) noexcept nogil:
        """List the words in which some row fails at most one premise.

        Each premise removes words from the list, so the later ones have few left to read.
        """
        cdef Match* matches = self.matches
        cdef Match match
        cdef uint64_t rows
        cdef uint64_t once, twice
        cdef Py_ssize_t n = 0, n_left, i, k, word, premise
        for k in range(self.uniform.shape[2]):    # first by whole words, 64 at a time
            once = twice = ~<uint64_t>1 << min(self.n_words - 1 - 64 * k, 63)
            for i in range(draft.n_premises):
                premise = draft.premises[i]
                rows = self.uniform[0, premise, k] if premise >= 0 else self.uniform[1, ~premise, k]
                once, twice = once | rows, twice | once & rows
            while ~twice:
                word = 64 * k + lowest_bit(~twice)
                matches[n], n = Match(word, self.padding[word], self.padding[word]), n + 1
                twice |= twice + 1
        for i in range(draft.n_premises):
            n_left = 0
            for k in range(n):
                match = matches[k]
                rows = self.failing(draft.premises[i], match.word)
                match.failed_twice |= match.failed & rows
                match.failed |= rows
                matches[n_left] = match
                n_left += ~match.failed_twice != 0
            n = n_left
        self.n_matches = n

    cdef inline uint64_t failing(self, Py_ssize_t premise, Py_ssize_t word) noexcept nogil:
        return ~self.passed[premise, word] if premise >= 0 else self.passed[~premise, word]

    cdef inline double size(self, Py_ssize_t premise) noexcept nogil:
        return self.sizes[max(premise, ~premise)]

    cdef inline double cost(self, Py_ssize_t row, int32_t decision) noexcept nogil:
        if self.amounts:
            return (self.amounts[row] - self.costs[decision]) ** 2
        return self.costs[self.labels[row] * self.n_decisions + decision]

    cdef inline double row_saving(self, Py_ssize_t row, int32_t decision) noexcept nogil:
        return self.weights[row] * (self.cost(row, self.fallback[row]) - self.cost(row, decision))

    cdef inline double saving(
        self, Py_ssize_t word, uint64_t rows, int32_t decision
    ) noexcept nogil:
        """The cost that a decision saves on some rows, compared with their fallback."""
        cdef double total = 0
        while rows:
            total += self.row_saving(64 * word + lowest_bit(rows), decision)
            rows &= rows - 1
        return total
