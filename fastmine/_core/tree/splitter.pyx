"""Splitting one node: choose among the columns' best tests, and part the rows."""

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, M_LN2, floor, isfinite, log
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy

from fastmine._core.common.bits cimport scramble
from fastmine._core.tree.builder cimport (
    AUTO, GINI_INDEX, HYPERPLANE, allocate, apply_subset, apply_threshold, describe, projections_of,
    take_other_side,
)
from fastmine._core.common.matrix cimport Matrix
from fastmine._core.tree.nodes cimport Term, project
from fastmine._core.tree.split_oblique cimport MAX_CANDIDATES, fit_hyperplane
from fastmine._core.tree.split_categorical cimport cut_symbols, gather_levels
from fastmine._core.tree.criterion cimport (
    ENTROPY, GINI, PAIRS, Cut, Sample, Search, Tally, count_classes, entropy_after,
)
from fastmine._core.tree.split_numeric cimport cut_numbers
from fastmine._core.table.presort cimport Layout, Word, row_of, same_value, sort_by

cdef enum:
    # Accuracy is flat from 8 to 32 probes and from 2 to 4 nats.
    N_PROBES = 16
    PROBE_MARGIN = 3
    STEP_PER_CLASS = 4
    # For "ssv" and "gini". More subsets than a line-up offers make "auto" no more accurate.
    EXACT_LEVELS = 10
    MANY_LEVELS = 32


cdef bint split(const Problem* problem, Worker* worker, Bud* bud, int n_threads) noexcept nogil:
    """Give the bud its best test and two children, if it has a test."""
    cdef Py_ssize_t n = rate_tests(problem, worker, bud, n_threads), column
    if not n or not apply_test(problem, worker, bud, _best(worker.candidates, n)):
        return False
    if not (bud.left.open or bud.right.open):
        return True
    if n_threads == 1:
        for column in range(problem.X.n_columns):
            _partition(problem, worker, bud, column, worker.spare)
    else:
        for column in prange(problem.X.n_columns, num_threads=n_threads, schedule="static"):
            _partition(problem, worker, bud, column, problem.workers[threadid()].spare)
    return True


cdef inline Word* _words(const Problem* problem, const Bud* bud, Py_ssize_t column) noexcept nogil:
    return problem.words + column * problem.n_rows + bud.start


cdef inline bint _is_constant(Layout layout, const Word* words, Py_ssize_t n) noexcept nogil:
    return same_value(layout, words[0], words[n - 1])


cdef void _partition(
    const Problem* problem, const Worker* worker, const Bud* bud, Py_ssize_t column, Word* spare
) noexcept nogil:
    """Put the left child's words first, keeping both sides in order."""
    cdef Word* words = _words(problem, bud, column)
    cdef Word* left = words
    cdef const uint8_t* goes_left = worker.goes_left
    cdef Layout layout = worker.sample.layout
    cdef Py_ssize_t n = bud.n_rows, n_right = 0, i, side
    cdef Word word
    # A constant column stays constant below, whichever rows its words name.
    if _is_constant(layout, words, n):
        return
    for i in range(n):
        word = words[i]
        side = goes_left[row_of(layout, word)]
        left[0] = spare[n_right] = word
        left += side
        n_right += 1 - side
    memcpy(left, spare, n_right * sizeof(Word))


cdef Py_ssize_t rate_tests(
    const Problem* problem, Worker* worker, const Bud* bud, int n_threads
) noexcept nogil:
    """List each column's best test in `worker.candidates`, and return their number."""
    cdef Candidate* candidates = worker.candidates
    cdef Py_ssize_t n = _draw_columns(problem, worker, bud), n_valid = 0, i
    worker.sample.n_rows = bud.n_rows
    count_classes(&worker.sample, &worker.tally, _words(problem, bud, bud.line), problem.n_classes)
    if n_threads == 1:
        for i in range(n):
            candidates[i] = _rate(problem, worker, &worker.tally, bud, worker.columns[i])
    else:
        for i in prange(n, num_threads=n_threads, schedule="static"):
            candidates[i] = _rate(
                problem, worker, &problem.workers[threadid()].tally, bud, worker.columns[i]
            )
    for i in range(n):
        candidates[n_valid] = candidates[i]
        n_valid += candidates[i].merit > -INFINITY
    if n_valid and problem.summable and _find_hyperplane(problem, worker, bud, n_valid):
        candidates[n_valid] = _rate(problem, worker, &worker.tally, bud, HYPERPLANE)
        n_valid += candidates[n_valid].merit > -INFINITY
    return n_valid


