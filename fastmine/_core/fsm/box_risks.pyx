"""A list of boxes that is searched for log loss, in which each box has its own probabilities.

While those are held fixed, log loss is a matrix of costs by box and class, and so `BoxList` moves
the bounds. Between its moves the probabilities are estimated again.

For lists whose risk falls, see Wang and Rudin (2015), "Falling rule lists".
"""

cimport cython
from libc.math cimport exp, log
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memmove, memset

from fastmine._core.common.memory cimport reserve
from fastmine._core.fsm cimport box_rows
from fastmine._core.fsm.box_rows cimport Box, StepArgs
from fastmine._core.fsm.box_search cimport BoxList

import numpy as np

cdef enum:
    MAX_RISK_BOXES = 256
    # The cost matrix has a line for each box, and then these two.
    DEFAULT_LINE = MAX_RISK_BOXES
    DRAFT_LINE = MAX_RISK_BOXES + 1
    FEW_BOXES = 8           # a round that adds more is followed by another
    TRIED_CLASSES = 3       # the commonest at a position, besides the class of interest

# Shifts of a class's log odds. A steep one finds a small group of high risk, and a gentle one
# cuts off the rows of low risk.
cdef float STEEP = 0.8, GENTLE = 0.25
cdef float LEAST_TRIED_SHARE = 0.1


