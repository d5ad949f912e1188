from fasttree._search.context cimport Context
from fasttree._search.node_histograms cimport Lanes
from fasttree._search.scanner cimport NodeSearch
from fasttree._simd.kernels cimport LaneGroup


cdef LaneGroup* windows_for(
    Context context, const NodeSearch* search, const Lanes* lanes, LaneGroup* groups
) noexcept nogil
