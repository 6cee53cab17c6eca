"""Shortening an ordered list of rules, on bit sets of the rows that pass each test."""

cimport cython
from cython.parallel cimport prange
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t

from fastmine._core.bits cimport lowest_bit
from fastmine._core.matrix cimport Matrix, as_matrix
from fastmine._core.nodes cimport Node, Term, cost_of, goes_left

import numpy as np

from fastmine._core.threads import allow_interrupt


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


@cython.final
cdef class ListSearch:
    """Improves lists of rules on some labelled rows.

    A rule is a list of premises and a label. A premise is a line of `passed` where it must be set,
    or its complement ~line where it must not.
    """

    cdef const uint64_t[:, ::1] passed
    cdef const int32_t[::1] labels
    cdef Py_ssize_t n_classes
    cdef const double[::1] weights
    cdef const double[:, ::1] costs
    cdef uint64_t[::1] all_rows, failed, failed_twice
    cdef int32_t[::1] fallback      # by row: what the rules below the present one decide

    def __init__(self, passed, labels, n_classes, weights, costs):
        self.n_classes, self.fallback = n_classes, np.empty(len(labels), dtype=np.int32)
        self.passed, self.labels, self.weights, self.costs = passed, labels, weights, costs
        in_range = np.arange(64 * passed.shape[1]) < len(labels)
        self.all_rows = np.packbits(in_range, bitorder="little").view("<u8").astype(np.uint64)
        self.failed, self.failed_twice = np.empty((2, passed.shape[1]), dtype=np.uint64)

    def sweep(self, list rules, double rule_price, double premise_price):
        """From the last rule up, drop each premise and rule that saves no more than its price.

        The default is the cheapest class for the rows that no rule claims. Returns the rules that
        are left, what each saves, and the cost of the list.
        """
        cdef Py_ssize_t n_words = self.passed.shape[1], word, row
        cdef uint64_t[::1] unclaimed = np.array(self.all_rows)
        cdef double saving, cost = 0
        claims = []
        for premises, _ in rules:
            self.match(premises)
            claim = ~np.asarray(self.failed) & unclaimed
            words = claim.nonzero()[0]
            claims.append((words, claim[words]))
            for word in range(n_words):
                unclaimed[word] &= self.failed[word]

        self.fallback[:] = 0
        self.fallback[:] = np.argmax([self.saving(unclaimed, c) for c in range(self.n_classes)])
        kept, savings = [], []
        for (premises, label), (words, claim) in zip(reversed(rules), reversed(claims)):
            np.asarray(unclaimed)[words] |= claim
            premises = self.shorten(list(premises), label, unclaimed, premise_price)
            saving = self.saving(~np.asarray(self.failed) & unclaimed, label)
            if saving > rule_price:
                kept.append((premises, label))
                savings.append(saving)
                self.decide(label)
            allow_interrupt()
        for row in range(self.labels.shape[0]):
            cost += self.weights[row] * cost_of(self.costs, self.labels[row], self.fallback[row])
        return kept[::-1], savings[::-1], cost

    cdef list shorten(self, list premises, int32_t label, uint64_t[::1] reaching, double price):
        """Drop premises, the least useful first. Leaves the shorter rule matched."""
        cdef Py_ssize_t word, i, weakest
        cdef const uint64_t* line
        cdef uint64_t flip, near
        cdef double saving, best
        while True:
            self.match(premises)
            weakest, best = -1, -INFINITY
            for i in range(len(premises)):
                line = self.line(premises[i], &flip)
                saving = 0
                for word in range(reaching.shape[0]):
                    # The rows that only this premise keeps out.
                    near = reaching[word] & ~self.failed_twice[word] & (line[word] ^ flip)
                    if near:
                        saving += self.word_saving(word, near, label)
                if saving > best:
                    weakest, best = i, saving
            if best < -price:
                return premises
            del premises[weakest]

    cdef const uint64_t* line(self, Py_ssize_t premise, uint64_t* flip) noexcept:
        """`line ^ flip` has the rows that fail the premise."""
        flip[0] = ~<uint64_t>0 if premise >= 0 else 0
        return &self.passed[premise if premise >= 0 else ~premise, 0]

    cdef match(self, list premises):
        cdef uint64_t* failed = &self.failed[0]
        cdef uint64_t* failed_twice = &self.failed_twice[0]
        cdef const uint64_t* line
        cdef uint64_t flip
        cdef Py_ssize_t n_words = self.failed.shape[0], word
        for word in range(n_words):
            failed[word] = failed_twice[word] = ~self.all_rows[word]
        for premise in premises:
            line = self.line(premise, &flip)
            for word in range(n_words):
                failed_twice[word] |= failed[word] & (line[word] ^ flip)
                failed[word] |= line[word] ^ flip

    cdef double saving(self, const uint64_t[::1] rows, int32_t label) noexcept:
        """What deciding `label` saves on some rows, against the fallback."""
        cdef double total = 0
        cdef Py_ssize_t word
        for word in range(rows.shape[0]):
            total += self.word_saving(word, rows[word], label)
        return total

    cdef inline double word_saving(self, Py_ssize_t word, uint64_t rows, int32_t label) noexcept:
        cdef double total = 0
        cdef Py_ssize_t row
        while rows:
            row = 64 * word + lowest_bit(rows)
            total += self.weights[row] * (
                cost_of(self.costs, self.labels[row], self.fallback[row])
                - cost_of(self.costs, self.labels[row], label)
            )
            rows &= rows - 1
        return total

    cdef void decide(self, int32_t label) noexcept:
        cdef Py_ssize_t word
        cdef uint64_t rows
        for word in range(self.failed.shape[0]):
            rows = ~self.failed[word]
            while rows:
                self.fallback[64 * word + lowest_bit(rows)] = label
                rows &= rows - 1
