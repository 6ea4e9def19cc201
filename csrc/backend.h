// The function table of one instruction set. Kernels neither allocate nor schedule.
#pragma once

#include "base/common.h"

// Chooses among the stage kernels of one instruction set.
typedef qs_kernel qs_choose_kernel(const qs_stage *stage);

enum { PANEL = 16 }; // weight columns that are packed side by side

// The form in which a matrix kernel takes its input. Words are int16, and hold bytes as unsigned.
typedef enum { QS_SIGNED_BYTES, QS_UNSIGNED_BYTES, QS_WORDS } qs_input_form;

typedef struct {
    qs_input_form input;
    int depth;         // input values whose weights lie side by side
    bool spares_least; // the kernel is quicker if no weight is -128
    bool pairs_rows;   // the kernel keeps the sums of two rows in one vector
} qs_packing;

// The constants of one panel's columns, for a kernel that finishes its sums in registers. If the kernel keeps the sums
// of two rows in one vector, each pair of columns comes twice, and the arrays are twice as long.
//   int32_t bias[PANEL], multiplier[PANEL] or float scale[PANEL], shift[PANEL]
typedef enum { QS_BIASES, QS_MULTIPLIERS, QS_SHIFTS, TABLES_PER_PANEL } qs_table_kind;

// Input rows times panels of weights. Row r finds the values of tap t at input + pixels[r] + taps[t].
typedef struct {
    const char *input;
    const ptrdiff_t *pixels, *taps;
    const char *weights;
    ptrdiff_t rows, columns, tap_count, run, panel_bytes;
    bool holds_least; // as in qs_packed

    // A plain kernel writes whole panels of sums here.
    int32_t *acc;
    ptrdiff_t acc_step;

    // A fused kernel takes whole panels and half panels, and writes their bytes here.
    const qs_stage *stage;
    const int32_t *tables;
    char *out;
    ptrdiff_t out_step;
} qs_product;

typedef void qs_multiply(const qs_product *product);

// The plain loops around the kernels, compiled for each instruction set from layer/row_loops-inl.h.
typedef struct {
    void (*convert)(void *to, const void *from, ptrdiff_t count, qs_conversion conversion);
    // Repeats the two bytes of `value`. With an odd count, they are equal.
    void (*fill)(char *to, uint16_t value, ptrdiff_t bytes);
    // acc[row][column] -= sums[row] * zero_points[column], in whole panels
    void (*subtract)(const qs_product *product, const int32_t *sums, const int32_t *zero_points);
    // acc[2 * row] += 256 * acc[2 * row + 1], in whole panels. False if some sum may not fit int32 with its bias.
    bool (*join_planes)(const qs_product *product, const int32_t *high_bias);
    // to[row * step + column] = wrap(acc[row][column] + bias[column]), and nothing beyond the columns
    void (*add_bias)(const qs_product *product, const int32_t *bias, int32_t *to, ptrdiff_t step);
    // to[i] = wrap(acc[i] + bias[i]). False if some may not have fitted.
    bool (*narrow)(const int64_t *acc, const int64_t *bias, ptrdiff_t count, int32_t *to);
} qs_row_loops;

// Runs a whole depthwise layer with the stage fused. It is offered only layers for which qs_can_fuse holds, and it may
// decline any.
typedef struct {
    // Sets the layer's `items` and `scratch_bytes`, and returns the bytes that `prepare` needs. To decline, it changes
    // nothing and returns 0.
    ptrdiff_t (*plan)(qs_layer *layer);
    // Fills the layer's `prepared`. `bias` has one value for each output, or is NULL.
    void (*prepare)(const qs_layer *layer, const int64_t *bias);
    void (*run)(const qs_layer *layer, void *scratch, const char *input, char *out, ptrdiff_t begin, ptrdiff_t end);
} qs_fused_depthwise;

typedef struct qs_step_loops qs_step_loops; // see model/loops/

struct qs_backend {
    const char *name, *features;
    bool (*usable)(void);
    qs_choose_kernel *stage_kernel;
    qs_packing packing;
    qs_multiply *matrix, *depthwise;
    const qs_row_loops *loops;
    const qs_step_loops *step_loops;
    qs_multiply *fused_matrix;                 // NULL if the back end has none,
    const qs_fused_depthwise *fused_depthwise; // and likewise
};

qs_choose_kernel qs_portable_kernel, qs_neon_kernel, qs_avx2_kernel, qs_avx512_kernel;
qs_multiply qs_portable_matrix, qs_neon_matrix, qs_dotprod_matrix, qs_i8mm_matrix, qs_avx2_matrix;
qs_multiply qs_neon_fused, qs_dotprod_fused, qs_i8mm_fused, qs_avx2_fused, qs_avx512_fused, qs_vnni_fused;
qs_multiply qs_avx512_matrix, qs_vnni_matrix;
qs_multiply qs_portable_depthwise, qs_neon_depthwise, qs_avx2_depthwise, qs_avx512_depthwise, qs_vnni_depthwise;
extern const qs_row_loops qs_baseline_loops, qs_armv7_loops, qs_avx2_loops, qs_avx512_loops;
extern const qs_step_loops qs_baseline_step_loops, qs_neon_step_loops, qs_avx2_step_loops, qs_avx512_step_loops;
extern const qs_fused_depthwise qs_neon_fused_depthwise, qs_dotprod_fused_depthwise;
extern const qs_fused_depthwise qs_avx2_fused_depthwise, qs_vnni_fused_depthwise;
