"""Gives each cell of a dense column a one-byte code, in the order of the values, without sorting the column.

A column is read a tile at a time, so that a row-major table is fetched only once. Each cell first gets a tag,
which is its low byte if the column holds a short range of whole numbers, and otherwise its value's place in
order of appearance. The tags are put in order at the end. If there turn out to be more than 256 values, the
column starts again and is coarse: its codes are bins, which end at some quantiles of a sample. A grid
of cells, which arithmetic finds for each value, then gives most rows their bin without a search.
"""

from libc.math cimport INFINITY, M_PI, cos, fabs, isfinite, log2, nextafter
from libc.stdint cimport INT32_MAX, int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fasttree._columns.encoding cimport TagTable, estimate_n_values, tag_by_hash, whole_value
from fasttree._columns.node cimport N_CODES, Dictionary, new_dictionary
from fasttree._columns.sorting cimport ColumnSorter
from fasttree._core.cells cimport TILE_ROWS, read_tile, round_tile
from fasttree._core.hashing cimport mix
from fasttree._core.memory cimport bit_length
from fasttree._core.sort cimport float64_key, float64_value
from fasttree._core.table cimport FLOAT64, ColumnView, stored_value
from fasttree._simd.kernels cimport HALF_GRID, ROW_MASK, Grid, Kernels


cdef enum:
    MAX_BINS = 254  # This leaves a code for the missing rows,
    MIXED = 255     # and this one for a cell of the grid that spans several bins.
    MIN_RAISED_ROWS = 50000  # With fewer rows, raising the edges would cost more than it saves.
    MIN_SAMPLE = 512
    MAX_SAMPLE = 2048


cdef void start_codes(
    Coder* coder, const Kernels* kernels, const ColumnView* column, Py_ssize_t n_rows, uint8_t* codes
) noexcept nogil:
    coder.kernels, coder.column, coder.codes, coder.n_rows = kernels, column, codes, n_rows
    coder.method, coder.keys[0], coder.keys[1] = WHOLE, INT32_MAX, 0


cdef int write_codes(Coder* coder, Py_ssize_t start, Py_ssize_t stop, ColumnSorter sorter) except -1 nogil:
    """Encode the rows from `start` to `stop`. Where a method fails, the next starts from the first row."""
    cdef Py_ssize_t n
    while start < stop:
        n = min(<Py_ssize_t>TILE_ROWS, stop - start)
        if write_tile(coder, start, n):
            start += n
        elif coder.method == WHOLE:
            coder.method, coder.n_values, start = HASHED, 0, 0
            memset(coder.table.tags, 255, sizeof(coder.table.tags))
        else:
            coder.method, coder.table.bins.has_missing, start = BINNED, False, 0
            choose_bins(coder, sorter)
            lay_grid(coder)
    return 0


cdef Dictionary* finish_codes(Coder* coder, ColumnSorter sorter) except NULL nogil:
    """Turn the tags into codes. The caller frees the dictionary."""
    if coder.method == BINNED:
        return describe_bins(coder)
    cdef ColumnView column = ColumnView(<const char*>coder.values, 8, NULL, N_CODES, FLOAT64, False)
    cdef int32_t[N_CODES] tags
    cdef uint32_t[N_CODES] order
    cdef uint8_t[N_CODES] code_of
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


