from fasttree._growth.worker cimport Worker


cdef int grow_packed(Worker worker) except -1 nogil
