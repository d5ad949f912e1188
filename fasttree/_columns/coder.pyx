"""Gives each cell of a dense column a one-byte code, in the order of the values, without sorting the column.

A column is read a tile at a time, so that a row-major table is fetched only once. Each cell first gets a tag,
which is its low byte if the column holds a short range of whole numbers, and otherwise its value's place in
order of appearance. The tags are put in order at the end. If there turn out to be more than 256 values, the
column starts again and is coarse: its codes are bins, which end at some quantiles of a sample.
"""

from libc.math cimport INFINITY, M_PI, cos, fabs, fabsf, isfinite, nextafter
from libc.stdint cimport INT32_MAX, int32_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from fasttree._columns.encoding cimport TagTable, estimate_n_values, tag_by_hash, whole_key, whole_value
from fasttree._columns.node cimport Dictionary, count_at_most, new_dictionary
from fasttree._columns.sorting cimport ColumnSorter
from fasttree._core.cells cimport TILE_ROWS, read_tile, round_tile
from fasttree._core.hashing cimport mix
from fasttree._core.memory cimport bit_length
from fasttree._core.table cimport FLOAT64, ColumnView, stored_value
from fasttree._simd.kernels cimport ROW_MASK


cdef enum:
    MAX_BINS = 255  # This leaves a code for the missing rows.
    MIN_SAMPLE = 512
    MAX_SAMPLE = 2048
    ONE_AS_BITS = 0x3F800000


cdef void start_codes(Coder* coder, const ColumnView* column, Py_ssize_t n_rows, uint8_t* codes) noexcept nogil:
    coder.column, coder.codes, coder.n_rows = column, codes, n_rows
    coder.method, coder.low, coder.high = WHOLE, INT32_MAX, 0


cdef int write_codes(Coder* coder, Py_ssize_t start, Py_ssize_t stop, ColumnSorter sorter) except -1 nogil:
    """Go on to `stop`. Where a method fails, the next one starts from the first row."""
    cdef double[TILE_ROWS] buffer
    cdef const double* values
    cdef Py_ssize_t n
    cdef bint is_done = True
    while start < stop:
        n = min(<Py_ssize_t>TILE_ROWS, stop - start)
        if coder.method == WHOLE:
            is_done = tag_whole_numbers(coder, start, n)
        else:
            values = read_tile(coder.column, NULL, start, n, buffer)
            if coder.method == HASHED:
                is_done = tag_by_hash(
                    TagTable(&coder.table.tags[0], HASH_BITS, &coder.values[0], &coder.n_values, 256), values, n, coder.codes + start
                )
            else:
                is_done = write_bins(coder, values, n, coder.codes + start)
        start = start + n if is_done else 0
        if not is_done and coder.method == WHOLE:
            coder.method, coder.n_values = HASHED, 0
            memset(coder.table.tags, 255, sizeof(coder.table.tags))
        elif not is_done:
            coder.method, coder.has_missing = BINNED, False
            choose_bins(coder, sorter)
            lay_grid(coder)
    return 0


cdef Dictionary* finish_codes(Coder* coder, ColumnSorter sorter) except NULL nogil:
    """Turn the tags into codes. The caller frees the dictionary."""
    if coder.method == BINNED:
        return describe_bins(coder)
    cdef ColumnView column = ColumnView(<const char*>coder.values, 8, NULL, 256, FLOAT64, False)
    cdef int32_t[256] tags
    cdef uint32_t[256] order
    cdef uint8_t[256] code_of
    cdef Py_ssize_t i, tag, n = list_tags(coder, tags)
    cdef bint tags_are_codes = True
    cdef Py_ssize_t n_known = sorter.sort_rows(&column, tags, n, order)
    cdef Dictionary* dictionary = new_dictionary(n_known, n_known < n)
    for i in range(n):
        tag = tags[order[i] & ROW_MASK]
        code_of[tag], dictionary.values[i] = i, coder.values[tag]
        tags_are_codes &= tag == i
    cdef uint8_t* codes = coder.codes
    for i in range(0 if tags_are_codes else coder.n_rows):
        codes[i] = code_of[codes[i]]
    return dictionary


