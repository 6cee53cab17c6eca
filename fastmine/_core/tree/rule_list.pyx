"""Shortening an ordered list of rules, on bit sets of the rows that pass each test."""

cimport cython
from cython.parallel cimport prange
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t

from fastmine._core.common.bits cimport lowest_bit
from fastmine._core.common.matrix cimport Matrix, as_matrix
from fastmine._core.common.memory cimport reserve
from fastmine._core.tree.nodes cimport Node, Term, goes_left

import numpy as np

from fastmine._core.threads import allow_interrupt

cdef Py_ssize_t RULES_AT_ONCE = 256     # between two checks for Ctrl-C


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
    int32_t label
    Py_ssize_t first_claim
    double saving

cdef struct RowBits:  # some of the rows of one word
    Py_ssize_t word
    uint64_t rows

cdef struct Match:  # of a word in which some row fails no more than one premise
    Py_ssize_t word
    uint64_t failed, failed_twice


@cython.final
cdef class ListSearch:
    """Shortens lists of rules on labelled rows. It is fastest if a rule's rows are adjacent.

    A rule is a list of premises and a label. A premise is the index i of a test in `passed` that a
    row must pass, or ~i for one that it must fail. A word holds the bits of 64 rows.
    """

    cdef const uint64_t[:, ::1] passed
    cdef const uint64_t[:, :, ::1] uniform  # [all 0 or all 1, test]: a bit for each such word
    cdef const int32_t[::1] labels
    cdef Py_ssize_t n_classes, n_words, n_matches
    cdef const double[::1] weights
    cdef const double* costs  # [true, predicted]
    cdef uint64_t* padding    # by word: the bits beyond the last row
    cdef uint64_t* unclaimed
    cdef Match* matches       # of the present rule
    cdef RowBits* claims
    cdef int32_t* fallback    # by row: what the rules below the present one decide
    cdef list keep

    def __init__(self, passed, labels, n_classes, weights, costs):
        cdef const double[:, ::1] matrix = 1 - np.eye(n_classes) if costs is None else costs
        cdef Py_ssize_t n = len(labels), n_words = passed.shape[1]
        self.passed, self.labels, self.weights, self.keep = passed, labels, weights, [matrix]
        self.n_classes, self.n_words, self.costs = n_classes, n_words, &matrix[0, 0]
        uniform = np.zeros((2, len(passed), (n_words + 63) // 64 * 64), dtype=bool)
        uniform[0, :, :n_words], uniform[1, :, :n_words] = passed == 0, passed == ~np.uint64(0)
        self.uniform = np.packbits(uniform, axis=2, bitorder="little").view("<u8")
        self.padding = <uint64_t*>reserve(self.keep, 2 * n_words * sizeof(uint64_t))
        self.padding[n_words - 1] = ~<uint64_t>1 << (n - 1) % 64
        self.unclaimed = self.padding + n_words
        self.matches = <Match*>reserve(self.keep, n_words * sizeof(Match))
        self.claims = <RowBits*>reserve(self.keep, n * sizeof(RowBits))
        self.fallback = <int32_t*>reserve(self.keep, n * sizeof(int32_t))

    def sweep(self, list rules, double rule_penalty, double premise_penalty):
        """From the last rule up, drop each premise and rule that saves no more than its penalty.

        The default is the cheapest class for the rows that no rule covers. Returns the rules that
        are left, the cost that each saves, and the cost of the list.
        """
        cdef Py_ssize_t[::1] pool = np.array([p for own, _ in rules for p in own] + [0], np.intp)
        cdef list keep = []
        cdef Draft* drafts = <Draft*>reserve(keep, (len(rules) + 1) * sizeof(Draft))
        cdef Py_ssize_t n = len(rules), used = 0, last, i, row
        cdef double cost = 0
        for i, (premises, label) in enumerate(rules):
            drafts[i] = Draft(&pool[used], len(premises), label, 0, 0)
            used += len(premises)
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
            ([p for p in drafts[i].premises[:drafts[i].n_premises]], drafts[i].label) for i in kept
        ]
        return rules, [drafts[i].saving for i in kept], cost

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
        cdef int32_t label, default = 0
        cdef double saving, best = -INFINITY
        for row in range(self.labels.shape[0]):
            self.fallback[row] = 0
        for label in range(self.n_classes):
            saving = 0
            for word in range(self.n_words):
                saving += self.saving(word, self.unclaimed[word], label)
            if saving > best:
                default, best = label, saving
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
        for k in range(self.n_matches):
            word, rows = self.matches[k].word, ~self.matches[k].failed
            draft.saving += self.saving(word, rows & self.unclaimed[word], draft.label)
        for k in range(self.n_matches if draft.saving > rule_penalty else 0):
            word, rows = self.matches[k].word, ~self.matches[k].failed
            while rows:
                self.fallback[64 * word + lowest_bit(rows)] = draft.label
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
                    saving += self.saving(word, near, draft.label)
                if saving > best:
                    weakest, best = i, saving
            if best < -penalty:
                return
            draft.n_premises -= 1
            for i in range(weakest, draft.n_premises):
                draft.premises[i] = draft.premises[i + 1]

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

    cdef inline double cost(self, Py_ssize_t row, int32_t decision) noexcept nogil:
        return self.costs[self.labels[row] * self.n_classes + decision]

    cdef inline double saving(self, Py_ssize_t word, uint64_t rows, int32_t label) noexcept nogil:
        """The cost that predicting `label` saves on some rows, compared with their fallback."""
        cdef double total = 0
        cdef Py_ssize_t row
        while rows:
            row = 64 * word + lowest_bit(rows)
            total += self.weights[row] * (
                self.cost(row, self.fallback[row]) - self.cost(row, label)
            )
            rows &= rows - 1
        return total
