# One query's candidates, between the float32 prefilter and the exact ranking.
#
# With S the p-th power of the exact distance, in the prefilter's units, the prefilter guarantees
#     score <= growth * S + slack,    and if it is two-sided also    S <= growth * score + slack.
# So whatever scores above `limit` is farther than k rows already seen, and is discarded.

from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, pow
from libc.stdint cimport int32_t, int64_t

from fastmine._core.common.bits cimport prefetch
from fastmine._core.neighbors.distances cimport POWER, SQUARE, Metric, Points, distance

cdef struct SearchContext:
    const Metric* metric
    Points queries, references
    const int32_t* next_copy        # by reference: the next identical one, or -1; may be NULL
    const int32_t* groups           # by reference; NULL where each is its own group
    const int32_t* left_out         # by query: the group that it must not find; may be NULL
    Py_ssize_t k, capacity
    double zoom                     # converts distances to the prefilter's units
    double growth, slack, slack_per_norm
    double trusted                  # scores and norms below this are two-sided; 0 for none

cdef struct Candidate:
    float score
    int32_t row

cdef struct CandidateList:
    float limit
    double slack, trusted
    Py_ssize_t query
    int32_t left_out
    float* least                    # the k least scores so far, as a heap with the greatest on top
    Candidate* waiting              # passed the prefilter, and not yet ranked
    Py_ssize_t n_waiting
    double* distances               # the k nearest so far, in order
    int64_t* rows
    Py_ssize_t n_ranked, n_measured


cdef inline void begin(
    const SearchContext* context, CandidateList* self, Py_ssize_t query, double norm,
    double* distances, int64_t* rows,
) noexcept nogil:
    cdef Py_ssize_t i
    self.limit, self.query = FLT_MAX, query
    self.n_waiting = self.n_ranked = self.n_measured = 0
    self.slack = context.slack + context.slack_per_norm * norm
    self.trusted = context.trusted if norm < context.trusted else -INFINITY
    self.left_out = context.left_out[query] if context.left_out else -1
    self.distances, self.rows = distances, rows
    for i in range(context.k):
        self.least[i], distances[i], rows[i] = INFINITY, INFINITY, context.references.rows.n_rows


cdef inline void offer(
    const SearchContext* context, CandidateList* self, float score, int32_t row
) noexcept nogil:
    """Add a row that passed the prefilter, and lower the limit if it is among the k least."""
    if score < self.least[0] and not _is_left_out(context, self, row):
        _replace_top(self.least, context.k, score)
        if self.least[0] < self.trusted:
            _tighten(context, self, context.growth * max(self.least[0], 0) + self.slack)
        elif not score < self.trusted:      # only an exact distance can lower the limit
            _rank(context, self, row)
            return
    self.waiting[self.n_waiting] = Candidate(score, row)
    self.n_waiting += 1
    if self.n_waiting == context.capacity:
        _drop_beyond_limit(self)
        if 2 * self.n_waiting > context.capacity:
            finish(context, self)


cdef inline void finish(const SearchContext* context, CandidateList* self) noexcept nogil:
    """Rank the waiting candidates by their exact distances."""
    cdef const char* data = context.references.rows.data
    cdef Py_ssize_t size = context.references.rows.row_stride, fetched = 0, i, line
    _drop_beyond_limit(self)
    for i in range(self.n_waiting):
        # Keep some kilobytes of rows on their way from memory.
        while fetched < self.n_waiting and (fetched - i - 1) * size < 2048:
            for line in range((size + 63) // 64):
                prefetch(data + self.waiting[fetched].row * size + 64 * line)
            fetched += 1
        if self.waiting[i].score <= self.limit:
            _rank(context, self, self.waiting[i].row)
    self.n_waiting = 0


cdef inline void _drop_beyond_limit(CandidateList* self) noexcept nogil:
    cdef Py_ssize_t n = 0, i
    for i in range(self.n_waiting):
        self.waiting[n] = self.waiting[i]
        n += self.waiting[i].score <= self.limit
    self.n_waiting = n


cdef inline bint _is_left_out(
    const SearchContext* context, const CandidateList* self, int32_t row
) noexcept nogil:
    return (context.groups[row] if context.groups else row) == self.left_out


cdef inline void _tighten(
    const SearchContext* context, CandidateList* self, double kth_power
) noexcept nogil:
    # The last factor covers the rounding to float32. A NaN, from infinities, changes nothing.
    cdef double limit = (context.growth * kth_power + self.slack) * 1.000001
    if limit < self.limit:
        self.limit = limit


cdef inline void _rank(
    const SearchContext* context, CandidateList* self, int32_t row
) noexcept nogil:
    """Put a row and its copies among the nearest, by exact distance and then by row."""
    cdef const Metric* metric = context.metric
    cdef double found = distance(metric, &context.queries, self.query, &context.references, row)
    cdef double* distances = self.distances
    cdef int64_t* rows = self.rows
    cdef Py_ssize_t last = context.k - 1, i
    self.n_measured += 1
    while row >= 0 and _precedes(found, row, distances[last], rows[last]):
        if not _is_left_out(context, self, row):
            i = min(self.n_ranked, last)
            while i and _precedes(found, row, distances[i - 1], rows[i - 1]):
                distances[i], rows[i] = distances[i - 1], rows[i - 1]
                i -= 1
            distances[i], rows[i] = found, row
            self.n_ranked += 1
        row = context.next_copy[row] if context.next_copy else -1
    found = context.zoom * distances[last]
    if metric.form == POWER:
        found = pow(found, metric.p)
    _tighten(context, self, found * found if metric.form == SQUARE else found)


cdef inline bint _precedes(double a, int64_t a_row, double b, int64_t b_row) noexcept nogil:
    return a < b or a == b and a_row < b_row


cdef inline void _replace_top(float* heap, Py_ssize_t n, float score) noexcept nogil:
    cdef Py_ssize_t parent = 0, child = 1
    while child < n:
        child += child + 1 < n and heap[child + 1] > heap[child]
        if heap[child] <= score:
            break
        heap[parent] = heap[child]
        parent, child = child, 2 * child + 1
    heap[parent] = score
