"""FSM's rectangles: an ordered list of boxes over binned rows, improved by local search.

The search lowers the cost of the list's mistakes plus a price for each box and premise.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from fastmine._core.bits cimport lowest_bit, prefetch
from fastmine._core.memory cimport reserve
from fastmine._core.sides cimport (
    MISSING, Column, Side, measure, passes, purest_side, richest_side
)

import numpy as np

cdef enum:
    MAX_SIDES = 20
    MAX_BOXES = 2048
    ADDED_AT_ONCE = 50
    DEFAULT = MAX_BOXES     # the owner of a row that no box claims

cdef packed struct Box:
    int32_t label
    int32_t given           # the prior rule that it narrows, or -1
    int32_t n_sides
    Side sides[MAX_SIDES]

SIDE = np.dtype(
    [("bins", "u8", 4), ("column", "i4"), ("low", "i4"), ("high", "i4"), ("size", "f4")]
)
BOX = np.dtype([("label", "i4"), ("given", "i4"), ("n_sides", "i4"), ("sides", SIDE, MAX_SIDES)])


@cython.final
@cython.no_gc
cdef class BoxList:
    """Boxes for the first `n_training` rows. The others are only scored.

    `bins` is by row and column. `outside` has a line for each prior rule: 1 where it does not hold.
    """

    cdef const uint8_t[:, ::1] by_row, by_column, outside
    cdef const int32_t[::1] labels
    cdef const float[:, ::1] costs      # by decision and true class
    cdef Py_ssize_t n, n_columns, n_bins, n_classes, max_boxes
    cdef Column* columns
    cdef Box* boxes
    cdef readonly Py_ssize_t n_boxes
    cdef readonly int32_t default
    cdef float box_price, premise_price
    # By row:
    cdef int32_t* owners
    cdef int32_t* decisions
    cdef int32_t* claims
    cdef int32_t* found
    cdef float* gains                   # of the rows that are listed
    cdef uint8_t* fails
    cdef float* histogram
    cdef float* sums
    cdef uint8_t* spent                 # by class and end of the list: no box was found to add
    cdef list keep

    def __init__(
        self, bins, labels, Py_ssize_t n_training, n_bins, symbolic, holes, costs, outside
    ):
        cdef Py_ssize_t j, n_rows = len(bins)
        self.by_row, self.by_column = bins, np.ascontiguousarray(bins.T)
        self.labels, self.outside, self.costs = labels, outside, np.ascontiguousarray(costs.T, "f4")
        self.n, self.n_columns, self.n_classes, self.keep = n_training, len(n_bins), len(costs), []
        self.columns = <Column*>reserve(self.keep, self.n_columns * sizeof(Column))
        for j in range(self.n_columns):
            self.columns[j] = Column(n_bins[j], self.n_bins, symbolic[j], holes[j])
            self.n_bins += self.columns[j].n_bins + 1
        self.max_boxes = min(n_training + len(outside), MAX_BOXES)
        self.boxes = <Box*>reserve(self.keep, self.max_boxes * sizeof(Box))
        self.owners = <int32_t*>reserve(self.keep, 5 * n_rows * sizeof(int32_t))
        self.decisions, self.claims = self.owners + n_rows, self.owners + 2 * n_rows
        self.found, self.gains = self.owners + 3 * n_rows, <float*>self.owners + 4 * n_rows
        self.fails = <uint8_t*>reserve(self.keep, n_rows + self.n_classes * 2 + 16)
        self.spent = self.fails + n_rows + 16
        self.histogram = <float*>reserve(self.keep, 2 * self.n_bins * sizeof(float))
        self.sums = <float*>reserve(self.keep, (MAX_BOXES + 1 + self.n_classes) * sizeof(float))

    def start(self, boxes):
        cdef const uint8_t[::1] given = boxes.view("u1")
        cdef Py_ssize_t i, k
        self.n_boxes = min(len(boxes), self.max_boxes)
        if self.n_boxes:
            memcpy(self.boxes, &given[0], self.n_boxes * sizeof(Box))
        for k in range(self.n_boxes):
            for i in range(self.boxes[k].n_sides):
                measure(&self.boxes[k].sides[i], self.columns + self.boxes[k].sides[i].column)
        self.assign(self.n)

    def to_array(self):
        return np.frombuffer((<char*>self.boxes)[:self.n_boxes * sizeof(Box)], BOX)

    def mistakes(self):
        """The costs of the training rows and of the others, and the former's number of errors."""
        cdef Py_ssize_t i, n_errors = 0
        cdef double own = 0, others = 0
        self.assign(self.labels.shape[0])
        for i in range(self.n):
            own += self.costs[self.decisions[i], self.labels[i]]
            n_errors += self.decisions[i] != self.labels[i]
        for i in range(self.n, self.labels.shape[0]):
            others += self.costs[self.decisions[i], self.labels[i]]
        return own, others, n_errors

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
                    self.spent[i] = self.spent[i] or not self.add(i // 2, i % 2)
                    n_added += not self.spent[i]
        return n_added > 0

    cdef void match(self, const Box* box, Py_ssize_t n) noexcept nogil:
        """Count each row's failed sides."""
        cdef uint8_t* fails = self.fails
        cdef const uint8_t* bins
        cdef const Side* side
        cdef uint8_t table[256]
        cdef uint8_t low, span, hole
        cdef Py_ssize_t i, k
        memset(fails, 0, n)
        memset(fails + n, 2, 8)
        if box.given >= 0:
            bins = &self.outside[box.given, 0]
            for i in range(n):
                fails[i] = 2 * bins[i]
        for k in range(box.n_sides):
            side = &box.sides[k]
            bins = &self.by_column[side.column, 0]
            if side.low > side.high:
                for i in range(256):
                    table[i] = not passes(side, i)
                for i in range(n):
                    fails[i] += table[bins[i]]
            else:
                low, span, hole = side.low, side.high - side.low, passes(side, MISSING)
                for i in range(n):
                    fails[i] += (<uint8_t>(bins[i] - low) > span) ^ (hole & (bins[i] == MISSING))

    cdef Py_ssize_t find(self, const Box* box, bint near, Py_ssize_t n) noexcept nogil:
        """List the rows in a box, and with `near` those that fail just one side."""
        cdef uint64_t word = 0, bias = 0x7E7E7E7E7E7E7E7E if near else 0x7F7F7F7F7F7F7F7F
        cdef Py_ssize_t i, count = 0
        self.match(box, n)
        for i in range((n + 7) // 8):
            memcpy(&word, self.fails + 8 * i, 8)
            word = ~(word + bias) & 0x8080808080808080ULL
            while word:
                self.found[count] = 8 * i + lowest_bit(word) // 8
                count += 1
                word &= word - 1
        return count

    cdef void assign(self, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i, k
        for i in range(n):
            self.owners[i], self.decisions[i] = DEFAULT, self.default
        for k in range(self.n_boxes - 1, -1, -1):
            for i in range(self.find(&self.boxes[k], False, n)):
                self.owners[self.found[i]], self.decisions[self.found[i]] = k, self.boxes[k].label

    cdef void choose_default(self) noexcept nogil:
        cdef float cost, least = 3e38
        cdef Py_ssize_t i, label, truth
        memset(self.sums, 0, self.n_classes * sizeof(float))
        for i in range(self.n):
            self.sums[self.labels[i]] += 1 if self.owners[i] == DEFAULT else 1e-6
        for label in range(self.n_classes):
            cost = 0
            for truth in range(self.n_classes):
                cost += self.sums[truth] * self.costs[label, truth]
            if cost < least:
                least, self.default = cost, label
        for i in range(self.n):
            if self.owners[i] == DEFAULT:
                self.decisions[i] = self.default

    cdef inline float gain(self, Py_ssize_t row, int32_t label) noexcept nogil:
        cdef int32_t truth = self.labels[row]
        return self.costs[self.decisions[row], truth] - self.costs[label, truth]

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
                    self.columns, j, self.histogram + self.columns[j].start, self.premise_price,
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
        cdef const uint8_t* bins
        cdef float* gains = self.histogram
        cdef double total = 0, lost = 0
        cdef float gain
        cdef Py_ssize_t i, k, row, count = 0
        memset(gains, 0, self.n_bins * sizeof(float))
        for i in range(self.find(box, True, self.n)):
            row = self.found[i]
            gain = self.gain(row, box.label) * (self.owners[row] >= place)
            if gain != 0 and self.fails[row]:
                bins, k = &self.by_row[row, 0], 0
                while passes(&box.sides[k], bins[box.sides[k].column]):
                    k += 1
                gains[_slot(self.columns, box.sides[k].column, bins)] += gain
            elif gain != 0:
                self.found[count], self.gains[count] = row, gain
                count, total, lost = count + 1, total + gain, lost - min(gain, 0)
        inside[0] = total
        if lost > self.premise_price:
            self.tally(self.found, count, 1)
            return True
        for i in range(count):
            bins, gain = &self.by_row[self.found[i], 0], self.gains[i]
            for k in range(box.n_sides):
                gains[_slot(self.columns, box.sides[k].column, bins)] += gain
        return False

    cdef inline void tally(self, const int32_t* rows, Py_ssize_t n, int width) noexcept nogil:
        """Add the rows' `gains` to each column's histogram; with a `width` of 2, losses apart."""
        cdef const Column* columns = self.columns
        cdef const uint8_t* first = &self.by_row[0, 0]
        cdef float* sums
        cdef float gain
        cdef Py_ssize_t i, j, n_columns = self.n_columns
        for i in range(n):
            gain, sums = self.gains[i], self.histogram
            if width == 2:
                gain, sums = abs(gain), sums + (gain < 0)
            prefetch(first + rows[min(i + 8, n - 1)] * n_columns)
            for j in range(n_columns):
                sums[width * _slot(columns, j, first + rows[i] * n_columns)] += gain

    cdef void sweep(self) noexcept nogil:
        """From the last box up, adapt each one, and drop it if it saves no more than its price."""
        cdef Py_ssize_t i, k, first = self.n_boxes
        cdef Box* box
        self.choose_default()
        for i in range(self.n):
            self.decisions[i], self.claims[i] = self.default, -1
        for k in range(self.n_boxes - 1, -1, -1):
            box = self.boxes + k
            if self.adapt(box, k) > self.price(box):
                first -= 1
                self.boxes[first] = box[0]
                for i in range(self.find(box, False, self.n)):
                    self.decisions[self.found[i]], self.claims[self.found[i]] = box.label, first
        self.n_boxes -= first
        memmove(self.boxes, self.boxes + first, self.n_boxes * sizeof(Box))
        for i in range(self.n):
            self.owners[i] = DEFAULT if self.claims[i] < 0 else self.claims[i] - first
        self.choose_default()

    cdef bint add(self, int32_t label, bint front) noexcept nogil:
        """Grow a box on the class's rows that the default, or with `front` any box, gets wrong."""
        cdef Box box, best
        cdef const uint8_t* bins
        cdef float* counts = self.histogram
        cdef float gain, good, bad, information, value, best_value = -3e38
        cdef Side side, chosen
        cdef Py_ssize_t i, j, row, kept, count = 0
        cdef int32_t place = 0 if front else DEFAULT
        if self.n_boxes == self.max_boxes:
            return False
        box.label, box.given, box.n_sides, good = label, -1, 0, 0
        for row in range(self.n):
            gain = self.gain(row, label) * (self.owners[row] >= place)
            self.claims[count], self.gains[count] = row, gain
            count += gain != 0
            good += max(gain, 0)
        best = box
        while good > self.box_price + self.premise_price * box.n_sides and box.n_sides < MAX_SIDES:
            memset(counts, 0, 2 * self.n_bins * sizeof(float))
            self.tally(self.claims, count, 2)
            information = 1e-3
            for j in range(self.n_columns):
                value = purest_side(
                    self.columns, j, counts + 2 * self.columns[j].start, information, &side
                )
                if value > information:
                    information, chosen = value, side
            if information <= <float>1e-3:
                break
            kept, good, bad, bins = 0, 0, 0, &self.by_column[chosen.column, 0]
            for i in range(count):
                row, gain = self.claims[i], self.gains[i]
                self.claims[kept], self.gains[kept] = row, gain
                kept += passes(&chosen, bins[row])
            for i in range(kept):
                good, bad = good + max(self.gains[i], 0), bad + max(-self.gains[i], 0)
            if kept == count:
                break
            count = kept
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
        self.insert(&best, place)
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
        cdef Py_ssize_t i, k
        memset(self.sums, 0, (self.n_boxes + 1) * sizeof(float))
        for i in range(self.find(box, False, self.n)):
            k = min(self.owners[self.found[i]], self.n_boxes)
            self.sums[k] += self.gain(self.found[i], box.label)
        for k in range(self.n_boxes, -1, -1):
            saving += self.sums[k]
            if saving > best:
                best, place[0] = saving, k
        return best

    cdef void insert(self, const Box* box, int32_t place) noexcept nogil:
        cdef Py_ssize_t i, row
        cdef int32_t* owners = self.owners
        memmove(self.boxes + place + 1, self.boxes + place, (self.n_boxes - place) * sizeof(Box))
        self.boxes[place] = box[0]
        self.n_boxes += 1
        for row in range(self.n):
            owners[row] += (place <= owners[row]) & (owners[row] < DEFAULT)
        for i in range(self.find(box, False, self.n)):
            row = self.found[i]
            if owners[row] > place:
                owners[row], self.decisions[row] = place, box.label


cdef inline Py_ssize_t _slot(
    const Column* columns, Py_ssize_t j, const uint8_t* bins
) noexcept nogil:
    return columns[j].start + min(<int32_t>bins[j], columns[j].n_bins)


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
