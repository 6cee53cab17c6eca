# The changes by which a tree climbs: growing a branch anew, refitting its tests, and pruning.

from libc.math cimport log
from libc.stdint cimport UINT32_MAX, int32_t, uint32_t
from libc.string cimport memcpy

from fastmine._core.beam.branches cimport (
    MAX_BRANCHES, MAX_LEAVES, Branch, Tree, add_up, new_branch, price_at, replace_by, settle,
    share_rows, smoothed_share, sums_of,
)
from fastmine._core.beam.cuts cimport Candidate, Goal, best_test
from fastmine._core.beam.problem cimport (
    ENTROPY, ERRORS, N_SLOTS, REGRET, SQUARES, Loss, Problem, Row, Test, codes_of, cost_of, divide,
    draw,
)

cdef enum:
    LONG_SCAN = 1 << 20     # cells

# The chances of a mutation's choices, in percent. The result hardly depends on any of them.
cdef enum:
    AT_LEAF = 15
    DROPPED_TEST = 20
    LIFTED_TEST = 25
    OWN_LOSS = 30
    SAME_COLUMN = 10
    RANDOM_CUT = 40


cdef inline int _hear_interrupt(const Tree* tree, Py_ssize_t i) except -1 nogil:
    """Let Ctrl-C through before a long scan."""
    if (tree.branches[i].n_rows + N_SLOTS * tree.n_sums) * tree.problem.n_columns > LONG_SCAN:
        with gil:
            from fastmine._core.threads import allow_interrupt

            allow_interrupt()
    return 0


cdef inline bint _happens(Problem* p, int percent) noexcept nogil:
    return draw(p, 100) < percent


cdef inline Candidate _search(
    Tree* tree, Py_ssize_t i, Loss loss, const Row* rows, Py_ssize_t n, Py_ssize_t n_columns
) noexcept nogil:
    cdef Problem* p = tree.problem
    return best_test(p, Goal(loss, price_at(p, tree.branches + i)), rows, n, n_columns)


cdef inline Candidate _best_split(
    Tree* tree, Py_ssize_t i, Loss loss, Py_ssize_t n_columns
) noexcept nogil:
    cdef const Branch* branch = tree.branches + i
    return _search(tree, i, loss, tree.rows + branch.start, branch.n_rows, n_columns)


cdef inline bint _may_split(const Tree* tree, Py_ssize_t i) noexcept nogil:
    cdef const Branch* branch = tree.branches + i
    return branch.entropy > tree.grain and branch.depth < tree.problem.max_depth and (
        branch.n_rows >= 2 * tree.problem.min_rows
    )


cdef inline Loss _growth_loss(const Problem* p) noexcept nogil:
    """Errors say little about a split that has more below it."""
    return ENTROPY if p.loss == ERRORS else p.loss


cdef inline void _split(Tree* tree, Py_ssize_t i, Test test) noexcept nogil:
    """Give a branch the test and two new leaves, unless one would be too small."""
    tree.branches[i].test = test
    tree.branches[i].left, tree.branches[i].right = new_branch(tree), new_branch(tree)
    settle(tree, i)


cdef inline Py_ssize_t _list_branches(
    const Tree* tree, Py_ssize_t i, bint leaves, int32_t* listed
) noexcept nogil:
    """List a subtree's leaves, or else its splits in preorder, and return their number."""
    cdef const Branch* branch = tree.branches + i
    cdef Py_ssize_t n = leaves != (branch.left > 0)
    listed[0] = i
    if branch.left:
        n += _list_branches(tree, branch.left, leaves, listed + n)
        n += _list_branches(tree, branch.right, leaves, listed + n)
    return n


cdef inline void _add_up_all(Tree* tree, Py_ssize_t i) noexcept nogil:
    if tree.branches[i].left:
        _add_up_all(tree, tree.branches[i].left)
        _add_up_all(tree, tree.branches[i].right)
    add_up(tree, i)


