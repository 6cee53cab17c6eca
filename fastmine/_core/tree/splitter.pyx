"""Splits one node: chooses among the columns' best tests, and partitions the rows."""

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, M_LN2, expm1, fabs, floor, isfinite, log
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy

from fastmine._core.common.bits cimport scramble
from fastmine._core.common.matrix cimport Matrix
from fastmine._core.table.presort cimport KeyLayout, SortKey, row_of, sort_by
from fastmine._core.tree.amounts cimport load_residuals
from fastmine._core.tree.arena cimport allocate
from fastmine._core.tree.builder cimport (
    AUTO, GINI_INDEX, HYPERPLANE, INFORMATION, ColumnTest, apply_subset, apply_threshold,
    column_keys, init_leaf, is_constant, projections_of, take_other_side,
)
from fastmine._core.tree.criterion cimport (
    ENTROPY, GINI, MANY_LEVELS, PAIRS, VARIANCE, Cut, CutSearch, NodeSample, SplitState,
    count_classes, entropy_after,
)
from fastmine._core.tree.nodes cimport Term, project
from fastmine._core.tree.split_categorical cimport find_subset, gather_levels
from fastmine._core.tree.split_numeric cimport find_threshold
from fastmine._core.tree.split_oblique cimport MAX_CANDIDATES, fit_hyperplane
from fastmine._core.tree.split_variance cimport best_variance_score, find_variance_cut

cdef enum:
    # Accuracy is flat from 8 to 32 probes and from 2 to 4 nats.
    N_PROBES = 16
    PROBE_MARGIN = 3
    STEP_PER_CLASS = 4
    # For "ssv" and "gini". Trying every subset makes "auto" no more accurate.
    EXACT_LEVELS = 10


cdef bint split(
    const TreeContext* context, Worker* worker, OpenNode* node, int n_threads
) noexcept nogil:
    """Give the node its best test and two children. Returns False if it has no valid test."""
    cdef Py_ssize_t n = _score_columns(context, worker, node, n_threads), column
    if not n or not _apply_test(context, worker, node, _best(worker, n)):
        return False
    if not (node.left.splittable or node.right.splittable):
        return True
    if n_threads == 1:
        for column in range(context.X.n_columns):
            _partition(context, worker, node, column, worker.spare)
    else:
        for column in prange(context.X.n_columns, num_threads=n_threads, schedule="static"):
            _partition(context, worker, node, column, context.workers[threadid()].spare)
    return True


