# The nodes of a growing tree: their memory, their tests and what they say about their rows.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fastmine._core.common.rounding cimport date_between, threshold_between
from fastmine._core.common.matrix cimport Matrix, cell
from fastmine._core.tree.nodes cimport NUMBER, OBLIQUE, CATEGORICAL, Node, Term, make_leaf
from fastmine._core.tree.split_oblique cimport MAX_TERMS
from fastmine._core.tree.criterion cimport Cut, Level, Sample, Search, Tally, count_classes, x_log_x
from fastmine._core.table.presort cimport Layout, Word, count_present, row_of

cdef enum Criterion:
    AUTO
    SSV
    GINI_INDEX

cdef enum:
    HYPERPLANE = -1     # in the place of a column
    CHUNK = 1 << 16     # bytes

cdef struct Bud:        # a node of a growing tree
    Node node
    Term* terms
    Bud* left
    Bud* right
    Bud* next                   # in a stack of work
    Py_ssize_t start, n_rows    # its words in each line
    Py_ssize_t line             # a column whose words there are sure to be its own rows
    Py_ssize_t depth, number
    bint open                   # worth trying to split

cdef struct Candidate:
    double merit                # -inf if there is no test
    double tie_break
    Search search               # finds the test again
    Py_ssize_t column

cdef struct Worker:     # one thread's memory
    Sample sample
    Tally tally
    Candidate* candidates
    int32_t* columns
    uint8_t* goes_left          # by row
    uint8_t* class_goes_left
    Word* spare
    double* projections         # by row
    Term hyperplane[MAX_TERMS]
    Py_ssize_t n_terms
    char* chunk                 # the last of a list of chunks, each starting with the one before
    size_t used, capacity
    bint out_of_memory

cdef struct Problem:
    Matrix X
    Word* words
    Py_ssize_t n_rows, n_classes
    const int64_t* n_distinct
    const uint8_t* symbolic
    const uint8_t* dated        # NULL if no column holds dates
    const uint8_t* summable     # NULL without oblique tests
    const double* costs         # [true, predicted]; NULL for plain errors
    Criterion criterion
    Py_ssize_t max_depth, max_features
    uint64_t seed
    Worker** workers


cdef inline Matrix projections_of(const Problem* problem, const Worker* worker) noexcept nogil:
    return Matrix(<const char*>worker.projections, problem.X.n_rows, 1, sizeof(double), 0, False)


cdef inline Py_ssize_t apply_threshold(
    const Problem* problem, Worker* worker, Bud* bud, const Word* words, Py_ssize_t column, Cut cut
) noexcept nogil:
    cdef Layout layout = worker.sample.layout
    cdef Py_ssize_t n = count_present(layout, words, bud.n_rows)
    cdef Matrix X = problem.X
    cdef double low, high
    bud.node.kind, bud.node.threshold = NUMBER, INFINITY
    if column == HYPERPLANE:
        X = projections_of(problem, worker)
        bud.node.kind, bud.node.n_terms = OBLIQUE, worker.n_terms
        memcpy(bud.terms, worker.hyperplane, worker.n_terms * sizeof(Term))
    if cut.position < n:
        low = cell(&X, row_of(layout, words[cut.position - 1]), bud.node.column)
        high = cell(&X, row_of(layout, words[cut.position]), bud.node.column)
        if column != HYPERPLANE and problem.dated and problem.dated[column]:
            bud.node.threshold = date_between(low, high)
        else:
            bud.node.threshold = threshold_between(low, high)
    bud.node.missing_left = (
        cut.missing_left if n < bud.n_rows else 2 * worker.tally.weight > worker.sample.weight
    )
    _mark(worker, words, cut.position, True)
    _mark(worker, words + cut.position, n - cut.position, False)
    _mark(worker, words + n, bud.n_rows - n, cut.missing_left)
    return cut.position + (bud.n_rows - n) * cut.missing_left


