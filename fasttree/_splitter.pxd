from libc.stdint cimport int32_t, uint64_t

from fasttree._columns.node cimport Node
from fasttree._columns.rank_matrix cimport RankMatrix
from fasttree._columns.stats cimport NodeStats
from fasttree._core.arena cimport NodeArena
from fasttree._core.memory cimport Buffer
from fasttree._core.split cimport Split
from fasttree._core.thread_pool cimport PerThread
from fasttree._criterion cimport Cut
from fasttree._search.context cimport Context
from fasttree._search.packed_screen cimport PackedScreen
from fasttree._search.scanner cimport ColumnScanner, NodeSearch
from fasttree._search.screen cimport Screen


cdef struct Candidate:
    # One column's best cut. `cut.gain` is -inf if it has none, and then the rest is unset.
    Cut cut
    double score        # what ranks it: CART's gain less the penalty, or ID3's and C4.5's gain or gain ratio
    double penalty      # CART: what its levels would gain on noise
    double score_error  # ID3: how far rounding may have moved the score
    double bits         # C4.5: the gain per unit of weight, after its corrections


cdef class Splitter:
    cdef Context context
    cdef ColumnScanner scanner
    cdef Screen screen           # may be None
    cdef RankMatrix rank_matrix  # These two are None without shared codes.
    cdef PackedScreen packed_screen
    cdef PerThread helpers       # the splitters among which a large node's columns are shared; may be None
    cdef Buffer candidate_buffer, tried_buffer, draws

    # The present node. A helper has the same as the splitter that it helps.
    cdef NodeSearch search
    cdef Node packed            # a small node's stand-in, if it is packed only for this search
    cdef Candidate* candidates  # one for each column that is not constant
    cdef int32_t* tried         # the columns whose candidates are set; NULL if all are, as without the screen
    cdef Py_ssize_t n_tried
    cdef double min_gain        # A cut must gain more than this.
    cdef Py_ssize_t first_perfect  # Columns after this one could at most tie with it.
    cdef double best            # the best score so far

    cdef int start(
        self, const Node* node, const NodeStats* stats, Py_ssize_t n_columns, uint64_t seed, double lower,
        double upper,
    ) except -1 nogil
    cdef int evaluate_features(self, double score_to_beat, double max_sorts) except -1 nogil
    cdef int evaluate(self, Py_ssize_t index) except -1 nogil
    cdef int choose(self, NodeArena arena, Split** split) except -1 nogil
    cdef Split* make_split(self, Py_ssize_t index, NodeArena arena) except NULL nogil
    cdef Split* best_split_of(self, Py_ssize_t index, NodeArena arena) except? NULL nogil
