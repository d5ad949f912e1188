"""The Gini tree of rows that each have a class of their own, as when the target is an identifier.

Every cut of such rows gains exactly 1, so the first always wins and the tree is a chain that sheds a few
rows at each link. Grown a node at a time, that takes quadratic time. Here the links are laid in one pass
over the winning column; the worker then shares the rows out among them in halves.
"""

from libc.stdint cimport int32_t, uint32_t

from fasttree._columns cimport DIFFERS, RIGHT, ROW, Node, Segment, find_segment
from fasttree._draft cimport Arena, Record, children_of
from fasttree._fork cimport THRESHOLD, Fork
from fasttree._rules cimport Limits
from fasttree._scan cimport Cut
from fasttree._splitter cimport Splitter
from fasttree._stats cimport GINI, Stats
from fasttree._table cimport value_of


cdef int32_t lay_chain(Splitter splitter, Fork* fork, int32_t depth, Arena arena) except -1 nogil:
    """Hang links under the fork just chosen for a node at `depth`. Returns how many there are, with it.

    A link's `position` counts the rows that it sheds. Where the chain stops, ordinary growth goes on.
    """
    cdef const Node* node = splitter.search.node
    cdef const Segment* segment = find_segment(node, fork.test.feature)
    cdef const uint32_t* entries = <const uint32_t*>segment.data
    cdef Py_ssize_t stop, n = node.n, start = fork.position
    cdef Py_ssize_t least = max(splitter.scan.min_rows, splitter.scan.min_mass)
    cdef int32_t n_links = 1
    cdef Record* record
    cdef Cut cut
    if fork.test.kind != THRESHOLD or not starts_chain(splitter, segment, least):
        return 1
    cdef Py_ssize_t last_start = last_sure_start(splitter, segment)
    while start <= last_start and depth + n_links < splitter.rules.limits.max_depth:
        stop = start + least
        while stop < segment.n_known and not entries[stop] & DIFFERS:
            stop += 1
        if stop >= segment.n_known or n - stop < least:
            break
        fork.missing = segment.n_known < n or n - start >= fork.position
        record = &children_of(fork)[<int>RIGHT]
        record.n_rows, record.weight, record.impurity = n - start, n - start, (n - start - 1.0) / (n - start)
        fork = record.fork = arena.new_fork(segment.column, THRESHOLD, 2)
        cut.low, cut.high = stop - 1, stop
        splitter.set_threshold(segment, &cut, fork)
        fork.position, fork.gain = stop - start, 1
        fork.missing = segment.n_known < n or n - stop >= fork.position
        start = stop
        n_links += 1
    return n_links


cdef inline bint starts_chain(Splitter splitter, const Segment* segment, Py_ssize_t least) noexcept nogil:
    cdef const Stats* stats = splitter.search.stats
    if stats.criterion != GINI or stats.mass != NULL or stats.n_outputs > 1 or stats.n_slots < stats.n:
        return False
    if splitter.search.node.lines != NULL or segment.dictionary != NULL or segment.length < stats.n:
        return False
    # Under a size limit, missing rows on the left could allow an earlier threshold.
    return splitter.rules.limits.min_gain <= 1 and (segment.n_known == stats.n or least == 1)


cdef Py_ssize_t last_sure_start(Splitter splitter, const Segment* segment) noexcept nogil:
    """The last rank from which the rows are too many to be a leaf, and no earlier column could win.

    An earlier ordered column has no cut. An unordered one pays a penalty for as long as it has three levels.
    """
    cdef const Node* node = splitter.search.node
    cdef const Limits* limits = &splitter.rules.limits
    cdef const uint32_t* entries = <const uint32_t*>segment.data
    cdef double fewest = max(limits.min_split_weight, limits.stop_loss, limits.stop_errors) + 2
    cdef Py_ssize_t i, start, n_seen, last = node.n - max(limits.min_split_rows, <Py_ssize_t>fewest)
    cdef double[3] seen
    cdef double level
    for i in range(segment - node.segments):
        if splitter.rules.n_levels[node.segments[i].column] < 0:
            continue
        start, n_seen, seen[0], seen[1] = node.n, 0, -1, -1
        while n_seen < 3 and start > 0:
            start -= 1
            level = value_of(&splitter.columns[node.segments[i].column], node.rows[entries[start] & ROW])
            if level >= 0 and level != seen[0] and level != seen[1]:
                seen[n_seen] = level
                n_seen += 1
        last = min(last, start)
    return last
