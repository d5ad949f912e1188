from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from "_simd/kernels.h" nogil:  # The header documents everything here.
    const uint32_t ROW_MASK, NEW_VALUE
    enum: BLOCK_ROWS, LANES, MAX_CODES, MAX_PACKED_ROWS, MAX_SCREENED_TARGETS
    enum: WHOLE_OFFSET, HALF_GRID, PAYLOAD_BITS, CLASS_WEIGHT_BITS, MISSING_LEFT, CUT_BITS
    enum: COUNT_BITS, MAX_COUNT, TARGET_OFFSET
    enum: GROUPS_AT_ONCE, FEW_BINS, TILE_OF_ROWS, TILE_LANES, TILE_SIZE

    size_t place_of(size_t lane, size_t n_fields)

    ctypedef struct Grid:
        double pivot
        float scale
        int shift

    ctypedef struct Renumbering:
        const uint32_t* new_id
        uint32_t n_left
        const uint64_t* ranks

    ctypedef struct LaneGroup:
        int n_lanes, n_codes, place
        bint has_missing, is_coarse, is_wide
        int32_t missing[8]
        uint32_t spread[8][8]
        uint8_t limits[3][8]

    ctypedef struct LaneRows:
        const uint8_t* codes
        size_t stride
        const int32_t* rows
        size_t n
        bint prefetches

    ctypedef struct LaneColumns:
        const uint8_t** codes
        size_t stride

    ctypedef struct ScreenedNode:
        int n_rows, min_rows, n_targets, first_scored, n_scored
        bint has_classes, is_weighted, has_class_scales, has_squares
        float* scale
        float* factor
        float* square_factor
        float power, max_ratio, variation, error, weight_error, entropy, entropy_error, enough

    ctypedef struct TargetSums:
        pass

    ctypedef struct LeftSums:
        void* rows

    ctypedef struct LaneBounds:
        int32_t* top
        int32_t* second
        int32_t* edge

    ctypedef struct PackedRows:
        int32_t* rows
        int32_t* code_rows
        double* weights

    ctypedef struct PackedCut:
        const uint8_t* codes
        size_t stride
        int n_left_codes, missing
        bint missing_left, met_missing

    ctypedef struct PackedNode:
        LaneRows rows
        int min_rows, n_classes
        const int32_t* class_end
        float weight
        float* totals
        int32_t* payloads

    ctypedef struct PackedGroup:
        int n_lanes
        bint are_scattered
        int32_t* places
        int32_t* missing

    ctypedef struct Kernels:  # Being extern, the functions are noexcept.
        bint is_vectorized
        int (*tag_whole)(const float*, size_t, int32_t*, uint8_t*) nogil
        int (*find_cells)(const Grid*, const double*, size_t, uint16_t*) nogil
        void (*look_up)(const uint8_t*, const uint16_t*, size_t, uint8_t*) nogil
        void (*transpose)(const uint8_t**, size_t, size_t, uint8_t*, size_t) nogil
        void (*number_rows)(const uint8_t*, size_t, uint32_t, uint32_t*) nogil
        void (*partition_rows)(uint32_t*, size_t, const uint8_t*, uint32_t*) nogil
        size_t (*partition_indices)(const uint32_t*, size_t, const Renumbering*, uint32_t*, uint32_t*) nogil
        size_t (*partition_codes)(const uint8_t*, size_t, const uint8_t*, uint8_t*, uint8_t*) nogil
        void (*count_blocks)(const uint32_t*, size_t, uint32_t, int32_t*) nogil
        size_t (*find_codes)(const uint8_t*, size_t, int, int, int32_t*) nogil
        int64_t (*sum_below)(const uint8_t*, size_t, int, int, const int64_t*, size_t) nogil
        int (*next_code)(const uint8_t*, size_t, int, int) nogil
        void (*sort_lanes)(int32_t*, size_t) nogil
        void (*add_rows)(const LaneGroup*, size_t, const LaneRows*, const uint32_t*, size_t, uint32_t*) nogil
        void (*find_ranges)(const LaneRows*, const uint8_t*, uint8_t*, uint8_t*) nogil
        void (*find_extremes)(const LaneRows*, const uint8_t*, const uint8_t*, uint32_t*) nogil
        void (*sum_bins)(const ScreenedNode*, const LaneGroup*, const uint32_t**, size_t, LeftSums*) nogil
        void (*sum_sorted)(const ScreenedNode*, const LaneGroup*, const LaneRows*, const int32_t*,
                           LeftSums*) nogil
        void (*bound_lanes)(ScreenedNode*, const LaneGroup*, LeftSums*, LaneBounds*, int32_t*) nogil
        int32_t (*highest_edge)(const LaneBounds*, size_t) nogil
        size_t (*find_keys)(const LaneBounds*, size_t, int32_t, int32_t*) nogil
        void (*partition_weights)(double*, size_t, const uint8_t*, double*) nogil
        int32_t (*partition_packed)(PackedCut*, size_t, int, PackedRows*, PackedRows*) nogil
        unsigned (*bound_packed)(PackedNode*, const PackedGroup*, LaneBounds*, int32_t*) nogil
        unsigned (*find_packed_ranges)(PackedNode*, const PackedGroup*, int32_t*, int32_t*) nogil
        void (*bound_packed_cuts)(const PackedNode*, const PackedGroup*, const int32_t*, LaneBounds*) nogil
        void (*copy_counts)(const double*, size_t, int64_t*, int64_t*) nogil
        void (*add_scattered)(const LaneColumns*, int, const int32_t*, size_t, const uint32_t*, size_t,
                              uint32_t*) nogil


cdef const Kernels* kernels_for(instruction_set) except NULL
