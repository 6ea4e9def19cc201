// The function table of one instruction set. Kernels neither allocate nor schedule.
#pragma once

#include "common.h"

// What a block's bias, multiplier and shift hold.
typedef enum {
    QS_PER_TENSOR, // a bias per column, and one multiplier and shift for all
    QS_PER_COLUMN,
    QS_PER_ROW,
} qs_layout;

// A rectangle of accumulators and outputs.
typedef struct {
    const int32_t *acc;
    char *out;
    ptrdiff_t rows, width, acc_step, out_step;
    const int32_t *bias, *multiplier, *shift;
    qs_layout layout;
} qs_block;

typedef void qs_finish(const qs_stage *stage, const qs_block *block);

// What a stage kernel is compiled for.
typedef struct {
    qs_rule rule;
    qs_dtype dtype;
    qs_layout layout;
    bool quick, clamped;
    int immediate; // the shift, if it is part of the instructions; else 0
} qs_form;

// Input rows times panels of 16 weight columns. Row r finds the values of tap t at pixels[r] + offset +
// taps[t]. Kernels read whole vectors of the input and write whole panels of `acc`: both are scratch memory.
typedef struct {
    const char *const *pixels;
    const ptrdiff_t *taps;
    const char *weights;
    int32_t *acc;
    ptrdiff_t rows, columns, offset, tap_count, run, panel_bytes, acc_step;
} qs_product;

typedef void qs_multiply(const qs_product *product);

// The plain loops around a matrix kernel, compiled for each instruction set from row_loops.h.
typedef struct {
    // to[i] = from[i] ^ flip, as bytes or as words
    void (*copy_bytes)(void *to, const uint8_t *from, ptrdiff_t count, uint8_t flip);
    void (*copy_words)(void *to, const uint8_t *from, ptrdiff_t count, uint8_t flip);
    // acc[row][column] -= sums[row] * zero_points[column], in whole panels
    void (*subtract)(const qs_product *product, const int32_t *sums, const int32_t *zero_points);
} qs_row_loops;

struct qs_backend {
    const char *name;
    qs_finish *finish;
    qs_packing packing;
    qs_multiply *matrix, *depthwise;
    const qs_row_loops *loops;
};

qs_finish qs_portable_finish, qs_neon_finish, qs_avx2_finish;
qs_multiply qs_portable_matrix, qs_neon_matrix, qs_dotprod_matrix, qs_i8mm_matrix, qs_avx2_matrix, qs_vnni_matrix;
qs_multiply qs_portable_depthwise, qs_neon_depthwise, qs_avx2_depthwise;
extern const qs_row_loops qs_baseline_loops, qs_avx2_loops;
