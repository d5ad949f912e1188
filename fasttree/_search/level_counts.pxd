from fasttree._columns.node cimport Node
from fasttree._columns.stats cimport Targets
from fasttree._search.context cimport Context


cdef int count_levels(Context context, Targets targets, Node* node, bint on_threads) except -1 nogil
cdef int hand_down_levels(
    Context context, Targets targets, Node* parent, Node* left, Node* right, bint on_threads
) except -1 nogil
