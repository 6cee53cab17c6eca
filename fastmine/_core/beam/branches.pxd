# A tree under search, and the loss of its branches.

from libc.math cimport INFINITY, log, rint
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from fastmine._core.beam.problem cimport (
    ENTROPY, ERRORS, N_SLOTS, SQUARES, Problem, Row, Test, codes_of, cost_of, divide, set_size,
    slot_size,
)
from fastmine._core.common.bits cimport scramble

cdef enum:
    MAX_LEAVES = 32
    MAX_BRANCHES = 4 * MAX_LEAVES + 4   # a tree, and a new one in its place with one more leaf

cdef struct Branch:     # a node, with what is known of the subtree below it
    Test test
    int32_t left, right     # 0 in a leaf
    int32_t n_leaves, label
    Py_ssize_t depth, start, n_rows     # its range in the list of rows
    double weight, cost, entropy        # as in a `Node`
    double leaf_loss, loss              # if it were a leaf, and of its subtree
    double size                         # the nats that describe its test
    uint64_t rows_key, key              # hashes of its rows, and of how its leaves part them
    uint64_t refined_key                # the key at which `refine` last ended

cdef struct Tree:       # the one that is being changed. Its root is the first branch
    Problem* problem
    Branch branches[MAX_BRANCHES]
    Py_ssize_t n_branches
    Row* rows
    Row* routed         # room for a second list
    double* sums        # [branch]: the weight of each class; or the sums of w, w y and w y^2
    Py_ssize_t n_sums
    double* row_losses  # room for one number for each class
    double tie_break    # the share of entropy in a loss that counts errors
    double grain        # losses are multiples of it, so that their sums are exact and ties are ties


cdef inline double* sums_of(const Tree* tree, Py_ssize_t i) noexcept nogil:
    return tree.sums + i * tree.n_sums


cdef inline double rounded(double loss, double grain) noexcept nogil:
    return rint(loss / grain) * grain


cdef inline double price_at(const Problem* p, const Branch* branch) noexcept nogil:
    """For numbers, the price is in units of twice the variance in the leaves, as a nat is."""
    return p.price * (2 * branch.loss / branch.weight if p.loss == SQUARES else 1)


cdef inline double smoothed_share(const Tree* tree, Py_ssize_t i, Py_ssize_t label) noexcept nogil:
    cdef const Problem* p = tree.problem
    return (sums_of(tree, i)[label] + p.prior[label]) / (tree.branches[i].weight + p.prior_weight)


cdef inline int32_t new_branch(Tree* tree) noexcept nogil:
    memset(tree.branches + tree.n_branches, 0, sizeof(Branch))
    tree.n_branches += 1
    return tree.n_branches - 1


cdef inline int32_t copy_subtree(
    const Branch* source, Py_ssize_t i, Branch* target, int32_t place
) noexcept nogil:
    """Copy in preorder to `place` and the following, and return the first that is left free."""
    target[place] = source[i]
    if not source[i].left:
        return place + 1
    target[place].left = place + 1
    target[place].right = copy_subtree(source, source[i].left, target, place + 1)
    return copy_subtree(source, source[i].right, target, target[place].right)


cdef inline void share_rows(Tree* tree, Py_ssize_t i) noexcept nogil:
    """Divide a branch's rows between its children."""
    cdef const Branch* branch = tree.branches + i
    cdef Branch* left = tree.branches + branch.left
    cdef Branch* right = tree.branches + branch.right
    left.n_rows = divide(tree.problem, branch.test, tree.rows + branch.start, branch.n_rows)
    left.start, right.start = branch.start, branch.start + left.n_rows
    right.n_rows = branch.n_rows - left.n_rows
    left.depth = right.depth = branch.depth + 1


cdef inline void settle(Tree* tree, Py_ssize_t i) noexcept nogil:
    """Send a branch's rows down to the leaves, and work out all losses.

    A test that leaves too little on one side gives way to the subtree on the other.
    """
    cdef const Problem* p = tree.problem
    cdef Branch* branch = tree.branches + i
    cdef Branch* left = tree.branches + branch.left
    cdef Branch* right = tree.branches + branch.right
    cdef Py_ssize_t k
    if branch.left:
        share_rows(tree, i)
        if min(left.n_rows, right.n_rows) >= p.min_rows:
            settle(tree, branch.left)
            settle(tree, branch.right)
        if min(left.n_rows, right.n_rows) < p.min_rows or (
            min(left.weight, right.weight) < p.min_weight
        ):
            replace_by(tree, i, left if left.n_rows > right.n_rows else right)
            return
        branch.rows_key = left.rows_key + right.rows_key
        for k in range(tree.n_sums):
            sums_of(tree, i)[k] = sums_of(tree, branch.left)[k] + sums_of(tree, branch.right)[k]
    else:
        _sum_rows(tree, i)
    _judge_as_leaf(tree, i)
    if branch.left:
        branch.size = _size_of_test(tree, i)
    add_up(tree, i)


