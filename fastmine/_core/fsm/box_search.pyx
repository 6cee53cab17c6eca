"""FSM's rectangles: an ordered list of boxes over binned rows, improved by local search.

The search minimises the cost of the list's errors plus a penalty, alpha, for each box and premise.
"""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memmove, memset

from fastmine._core.common.memory cimport reserve
from fastmine._core.fsm cimport box_rows
from fastmine._core.fsm.box_bounds cimport Bound, best_foil_bound, best_net_bound, set_size
from fastmine._core.fsm.box_rows cimport (
    DEFAULT, MAX_BOUNDS, MAX_BOXES, Box, RowBlock, Step, StepArgs
)
from fastmine._core.hist.bins cimport BinnedColumn, BinSet
from fastmine._core.hist.rows cimport GainRow

import numpy as np

from fastmine._core.threads import allow_interrupt

cdef enum:
    ADDED_AT_ONCE = 50
    MAX_BLOCKS = 8
    BLOCK_ROWS = 4096       # the least in a block; more if the table has under 32 columns
    SAMPLED_LOSSES = 4096   # enough rows to draft a bound, which `adapt` then refines

BOUND = np.dtype(
    [("bins", "u8", 4), ("column", "i4"), ("low", "i4"), ("high", "i4"), ("size", "f4")],
    align=True,
)
BOX = np.dtype(
    [("label", "i4"), ("prior", "i4"), ("n_bounds", "i4"), ("worth", "f4")]
    + [("bounds", BOUND, MAX_BOUNDS)],
    align=True,
)


