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
    """After `number_nodes`, fill the arrays, starting from the root."""
    cdef Node* nodes
    cdef Term* terms
    cdef const OpenNode* ahead = node
    cdef Py_ssize_t i
    while node:
        while ahead and ahead.number < node.number + 16:
            prefetch_neighbours(context, ahead)
            ahead = ahead.next
        nodes, terms = tree.nodes + node.number, tree.terms + node.record.first_term
        nodes[0] = finished_record(context, node)
        if node.subtree:
            for i in range(node.subtree.n_nodes):
                nodes[i] = node.subtree.nodes[i]
                nodes[i].first_term += node.record.first_term
            memcpy(terms, node.subtree.terms, node.subtree.n_terms * sizeof(Term))
        elif node.left:
            nodes[0].right = node.right.number - node.number
            memcpy(terms, node.terms, node.record.n_terms * sizeof(Term))
        node = node.next