cdef inline int grow(Tree* tree, Py_ssize_t top, Py_ssize_t n_leaves) except -1 nogil:
    """Split the leaves of a settled subtree, the greatest gain first, until it has so many."""
    cdef Problem* p = tree.problem
    cdef Candidate splits[MAX_LEAVES + 2]
    cdef int32_t leaves[MAX_LEAVES + 2]
    cdef Py_ssize_t n = _list_branches(tree, top, True, leaves), i, best
    cdef Branch* branch
    cdef bint is_last
    for i in range(n):
        splits[i].gain = -1
    # Where depth is the only limit, the deepest splits are chosen by the loss itself at once.
    cdef Py_ssize_t room = p.max_depth - tree.branches[top].depth
    cdef bint fills = room < 8 and n_leaves >= 1 << room
    while n < n_leaves and tree.n_branches + 2 <= MAX_BRANCHES:
        best = 0
        for i in range(n):
            if splits[i].gain < 0:
                splits[i].gain = 0
                is_last = fills and tree.branches[leaves[i]].depth + 1 == p.max_depth
                if _may_split(tree, leaves[i]):
                    _hear_interrupt(tree, leaves[i])
                    splits[i] = _best_split(
                        tree, leaves[i], p.loss if is_last else _growth_loss(p), p.max_features
                    )
            best = i if splits[i].gain > splits[best].gain else best
        if splits[best].gain <= 0:
            break
        branch, splits[best].gain = tree.branches + leaves[best], 0
        _split(tree, leaves[best], splits[best].test)
        if branch.left:
            if p.loss != ERRORS or fills and branch.depth + 1 == p.max_depth:
                branch.refined_key = branch.key
            leaves[best], leaves[n] = branch.left, branch.right
            splits[best].gain = splits[n].gain = -1
            n += 1
    _add_up_all(tree, 0)
    return 0


cdef inline void prune(Tree* tree, Py_ssize_t n_leaves) noexcept nogil:
    """Remove the weakest split above two leaves, while there are too many or it gains nothing."""
    cdef int32_t splits[2 * MAX_LEAVES]
    cdef Branch* branch
    cdef Branch* weakest
    cdef Py_ssize_t i
    _add_up_all(tree, 0)
    while tree.branches[0].left:
        weakest = NULL
        for i in range(_list_branches(tree, 0, False, splits)):
            branch = tree.branches + splits[i]
            if branch.n_leaves == 2 and (
                not weakest or branch.leaf_loss - branch.loss < weakest.leaf_loss - weakest.loss
            ):
                weakest = branch
        if tree.branches[0].n_leaves <= n_leaves and weakest.loss < weakest.leaf_loss:
            break
        weakest.left = weakest.right = 0
        _add_up_all(tree, 0)


cdef inline int refine(Tree* tree, Py_ssize_t i) except -1 nogil:
    """Refit each test of a settled subtree to the rest of it, from the leaves up."""
    cdef Branch* branch = tree.branches + i
    if not branch.left or branch.key == branch.refined_key:
        return 0
    _hear_interrupt(tree, i)
    if branch.n_leaves == 2:
        _split_again(tree, i)
    else:
        _refine_children(tree, i)
        if branch.n_leaves > 2 and _refit(tree, i) and branch.left:
            _refine_children(tree, i)
    branch.refined_key = branch.key
    return 0


cdef inline int _refine_children(Tree* tree, Py_ssize_t i) except -1 nogil:
    refine(tree, tree.branches[i].left)
    refine(tree, tree.branches[i].right)
    add_up(tree, i)
    return 0


cdef inline bint _try_test(Tree* tree, Py_ssize_t i, Test test) noexcept nogil:
    """Change one test unless the loss would rise, and return whether it has changed."""
    cdef Branch before[MAX_BRANCHES]
    cdef Test old = tree.branches[i].test
    if test.column == old.column and test.cut == old.cut and test.missing_left == old.missing_left:
        return False
    memcpy(before, tree.branches, tree.n_branches * sizeof(Branch))
    tree.branches[i].test = test
    settle(tree, i)
    if tree.branches[i].loss <= before[i].loss:
        return True
    memcpy(tree.branches, before, tree.n_branches * sizeof(Branch))
    settle(tree, i)
    return False


