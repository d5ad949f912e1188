/* Compiles every kernel over the operations of the instruction set whose header was included before.
   To add a set, define the operations of portable.h, compile them as portable.c does, and list the new
   table in kernels.h and kernels.pyx. */
#include "../_core/platform.h"
#include "coding.h"
#include "partition.h"
#include "search.h"
#include "sorting.h"
#include "counting.h"
#include "left_sums.h"
#include "bounds.h"
#include "packed.h"

static const Kernels *prepare_kernels(void) {
    static const Kernels table = {
        IS_VECTORIZED, tag_whole, find_cells, look_up, transpose, number_rows, partition_rows,
        partition_indices, partition_codes, count_blocks, find_codes, sum_below, next_code, sort_lanes,
        add_rows, find_ranges, find_extremes, sum_bins, sum_sorted, bound_lanes, highest_edge, find_keys,
        partition_weights, partition_packed, bound_packed, find_packed_ranges, bound_packed_cuts, copy_counts,
        add_scattered,
    };
    prepare_operations();
    prepare_partition();
    prepare_sorting();
    return &table;
}
