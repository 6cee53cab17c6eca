# A tree is an array of 8-byte nodes: one terminal node for each class, then the root and the rest.
#
# A split sends a row to the node `child` (left) or to the one after it (right). A leaf is stored as
# a split that sends every row left, to a node that leads to itself. A descent therefore needs no
# branch to stop. A tree for numbers has no terminal nodes, and a row stays at its leaf. Saved
# models hold this layout.

from libc.stdint cimport uint8_t, uint16_t, uint32_t

cdef enum NodeKind:
    MISSING_RIGHT   # a row goes left if bin <= threshold
    MISSING_LEFT    # a row goes left if bin + 1 <= threshold, where the missing bin wraps to 0
    CATEGORICAL     # the four nodes before `child` hold the BinSet of the bins that go right
    PURE_LEAF       # `child` is the class
    MIXED_LEAF      # `child` is followed by a ClassShare for each class, and then a share of 0
    VALUE_LEAF      # `child` holds the bits of a float

cdef packed struct PackedNode:
    uint32_t child
    uint16_t column
    uint8_t threshold
    uint8_t kind

cdef struct ClassShare:
    uint32_t label
    float share
