/* The interface of the vector kernels. Each instruction set fills one `Kernels` table from the same source.

   The screen's kernels have a column in each of eight lanes, and bound every cut by one formula. Let the
   sides of a cut have the shares w and v of the node's weight, and the sums x_k and z_k of class or output k.
   Then

       gain <= W B,  where  B = (sum_k c_k d_k^2) / (w v)  and  d_k = x_k v - z_k w,

   and the criterion supplies the factors c_k. The kernels round to nearest, and `_search/rounding.pyx`
   derives what their caller allows for that. */
#ifndef FASTTREE_KERNELS_H
#define FASTTREE_KERNELS_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A sorted index holds a row id in its low 31 bits. Its top bit says that the row's value differs from that
   of the index before, so that there is a cut between them. */
#define ROW_MASK 0x7FFFFFFFu
#define NEW_VALUE 0x80000000u

enum { BLOCK_ROWS = 32, LANES = 8, MAX_CODES = 512, MAX_PACKED_ROWS = 255, MAX_SCREENED_TARGETS = 64 };

/* A key to sort has a code above its payload. A class's payload is its index above its weight. */
enum { PAYLOAD_BITS = 23, CLASS_WEIGHT_BITS = 17 };

/* A packed node's payload is a target above a count. A scalar target is stored plus TARGET_OFFSET. */
enum { COUNT_BITS = 7, MAX_COUNT = 127, TARGET_OFFSET = 1 << 15 };

/* A cut's key is its bound as a float32 whose low bits give way to the last code on its left, and to
   MISSING_LEFT. A negative key stands for no cut. */
enum { MISSING_LEFT = 512, CUT_BITS = 1023 };

/* One vector holds a row's codes in GROUPS_AT_ONCE groups. A group with FEW_BINS or fewer is counted by
   comparing its codes with the bins' limits, which is quicker than a store for each row. */
enum { GROUPS_AT_ONCE = 4, FEW_BINS = 4, MAX_WIDE_COLUMNS = 32 };

/* Rows are counted a tile at a time. Its size in bytes leaves `transpose` room to write whole vectors. */
enum { TILE_OF_ROWS = 1020, TILE_LANES = GROUPS_AT_ONCE * LANES, TILE_SIZE = 1024 * TILE_LANES };

/* This is 1.5 * 2^23. The float32 numbers within 2^22 of it are the whole numbers, with consecutive bits. */
enum { WHOLE_OFFSET = 12582912 };

/* A grid has HALF_GRID cells on each side of its pivot, and then one for NaN. They are even near the pivot,
   and further out grow with their distance. */
enum { HALF_GRID = 2048 };
typedef struct {
    double pivot;
    float scale;
    int shift;
} Grid;

/* A partition numbers the rows that go left from 0 and the others from `n_left`, both in their old order. */
typedef struct {
    const uint32_t *new_id;
    uint32_t n_left;
    /* This is NULL, or the same map in a sixteenth of the room, for when `new_id` would not stay in cache.
       Word i has a bit for each of rows 32 i to 32 i + 31 that goes left in its low half, and the number of
       earlier rows that go left in its high half. */
    const uint64_t *ranks;
} Renumbering;

/* A group is up to eight columns, or if it is wide one column whose values are dealt among the lanes in eight
   runs. A wide column's code is 16 bits, and is its bin's place in the histogram. The very last bin is for
   its missing rows. */
typedef struct {
    int n_lanes, n_codes, has_missing, is_coarse, is_wide;
    int place; /* Its codes start at this byte of a row. */
    int32_t missing[LANES];   /* Each lane's code for a missing value follows its other codes. */
    uint32_t spread[8][LANES]; /* If coarse, this has a bit for each code that stands for several values. */
    uint8_t limits[FEW_BINS - 1][LANES]; /* With few bins, this is the last code of each. */
} LaneGroup;

/* A bin's fields lie side by side, so that one addition serves them all. The lanes' bins for one code are in
   the order that `even_lanes` and `odd_lanes` turn into a vector for each field. */
static inline size_t place_of(size_t lane, size_t n_fields) {
    const size_t per_half = 4 / n_fields;
    return (lane % 4 / per_half * 2 * per_half + lane / 4 * per_half + lane % per_half) * n_fields;
}

/* A group's codes in n rows. Those of row i start at codes + rows[i] * stride. */
typedef struct {
    const uint8_t *codes;
    size_t stride;
    const int32_t *rows;
    size_t n;
    int prefetches; /* The rows may not be in the cache. */
} LaneRows;

/* A group's columns, wherever they lie. Row i's code in a lane is codes[lane][i * stride]. */
typedef struct {
    const uint8_t *codes[LANES];
    size_t stride;
} LaneColumns;

/* What turns a node's integer sums into bounds. */
typedef struct {
    int n_rows, min_rows, n_targets, has_classes, is_weighted;
    int has_class_scales;       /* A side's weight is then the sum of its classes', each times its `scale`. */
    int first_scored, n_scored; /* These targets count in B. One of two classes can stand for both. */
    float scale[MAX_SCREENED_TARGETS], factor[MAX_SCREENED_TARGETS], square_factor[MAX_SCREENED_TARGETS];
    /* Under a deviance, these are its power, the most that a gain can be over B, and the greatest coefficient
       of variation. The roots of B and of a weight may be off by the errors. The power is 0 if B is the gain
       itself. */
    float power, max_ratio, variation, error, weight_error;
    /* Under entropy, these are the node's entropy plus its error, and that error. Otherwise the first is
       0. */
    float entropy, entropy_error;
    float enough;    /* A bound below this need not be tightened. The kernels raise it as they go. */
    int has_squares; /* The sums allow bounds on a block of cuts. */
} ScreenedNode;