cdef inline void _split_again(Tree* tree, Py_ssize_t i) noexcept nogil:
    cdef Candidate best = _best_split(tree, i, tree.problem.loss, tree.problem.max_features)
    if best.gain > 0:
        _try_test(tree, i, best.test)


cdef inline bint _refit(Tree* tree, Py_ssize_t i) noexcept nogil:
    """Find the test that best sends each row to the subtree that now predicts it better.

    This is one step of tree alternating optimisation (TAO). Gains are over sending all rows left.
    """
    cdef Problem* p = tree.problem
    cdef const Branch* branch = tree.branches + i
    cdef const Row* own = tree.rows + branch.start
    cdef Row* rows = tree.routed
    cdef Py_ssize_t r, n = 0, n_left = tree.branches[branch.left].n_rows
    cdef Py_ssize_t n_right = branch.n_rows - n_left
    cdef double gain = -price_at(p, branch) * branch.size * p.categorical[branch.test.column]
    for r in range(branch.n_rows):
        rows[r] = Row(own[r].index, own[r].label, own[r].weight, 0)
    _charge(tree, branch.left, rows, n_left, 1, False)
    _charge(tree, branch.right, rows + n_left, n_right, -1, False)
    _charge(tree, branch.right, rows, n_left, -1, True)
    _charge(tree, branch.left, rows + n_left, n_right, 1, True)
    for r in range(n_left, branch.n_rows):
        gain += rows[r].total
    for r in range(branch.n_rows):      # only the rows that care where they go are kept
        rows[n] = rows[r]
        n += rows[r].total != 0
    cdef Candidate best = _search(tree, i, REGRET, rows, n, p.max_features)
    # A slight gain is not worth refining everything below again.
    return best.gain > 1.005 * max(gain, 0.0) and _try_test(tree, i, best.test)


cdef inline void _charge(
    Tree* tree, Py_ssize_t i, Row* rows, Py_ssize_t n, double sign, bint routes
) noexcept nogil:
    """Add each row's loss in a subtree to its total. Its own rows are in order without routing."""
    cdef Problem* p = tree.problem
    cdef const Branch* branch = tree.branches + i
    cdef double* losses = tree.row_losses
    cdef Py_ssize_t r, k, n_left = tree.branches[branch.left].n_rows
    cdef double mean
    if branch.left:
        if routes:
            n_left = divide(p, branch.test, rows, n)
        _charge(tree, branch.left, rows, n_left, sign, routes)
        _charge(tree, branch.right, rows + n_left, n - n_left, sign, routes)
    elif p.loss == SQUARES:
        mean = sums_of(tree, i)[1] / branch.weight
        for r in range(n):
            rows[r].total += coarse(
                sign * rows[r].weight * mean * (mean - 2 * p.amounts[rows[r].index])
            )
    else:
        for k in range(p.n_classes):
            if p.loss == ENTROPY:
                losses[k] = coarse(-log(smoothed_share(tree, i, k)))
            else:
                losses[k] = cost_of(p, k, branch.label)
        for r in range(n):
            rows[r].total += <float>(sign * rows[r].weight * losses[rows[r].label])


cdef inline float coarse(double value) noexcept nogil:
    """A multiple of 2^-16. Short sums of these are exact, so the order of rows breaks no ties."""
    cdef double large = 103079215104.0      # 1.5 * 2^36
    return (value + large) - large


cdef inline void _descend_to(Tree* tree, Py_ssize_t target) noexcept nogil:
    """Gather the rows of one branch of a tree in preorder."""
    cdef Py_ssize_t i = 0
    while i != target:
        share_rows(tree, i)
        i = tree.branches[i].left if target < tree.branches[i].right else tree.branches[i].right