cdef Py_ssize_t _draw_columns(
    const Problem* problem, Worker* worker, const Bud* bud
) noexcept nogil:
    """List up to `max_features` columns that vary in the node. The draw is seeded by the node."""
    cdef int32_t* columns = worker.columns
    cdef Py_ssize_t n = 0, i, j
    cdef uint64_t state = problem.seed ^ scramble(<uint64_t>bud.start << 32 | bud.n_rows)
    for i in range(problem.X.n_columns):
        columns[n] = i
        n += not _is_constant(worker.sample.layout, _words(problem, bud, i), bud.n_rows)
    if n <= problem.max_features:
        return n
    for i in range(problem.max_features):
        state = scramble(state)
        j = i + state % (n - i)
        columns[i], columns[j] = columns[j], columns[i]
    return problem.max_features


cdef inline const Word* _line(
    const Problem* problem, const Worker* worker, const Bud* bud, Py_ssize_t column
) noexcept nogil:
    return worker.spare if column == HYPERPLANE else _words(problem, bud, column)


cdef inline bint _is_symbolic(const Problem* problem, Py_ssize_t column) noexcept nogil:
    return column != HYPERPLANE and problem.symbolic[column]


cdef inline Cut _cut(
    const Problem* problem, const Worker* worker, Tally* tally, const Bud* bud, Py_ssize_t column,
    Search search,
) noexcept nogil:
    cdef const Word* words = _line(problem, worker, bud, column)
    if _is_symbolic(problem, column):
        if not search.step:     # probes follow a search of the same levels
            gather_levels(&worker.sample, tally, words)
        return cut_symbols(&worker.sample, tally, search)
    return cut_numbers(&worker.sample, tally, words, search)


cdef Candidate _rate(
    const Problem* problem, const Worker* worker, Tally* tally, const Bud* bud, Py_ssize_t column
) noexcept nogil:
    """One column's best test, with a merit to compare across columns."""
    cdef const Sample* sample = &worker.sample
    cdef Search search = Search(
        GINI if problem.criterion == GINI_INDEX else PAIRS,
        0 if problem.criterion == AUTO else EXACT_LEVELS, 0, 0, bud.n_rows,
    )
    cdef Cut cut = _cut(problem, worker, tally, bud, column, search)
    cdef Candidate candidate
    candidate.merit, candidate.tie_break = cut.score, cut.tie_break
    candidate.search, candidate.column = search, column
    if problem.criterion != AUTO or cut.score == -INFINITY:
        return candidate

    # SSV picks the cut, and the information that it gains ranks the column. But an SSV cut is
    # never far from the middle, and misses a class at both ends; so the information is also
    # probed along the column. The best of many probes is lucky, and has to win by a margin.
    cdef const Word* words = _line(problem, worker, bud, column)
    cdef bint symbolic = _is_symbolic(problem, column)
    cdef int shift = sample.layout.rank_shift
    cdef double entropy = entropy_after(sample, tally), gap = 0
    cdef Py_ssize_t n_cuts = (
        tally.n_levels - 1 if symbolic else (words[bud.n_rows - 1] >> shift) - (words[0] >> shift)
    )
    cdef Search probes = search
    cdef Cut probe
    probes.objective = ENTROPY
    probes.step = floor(max(sample.weight / N_PROBES, STEP_PER_CLASS * sample.n_classes))
    if sample.weight >= 4 * probes.step and n_cuts > 1 and entropy > PROBE_MARGIN:
        probe = _cut(problem, worker, tally, bud, column, probes)
        if PROBE_MARGIN - probe.score < entropy:
            cut, entropy = probe, PROBE_MARGIN - probe.score
            search.objective, search.first, search.last = ENTROPY, probe.before, probe.after

    # A test with more freedom pays for the nats that describe it. Among equals, as in most small
    # nodes, the widest gap in rank wins: that is worth a point of accuracy on many-class data.
    if symbolic:
        entropy += (n_cuts - 1) * M_LN2
        if problem.n_distinct[column] > MANY_LEVELS:
            entropy += _count_single_rows(tally) * M_LN2
        gap = 1
    elif column == HYPERPLANE:
        entropy += worker.n_terms * log(sample.weight) / 2
    elif words[cut.position] < ~sample.layout.low_mask:
        gap = (words[cut.position] >> shift) - (words[cut.position - 1] >> shift)
        gap /= problem.n_distinct[column]
    candidate.merit, candidate.tie_break, candidate.search = -entropy, gap, search
    return candidate


