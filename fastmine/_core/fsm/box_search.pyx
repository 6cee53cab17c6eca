"""FSM's rectangles: an ordered list of boxes over binned rows, improved by local search.

The search lowers the cost of the list's mistakes plus a price for each box and premise.
"""

cimport cython
from cython.parallel cimport prange
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memmove, memset

from fastmine._core.fsm cimport box_rows
from fastmine._core.common.memory cimport reserve
from fastmine._core.fsm.box_rows cimport DEFAULT, MAX_BOXES, MAX_SIDES, Box, Shard, Step, Task
from fastmine._core.fsm.box_bounds cimport Column, Side, measure, purest_side, richest_side

import numpy as np

from fastmine._core.threads import allow_interrupt

cdef enum:
    ADDED_AT_ONCE = 50
    MAX_SHARDS = 8
    SHARD_ROWS = 4096       # at least; and as many cells as 32 columns of them have
    SAMPLED_LOSSES = 4096   # rows that are enough to draft a side by, which `adapt` then sets right

SIDE = np.dtype(
    [("bins", "u8", 4), ("column", "i4"), ("low", "i4"), ("high", "i4"), ("size", "f4")]
)
BOX = np.dtype([("label", "i4"), ("given", "i4"), ("n_sides", "i4"), ("sides", SIDE, MAX_SIDES)])