typedef struct {
    int32_t sums[MAX_CODES + 1][LANES], squares[MAX_CODES + 1][LANES];
} TargetSums;

/* The sums on the left of each cut of a group. Cut 0 has no rows, and `bound_lanes` leaves its sums at 0. Cut
   `n_cuts` has them all. */
typedef struct {
    int32_t keys[MAX_PACKED_ROWS + LANES][LANES]; /* This is scratch. */
    int32_t codes[MAX_CODES + 1][LANES];          /* The last code on the left, or -1 if no cut is there. */
    int32_t rows[MAX_CODES + 1][LANES], weight[MAX_CODES + 1][LANES];
    int32_t last_known[LANES]; /* This cut has all the known rows on its left. */
    size_t n_cuts;
    char padding[32 - sizeof(size_t)]; /* This keeps the targets aligned as vectors. */
    TargetSums targets[];
} LeftSums;

/* The two highest keys of each lane. `edge` is near the highest gain of its cuts between two codes. */
typedef struct {
    int32_t top[LANES], second[LANES], edge[LANES];
} LaneBounds;

/* The arrays of a packed node, as `Node` describes them, with room for whole vectors. */
typedef struct {
    int32_t rows[MAX_PACKED_ROWS + 1 + LANES], code_rows[MAX_PACKED_ROWS + 1 + LANES];
    double weights[MAX_PACKED_ROWS + 1 + LANES];
} PackedRows;

/* A cut of one column of a rank matrix, in which row i's code is codes[i * stride]. */
typedef struct {
    const uint8_t *codes;
    size_t stride;
    int n_left_codes, missing, missing_left;
    int met_missing; /* The partition sets this if any row is missing. */
} PackedCut;

/* What the kernels of packed.h know of a node. */
typedef struct {
    LaneRows rows;
    int min_rows, n_classes; /* A scalar target has no classes. */
    const int32_t *class_end;
    float weight, totals[MAX_SCREENED_TARGETS];
    int32_t payloads[MAX_PACKED_ROWS];
    int32_t keys[MAX_PACKED_ROWS + LANES][LANES]; /* This is scratch. */
} PackedNode;

/* Up to eight columns of a rank matrix. Unless they are scattered, only the first has its place here. */
typedef struct {
    int n_lanes, are_scattered;
    int32_t places[LANES], missing[LANES];
} PackedGroup;

/* Each kernel is documented where it is defined, in one of the headers that table.h includes. */
typedef struct {
    int is_vectorized; /* Without vectors, `Renumbering.ranks` works but does not pay. */
    int (*tag_whole)(const float *, size_t, int32_t *, uint8_t *);
    int (*find_cells)(const Grid *, const double *, size_t, uint16_t *);
    void (*look_up)(const uint8_t *, const uint16_t *, size_t, uint8_t *);
    void (*transpose)(const uint8_t *const *, size_t, size_t, uint8_t *, size_t);
    void (*number_rows)(const uint8_t *, size_t, uint32_t, uint32_t *);
    void (*partition_rows)(uint32_t *, size_t, const uint8_t *, uint32_t *);
    size_t (*partition_indices)(const uint32_t *, size_t, const Renumbering *, uint32_t *, uint32_t *);
    size_t (*partition_codes)(const uint8_t *, size_t, const uint8_t *, uint8_t *, uint8_t *);
    void (*count_blocks)(const uint32_t *, size_t, uint32_t, int32_t *);
    size_t (*find_codes)(const uint8_t *, size_t, int, int, int32_t *);
    int64_t (*sum_below)(const uint8_t *, size_t, int, int, const int64_t *, size_t);
    int (*next_code)(const uint8_t *, size_t, int, int);
    void (*sort_lanes)(int32_t *, size_t);
    void (*add_rows)(const LaneGroup *, size_t, const LaneRows *, const uint32_t *, size_t, uint32_t *);
    void (*find_ranges)(const LaneRows *, const uint8_t *, uint8_t *, uint8_t *);
    void (*find_extremes)(const LaneRows *, const uint8_t *, const uint8_t *, uint32_t *);
    void (*sum_bins)(const ScreenedNode *, const LaneGroup *, const uint32_t *const *, size_t, LeftSums *);
    void (*sum_sorted)(const ScreenedNode *, const LaneGroup *, const LaneRows *, const int32_t *,
                       LeftSums *);
    void (*bound_lanes)(ScreenedNode *, const LaneGroup *, LeftSums *, LaneBounds *, int32_t *);
    int32_t (*highest_edge)(const LaneBounds *, size_t);
    size_t (*find_keys)(const LaneBounds *, size_t, int32_t, int32_t *);
    void (*partition_weights)(double *, size_t, const uint8_t *, double *);
    int32_t (*partition_packed)(PackedCut *, size_t, int, PackedRows *, PackedRows *);
    unsigned (*bound_packed)(PackedNode *, const PackedGroup *, LaneBounds *, int32_t *);
    unsigned (*find_packed_ranges)(PackedNode *, const PackedGroup *, int32_t *, int32_t *);
    void (*bound_packed_cuts)(const PackedNode *, const PackedGroup *, const int32_t *, LaneBounds *);
    void (*copy_counts)(const double *, size_t, int64_t *, int64_t *);
    void (*add_scattered)(const LaneColumns *, int, const int32_t *, size_t, const uint32_t *, size_t,
                          uint32_t *);
} Kernels;

/* Each prepares its table, or returns NULL if this CPU cannot run it. Only kernels.pyx calls them. */
const Kernels *ft_avx2_kernels(void);
const Kernels *ft_neon_kernels(void);
const Kernels *ft_portable_kernels(void);

#endif
