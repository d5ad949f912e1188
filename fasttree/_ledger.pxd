from libc.stdint cimport int32_t, uint8_t

from fasttree._columns cimport Move, Node
from fasttree._memory cimport Buffer
from fasttree._rules cimport Rules
from fasttree._stats cimport Stats


cdef int open_ledger(Node* node, const Stats* stats, const Rules* rules) except -1 nogil
cdef Node* list_leavers(
    Move* move, const uint8_t* sides, const int32_t* labels, Buffer* scratch
) except? NULL nogil