@cython.final
cdef class RiskList(BoxList):
    """A box's probabilities are its rows' shares, once the `pseudocounts` by class are added.

    If the list `falls`, so does the probability of the class of `interest` from each box to the
    next. The other arguments are those of `BoxList`, without `costs`.
    """

    cdef const float[::1] pseudocounts
    cdef Py_ssize_t interest
    cdef bint falls
    cdef Box* spare         # the list before a trial
    cdef float* totals      # by position and class: the weight at the last `refit`
    cdef float* taken       # by class: the weight that a box takes from those below it
    cdef float* whole       # by class: the weight of one of those before that

    def __init__(self, pseudocounts, interest, falls, **arguments):
        super().__init__(costs=np.zeros((len(pseudocounts), DRAFT_LINE + 1)), **arguments)
        self.pseudocounts, self.interest, self.falls = pseudocounts.astype("f4"), interest, falls
        self.max_boxes, self.default = min(self.max_boxes, MAX_RISK_BOXES), DEFAULT_LINE
        self.taken = <float*>reserve(self.keep, 2 * self.n_classes * sizeof(float))
        self.totals = <float*>reserve(self.keep, self.costs.size * sizeof(float))
        self.spare = <Box*>reserve(self.keep, self.max_boxes * sizeof(Box))
        self.whole = self.taken + self.n_classes

    def start(self, boxes):
        """Replace the list by these boxes, whose labels are ignored, and `refit` it."""
        super().start(boxes)
        self.refit()

    def lift(self, Py_ssize_t k, int32_t position, float premise_alpha):
        """Move box `k` up to `position`, and adapt it to the rows that it meets there."""
        self.premise_alpha = premise_alpha
        self.reinsert(k, position)

    cdef void reinsert(self, Py_ssize_t k, int32_t position) noexcept nogil:
        cdef Box box = self.boxes[k]
        self.remove(k)
        self.assign_all()
        self.adapt(&box, position)
        self.insert(&box, position)
        self.refit()

    cdef void refit(self) noexcept nogil:
        """Estimate all probabilities. A box whose risk does not fall moves down, or is dropped."""
        cdef Py_ssize_t k, n_swaps = 0, width = self.n_classes
        cdef const float* counts
        cdef Box everything
        everything.prior, everything.n_bounds = -1, 0
        while True:
            for k in range(self.n_boxes):
                self.boxes[k].label = k
            self.assign_all()
            counts = self.count(&everything, 0)
            for k in range(self.n_boxes + 1):
                memcpy(self.totals + k * width, counts + (2 * k + 1) * width, width * sizeof(float))
                self.estimate(self.totals + k * width, self.line(k))
            k = 0
            while k < self.n_boxes and (not self.falls or self.risk(k) > 1.0001 * self.risk(k + 1)):
                k += 1
            if k == self.n_boxes:
                return
            # Boxes that share rows of low risk could change places for ever.
            if k + 1 < self.n_boxes and n_swaps < 2 * self.n_boxes:
                self.boxes[k], self.boxes[k + 1] = self.boxes[k + 1], self.boxes[k]
                n_swaps += 1
            else:
                self.remove(k)

    cdef Py_ssize_t grow(self, Py_ssize_t room) except -1 nogil:
        """Add the best draft for each position, then sweep and merge.

        Returns 0 unless the list has grown so much that another round is worth its time.
        """
        cdef Py_ssize_t n_before = self.n_boxes
        cdef int32_t label, position = 0, chosen = 0
        cdef Box best
        while position <= self.n_boxes < room:
            best.worth = 0
            for label in range(self.n_classes):
                if self.is_tried(label, position):
                    self.check_interrupt()
                    self.try_drafts(label, position, &best, &chosen)
            if best.worth > 0:
                self.insert(&best, chosen)
                self.refit()
            position += 1
        if position:
            self.sweep()
        position = 0
        while position + 1 < self.n_boxes:
            self.merge(position)
            position += 1
        return max(self.n_boxes - n_before - FEW_BOXES, 0)

    cdef void merge(self, int32_t k) noexcept nogil:
        """Try to do without box `k`, if the next has about its probabilities and may widen."""
        cdef Py_ssize_t c, n_boxes = self.n_boxes
        cdef const float* upper = self.totals + k * self.n_classes
        cdef const float* lower = upper + self.n_classes
        cdef double before = self.objective()
        for c in range(self.n_classes):
            self.whole[c] = upper[c] + lower[c]
        cdef double blur = self.loss(self.whole) - self.loss(upper) - self.loss(lower)
        if blur > self.box_alpha + self.premise_alpha or self.boxes[k].prior >= 0:
            return
        memcpy(self.spare, self.boxes, n_boxes * sizeof(Box))
        self.remove(k)
        self.reinsert(k, k)
        if self.objective() >= before:
            self.boxes, self.spare, self.n_boxes = self.spare, self.boxes, n_boxes
            self.refit()

    cdef double objective(self) noexcept nogil:
        cdef double total = self.loss(self.totals + self.n_boxes * self.n_classes)
        cdef Py_ssize_t k
        for k in range(self.n_boxes):
            total += self.loss(self.totals + k * self.n_classes) + self.penalty(self.boxes + k)
        return total

    cdef void remove(self, Py_ssize_t k) noexcept nogil:
        self.n_boxes -= 1
        memmove(self.boxes + k, self.boxes + k + 1, (self.n_boxes - k) * sizeof(Box))

    cdef bint is_tried(self, Py_ssize_t label, int32_t position) noexcept nogil:
        cdef const float* costs = &self.costs[self.line(position), 0]
        cdef Py_ssize_t c, rank = 0
        if self.falls or label == self.interest:
            return label == self.interest
        for c in range(self.n_classes):
            rank += costs[c] < costs[label] or costs[c] == costs[label] and c < label
        return rank == 0 or rank < TRIED_CLASSES and exp(-costs[label]) >= LEAST_TRIED_SHARE

    cdef void try_drafts(
        self, int32_t label, int32_t position, Box* best, int32_t* chosen
    ) noexcept nogil:
        """Seek rows in which a class is commoner than at `position`. Keep a box that beats `best`.

        Two drafts narrow the box that is there. At either end of the list, a third is grown anew.
        """
        cdef Box box
        cdef int32_t kind, place
        for kind in range(2 + (position == 0 or position == self.n_boxes)):
            self.tilt(position, label, GENTLE if kind == 1 else STEEP)
            if kind == 2:
                box = self.draft(DRAFT_LINE, position)
            else:
                if position < self.n_boxes and self.boxes[position].prior < 0:
                    box = self.boxes[position]
                else:
                    box.prior, box.n_bounds = -1, 0
                box.label = DRAFT_LINE
                BoxList.adapt(self, &box, position)
            place = position
            self.place(&box, &place)
            if box.worth > best.worth:
                best[0], chosen[0] = box, place

    cdef void tilt(self, int32_t position, int32_t label, float shift) noexcept nogil:
        """Give the draft the probabilities at `position`, with higher log odds for one class."""
        cdef const float* costs = &self.costs[self.line(position), 0]
        cdef float scale = log(1 + (exp(shift) - 1) * exp(-costs[label]))
        cdef Py_ssize_t c
        for c in range(self.n_classes):
            self.costs[DRAFT_LINE, c] = costs[c] + scale - shift * (c == label)

    cdef float adapt(self, Box* box, int32_t position) noexcept nogil:
        """The saving counts the boxes below at their best, both with this box and without."""
        cdef double relief = 0
        cdef Py_ssize_t k
        BoxList.adapt(self, box, position)
        cdef const float* counts = self.count(box, position)
        for k in range(self.n_boxes + 1):
            relief += self.take(counts + 2 * k * self.n_classes)
        self.estimate(self.taken, box.label)
        return relief - self.loss(self.taken)

    cdef float best_position(self, const Box* box, int32_t* position) noexcept nogil:
        """The box also gets the probabilities that it would have there."""
        cdef double relief = 0, saving, best = -3e38
        cdef const float* counts = self.count(box, 0)
        cdef const float* own
        cdef Py_ssize_t k
        for k in range(self.n_boxes, -1, -1):
            own = counts + 2 * k * self.n_classes
            relief += self.take(own)
            saving = relief - self.loss(self.taken)
            if saving > best and (not self.falls or self.fits_before(k, own)):
                best, position[0] = saving, k
                self.estimate(self.taken, box.label)
        return best

    cdef bint fits_before(self, Py_ssize_t k, const float* left) noexcept nogil:
        """Whether the risk of `taken` lies between those above `k` and of what is `left` at `k`."""
        cdef double risk = self.share(self.taken, self.interest)
        return risk > self.share(left, self.interest) and (k == 0 or risk < self.risk(k - 1))

    cdef const float* count(self, const Box* box, int32_t position) noexcept nogil:
        """Return the sums of `count_classes`, with nothing `taken` yet."""
        memset(self.taken, 0, self.n_classes * sizeof(float))
        self.run(box_rows.count_classes, StepArgs(box, NULL, 0, position, 1, self.n_boxes), self.n)
        return self.add_sums(2 * (self.n_boxes + 1) * self.n_classes)

    cdef double take(self, const float* outside) noexcept nogil:
        """Add one owner's rows inside the box to `taken`. Return the loss that leaves the owner."""
        cdef const float* inside = outside + self.n_classes
        cdef Py_ssize_t c
        for c in range(self.n_classes):
            self.taken[c] += inside[c]
            self.whole[c] = outside[c] + inside[c]
        return self.loss(self.whole) - self.loss(outside)

    cdef int32_t line(self, Py_ssize_t position) noexcept nogil:
        return position if position < self.n_boxes else DEFAULT_LINE

    cdef double risk(self, Py_ssize_t position) noexcept nogil:
        return exp(-self.costs[self.line(position), self.interest])

    cdef double total(self, const float* counts) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t c
        for c in range(self.n_classes):
            total += counts[c] + self.pseudocounts[c]
        return total

    cdef double share(self, const float* counts, Py_ssize_t c) noexcept nogil:
        return (counts[c] + self.pseudocounts[c]) / self.total(counts)

    cdef double loss(self, const float* counts) noexcept nogil:
        cdef double loss = 0, total = self.total(counts)
        cdef Py_ssize_t c
        for c in range(self.n_classes):
            if counts[c]:
                loss -= counts[c] * log((counts[c] + self.pseudocounts[c]) / total)
        return loss

    cdef void estimate(self, const float* counts, Py_ssize_t line) noexcept nogil:
        cdef double total = self.total(counts)
        cdef Py_ssize_t c
        for c in range(self.n_classes):
            self.costs[line, c] = -log((counts[c] + self.pseudocounts[c]) / total)
