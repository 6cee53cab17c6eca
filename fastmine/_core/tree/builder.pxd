# The state of a growing tree: writing a chosen test into a node, and summarising the targets of
# a node's rows.

from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from fastmine._core.common.bits cimport prefetch
from fastmine._core.common.matrix cimport Matrix, cell
from fastmine._core.common.rounding cimport date_between, threshold_between
from fastmine._core.table.presort cimport KeyLayout, SortKey, count_present, row_of, same_value
from fastmine._core.tree.amounts cimport Span, summarise_amounts
from fastmine._core.tree.arena cimport Arena, allocate
from fastmine._core.tree.criterion cimport (
    Cut, CutSearch, Level, NodeSample, SplitState, count_classes, table_row, x_log_x,
)
from fastmine._core.tree.nodes cimport CATEGORICAL, NUMBER, OBLIQUE, Node, Term, make_leaf
from fastmine._core.tree.split_oblique cimport MAX_TERMS

cdef enum Criterion:
    AUTO
    SSV
    GINI_INDEX
    INFORMATION
    SQUARED_ERROR

cdef enum:
    HYPERPLANE = -1     # stands for the oblique test where a column index is expected

cdef struct FlatTree:
    Node* nodes
    Term* terms
    Py_ssize_t n_nodes, n_terms

cdef struct OpenNode:  # a node of a growing tree, which becomes a `Node` of the result
    Node record
    Term* terms
    OpenNode* set_above       # the nearest ancestor that tests a set of levels
    double correlation        # as that test estimated it
    OpenNode* left
    OpenNode* right
    FlatTree* subtree         # once finished, it takes the place of the node and its children
    OpenNode* next            # in a stack of work
    Py_ssize_t start, n_rows  # its range in each column's keys
    Py_ssize_t key_column     # a column whose keys in that range are its own rows
    Py_ssize_t depth, number
    Py_ssize_t neighbours[2]  # the rows on either side of its threshold
    Span span                 # of its amounts
    bint splittable           # impure, and within the limits on size and depth

cdef struct ColumnTest:
    double merit      # -inf if there is no test
    double tie_break
    CutSearch search  # finds the test again
    Py_ssize_t column

cdef struct Renumbering:  # the rows of one subtree
    int32_t* numbers  # by row of the table
    int32_t* rows     # these three by number
    double* amounts
    double* weights

cdef struct Worker:  # one thread's memory
    NodeSample sample
    SplitState state
    Renumbering renumbering
    ColumnTest* candidates
    int32_t* columns
    uint8_t* goes_left   # by row
    uint8_t* class_goes_left
    SortKey* spare
    SortKey* sides       # for amounts: the keys of a node, the left child's first
    double* projections  # by row
    Term hyperplane[MAX_TERMS]
    Py_ssize_t n_terms
    Arena arena          # for open nodes and finished subtrees
    Arena scratch        # for the nodes of one subtree while it grows

cdef struct TreeContext:
    Matrix X
    SortKey* keys
    Py_ssize_t n_rows, n_classes
    const int64_t* n_distinct
    const uint8_t* categorical
    const uint8_t* is_date   # NULL if no column holds dates
    const uint8_t* summable  # NULL without oblique tests
    const double* costs      # [true, predicted]; NULL for plain errors
    Criterion criterion
    Py_ssize_t max_depth, max_features
    uint64_t seed
    Worker** workers


cdef inline SortKey* column_keys(
    const TreeContext* context, const OpenNode* node, Py_ssize_t column
) noexcept nogil:
    return context.keys + column * context.n_rows + node.start


cdef inline bint is_constant(KeyLayout layout, const SortKey* keys, Py_ssize_t n) noexcept nogil:
    return same_value(layout, keys[0], keys[n - 1])


cdef inline Matrix projections_of(const TreeContext* context, const Worker* worker) noexcept nogil:
    return Matrix(<const char*>worker.projections, context.X.n_rows, 1, sizeof(double), 0, False)


cdef inline Py_ssize_t apply_threshold(
    const TreeContext* context, Worker* worker, OpenNode* node, const SortKey* keys,
    Py_ssize_t column, Cut cut,
) noexcept nogil:
    """Write a threshold into the node, and mark the rows that go left. Returns their number.

    The values around it are rarely in cache, so the threshold stays NaN until `finished_record`.
    """
    cdef KeyLayout layout = worker.sample.layout
    cdef Py_ssize_t n = count_present(layout, keys, node.n_rows)
    node.record.kind, node.record.threshold = NUMBER, INFINITY
    if cut.position < n:
        node.record.threshold = NAN
        node.neighbours[0] = table_row(&worker.sample, keys[cut.position - 1])
        node.neighbours[1] = table_row(&worker.sample, keys[cut.position])
    if column == HYPERPLANE:
        node.record.kind, node.record.n_terms = OBLIQUE, worker.n_terms
        memcpy(node.terms, worker.hyperplane, worker.n_terms * sizeof(Term))
        node.record.threshold = threshold_between(
            worker.projections[node.neighbours[0]], worker.projections[node.neighbours[1]]
        )
    node.record.missing_left = (
        cut.missing_left if n < node.n_rows else 2 * worker.state.weight > worker.sample.weight
    )
    _mark(worker, keys, cut.position, True)
    _mark(worker, keys + cut.position, n - cut.position, False)
    _mark(worker, keys + n, node.n_rows - n, cut.missing_left)
    return cut.position + (node.n_rows - n) * cut.missing_left