cdef void _partition(
    const TreeContext* context, const Worker* worker, const OpenNode* node, Py_ssize_t column,
    SortKey* spare,
) noexcept nogil:
    """Partition one column's keys stably and without branches, the left child's first."""
    cdef SortKey* keys = column_keys(context, node, column)
    cdef const uint8_t* goes_left = worker.goes_left
    cdef KeyLayout layout = worker.sample.layout
    cdef Py_ssize_t n = node.n_rows, n_left = 0, i, j
    cdef Py_ssize_t side[4]
    cdef SortKey key[4]
    # A constant column stays constant in all descendants, so its keys need no partition.
    if is_constant(layout, keys, n):
        return
    for i in range(n // 4):
        for j in range(4):
            key[j] = keys[4 * i + j]
            side[j] = goes_left[row_of(layout, key[j])]
        for j in range(4):
            keys[n_left] = spare[4 * i + j - n_left] = key[j]
            n_left += side[j]
    for i in range(n - n % 4, n):
        key[0] = keys[i]
        side[0] = goes_left[row_of(layout, key[0])]
        keys[n_left] = spare[i - n_left] = key[0]
        n_left += side[0]
    memcpy(keys + n_left, spare, (n - n_left) * sizeof(SortKey))


cdef Py_ssize_t _score_columns(
    const TreeContext* context, Worker* worker, const OpenNode* node, int n_threads
) noexcept nogil:
    """List each column's best test in `worker.candidates`, and return their number.

    With `only_best`, the entries of columns that lose to an earlier one may be wrong or left out.
    """
    cdef ColumnTest* candidates = worker.candidates
    cdef Py_ssize_t n = _draw_columns(context, worker, node), n_valid = 0, i
    cdef const SortKey* keys = column_keys(context, node, node.key_column)
    worker.sample.n_rows = node.n_rows
    if worker.sample.amounts:
        load_residuals(&worker.sample, keys, &node.record, node.span)
        if node.n_rows == 2:      # all tests are equal
            n = min(n, 1)
    else:
        count_classes(&worker.sample, &worker.state, keys, context.n_classes)
    if n_threads == 1:
        worker.state.floor = -INFINITY
        for i in range(n):
            _score_column(context, worker, &worker.state, node, worker.columns[i], candidates + i)
    else:
        for i in range(n_threads):
            context.workers[i].state.floor = -INFINITY
        for i in prange(n, num_threads=n_threads, schedule="static", chunksize=1):
            _score_column(
                context, worker, &context.workers[threadid()].state, node, worker.columns[i],
                candidates + i,
            )
    for i in range(n):
        if candidates[i].merit > -INFINITY:
            if n_valid < i:
                candidates[n_valid] = candidates[i]
            n_valid += 1
    if n_valid and context.summable and _find_hyperplane(context, worker, node, n_valid):
        _score_column(context, worker, &worker.state, node, HYPERPLANE, candidates + n_valid)
        n_valid += candidates[n_valid].merit > -INFINITY
    return n_valid


cdef Py_ssize_t _draw_columns(
    const TreeContext* context, Worker* worker, const OpenNode* node
) noexcept nogil:
    """List up to `max_features` columns that vary in the node. The draw is seeded by the node."""
    cdef int32_t* columns = worker.columns
    cdef Py_ssize_t n = 0, i, j
    cdef uint64_t random = context.seed ^ scramble(<uint64_t>node.start << 32 | node.n_rows)
    for i in range(context.X.n_columns):
        columns[n] = i
        n += not is_constant(worker.sample.layout, column_keys(context, node, i), node.n_rows)
    if n <= context.max_features:
        return n
    for i in range(context.max_features):
        random = scramble(random)
        j = i + random % (n - i)
        columns[i], columns[j] = columns[j], columns[i]
    return context.max_features


cdef inline const SortKey* _sorted_keys(
    const TreeContext* context, const Worker* worker, const OpenNode* node, Py_ssize_t column
) noexcept nogil:
    return worker.spare if column == HYPERPLANE else column_keys(context, node, column)


cdef inline bint _is_categorical(const TreeContext* context, Py_ssize_t column) noexcept nogil:
    return column != HYPERPLANE and context.categorical[column]


cdef inline double _inherited_correlation(const OpenNode* node, Py_ssize_t column) noexcept nogil:
    """That of the nearest test above on the same column, or 0.

    Such a test kept only levels with similar means, so that the node's own estimate is too low.
    """
    node = node.set_above
    while node and node.record.column != column:
        node = node.set_above
    return node.correlation if node else 0


cdef inline Cut _cut(
    const TreeContext* context, const Worker* worker, SplitState* state, const OpenNode* node,
    Py_ssize_t column, CutSearch search,
) noexcept nogil:
    cdef const SortKey* keys = _sorted_keys(context, worker, node, column)
    if _is_categorical(context, column):
        if not search.step:     # probes follow a search of the same levels
            state.correlation = _inherited_correlation(node, column) if search.shrinks else 0
            gather_levels(&worker.sample, state, keys, search)
        return find_subset(&worker.sample, state, search)
    if search.objective == VARIANCE:
        return find_variance_cut(&worker.sample, keys, search.floor, &state.weight)
    return find_threshold(&worker.sample, state, keys, search)


cdef inline void _score_column(
    const TreeContext* context, const Worker* worker, SplitState* state, const OpenNode* node,
    Py_ssize_t column, ColumnTest* candidate,
) noexcept nogil:
    """Find one column's best test, with a merit that is comparable across columns."""
    candidate.tie_break, candidate.column = 0, column
    if worker.sample.amounts:
        _score_for_amounts(context, worker, state, node, column, candidate)
    else:
        _score_for_classes(context, worker, state, node, column, candidate)
    if not context.summable:    # only the best column's score is needed
        state.floor = max(state.floor, candidate.merit)


cdef inline void _score_for_amounts(
    const TreeContext* context, const Worker* worker, SplitState* state, const OpenNode* node,
    Py_ssize_t column, ColumnTest* candidate,
) noexcept nogil:
    cdef const NodeSample* sample = &worker.sample
    candidate.search.objective, candidate.search.step = VARIANCE, 0
    candidate.search.shrinks = context.criterion == AUTO
    if _is_categorical(context, column):
        candidate.merit = _cut(context, worker, state, node, column, candidate.search).score
    else:
        candidate.merit = candidate.search.floor = best_variance_score(
            sample, _sorted_keys(context, worker, node, column), state.floor
        )
    if column == HYPERPLANE and context.criterion == AUTO:      # by the BIC
        candidate.merit -= max(sample.variance - candidate.merit, 1e-9 * sample.variance) * expm1(
            worker.n_terms * log(sample.weight) / sample.weight
        )


cdef void _score_for_classes(
    const TreeContext* context, const Worker* worker, SplitState* state, const OpenNode* node,
    Py_ssize_t column, ColumnTest* candidate,
) noexcept nogil:
    cdef const NodeSample* sample = &worker.sample
    cdef CutSearch search = CutSearch(PAIRS, EXACT_LEVELS, 0, 0, node.n_rows, False, -INFINITY)
    if context.criterion == INFORMATION:
        search.objective, search.shrinks, search.floor = ENTROPY, True, state.floor
    elif context.criterion == GINI_INDEX:
        search.objective = GINI
    elif context.criterion == AUTO:
        search.exact_levels = 0
    cdef Cut cut = _cut(context, worker, state, node, column, search)
    candidate.merit, candidate.tie_break, candidate.search = cut.score, cut.tie_break, search
    if context.criterion == INFORMATION:
        candidate.search.floor = cut.score
    if context.criterion == INFORMATION and column == HYPERPLANE:
        candidate.merit -= worker.n_terms * log(sample.weight) / 2
    if context.criterion != AUTO or cut.score == -INFINITY:
        return

    # Under "auto", SSV chooses the cut and its information gain ranks the column. An SSV cut is
    # never far from the median, so it misses a class that lies at both ends. The entropy is
    # therefore also probed at quantiles. The best probe must win by a margin, since it is the best
    # of many.
    cdef const SortKey* keys = _sorted_keys(context, worker, node, column)
    cdef bint categorical = _is_categorical(context, column)
    cdef int shift = sample.layout.rank_shift
    cdef double entropy = entropy_after(sample, state), gap = 0
    cdef Py_ssize_t n_cuts = (
        state.n_levels - 1 if categorical else (keys[node.n_rows - 1] >> shift) - (keys[0] >> shift)
    )
    cdef CutSearch probes = search
    cdef Cut probe
    probes.objective = ENTROPY
    probes.step = floor(max(sample.weight / N_PROBES, STEP_PER_CLASS * sample.n_classes))
    if sample.weight >= 4 * probes.step and n_cuts > 1 and entropy > PROBE_MARGIN:
        probe = _cut(context, worker, state, node, column, probes)
        if PROBE_MARGIN - probe.score < entropy:
            cut, entropy = probe, PROBE_MARGIN - probe.score
            search.objective, search.first, search.last = ENTROPY, probe.before, probe.after

    # A test with more parameters is penalised by its description length in nats. Ties, which are
    # common in small nodes, go to the widest gap in rank. That gains a point of accuracy on data
    # with many classes.
    if categorical:
        entropy += (n_cuts - 1) * M_LN2
        if context.n_distinct[column] > MANY_LEVELS:
            entropy += _count_single_rows(state) * M_LN2
        gap = 1
    elif column == HYPERPLANE:
        entropy += worker.n_terms * log(sample.weight) / 2
    elif keys[cut.position] < ~sample.layout.low_mask:
        gap = (keys[cut.position] >> shift) - (keys[cut.position - 1] >> shift)
        gap /= context.n_distinct[column]
    candidate.merit, candidate.tie_break, candidate.search = -entropy, gap, search


cdef inline Py_ssize_t _count_single_rows(const SplitState* state) noexcept nogil:
    """Count the levels that have one row in the node.

    Such a level is always classified correctly, which cancels its penalty of one bit. Without a
    second bit, a column of many levels would overfit small nodes.
    """
    cdef Py_ssize_t i, n = 0
    for i in range(state.n_levels):
        n += state.levels[i].n_rows == 1
    return n


cdef const ColumnTest* _best(const Worker* worker, Py_ssize_t n) noexcept nogil:
    cdef const ColumnTest* candidates = worker.candidates
    cdef const ColumnTest* best = candidates
    cdef Py_ssize_t i
    # Rounded residuals do not quite sum to 0, so a cut and its mirror image score a little apart.
    cdef double margin = 1e-9 if worker.sample.amounts else 0
    for i in range(1, n):
        if candidates[i].merit > best.merit + margin * fabs(best.merit) or (
            candidates[i].merit == best.merit and candidates[i].tie_break > best.tie_break
        ):
            best = candidates + i
    return best


cdef bint _find_hyperplane(
    const TreeContext* context, Worker* worker, const OpenNode* node, Py_ssize_t n_candidates
) noexcept nogil:
    """Fit `worker.hyperplane`, and sort the node's keys by their projections in `worker.spare`."""
    cdef const NodeSample* sample = &worker.sample
    cdef const SortKey* keys = column_keys(context, node, node.key_column)
    cdef ColumnTest top[MAX_CANDIDATES + 1]
    cdef int32_t columns[MAX_CANDIDATES]
    cdef Py_ssize_t n = 0, i, j, row
    for i in range(n_candidates):
        if context.summable[worker.candidates[i].column]:
            j = n
            while j and top[j - 1].merit < worker.candidates[i].merit:
                top[j] = top[j - 1]
                j -= 1
            top[j] = worker.candidates[i]
            n = min(n + 1, MAX_CANDIDATES)
    if n < 2:
        return False
    for i in range(n):
        columns[i] = top[i].column

    # Form two groups of classes: each joins the side of the best column's test on which it is
    # overrepresented.
    _cut(context, worker, &worker.state, node, columns[0], top[0].search)
    for i in range(sample.n_classes):
        j = sample.classes[i]
        worker.class_goes_left[j] = (
            worker.state.left[j] * sample.weight > worker.state.weight * sample.totals[j]
        )
    worker.n_terms = fit_hyperplane(
        sample, &context.X, keys, worker.class_goes_left, columns, n, worker.hyperplane
    )
    if worker.n_terms < 2:
        return False
    for i in range(node.n_rows):
        row = row_of(sample.layout, keys[i])
        worker.spare[i] = keys[i]
        worker.projections[row] = project(&context.X, row, worker.hyperplane, worker.n_terms)
        if not isfinite(worker.projections[row]):
            return False
    cdef Matrix projections = projections_of(context, worker)
    return sort_by(sample.layout, worker.spare, node.n_rows, &projections, 0) > 1


cdef bint _apply_test(
    const TreeContext* context, Worker* worker, OpenNode* node, const ColumnTest* candidate
) noexcept nogil:
    """After `_score_columns`, give the node one test and two children, and mark their rows."""
    cdef Py_ssize_t column = candidate.column
    cdef Cut cut = _cut(context, worker, &worker.state, node, column, candidate.search)
    cdef bint categorical = _is_categorical(context, column)
    cdef Py_ssize_t max_terms = (
        worker.state.n_levels if categorical else worker.n_terms if column == HYPERPLANE else 0
    )
    cdef OpenNode* children = <OpenNode*>allocate(
        &worker.arena, 2 * sizeof(OpenNode) + max_terms * sizeof(Term)
    )
    if not children:
        return False
    node.left, node.right, node.terms = children, children + 1, <Term*>(children + 2)
    node.record.column = max(column, 0)
    cdef const SortKey* keys = _sorted_keys(context, worker, node, column)
    cdef Py_ssize_t n_left
    if categorical:
        n_left = apply_subset(context, worker, node, keys)
    else:
        n_left = apply_threshold(context, worker, node, keys, column, cut)

    cdef Py_ssize_t key_column = worker.hyperplane[0].index if column == HYPERPLANE else column
    if worker.sample.amounts and (categorical or cut.missing_left):
        keys = _sort_by_side(worker, keys, node.n_rows)
    init_leaf(context, worker, node.left, keys, node.start, n_left, key_column, node.depth + 1)
    take_other_side(worker)
    init_leaf(
        context, worker, node.right, keys + n_left, node.start + n_left, node.n_rows - n_left,
        key_column, node.depth + 1,
    )
    node.correlation = worker.state.correlation
    node.left.set_above = node.right.set_above = node if categorical else node.set_above
    return True


cdef const SortKey* _sort_by_side(Worker* worker, const SortKey* keys, Py_ssize_t n) noexcept nogil:
    """Copy the keys, with those of the rows that go left first."""
    cdef Py_ssize_t n_left = 0, i
    for i in range(n):
        worker.sides[n_left] = worker.sides[n - 1 - i + n_left] = keys[i]
        n_left += worker.goes_left[row_of(worker.sample.layout, keys[i])]
    return worker.sides