cdef bint tag_whole_numbers(Coder* coder, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    cdef float[TILE_ROWS] cells
    cdef uint8_t* tags = coder.codes + start
    cdef int32_t key, low = coder.low, high = coder.high
    cdef int32_t has_other = round_tile(coder.column, NULL, start, n, cells)
    cdef Py_ssize_t i
    for i in range(n):
        key = whole_key(cells[i])
        has_other |= whole_value(key) != cells[i]
        low, high, tags[i] = min(low, key), max(high, key), <uint8_t>key
    coder.low, coder.high = low, high
    return not has_other and high - low < 256


cdef Py_ssize_t list_tags(Coder* coder, int32_t* tags) noexcept nogil:
    """List the tags that need a code. A code without rows does no harm, so a dense range keeps all of its."""
    cdef uint8_t[256] is_used
    cdef Py_ssize_t i, n_used = 0, n_tags = 0
    cdef int32_t key
    if coder.method == HASHED:
        for i in range(coder.n_values):
            tags[i] = i
        return coder.n_values
    memset(is_used, 0, 256)
    for i in range(coder.n_rows):
        n_used += not is_used[coder.codes[i]]
        is_used[coder.codes[i]] = True
        if 2 * n_used > coder.high - coder.low:
            memset(is_used, 1, 256)
            break
    for key in range(coder.low, coder.high + 1):
        coder.values[key & 255], tags[n_tags] = whole_value(key), key & 255
        n_tags += is_used[key & 255]
    return n_tags


cdef int choose_bins(Coder* coder, ColumnSorter sorter) except -1 nogil:
    """End the bins at quantiles that lie closer towards the ends, where a bin's bound on the gain is loosest.

    A value that comes at two quantiles gets a bin to itself, which starts just after the value below it.
    """
    cdef int32_t[MAX_SAMPLE] rows
    cdef uint32_t[MAX_SAMPLE] order
    cdef Py_ssize_t i, rank, last_rank = -1, n = 0, n_distinct = 0
    cdef Py_ssize_t n_drawn = min(max(coder.n_rows // 64, <Py_ssize_t>MIN_SAMPLE), <Py_ssize_t>MAX_SAMPLE)
    cdef double edge, below
    cdef double* edges = coder.values
    for i in range(n_drawn):  # Each equal part of the table gives one row, at random.
        rows[i] = (i * coder.n_rows + mix(0, i) % coder.n_rows) // n_drawn
    cdef Py_ssize_t n_known = sorter.sort_rows(coder.column, rows, n_drawn, order)
    for i in range(n_known):
        n_distinct += order[i] >> 31
    coder.n_estimated = max(estimate_n_values(n_distinct, n_known), n_distinct)
    for i in range(1, MAX_BINS if n_known else 0):
        rank = <Py_ssize_t>((n_known - 1) * (1 - cos(M_PI * i / MAX_BINS)) / 2 + 0.5)
        if rank == last_rank:
            continue
        edge, last_rank = stored_value(coder.column, rows[order[rank] & ROW_MASK]), rank
        if n and edge == edges[n - 1]:
            below = nextafter(edge, -INFINITY)
            if below == edge or (n > 1 and below == edges[n - 2]):
                continue
            edges[n - 1] = below
        edges[n] = edge
        n += 1
    coder.n_values = n + (n == 0 or edges[n - 1] < INFINITY)
    edges[coder.n_values - 1] = INFINITY
    return 0


cdef inline int32_t distance_key(float distance, float scale) noexcept nogil:
    """A number that rises evenly with small distances, and with the logarithm of large ones."""
    cdef float stretched = fabsf(distance) * scale + <float>1
    cdef int32_t bits
    memcpy(&bits, &stretched, 4)
    return bits - ONE_AS_BITS


cdef inline int32_t cell_of(double value, double pivot, float scale, int shift) noexcept nogil:
    """The value's cell in the grid. Each step is monotone, so a greater value never has a lower cell."""
    cdef float distance = <float>(value - pivot)
    cdef int32_t steps = min(distance_key(distance, scale) >> shift, <int32_t>HALF_GRID - 1)
    return HALF_GRID + (steps ^ -<int32_t>(distance < 0))


cdef void lay_grid(Coder* coder) noexcept nogil:
    """Centre the grid on the middle bin, and make it about as fine there as the bins are."""
    cdef const double* edges = coder.values
    cdef Py_ssize_t code, start = 0, stop, last = max(coder.n_values - 2, 0), middle = last // 2
    cdef double width = edges[min(middle + 8, last)] - edges[max(middle - 8, 0)]
    coder.pivot = edges[middle] if isfinite(edges[middle]) else 0
    coder.scale = <float>(1 / width if 1e-30 < width < 1e30 else 1)
    cdef double reach = max(fabs(edges[0] - coder.pivot), fabs(edges[last] - coder.pivot))
    coder.shift = bit_length(distance_key(<float>reach, coder.scale) // HALF_GRID)
    for code in range(coder.n_values):
        stop = cell_of(edges[code], coder.pivot, coder.scale, coder.shift) + 1
        memset(&coder.table.bins[0] + start, code, stop - start)
        start = stop
    memset(&coder.table.bins[0] + start, coder.n_values - 1, 2 * HALF_GRID - start)


cdef bint write_bins(Coder* coder, const double* values, Py_ssize_t n, uint8_t* codes) noexcept nogil:
    """The grid gives a value's bin or the one before, except where it is too coarse. This always succeeds."""
    cdef int32_t[TILE_ROWS] cells
    cdef const double* edges = coder.values
    cdef const uint8_t* bins = coder.table.bins
    cdef double value, pivot = coder.pivot
    cdef float scale = coder.scale, distance
    cdef int32_t shift = coder.shift, has_missing = False
    cdef Py_ssize_t i, code, missing = coder.n_values
    for i in range(n):
        cells[i] = cell_of(values[i], pivot, scale, shift)
        distance = <float>(values[i] - pivot)
        has_missing |= distance != distance
    for i in range(n):
        value, code = values[i], bins[cells[i]]
        code += value > edges[code]
        if value > edges[code]:
            code = count_at_most(edges, missing, nextafter(value, -INFINITY))
        codes[i] = code
    for i in range(n if has_missing else 0):
        codes[i] = codes[i] if values[i] == values[i] else missing
    coder.has_missing |= has_missing
    return True


cdef Dictionary* describe_bins(Coder* coder) except NULL nogil:
    cdef Dictionary* dictionary = new_dictionary(coder.n_values, coder.has_missing)
    cdef Py_ssize_t code
    memcpy(dictionary.values, coder.values, coder.n_values * sizeof(double))
    dictionary.is_coarse, dictionary.n_estimated = True, coder.n_estimated
    for code in range(coder.n_values):
        if (nextafter(coder.values[code - 1], INFINITY) if code else -INFINITY) < coder.values[code]:
            dictionary.spread[code // 32] |= <uint32_t>1 << code % 32
    return dictionary