cdef inline bint write_tile(Coder* coder, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    """False if the coder's method cannot encode these rows."""
    cdef float[TILE_ROWS] rounded
    cdef double[TILE_ROWS] buffer
    cdef uint8_t* codes = coder.codes + start
    if coder.method == WHOLE:
        return (
            not round_tile(coder.column, NULL, start, n, rounded)
            and coder.kernels.tag_whole(rounded, n, coder.keys, codes)
            and coder.keys[1] - coder.keys[0] < N_CODES
        )
    cdef const double* values = read_tile(coder.column, NULL, start, n, buffer)
    if coder.method == BINNED:
        write_bins(coder, values, n, codes)
        return True
    return tag_by_hash(
        TagTable(&coder.table.tags[0], HASH_BITS, &coder.values[0], &coder.n_values, N_CODES),
        values, n, codes,
    )


cdef Py_ssize_t list_tags(Coder* coder, int32_t* tags) noexcept nogil:
    """List the tags that need a code. An unused code is harmless, so a range half in use is kept whole."""
    cdef uint8_t[N_CODES] is_used
    cdef Py_ssize_t i, n_used = 0, n_tags = 0
    cdef int32_t key
    if coder.method == HASHED:
        for i in range(coder.n_values):
            tags[i] = i
        return coder.n_values
    memset(is_used, 0, N_CODES)
    for i in range(coder.n_rows):
        n_used += not is_used[coder.codes[i]]
        is_used[coder.codes[i]] = True
        if 2 * n_used > coder.keys[1] - coder.keys[0]:
            memset(is_used, 1, N_CODES)
            break
    for key in range(coder.keys[0], coder.keys[1] + 1):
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
    coder.table.bins.n_estimated = max(estimate_n_values(n_distinct, n_known), n_distinct)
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
    for i in range(coder.n_values - 1, N_CODES):
        edges[i] = INFINITY
    return 0


cdef void lay_grid(Coder* coder) noexcept nogil:
    """Centre the grid on the middle bin, with cells there finer than the bins, and fill in its tables."""
    cdef Bins* bins = &coder.table.bins
    cdef const double* edges = coder.values
    cdef Py_ssize_t code, start = 0, last = max(coder.n_values - 2, 0), middle = last // 2
    cdef double width = edges[min(middle + 8, last)] - edges[max(middle - 8, 0)]
    cdef double pivot = edges[middle] if isfinite(edges[middle]) else 0
    cdef double scale = 1 / width if 1e-30 < width < 1e30 else 1
    cdef double reach = max(fabs(edges[0] - pivot), fabs(edges[last] - pivot))
    cdef double doublings = log2(1 + min(reach * scale, 1e38))  # Each spans 2^23 float32 values.
    cdef uint16_t[N_CODES] cells
    cdef uint8_t[N_CODES] is_mixed
    bins.grid = Grid(pivot, <float>scale, bit_length(<uint64_t>(doublings * 2 ** 23) // HALF_GRID))
    coder.kernels.find_cells(&bins.grid, edges, coder.n_values, cells)
    raise_edges(coder, cells, is_mixed)
    for code in range(coder.n_values):
        memset(&bins.lowest[start], code, cells[code] + 1 - start)
        start = cells[code] + 1
    memset(&bins.lowest[start], coder.n_values - 1, 2 * HALF_GRID - start)
    memcpy(bins.of_cell, bins.lowest, 2 * HALF_GRID)
    bins.of_cell[2 * HALF_GRID] = coder.n_values
    for code in range(coder.n_values - 1):
        if is_mixed[code]:
            bins.of_cell[cells[code]] = MIXED


cdef void raise_edges(Coder* coder, const uint16_t* cells, uint8_t* is_mixed) noexcept nogil:
    """Move each edge that is alone in its cell to the cell's highest value, so that the cell lies in one bin.

    Those values are found together, by bisecting the doubles from each edge to the next. An edge that
    stays where it is gets marked in `is_mixed`.
    """
    cdef Py_ssize_t i, n = coder.n_values - 1
    cdef uint64_t[N_CODES] low, distance
    cdef double[N_CODES] middles
    cdef uint16_t[N_CODES] middle_cells
    cdef uint64_t half, unsettled = 1
    cdef bint is_small = coder.n_rows < MIN_RAISED_ROWS
    for i in range(n):
        is_mixed[i] = is_small or cells[i] == cells[i + 1] or (i > 0 and cells[i] == cells[i - 1])
        low[i] = float64_key(coder.values[i])
        distance[i] = 1 if is_mixed[i] else float64_key(coder.values[i + 1]) - low[i]
    while unsettled:
        for i in range(n):
            middles[i] = float64_value(low[i] + distance[i] // 2)
        coder.kernels.find_cells(&coder.table.bins.grid, middles, n, middle_cells)
        unsettled = 0
        for i in range(n):
            half = distance[i] // 2
            low[i] += half & -<uint64_t>(middle_cells[i] == cells[i])
            distance[i] -= half
            unsettled |= half
    for i in range(n):
        coder.values[i] = float64_value(low[i])


cdef void write_bins(Coder* coder, const double* values, Py_ssize_t n, uint8_t* codes) noexcept nogil:
    """Give each value of a tile the code of its bin.

    A cell of the grid nearly always spans one bin or two. The rows of other cells are bisected together, so
    that none waits for its own last step.
    """
    cdef Bins* bins = &coder.table.bins
    cdef const double* edges = coder.values
    cdef uint16_t[TILE_ROWS] cells
    cdef int32_t[TILE_ROWS + 1] rows, counts
    cdef Py_ssize_t i, row, code, n_open = 0
    cdef int32_t step = N_CODES // 2
    bins.has_missing |= coder.kernels.find_cells(&bins.grid, values, n, cells)
    coder.kernels.look_up(bins.of_cell, cells, n, codes)
    for i in range(<Py_ssize_t>coder.kernels.find_codes(codes, n, MIXED, MIXED, rows)):
        row = rows[n_open] = rows[i]
        code = bins.lowest[cells[row]]
        code += values[row] > edges[code]
        codes[row] = code
        n_open += values[row] > edges[code]
    memset(counts, 0, n_open * sizeof(int32_t))
    while n_open and step:
        for i in range(n_open):
            counts[i] += step & -<int32_t>(edges[counts[i] + step - 1] < values[rows[i]])
        step >>= 1
    for i in range(n_open):
        codes[rows[i]] = counts[i]


cdef Dictionary* describe_bins(Coder* coder) except NULL nogil:
    cdef Dictionary* dictionary = new_dictionary(coder.n_values, coder.table.bins.has_missing)
    cdef Py_ssize_t code
    memcpy(dictionary.values, coder.values, coder.n_values * sizeof(double))
    dictionary.is_coarse, dictionary.n_estimated = True, coder.table.bins.n_estimated
    for code in range(coder.n_values):
        if (nextafter(coder.values[code - 1], INFINITY) if code else -INFINITY) < coder.values[code]:
            dictionary.spread[code // 32] |= <uint32_t>1 << code % 32
    return dictionary
