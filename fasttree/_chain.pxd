from libc.stdint cimport int32_t

from fasttree._draft cimport Arena
from fasttree._fork cimport Fork
from fasttree._splitter cimport Splitter


cdef int32_t lay_chain(Splitter splitter, Fork* fork, int32_t depth, Arena arena) except -1 nogil
