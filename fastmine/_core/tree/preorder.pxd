# From the linked nodes of a growing tree to an array of nodes in preorder and an array of terms.

from libc.string cimport memcpy

from fastmine._core.tree.builder cimport (
    FlatTree, OpenNode, TreeContext, finished_record, prefetch_neighbours,
)
from fastmine._core.tree.nodes cimport Node, Term


cdef inline FlatTree number_nodes(OpenNode* root) noexcept nogil:
    """Link the nodes in preorder through `next`, and number them. Returns the arrays' sizes."""
    cdef FlatTree tree = FlatTree(NULL, NULL, 0, 0)
    cdef OpenNode* node = root
    root.next = NULL
    while node:
        node.number, node.record.first_term = tree.n_nodes, tree.n_terms
        tree.n_nodes += node.subtree.n_nodes if node.subtree else 1
        tree.n_terms += node.subtree.n_terms if node.subtree else node.record.n_terms
        if node.left:
            node.next, node.left.next, node.right.next = node.left, node.right, node.next
        node = node.next
    return tree


cdef inline void copy_nodes(
    const TreeContext* context, const OpenNode* node, FlatTree tree
) noexcept nogil:
    """After `number_nodes`, fill the arrays from the root on, but for finished subtrees."""
    cdef const OpenNode* ahead = node
    while node:
        while ahead and ahead.number < node.number + 16:
            prefetch_neighbours(context, ahead)
            ahead = ahead.next
        tree.nodes[node.number] = finished_record(context, node)
        if node.left:
            tree.nodes[node.number].right = node.right.number - node.number
            memcpy(
                tree.terms + node.record.first_term, node.terms, node.record.n_terms * sizeof(Term)
            )
        node = node.next


cdef inline void copy_subtree(const OpenNode* node, FlatTree tree) noexcept nogil:
    """After `copy_nodes`, put a finished subtree in its place."""
    cdef const FlatTree* subtree = node.subtree
    cdef Node* nodes = tree.nodes + node.number
    cdef Py_ssize_t i
    for i in range(subtree.n_nodes):
        nodes[i] = subtree.nodes[i]
        nodes[i].first_term += node.record.first_term
    memcpy(tree.terms + node.record.first_term, subtree.terms, subtree.n_terms * sizeof(Term))