cdef inline Py_ssize_t _count_single_rows(const Tally* tally) noexcept nogil:
    """A level of one row is always put right, which gains the whole bit that it pays.

    So it pays another, or a column of many levels would learn small nodes by heart.
    """
    cdef Py_ssize_t i, n = 0
    for i in range(tally.n_levels):
        n += tally.levels[i].n_rows == 1
    return n


cdef const Candidate* _best(const Candidate* candidates, Py_ssize_t n) noexcept nogil:
    cdef const Candidate* best = candidates
    cdef Py_ssize_t i
    for i in range(1, n):
        if candidates[i].merit > best.merit or (
            candidates[i].merit == best.merit and candidates[i].tie_break > best.tie_break
        ):
            best = candidates + i
    return best


cdef bint _find_hyperplane(
    const Problem* problem, Worker* worker, const Bud* bud, Py_ssize_t n_candidates
) noexcept nogil:
    """Leave a hyperplane in the worker, and the node's words in its order in `worker.spare`."""
    cdef const Sample* sample = &worker.sample
    cdef const Word* words = _words(problem, bud, bud.line)
    cdef Candidate top[MAX_CANDIDATES + 1]
    cdef int32_t columns[MAX_CANDIDATES]
    cdef Py_ssize_t n = 0, i, j, row
    for i in range(n_candidates):
        if problem.summable[worker.candidates[i].column]:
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

    # A class joins the side of the best single column's test where it has more than its share.
    _cut(problem, worker, &worker.tally, bud, columns[0], top[0].search)
    for i in range(sample.n_classes):
        j = sample.classes[i]
        worker.class_goes_left[j] = (
            worker.tally.left[j] * sample.weight > worker.tally.weight * sample.totals[j]
        )
    worker.n_terms = fit_hyperplane(
        sample, &problem.X, words, worker.class_goes_left, columns, n, worker.hyperplane
    )
    if worker.n_terms < 2:
        return False
    for i in range(bud.n_rows):
        row = row_of(sample.layout, words[i])
        worker.spare[i] = words[i]
        worker.projections[row] = project(&problem.X, row, worker.hyperplane, worker.n_terms)
        if not isfinite(worker.projections[row]):
            return False
    cdef Matrix projections = projections_of(problem, worker)
    return sort_by(sample.layout, worker.spare, bud.n_rows, &projections, 0) > 1


cdef bint apply_test(
    const Problem* problem, Worker* worker, Bud* bud, const Candidate* candidate
) noexcept nogil:
    """After `rate_tests`, give the bud one column's test and two children, and mark their rows."""
    cdef Py_ssize_t column = candidate.column
    cdef Cut cut = _cut(problem, worker, &worker.tally, bud, column, candidate.search)
    cdef bint symbolic = _is_symbolic(problem, column)
    cdef Py_ssize_t max_terms = (
        worker.tally.n_levels if symbolic else worker.n_terms if column == HYPERPLANE else 0
    )
    cdef Bud* children = <Bud*>allocate(worker, 2 * sizeof(Bud) + max_terms * sizeof(Term))
    if not children:
        return False
    bud.left, bud.right, bud.terms = children, children + 1, <Term*>(children + 2)
    bud.node.column = max(column, 0)
    cdef const Word* words = _line(problem, worker, bud, column)
    cdef Py_ssize_t n_left
    if symbolic:
        n_left = apply_subset(problem, worker, bud, words)
    else:
        n_left = apply_threshold(problem, worker, bud, words, column, cut)

    cdef Py_ssize_t line = worker.hyperplane[0].index if column == HYPERPLANE else column
    describe(problem, worker, bud.left, bud.start, n_left, line, bud.depth + 1)
    take_other_side(worker)
    describe(
        problem, worker, bud.right, bud.start + n_left, bud.n_rows - n_left, line, bud.depth + 1
    )
    return True
