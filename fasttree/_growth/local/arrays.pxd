from fasttree._growth.local.rows cimport Rows
from fasttree._growth.local.subtree cimport Subtree


cdef tuple arrays_of(Subtree tree, Rows rows)
