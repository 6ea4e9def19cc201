// What a stage kernel is given, and what it is compiled for. Kernels neither allocate nor schedule.
#pragma once

#include "backend.h"
#include "stage/parameters.h"

enum { LANES = 16 };

// What a block's bias and parameters hold.
typedef enum {
    QS_PER_TENSOR, // a bias per column, and one set of parameters for all
    QS_PER_COLUMN,
    QS_PER_ROW,
} qs_layout;

// A rectangle of accumulators and outputs. The stage's offset is already folded into its bias: see qs_fold_bias.
struct qs_block {
    const int32_t *acc;
    char *out;
    ptrdiff_t rows, width, acc_step, out_step;
    const int32_t *bias;
    qs_parameters parameters;
    qs_layout layout;
};

// All that is constant in one compiled loop.
typedef struct {
    qs_rule rule;
    qs_level level;
    qs_dtype dtype;
    qs_layout layout;
    bool clamped;
    int immediate; // the shift, if it is part of the instructions; else 0
} qs_form;

#ifdef QS_ASSERTIONS
// Sanitizers take many minutes to compile every form, so there one loop reads its form at run time.
#define PER_FORM static __attribute__((noipa))
#define qs_no_such_form __builtin_trap
#else
#define PER_FORM QS_INLINE
// Never defined. A call that constants do not remove fails the build: a table names a form that has no code.
_Noreturn void qs_no_such_form(void) __attribute__((visibility("hidden")));
#endif

QS_INLINE void drop_rows(qs_form form, qs_block *block, ptrdiff_t rows) {
    block->rows -= rows;
    block->acc += rows * block->acc_step;
    block->out += rows * block->out_step * size_of(form.dtype);
    if (form.layout != QS_PER_ROW) return;
    block->bias += rows;
    block->parameters = parameters_from(form.rule, block->parameters, rows);
}

// What stays the same along row `row`, where `shared` is the block's first channel.
QS_INLINE channel row_channel(qs_form form, const qs_block *block, channel shared, ptrdiff_t row) {
    if (form.layout != QS_PER_ROW) return shared;
    channel own = channel_at(form.rule, block->parameters, row);
    own.bias = block->bias[row];
    return own;
}

// The channel of column x, in a row whose row_channel is `own`.
QS_INLINE channel column_channel(qs_form form, const qs_block *block, channel own, ptrdiff_t x) {
    channel column = form.layout == QS_PER_COLUMN ? channel_at(form.rule, block->parameters, x) : own;
    if (form.layout != QS_PER_ROW) column.bias = block->bias[x];
    return column;
}