cdef inline void prefetch_neighbours(
    const TreeContext* context, const OpenNode* node
) noexcept nogil:
    cdef const char* column = context.X.data + node.record.column * context.X.column_stride
    prefetch(column + node.neighbours[0] * context.X.row_stride)
    prefetch(column + node.neighbours[1] * context.X.row_stride)


cdef inline Node finished_record(const TreeContext* context, const OpenNode* node) noexcept nogil:
    cdef Node record = node.record
    if not isnan(record.threshold):
        return record
    cdef double low = cell(&context.X, node.neighbours[0], record.column)
    cdef double high = cell(&context.X, node.neighbours[1], record.column)
    if context.is_date and context.is_date[record.column]:
        record.threshold = date_between(low, high)
    else:
        record.threshold = threshold_between(low, high)
    return record


cdef inline Py_ssize_t apply_subset(
    const TreeContext* context, Worker* worker, OpenNode* node, const SortKey* keys
) noexcept nogil:
    """Write a set of levels into the node, and mark the rows that go left. Returns their number."""
    # The test lists the lighter side, so that a level which the node never saw takes the heavier
    # one. The exception is "is missing", which lists no level, whatever the weights.
    cdef KeyLayout layout = worker.sample.layout
    cdef Py_ssize_t n = count_present(layout, keys, node.n_rows), n_left = 0, row, i
    cdef Level* level
    cdef bint any_listed = False, any_other = False
    for i in range(worker.state.n_levels):
        level = worker.state.levels + i
        any_listed |= level.start < n and level.left
        any_other |= level.start < n and not level.left
    cdef bint swap = not any_other or any_listed and 2 * worker.state.weight > worker.sample.weight
    if swap:
        take_other_side(worker)
    node.record.kind = CATEGORICAL
    for i in range(worker.state.n_levels):
        level = worker.state.levels + i
        _mark(worker, keys + level.start, level.n_rows, level.left != swap)
        if level.left == swap:
            continue
        n_left += level.n_rows
        if level.start == n:
            node.record.missing_left = True
        else:
            row = table_row(&worker.sample, keys[level.start])
            node.terms[node.record.n_terms] = Term(
                <int64_t>cell(&context.X, row, node.record.column), 0
            )
            node.record.n_terms += 1
    return n_left


cdef inline void _mark(Worker* worker, const SortKey* keys, Py_ssize_t n, bint left) noexcept nogil:
    cdef KeyLayout layout = worker.sample.layout
    cdef uint8_t* goes_left = worker.goes_left
    cdef Py_ssize_t i
    for i in range(n):
        goes_left[row_of(layout, keys[i])] = left


cdef inline void take_other_side(Worker* worker) noexcept nogil:
    """Replace the class weights of the left side by those of the right side."""
    cdef Py_ssize_t i, label
    for i in range(worker.sample.n_classes):
        label = worker.sample.classes[i]
        worker.state.left[label] = worker.sample.totals[label] - worker.state.left[label]


cdef inline OpenNode* new_root(
    const TreeContext* context, Worker* worker, Py_ssize_t depth
) noexcept nogil:
    cdef OpenNode* root = <OpenNode*>allocate(&worker.arena, sizeof(OpenNode))
    if root:
        worker.sample.n_rows = context.n_rows
        count_classes(&worker.sample, &worker.state, context.keys, context.n_classes)
        init_leaf(context, worker, root, context.keys, 0, context.n_rows, 0, depth)
    return root


cdef inline void init_leaf(
    const TreeContext* context, const Worker* worker, OpenNode* node, const SortKey* keys,
    Py_ssize_t start, Py_ssize_t n_rows, Py_ssize_t key_column, Py_ssize_t depth,
) noexcept nogil:
    """Make the node a leaf of the amounts of `keys`, or of the class weights in `state.left`."""
    node.set_above = node.left = node.right = node.next = node.subtree = node.terms = NULL
    node.neighbours[0] = node.neighbours[1] = 0
    make_leaf(&node.record)
    node.start, node.n_rows, node.key_column, node.depth = start, n_rows, key_column, depth
    if worker.sample.amounts:
        node.span = summarise_amounts(&worker.sample, keys, n_rows, &node.record)
        node.splittable = node.record.cost > 0
    else:
        node.splittable = _summarise_classes(context, worker, &node.record)
    node.splittable &= depth < context.max_depth and n_rows >= 2 * worker.sample.min_leaf


cdef inline bint _summarise_classes(
    const TreeContext* context, const Worker* worker, Node* record
) noexcept nogil:
    """Write the weight, label, cost and entropy. Returns whether there are several classes."""
    cdef const NodeSample* sample = &worker.sample
    cdef const double* counts = worker.state.left
    cdef double most = 0, cost
    cdef Py_ssize_t label, i
    record.weight = record.entropy = record.label = 0
    for i in range(sample.n_classes):
        label = sample.classes[i]
        record.weight += counts[label]
        record.entropy -= x_log_x(sample, counts[label])
        if counts[label] > most:
            most, record.label = counts[label], label
    record.entropy += x_log_x(sample, record.weight)
    record.cost = record.weight - most
    if not context.costs:
        return record.weight > most
    record.cost = INFINITY
    for label in range(context.n_classes):
        cost = 0
        for i in range(sample.n_classes):
            cost += (
                counts[sample.classes[i]]
                * context.costs[sample.classes[i] * context.n_classes + label]
            )
        if cost < record.cost:
            record.cost, record.label = cost, label
    return record.weight > most