@cython.final
@cython.no_gc
cdef class BoxList:
    """Boxes for the first `n_training` rows. The others are only scored.

    `bins` is by row and column. `outside` has a line for each prior rule: 1 where it does not hold.
    A mistake on a row costs so many times more as the row's entry in `weights` says.
    """

    cdef Py_ssize_t n, n_columns, n_bins, n_classes, max_boxes, n_shards
    cdef const float[:, ::1] costs      # by decision and true class
    cdef Column* columns
    cdef Shard* shards                  # after the training rows' comes one of all others
    cdef Box* boxes
    cdef readonly Py_ssize_t n_boxes
    cdef readonly int32_t default
    cdef float box_price, premise_price
    cdef uint8_t* spent                 # by class and end of the list: no box was found to add
    cdef int n_threads
    cdef list keep

    def __init__(
        self, bins, labels, Py_ssize_t n_training, n_bins, symbolic, holes, costs, outside,
        int n_threads=1, weights=None,
    ):
        cdef Py_ssize_t j
        self.costs = np.ascontiguousarray(costs.T, "f4")
        self.n, self.n_columns, self.n_classes, self.keep = n_training, len(n_bins), len(costs), []
        self.columns = <Column*>reserve(self.keep, self.n_columns * sizeof(Column))
        for j in range(self.n_columns):
            self.columns[j] = Column(n_bins[j], self.n_bins, symbolic[j], holes[j])
            self.n_bins += self.columns[j].n_bins + 1
        self.max_boxes = min(n_training + len(outside), MAX_BOXES)
        self.boxes = <Box*>reserve(self.keep, self.max_boxes * sizeof(Box))
        self.spent = <uint8_t*>reserve(self.keep, 2 * self.n_classes)

        self.n_shards = 1
        while 2 * self.n_shards * SHARD_ROWS <= self.n * min(self.n_columns / 32.0, 1):
            self.n_shards *= 2
        self.n_shards = min(self.n_shards, MAX_SHARDS)
        self.n_threads = min(n_threads, self.n_shards)
        self.shards = <Shard*>reserve(self.keep, (self.n_shards + 1) * sizeof(Shard))
        # A spare row leaves no array empty.
        tables = [np.pad(bins, ((0, 1), (0, 0)))]
        tables += [np.pad(each, (0, 1)) for each in (bins.T, outside, labels)]
        tables = [np.ascontiguousarray(each) for each in tables]
        tables.append(None if weights is None else np.pad(weights, (0, 1)).astype("f4"))
        self.keep += tables
        ends = [self.n * j // self.n_shards for j in range(self.n_shards + 1)] + [len(bins)]
        for j in range(self.n_shards + 1):
            self.equip(self.shards + j, ends[j], ends[j + 1], tables)

    cdef equip(self, Shard* s, Py_ssize_t start, Py_ssize_t stop, list tables):
        cdef const uint8_t[:, ::1] by_row = tables[0], by_column = tables[1], outside = tables[2]
        cdef const int32_t[::1] labels = tables[3]
        cdef const float[::1] weights = tables[4]
        cdef Py_ssize_t n = stop - start
        s.n, s.n_columns, s.n_bins, s.n_classes = n, self.n_columns, self.n_bins, self.n_classes
        s.columns, s.costs, s.stride = self.columns, &self.costs[0, 0], by_column.shape[1]
        s.by_row, s.by_column = &by_row[start, 0], &by_column[0, start]
        s.outside, s.labels = &outside[0, start], &labels[start]
        if weights is not None:
            s.weights = &weights[start]
        s.owners = <int32_t*>reserve(self.keep, 4 * n * sizeof(int32_t))
        s.decisions, s.claims, s.found = s.owners + n, s.owners + 2 * n, s.owners + 3 * n
        s.gains = <float*>reserve(self.keep, (n + 4) * sizeof(float))
        s.fails = <uint8_t*>reserve(self.keep, n + 64)
        s.sums = <float*>reserve(
            self.keep, max(2 * self.n_bins, self.n_classes, MAX_BOXES + 1) * sizeof(float)
        )

    def start(self, boxes):
        cdef const uint8_t[::1] given = boxes.view("u1")
        cdef Py_ssize_t i, k
        self.n_boxes = min(len(boxes), self.max_boxes)
        if self.n_boxes:
            memcpy(self.boxes, &given[0], self.n_boxes * sizeof(Box))
        for k in range(self.n_boxes):
            for i in range(self.boxes[k].n_sides):
                measure(&self.boxes[k].sides[i], self.columns + self.boxes[k].sides[i].column)
        for i in range(self.n_shards):
            self.assign(self.shards + i)

    def to_array(self):
        return np.frombuffer((<char*>self.boxes)[:self.n_boxes * sizeof(Box)], BOX)

    def mistakes(self):
        """The costs of the training rows and of the others, and the former's weight of errors."""
        cdef Py_ssize_t i, row
        cdef Shard* s
        cdef double weight, n_errors = 0
        cdef double costs[2]
        costs[0] = costs[1] = 0
        self.assign(self.shards + self.n_shards)
        for i in range(self.n_shards + 1):
            s = self.shards + i
            for row in range(s.n):
                weight = box_rows.weight_of(s, row)
                costs[i // self.n_shards] += weight * self.costs[s.decisions[row], s.labels[row]]
                n_errors += weight * (i < self.n_shards and s.decisions[row] != s.labels[row])
        return costs[0], costs[1], n_errors

    def improve(self, float box_price, float premise_price):
        """Adapt and drop boxes, and then add a few. Returns whether it added any.

        Boxes merge by the way: one widens over another's rows, and that one is dropped.
        """
        cdef Py_ssize_t n_added = 0, before = -1, i
        if box_price != self.box_price:
            memset(self.spent, 0, 2 * self.n_classes)
        self.box_price, self.premise_price = box_price, premise_price
        with nogil:
            self.sweep()
            while before < n_added < ADDED_AT_ONCE:
                before = n_added
                for i in range(2 * self.n_classes):
                    self.listen()
                    self.spent[i] = self.spent[i] or not self.add(i // 2, i % 2)
                    n_added += not self.spent[i]
        return n_added > 0

    cdef int listen(self) except -1 nogil:
        if self.n_shards > 1:
            with gil:
                allow_interrupt()
        return 0

    cdef void run(self, Step step, Task task, Py_ssize_t n_rows) noexcept nogil:
        """Take a step, which touches so many rows, on every shard of the training rows."""
        cdef Py_ssize_t i
        if self.n_threads > 1 and n_rows > 1000:
            for i in prange(self.n_shards, schedule="static", num_threads=self.n_threads):
                step(self.shards + i, task)
        else:
            for i in range(self.n_shards):
                step(self.shards + i, task)

    cdef float* add_sums(self, Py_ssize_t n) noexcept nogil:
        cdef float* sums = self.shards.sums
        cdef Py_ssize_t i, k
        for k in range(1, self.n_shards):
            for i in range(n):
                sums[i] += self.shards[k].sums[i]
        return sums

    cdef Py_ssize_t count_listed(self, double* good, double* bad) noexcept nogil:
        cdef Py_ssize_t i, count = 0
        good[0] = bad[0] = 0
        for i in range(self.n_shards):
            count += self.shards[i].count
            good[0] += self.shards[i].good
            bad[0] += self.shards[i].bad
        return count

    cdef void assign(self, Shard* s) noexcept nogil:
        cdef Py_ssize_t k
        box_rows.clear(s, _on_rows(place=0, label=self.default))
        for k in range(self.n_boxes - 1, -1, -1):
            box_rows.claim(s, _on_box(&self.boxes[k], k))
        box_rows.confirm(s, _on_rows(place=0, label=0))

    cdef void choose_default(self) noexcept nogil:
        cdef float cost, least = 3e38
        cdef Py_ssize_t label, truth
        self.run(box_rows.count_unowned, _on_rows(place=0, label=0), self.n)
        cdef const float* counts = self.add_sums(self.n_classes)
        for label in range(self.n_classes):
            cost = 0
            for truth in range(self.n_classes):
                cost += counts[truth] * self.costs[label, truth]
            if cost < least:
                least, self.default = cost, label
        self.run(box_rows.decide_unowned, _on_rows(place=0, label=self.default), self.n)

    cdef float price(self, const Box* box) noexcept nogil:
        """A prior rule stays until the rows speak against it. Narrowed, it must earn its sides."""
        cdef float total = self.box_price if box.given < 0 else -self.box_price * (not box.n_sides)
        cdef Py_ssize_t k
        for k in range(box.n_sides):
            total += self.premise_price * box.sides[k].size
        return total

    cdef float adapt(self, Box* box, int32_t place) noexcept nogil:
        """Move, add or drop one side at a time, for the rows that no box before `place` claims.

        Returns what the box then saves on them.
        """
        cdef float inside = 0, now, best, value
        cdef bint narrows
        cdef Side side, chosen = Side([0, 0, 0, 0], -1, 0, 0, 0)
        cdef Py_ssize_t j, k
        for _ in range(3 * MAX_SIDES):
            narrows = self.gather(box, place, &inside)
            best, chosen.column = 1e-3 + 1e-5 * abs(inside), -1
            for j in range(self.n_columns):
                k = _side_on(box, j)
                if k == box.n_sides and (k == MAX_SIDES or not narrows):
                    continue
                now = inside - (self.premise_price * box.sides[k].size if k < box.n_sides else 0)
                value = richest_side(
                    self.columns, j, self.shards.sums + self.columns[j].start, self.premise_price,
                    now + best, &side,
                )
                if value > now + best:
                    best, chosen = value - now, side
            if chosen.column < 0:
                break
            _set_side(box, &chosen)
        return inside

    cdef bint gather(self, const Box* box, int32_t place, float* inside) noexcept nogil:
        """For each column, the gains of the rows that pass the sides on all other columns.

        Returns whether a new side could pay. If not, only the columns with a side are counted.
        """
        cdef Task task = _on_box(box, place)
        cdef double good = 0, bad = 0
        self.run(box_rows.list_inside, task, self.n)
        cdef Py_ssize_t count = self.count_listed(&good, &bad)
        inside[0] = good - bad
        if bad > self.premise_price:
            self.run(box_rows.tally, task, count)
        else:
            self.run(box_rows.tally_sides, task, count)
        self.add_sums(self.n_bins)
        return bad > self.premise_price

    cdef int sweep(self) except -1 nogil:
        """From the last box up, adapt each one, and drop it if it saves no more than its price."""
        cdef Py_ssize_t k, first = self.n_boxes
        cdef Box* box
        self.choose_default()
        self.run(box_rows.clear, _on_rows(place=0, label=self.default), self.n)
        for k in range(self.n_boxes - 1, -1, -1):
            self.listen()
            box = self.boxes + k
            if self.adapt(box, k) > self.price(box):
                first -= 1
                self.boxes[first] = box[0]
                self.run(box_rows.claim, _on_box(box, first), self.n)
        self.n_boxes -= first
        memmove(self.boxes, self.boxes + first, self.n_boxes * sizeof(Box))
        self.run(box_rows.confirm, _on_rows(place=first, label=0), self.n)
        self.choose_default()
        return 0

    cdef bint add(self, int32_t label, bint front) noexcept nogil:
        """Grow a box on the class's rows that the default, or with `front` any box, gets wrong."""
        cdef Box box, best
        cdef const float* counts
        cdef double good = 0, bad = 0
        cdef float information, value, best_value = -3e38
        cdef Side side, chosen
        cdef Py_ssize_t j, before, stride
        cdef int32_t place = 0 if front else DEFAULT
        if self.n_boxes == self.max_boxes:
            return False
        box.label, box.given, box.n_sides = label, -1, 0
        self.run(box_rows.list_all, _on_rows(place=place, label=label), self.n)
        cdef Py_ssize_t count = self.count_listed(&good, &bad)
        best = box
        while good > self.box_price + self.premise_price * box.n_sides and box.n_sides < MAX_SIDES:
            stride = max(count // SAMPLED_LOSSES, 1)
            self.run(box_rows.tally_apart, _sampled(stride), count)
            counts, information = self.add_sums(2 * self.n_bins), 1e-3
            for j in range(self.n_columns):
                value = purest_side(
                    self.columns, j, counts + 2 * self.columns[j].start, information, &side
                )
                if value > information:
                    information, chosen = value, side
            if information <= <float>1e-3:
                break
            self.run(box_rows.keep_passing, _on_side(&chosen), count)
            before, count = count, self.count_listed(&good, &bad)
            if count == before:
                break
            self.narrow(&box, &chosen)
            if good - bad - self.price(&box) > best_value:
                best, best_value = box, good - bad - self.price(&box)
            if bad == 0:
                break
        if not best.n_sides:
            return False
        self.best_place(&best, &place)
        self.adapt(&best, place)
        if self.best_place(&best, &place) <= self.price(&best):
            return False
        memmove(self.boxes + place + 1, self.boxes + place, (self.n_boxes - place) * sizeof(Box))
        self.boxes[place] = best
        self.n_boxes += 1
        self.run(box_rows.insert, _on_box(&best, place), self.n)
        return True

    cdef void narrow(self, Box* box, Side* side) noexcept nogil:
        cdef Py_ssize_t word, k = _side_on(box, side.column)
        if k < box.n_sides:
            for word in range(4):
                side.bins[word] &= box.sides[k].bins[word]
            side.low, side.high = max(side.low, box.sides[k].low), min(side.high, box.sides[k].high)
            measure(side, self.columns + side.column)
        _set_side(box, side)

    cdef float best_place(self, const Box* box, int32_t* place) noexcept nogil:
        """Where in the list a new box saves most, and how much."""
        cdef float saving = 0, best = -3e38
        cdef Py_ssize_t k
        self.run(box_rows.weigh_places, _on_box(box, self.n_boxes), self.n)
        cdef const float* gains = self.add_sums(self.n_boxes + 1)
        for k in range(self.n_boxes, -1, -1):
            saving += gains[k]
            if saving > best:
                best, place[0] = saving, k
        return best


cdef inline Py_ssize_t _side_on(const Box* box, Py_ssize_t column) noexcept nogil:
    """The index of the box's side on a column, or `n_sides`."""
    cdef Py_ssize_t k = 0
    while k < box.n_sides and box.sides[k].column != column:
        k += 1
    return k


cdef inline void _set_side(Box* box, const Side* side) noexcept nogil:
    """In place of the one on its column. A side that every row passes is no side."""
    cdef Py_ssize_t k = _side_on(box, side.column)
    if side.size:
        box.sides[k], box.n_sides = side[0], max(box.n_sides, k + 1)
    elif k < box.n_sides:
        box.n_sides -= 1
        memmove(&box.sides[k], &box.sides[k + 1], (box.n_sides - k) * sizeof(Side))


cdef inline Task _on_box(const Box* box, int32_t place) noexcept nogil:
    return Task(box, NULL, 0, place, 1)


cdef inline Task _on_side(const Side* side) noexcept nogil:
    return Task(NULL, side, 0, 0, 1)


cdef inline Task _on_rows(int32_t place, int32_t label) noexcept nogil:
    return Task(NULL, NULL, label, place, 1)


cdef inline Task _sampled(int32_t stride) noexcept nogil:
    return Task(NULL, NULL, 0, 0, stride)