cdef inline Py_ssize_t apply_subset(
    const Problem* problem, Worker* worker, Bud* bud, const Word* words
) noexcept nogil:
    # The test lists the lighter side, so that a level which the node never saw takes the heavier.
    # Only "is missing" lists nothing, whatever its weight.
    cdef Layout layout = worker.sample.layout
    cdef Py_ssize_t n = count_present(layout, words, bud.n_rows), n_left = 0, i
    cdef Level* level
    cdef bint any_listed = False, any_other = False
    for i in range(worker.tally.n_levels):
        level = worker.tally.levels + i
        any_listed |= level.start < n and level.left
        any_other |= level.start < n and not level.left
    cdef bint swap = not any_other or any_listed and 2 * worker.tally.weight > worker.sample.weight
    if swap:
        take_other_side(worker)
    bud.node.kind = CATEGORICAL
    for i in range(worker.tally.n_levels):
        level = worker.tally.levels + i
        _mark(worker, words + level.start, level.n_rows, level.left != swap)
        if level.left == swap:
            continue
        n_left += level.n_rows
        if level.start == n:
            bud.node.missing_left = True
        else:
            bud.terms[bud.node.n_terms] = Term(
                <int64_t>cell(&problem.X, row_of(layout, words[level.start]), bud.node.column), 0
            )
            bud.node.n_terms += 1
    return n_left


cdef inline void _mark(Worker* worker, const Word* words, Py_ssize_t n, bint left) noexcept nogil:
    cdef Layout layout = worker.sample.layout
    cdef uint8_t* goes_left = worker.goes_left
    cdef Py_ssize_t i
    for i in range(n):
        goes_left[row_of(layout, words[i])] = left


cdef inline void take_other_side(Worker* worker) noexcept nogil:
    cdef Py_ssize_t i, label
    for i in range(worker.sample.n_classes):
        label = worker.sample.classes[i]
        worker.tally.left[label] = worker.sample.totals[label] - worker.tally.left[label]


cdef inline Bud* new_root(
    const Problem* problem, Worker* worker, Py_ssize_t depth
) noexcept nogil:
    cdef Bud* root = <Bud*>allocate(worker, sizeof(Bud))
    if root:
        worker.sample.n_rows = problem.n_rows
        count_classes(&worker.sample, &worker.tally, problem.words, problem.n_classes)
        describe(problem, worker, root, 0, problem.n_rows, 0, depth)
    return root


cdef inline void describe(
    const Problem* problem, const Worker* worker, Bud* bud,
    Py_ssize_t start, Py_ssize_t n_rows, Py_ssize_t line, Py_ssize_t depth,
) noexcept nogil:
    """Make the bud a leaf for the classes on the tally's left side."""
    cdef const Sample* sample = &worker.sample
    cdef const double* counts = worker.tally.left
    cdef Node* node = &bud.node
    cdef double most = 0, cost
    cdef Py_ssize_t label, i
    memset(bud, 0, sizeof(Bud))
    make_leaf(node)
    for i in range(sample.n_classes):
        label = sample.classes[i]
        node.weight += counts[label]
        node.entropy -= x_log_x(sample, counts[label])
        if counts[label] > most:
            most, node.label = counts[label], label
    node.entropy += x_log_x(sample, node.weight)
    node.cost = node.weight - most
    bud.start, bud.n_rows, bud.line, bud.depth = start, n_rows, line, depth
    bud.open = node.cost > 0 and n_rows >= 2 * sample.min_leaf and depth < problem.max_depth
    if not problem.costs:
        return
    node.cost = INFINITY
    for label in range(problem.n_classes):
        cost = 0
        for i in range(sample.n_classes):
            cost += (
                counts[sample.classes[i]]
                * problem.costs[sample.classes[i] * problem.n_classes + label]
            )
        if cost < node.cost:
            node.cost, node.label = cost, label


cdef inline void* allocate(Worker* worker, size_t size) noexcept nogil:
    """Memory that lasts until `release`. How much a tree needs is known only once it is grown."""
    cdef size_t capacity = max(<size_t>CHUNK, size + sizeof(char*))
    cdef char* chunk
    if worker.used + size > worker.capacity:
        chunk = <char*>malloc(capacity)
        if not chunk:
            worker.out_of_memory = True
            return NULL
        (<char**>chunk)[0] = worker.chunk
        worker.chunk, worker.used, worker.capacity = chunk, sizeof(char*), capacity
    worker.used += size
    return worker.chunk + worker.used - size


cdef inline void release(Worker* worker) noexcept nogil:
    cdef char* earlier
    while worker.chunk:
        earlier = (<char**>worker.chunk)[0]
        free(worker.chunk)
        worker.chunk = earlier
    worker.used = worker.capacity = 0
