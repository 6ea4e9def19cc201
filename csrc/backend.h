// The function table of one instruction set. Kernels neither allocate nor schedule.
#pragma once

#include "common.h"

// Rows of accumulators that share one bias per column.
typedef struct {
    const int32_t *acc;
    char *out;
    ptrdiff_t rows, width, acc_step, out_step;
    const int32_t *bias, *multiplier, *shift;
    bool per_column; // whether `multiplier` and `shift` hold one value per column, or one for all
} qs_block;

typedef void qs_finish(const qs_stage *stage, const qs_block *block);

// What a stage kernel is compiled for. Every field is a constant there.
typedef struct {
    qs_rule rule;
    qs_dtype dtype;
    bool quick, clamped, per_column;
} qs_form;

struct qs_backend {
    const char *name;
    qs_finish *finish;
};

qs_finish qs_portable_finish, qs_neon_finish, qs_avx2_finish;