cdef inline Test _propose(Tree* tree, Py_ssize_t i) noexcept nogil:
    """A test from further down, or the best among a few columns, perhaps with a random cut."""
    cdef Problem* p = tree.problem
    cdef const Branch* branch = tree.branches + i
    cdef int32_t splits[2 * MAX_LEAVES]
    cdef Py_ssize_t n = _list_branches(tree, i, False, splits)
    if n > 1 and _happens(p, LIFTED_TEST):
        return tree.branches[splits[1 + draw(p, n - 1)]].test
    n = 1 + draw(p, 1 + draw(p, (p.max_features + 1) // 2))
    cdef Loss loss = p.loss if _happens(p, OWN_LOSS) else _growth_loss(p)
    cdef Test test = _best_split(tree, i, loss, n).test
    if test.column < 0:     # only a pair of tests may gain, as on a chessboard
        test = Test(draw(p, p.n_columns), 0, False)
    elif branch.left and _happens(p, SAME_COLUMN):
        test = branch.test
    elif p.categorical[test.column] or not _happens(p, RANDOM_CUT):
        return test
    test.cut = _random_cut(tree, i, test)
    return test


cdef inline uint32_t _random_cut(Tree* tree, Py_ssize_t i, Test test) noexcept nogil:
    """A random set of slots, or a random rank within the range of the branch's rows."""
    cdef const Branch* branch = tree.branches + i
    cdef const uint32_t* codes = codes_of(tree.problem, test)
    cdef uint32_t low = UINT32_MAX, high = 0, code
    cdef Py_ssize_t r
    if tree.problem.categorical[test.column]:
        return draw(tree.problem, UINT32_MAX)
    for r in range(branch.start, branch.start + branch.n_rows):
        code = codes[tree.rows[r].index]
        low, high = min(low, code), max(high, <uint32_t>(code + 1))
    return low + draw(tree.problem, high - 1 - low) if high and high - 1 > low else test.cut


cdef inline void _drop_test(Tree* tree, Py_ssize_t i) noexcept nogil:
    """Give all rows of a branch to one of its subtrees, more likely the larger."""
    cdef Branch* branch = tree.branches + i
    cdef const Branch* child = tree.branches + branch.left
    if draw(tree.problem, branch.n_leaves - 2) >= child.n_leaves - 1:
        child = tree.branches + branch.right
    replace_by(tree, i, child)


cdef inline int mutate(Tree* tree, Py_ssize_t n_leaves, bint at_root) except -1 nogil:
    """Change the test of a random branch, or drop it, and grow and refine the branch again.

    The branch may take one leaf from the rest, and if the tree gains, all of it is refined. The
    tree must be in preorder. Returns whether it may have changed.
    """
    cdef Problem* p = tree.problem
    cdef const Branch* root = tree.branches
    cdef int32_t listed[2 * MAX_LEAVES]
    cdef double loss = root.loss
    cdef bint is_leaf = not root.left or not at_root and _happens(p, AT_LEAF)
    cdef Py_ssize_t n = _list_branches(tree, 0, is_leaf, listed)
    cdef Py_ssize_t i = 0 if at_root else listed[draw(p, n)]
    cdef const Branch* branch = root + i
    if not _may_split(tree, i) or branch.n_leaves == 2 and branch.depth + 1 == p.max_depth:
        return False
    n = branch.n_leaves + n_leaves - root.n_leaves + (i > 0 and (is_leaf or _happens(p, 50)))
    _descend_to(tree, i)
    if branch.n_leaves > 2 and not at_root and _happens(p, DROPPED_TEST):
        _drop_test(tree, i)
        refine(tree, i)
    else:
        _split(tree, i, _propose(tree, i))
    grow(tree, i, n)
    refine(tree, i)
    prune(tree, n_leaves)
    if root.loss < loss and i > 0:
        settle(tree, 0)
        refine(tree, 0)
        prune(tree, n_leaves)
    return True