cdef inline void replace_by(Tree* tree, Py_ssize_t i, const Branch* child) noexcept nogil:
    cdef Branch* branch = tree.branches + i
    branch.test, branch.left, branch.right = child.test, child.left, child.right
    settle(tree, i)


cdef inline void add_up(Tree* tree, Py_ssize_t i) noexcept nogil:
    """Bring a branch's loss, size and key up to date with its children's."""
    cdef Branch* branch = tree.branches + i
    cdef const Branch* left = tree.branches + branch.left
    cdef const Branch* right = tree.branches + branch.right
    if branch.left:
        branch.loss = left.loss + right.loss
        branch.loss += rounded(price_at(tree.problem, branch) * branch.size, tree.grain)
        branch.n_leaves, branch.key = left.n_leaves + right.n_leaves, left.key + right.key
    else:
        branch.loss, branch.n_leaves, branch.key = branch.leaf_loss, 1, scramble(branch.rows_key)


cdef inline void _sum_rows(Tree* tree, Py_ssize_t i) noexcept nogil:
    cdef const Row* rows = tree.rows + tree.branches[i].start
    cdef const double* amounts = tree.problem.amounts
    cdef double* sums = sums_of(tree, i)
    cdef double weight = 0, first = 0, second = 0, amount
    cdef uint64_t key = 0, bits
    cdef Py_ssize_t r
    memset(sums, 0, tree.n_sums * sizeof(double))
    for r in range(tree.branches[i].n_rows):
        bits = (rows[r].index + 1ULL) * 0x9E3779B97F4A7C15ULL
        key += bits ^ bits >> 29
        if amounts:
            amount = amounts[rows[r].index]
            weight, first = weight + rows[r].weight, first + rows[r].weight * amount
            second += rows[r].weight * amount * amount
        else:
            sums[rows[r].label] += rows[r].weight
    if amounts:
        sums[0], sums[1], sums[2] = weight, first, second
    tree.branches[i].rows_key = key


cdef inline void _judge_as_leaf(Tree* tree, Py_ssize_t i) noexcept nogil:
    cdef const Problem* p = tree.problem
    cdef const double* sums = sums_of(tree, i)
    cdef Branch* branch = tree.branches + i
    cdef double cost, loss = 0
    cdef Py_ssize_t k, decision
    if p.loss == SQUARES:
        branch.weight = sums[0]
        branch.cost = branch.entropy = loss = max(sums[2] - sums[1] * sums[1] / sums[0], 0.0)
    else:
        branch.weight, branch.cost, branch.entropy = 0, INFINITY, 0
        for k in range(p.n_classes):
            branch.weight += sums[k]
        for decision in range(p.n_classes):
            cost = 0 if p.costs else branch.weight - sums[decision]
            for k in range(p.n_classes if p.costs else 0):
                cost += sums[k] * cost_of(p, k, decision)
            if cost < branch.cost:
                branch.cost, branch.label = cost, decision
        for k in range(p.n_classes):
            if sums[k]:
                branch.entropy -= sums[k] * log(sums[k] / branch.weight)
                loss -= sums[k] * log(smoothed_share(tree, i, k)) if p.loss == ENTROPY else 0
        if p.loss == ERRORS:
            loss = branch.cost + tree.tie_break * branch.entropy
    # A few grains for each leaf make the smaller of two equal trees win.
    branch.leaf_loss = rounded(loss, tree.grain) + 4 * tree.grain


cdef inline void weigh_slots(const Tree* tree, Py_ssize_t i, double* weights) noexcept nogil:
    """The weight of a branch's rows in each slot of its categorical test."""
    cdef const Branch* branch = tree.branches + i
    cdef const uint32_t* codes = codes_of(tree.problem, branch.test)
    cdef Py_ssize_t r
    memset(weights, 0, N_SLOTS * sizeof(double))
    for r in range(branch.start, branch.start + branch.n_rows):
        weights[codes[tree.rows[r].index]] += tree.rows[r].weight


cdef inline double _size_of_test(const Tree* tree, Py_ssize_t i) noexcept nogil:
    """The nats that describe a branch's test. Thresholds are free where errors are counted."""
    cdef const Problem* p = tree.problem
    cdef double weights[N_SLOTS]
    cdef float[2] sizes = [0, 0]
    cdef Test test = tree.branches[i].test
    cdef Py_ssize_t slot
    if not p.categorical[test.column]:
        return 0 if p.loss == ERRORS else log(max(p.n_slots[test.column] - 1, 1))
    if p.n_slots[test.column] <= 3:     # two levels, beside the slot of rare ones
        return 0
    weigh_slots(tree, i, weights)
    for slot in range(N_SLOTS):
        if weights[slot]:
            sizes[test.cut >> slot & 1] += slot_size(p, test.column, slot, weights[slot])
    return set_size(sizes[0], sizes[1])