cdef class BoxList:
    """A list of boxes that is fitted to the first `n_training` rows, and scored on the others.

    `bins` is by row and column. `outside` has a line for each prior rule: 1 where it does not hold.
    `costs` is by class and decision, and is multiplied by the row's weight. `premiums` multiply the
    penalty for each column's premises. A box must decide `min_rows` rows, of which the first
    `n_synthetic` do not count, unless it is a prior rule.
    """

    def __init__(
        self, bins, labels, Py_ssize_t n_training, n_bins, is_categorical, has_missing, costs,
        outside, int n_threads=1, weights=None, premiums=None, min_rows=0, n_synthetic=0,
    ):
        cdef Py_ssize_t j
        self.costs = np.array(costs.T, "f4", order="C")
        self.n, self.n_columns, self.n_classes, self.keep = n_training, len(n_bins), len(costs), []
        self.premiums = np.ones(len(n_bins), "f4") if premiums is None else premiums.astype("f4")
        self.min_rows = min_rows
        self.columns = <BinnedColumn*>reserve(self.keep, self.n_columns * sizeof(BinnedColumn))
        for j in range(self.n_columns):
            self.columns[j] = BinnedColumn(
                n_bins[j], self.n_bins, is_categorical[j], has_missing[j]
            )
            self.n_bins += self.columns[j].n_bins + 1
        self.max_boxes = min(n_training + len(outside), MAX_BOXES)
        self.boxes = <Box*>reserve(self.keep, self.max_boxes * sizeof(Box))
        self.exhausted = <uint8_t*>reserve(self.keep, 2 * self.n_classes)

        self.n_blocks = 1
        while 2 * self.n_blocks * BLOCK_ROWS <= self.n * min(self.n_columns / 32.0, 1):
            self.n_blocks *= 2
        self.n_blocks = min(self.n_blocks, MAX_BLOCKS)
        self.n_threads = min(n_threads, self.n_blocks)
        self.blocks = <RowBlock*>reserve(self.keep, (self.n_blocks + 1) * sizeof(RowBlock))
        # A spare row leaves no array empty.
        tables = [np.pad(bins, ((0, 1), (0, 0)))]
        tables += [np.pad(each, (0, 1)) for each in (bins.T, outside, labels)]
        tables = [np.ascontiguousarray(each) for each in tables]
        tables.append(None if weights is None else np.pad(weights, (0, 1)).astype("f4"))
        self.keep += tables
        ends = [self.n * j // self.n_blocks for j in range(self.n_blocks + 1)] + [len(bins)]
        for j in range(self.n_blocks + 1):
            self.allocate_block(self.blocks + j, ends[j], ends[j + 1], tables)
            self.blocks[j].first_real = n_synthetic - ends[j]

    cdef allocate_block(self, RowBlock* b, Py_ssize_t start, Py_ssize_t stop, list tables):
        cdef const uint8_t[:, ::1] by_row = tables[0], by_column = tables[1], outside = tables[2]
        cdef const int32_t[::1] labels = tables[3]
        cdef const float[::1] weights = tables[4]
        cdef Py_ssize_t n = stop - start
        b.n, b.n_columns, b.n_bins, b.n_classes = n, self.n_columns, self.n_bins, self.n_classes
        b.columns, b.costs, b.stride = self.columns, &self.costs[0, 0], by_column.shape[1]
        b.by_row, b.by_column = &by_row[start, 0], &by_column[0, start]
        b.outside, b.labels = &outside[0, start], &labels[start]
        if weights is not None:
            b.weights = &weights[start]
        b.owners = <int32_t*>reserve(self.keep, 4 * n * sizeof(int32_t))
        b.decisions, b.claims, b.found = b.owners + n, b.owners + 2 * n, b.owners + 3 * n
        b.listed = <GainRow*>reserve(self.keep, (n + 4) * sizeof(GainRow))
        b.sampled = <GainRow*>reserve(self.keep, n * sizeof(GainRow))
        b.fails = <uint8_t*>reserve(self.keep, n + 64)
        b.sums = <float*>reserve(
            self.keep, max(2 * self.n_bins, 2 * self.costs.size, MAX_BOXES + 1) * sizeof(float)
        )

    def start(self, boxes):
        """Replace the list by these boxes, an array of BOX."""
        cdef const uint8_t[::1] raw = boxes.view("u1")
        cdef Py_ssize_t i, k
        self.n_boxes = min(len(boxes), self.max_boxes)
        if self.n_boxes:
            memcpy(self.boxes, &raw[0], self.n_boxes * sizeof(Box))
        for k in range(self.n_boxes):
            for i in range(self.boxes[k].n_bounds):
                set_size(&self.boxes[k].bounds[i], self.columns + self.boxes[k].bounds[i].column)
        self.assign_all()

    def to_array(self):
        return np.frombuffer((<char*>self.boxes)[:self.n_boxes * sizeof(Box)], BOX)

    def route(self, boxes):
        """Start from these boxes. Return each training row's first box, or `n_boxes` for none."""
        cdef Py_ssize_t i
        self.start(boxes)
        parts = []
        for i in range(self.n_blocks):
            parts.append((<char*>self.blocks[i].owners)[:self.blocks[i].n * sizeof(int32_t)])
        return np.frombuffer(b"".join(parts), "i4").clip(max=self.n_boxes)

    def errors(self):
        """Return the cost on the training rows, that on the others, and the training errors."""
        cdef Py_ssize_t i, row
        cdef RowBlock* b
        cdef double weight, n_errors = 0
        cdef double costs[2]
        costs[0] = costs[1] = 0
        self.assign(self.blocks + self.n_blocks)
        for i in range(self.n_blocks + 1):
            b = self.blocks + i
            for row in range(b.n):
                weight = box_rows.weight_of(b, row)
                costs[i // self.n_blocks] += weight * self.costs[b.decisions[row], b.labels[row]]
                n_errors += weight * (i < self.n_blocks and b.decisions[row] != b.labels[row])
        return costs[0], costs[1], n_errors

    def improve(self, float box_alpha, float premise_alpha, Py_ssize_t room=MAX_BOXES):
        """Adapt and drop boxes, then add a few while there is `room`. Returns whether to go on.

        Boxes merge as a side effect: one widens over another's rows, and that one is dropped.
        """
        cdef Py_ssize_t n_added
        if box_alpha != self.box_alpha:
            memset(self.exhausted, 0, 2 * self.n_classes)
        self.box_alpha, self.premise_alpha = box_alpha, premise_alpha
        with nogil:
            self.sweep()
            n_added = self.grow(min(room, self.max_boxes))
        return n_added > 0

    cdef Py_ssize_t grow(self, Py_ssize_t room) except -1 nogil:
        """Draft boxes on each class's rows that the default gets wrong, or that any box does."""
        cdef Py_ssize_t n_added = 0, before = -1, i
        cdef int32_t position
        cdef Box box
        while before < n_added < ADDED_AT_ONCE:
            before = n_added
            for i in range(2 * self.n_classes):
                self.check_interrupt()
                if self.exhausted[i] or self.n_boxes >= room:
                    continue
                position = 0 if i % 2 else DEFAULT
                box = self.draft(i // 2, position)
                self.place(&box, &position)
                if box.worth > 0:
                    self.insert(&box, position)
                    n_added += 1
                else:
                    self.exhausted[i] = True
        return n_added

    cdef int check_interrupt(self) except -1 nogil:
        if self.n_blocks > 1:
            with gil:
                allow_interrupt()
        return 0

    cdef void run(self, Step step, StepArgs args, Py_ssize_t n_rows) noexcept nogil:
        """Take a step on every block of the training rows. It touches `n_rows` in all."""
        cdef Py_ssize_t i
        if self.n_threads > 1 and n_rows > 1000:
            for i in prange(self.n_blocks, schedule="static", num_threads=self.n_threads):
                step(self.blocks + i, args)
        else:
            for i in range(self.n_blocks):
                step(self.blocks + i, args)

    cdef float* add_sums(self, Py_ssize_t n) noexcept nogil:
        """Add up the first `n` sums of all blocks in those of the first, and return them."""
        cdef float* sums = self.blocks.sums
        cdef Py_ssize_t i, k
        for k in range(1, self.n_blocks):
            for i in range(n):
                sums[i] += self.blocks[k].sums[i]
        return sums

    cdef Py_ssize_t count_listed(self, double* good, double* bad) noexcept nogil:
        cdef Py_ssize_t i, count = 0
        good[0] = bad[0] = 0
        for i in range(self.n_blocks):
            count += self.blocks[i].count
            good[0] += self.blocks[i].good
            bad[0] += self.blocks[i].bad
        return count

    cdef void assign(self, RowBlock* b) noexcept nogil:
        """Find the owner and the decision of each row of the block."""
        cdef Py_ssize_t k
        box_rows.clear(b, _on_rows(position=0, label=self.default))
        for k in range(self.n_boxes - 1, -1, -1):
            box_rows.claim(b, _on_box(&self.boxes[k], k))
        box_rows.confirm(b, _on_rows(position=0, label=0))

    cdef void assign_all(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_blocks):
            self.assign(self.blocks + i)

    cdef void refit(self) noexcept nogil:
        """Choose the default's decision."""
        cdef float cost, least = 3e38
        cdef Py_ssize_t label, truth
        self.run(box_rows.count_unowned, _on_rows(position=0, label=0), self.n)
        cdef const float* counts = self.add_sums(self.n_classes)
        for label in range(self.n_classes):
            cost = 0
            for truth in range(self.n_classes):
                cost += counts[truth] * self.costs[label, truth]
            if cost < least:
                least, self.default = cost, label
        self.run(box_rows.decide_unowned, _on_rows(position=0, label=self.default), self.n)

    cdef float penalty(self, const Box* box) noexcept nogil:
        """An unchanged prior rule gets a bonus, and a narrowed one pays only for its bounds."""
        cdef float total = self.box_alpha if box.prior < 0 else -self.box_alpha * (not box.n_bounds)
        cdef Py_ssize_t k
        for k in range(box.n_bounds):
            total += self.premise_alpha * self.premiums[box.bounds[k].column] * box.bounds[k].size
        return total

    cdef float adapt(self, Box* box, int32_t position) noexcept nogil:
        """Move, add or drop one bound at a time, for the rows with no owner before `position`.

        Returns what the box then saves on them.
        """
        cdef float inside = 0, now, best, value, alpha
        cdef bint narrows
        cdef Bound bound, chosen = Bound(BinSet([0, 0, 0, 0]), -1, 0, 0, 0)
        cdef Py_ssize_t j, k
        for _ in range(3 * MAX_BOUNDS):
            narrows = self.gather(box, position, &inside)
            best, chosen.column = 1e-3 + 1e-5 * abs(inside), -1
            for j in range(self.n_columns):
                k = _bound_on(box, j)
                if k == box.n_bounds and (k == MAX_BOUNDS or not narrows):
                    continue
                alpha = self.premise_alpha * self.premiums[j]
                now = inside - (alpha * box.bounds[k].size if k < box.n_bounds else 0)
                value = best_net_bound(
                    self.columns, j, self.blocks.sums + self.columns[j].start, alpha, now + best,
                    &bound,
                )
                if value > now + best:
                    best, chosen = value - now, bound
            if chosen.column < 0:
                break
            _set_bound(box, &chosen)
        return inside

    cdef bint is_thin(self, const Box* box, int32_t position) noexcept nogil:
        """Whether the box decides too few real rows to be believed."""
        cdef double good, bad
        if box.prior >= 0:
            return False
        self.run(box_rows.count_covered, _on_box(box, position), self.n)
        return self.count_listed(&good, &bad) < self.min_rows

    cdef bint gather(self, const Box* box, int32_t position, float* inside) noexcept nogil:
        """Fill each column's histogram from the rows that pass the bounds on all other columns.

        Returns whether a new bound could pay. If not, only the columns with a bound are counted.
        """
        cdef StepArgs args = _on_box(box, position)
        cdef double good = 0, bad = 0
        self.run(box_rows.list_inside, args, self.n)
        cdef Py_ssize_t count = self.count_listed(&good, &bad)
        inside[0] = good - bad
        if bad > self.premise_alpha:
            self.run(box_rows.fill_histograms, args, count)
        else:
            self.run(box_rows.fill_bound_histograms, args, count)
        self.add_sums(self.n_bins)
        return bad > self.premise_alpha

    cdef int sweep(self) except -1 nogil:
        """From the last box up, adapt each one, and drop it unless it saves over its penalty."""
        cdef Py_ssize_t k, first = self.n_boxes
        cdef Box* box
        self.refit()
        self.run(box_rows.clear, _on_rows(position=0, label=self.default), self.n)
        for k in range(self.n_boxes - 1, -1, -1):
            self.check_interrupt()
            box = self.boxes + k
            box.worth = self.adapt(box, k)
            box.worth -= self.penalty(box)
            if box.worth > 0 and not self.is_thin(box, k):
                first -= 1
                self.boxes[first] = box[0]
                self.run(box_rows.claim, _on_box(box, first), self.n)
        self.n_boxes -= first
        memmove(self.boxes, self.boxes + first, self.n_boxes * sizeof(Box))
        self.run(box_rows.confirm, _on_rows(position=first, label=0), self.n)
        self.refit()
        return 0

    cdef Box draft(self, int32_t label, int32_t position) noexcept nogil:
        """Grow a box with this decision, on the rows that have no owner before `position`.

        Bounds are added greedily by FOIL gain, and the best prefix of them is returned.
        """
        cdef Box box, best
        cdef float* counts
        cdef double good = 0, bad = 0
        cdef float information, value, best_value = -3e38
        cdef Bound bound, chosen
        cdef Py_ssize_t j, before, stride
        box.label, box.prior, box.n_bounds, box.worth = label, -1, 0, 0
        self.run(box_rows.list_all, _on_rows(position=position, label=label), self.n)
        cdef Py_ssize_t count = self.count_listed(&good, &bad)
        best = box
        while box.n_bounds < MAX_BOUNDS and (
            good > self.box_alpha + self.premise_alpha * box.n_bounds
        ):
            stride = max(count // SAMPLED_LOSSES, 1)
            self.run(box_rows.fill_foil_histograms, _sampled(stride), count)
            counts, information = self.add_sums(2 * self.n_bins), 1e-3
            for j in range(self.n_columns):
                value = best_foil_bound(
                    self.columns, j, counts + 2 * self.columns[j].start, information, &bound
                )
                if value > information:
                    information, chosen = value, bound
            if information <= <float>1e-3:
                break
            self.run(box_rows.keep_passing, _on_bound(&chosen), count)
            before, count = count, self.count_listed(&good, &bad)
            if count == before:
                break
            self.narrow(&box, &chosen)
            if good - bad - self.penalty(&box) > best_value:
                best, best_value = box, good - bad - self.penalty(&box)
            if bad == 0:
                break
        return best

    cdef void place(self, Box* box, int32_t* position) noexcept nogil:
        """Adapt a draft, and find the position where it saves most and its worth there."""
        box.worth = 0
        if box.n_bounds:
            self.best_position(box, position)
            self.adapt(box, position[0])
            box.worth = self.best_position(box, position) - self.penalty(box)
        if box.worth > 0 and self.is_thin(box, position[0]):
            box.worth = 0

    cdef void insert(self, const Box* box, int32_t position) noexcept nogil:
        cdef Box* slot = self.boxes + position
        memmove(slot + 1, slot, (self.n_boxes - position) * sizeof(Box))
        slot[0] = box[0]
        self.n_boxes += 1
        self.run(box_rows.insert, _on_box(box, position), self.n)

    cdef void narrow(self, Box* box, Bound* bound) noexcept nogil:
        cdef Py_ssize_t word, k = _bound_on(box, bound.column)
        if k < box.n_bounds:
            for word in range(4):
                bound.bins.words[word] &= box.bounds[k].bins.words[word]
            bound.low = max(bound.low, box.bounds[k].low)
            bound.high = min(bound.high, box.bounds[k].high)
            set_size(bound, self.columns + bound.column)
        _set_bound(box, bound)

    cdef float best_position(self, const Box* box, int32_t* position) noexcept nogil:
        """Set the position in the list where a new box saves most, and return that saving."""
        cdef float saving = 0, best = -3e38
        cdef Py_ssize_t k
        self.run(box_rows.sum_by_owner, _on_box(box, self.n_boxes), self.n)
        cdef const float* gains = self.add_sums(self.n_boxes + 1)
        for k in range(self.n_boxes, -1, -1):
            saving += gains[k]
            if saving > best:
                best, position[0] = saving, k
        return best


cdef inline Py_ssize_t _bound_on(const Box* box, Py_ssize_t column) noexcept nogil:
    """The index of the box's bound on a column, or `n_bounds`."""
    cdef Py_ssize_t k = 0
    while k < box.n_bounds and box.bounds[k].column != column:
        k += 1
    return k


cdef inline void _set_bound(Box* box, const Bound* bound) noexcept nogil:
    """Replace the box's bound on that column. One that every row passes removes it."""
    cdef Py_ssize_t k = _bound_on(box, bound.column)
    if bound.size:
        box.bounds[k], box.n_bounds = bound[0], max(box.n_bounds, k + 1)
    elif k < box.n_bounds:
        box.n_bounds -= 1
        memmove(&box.bounds[k], &box.bounds[k + 1], (box.n_bounds - k) * sizeof(Bound))


cdef inline StepArgs _on_box(const Box* box, int32_t position) noexcept nogil:
    return StepArgs(box, NULL, 0, position, 1, 0)


cdef inline StepArgs _on_bound(const Bound* bound) noexcept nogil:
    return StepArgs(NULL, bound, 0, 0, 1, 0)


cdef inline StepArgs _on_rows(int32_t position, int32_t label) noexcept nogil:
    return StepArgs(NULL, NULL, label, position, 1, 0)


cdef inline StepArgs _sampled(int32_t stride) noexcept nogil:
    return StepArgs(NULL, NULL, 0, 0, stride, 0)
