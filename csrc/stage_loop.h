// The loop of every stage kernel. Include it after a back end's lanes.h, which supplies:
//   lanes, results                    16 int32 values, and 16 finished ones
//   splat(v), add(a, b)               the sum wraps
//   load(from, step, width)           16 / width rows of `width` values; width is 16, 8 or 4
//   store(dtype, to, step, width, y)  the same shape, written
//   finish(form, stage, x, m, s)      the arithmetic
#pragma once

#include "backend.h"
#include "scalar.h"

// Rows taken together. They share one load of the parameters, and give an in-order core four chains to
// overlap.
enum { BAND = 4 };

QS_INLINE void vector_step(qs_form form, const qs_stage *stage, const qs_block *b, lanes m, lanes s,
                           ptrdiff_t x, int rows, int width) {
    const int stacked = LANES / width;
    const lanes bias = load(b->bias + x, 0, width);
    if (form.per_column) m = load(b->multiplier + x, 0, width), s = load(b->shift + x, 0, width);

    // All loads come first: a byte store may alias anything, so the compiler moves no load above one.
    results y[BAND];
    QS_UNROLL
    for (int row = 0; row < rows; row += stacked)
        y[row] =
            finish(form, stage, add(load(b->acc + row * b->acc_step + x, b->acc_step, width), bias), m, s);
    QS_UNROLL
    for (int row = 0; row < rows; row += stacked)
        store(form.dtype, b->out + (row * b->out_step + x) * size_of(form.dtype), b->out_step, width, y[row]);
}

QS_INLINE void left_over(qs_form form, const qs_stage *stage, const qs_block *b, ptrdiff_t x, int rows) {
    for (; x < b->width; x++) {
        const ptrdiff_t column = form.per_column ? x : 0;
        const int32_t bias = b->bias[x], m = b->multiplier[column], s = b->shift[column];
        int16_t y[BAND];
        QS_UNROLL
        for (int row = 0; row < rows; row++)
            y[row] = finish_one(form.rule, stage, wrap((int64_t)b->acc[row * b->acc_step + x] + bias), m, s);
        QS_UNROLL
        for (int row = 0; row < rows; row++) store_one(form.dtype, b->out, row * b->out_step + x, y[row]);
    }
}

// Takes `rows` rows off the block as long as it has that many.
QS_INLINE void bands(qs_form form, const qs_stage *stage, qs_block *b, int rows) {
    const lanes m = splat(*b->multiplier), s = splat(*b->shift);
    for (; b->rows >= rows; b->rows -= rows) {
        ptrdiff_t x = 0;
        for (; x + LANES <= b->width; x += LANES) vector_step(form, stage, b, m, s, x, rows, LANES);
        if (rows == BAND && b->width & 8) vector_step(form, stage, b, m, s, x, rows, 8), x += 8;
        if (rows == BAND && b->width & 4) vector_step(form, stage, b, m, s, x, rows, 4), x += 4;
        left_over(form, stage, b, x, rows);
        b->acc += rows * b->acc_step;
        b->out += rows * b->out_step * size_of(form.dtype);
    }
}

QS_INLINE void stage_loop(qs_form form, const qs_stage *shared_stage, const qs_block *shared_block) {
    // No store can alias these copies, so their fields stay in registers.
    const qs_stage stage = *shared_stage;
    qs_block block = *shared_block;
    bands(form, &stage, &block, BAND);
    bands(form, &stage, &block, 1);
}

// Each function below turns one run-time value into a constant of the form.

QS_INLINE void by_columns(qs_form form, const qs_stage *stage, const qs_block *block) {
    if (block->per_column)
        form.per_column = true, stage_loop(form, stage, block);
    else
        form.per_column = false, stage_loop(form, stage, block);
}

// The general form takes any parameters. It always clamps, and then both byte types store alike.
QS_INLINE void general(qs_rule rule, const qs_stage *stage, const qs_block *block) {
    if (stage->dtype == QS_INT16)
        by_columns((qs_form){.rule = rule, .dtype = QS_INT16}, stage, block);
    else
        by_columns((qs_form){.rule = rule, .dtype = QS_UINT8}, stage, block);
}

QS_INLINE void by_clamp(qs_form form, const qs_stage *stage, const qs_block *block) {
    if (stage->high - stage->low < UINT8_MAX)
        form.clamped = true, by_columns(form, stage, block);
    else
        form.clamped = false, by_columns(form, stage, block);
}

// The quick form needs what qs_choose_shortcuts checks.
QS_INLINE void quick(qs_rule rule, const qs_stage *stage, const qs_block *block) {
    if (stage->dtype == QS_INT8)
        by_clamp((qs_form){.rule = rule, .dtype = QS_INT8, .quick = true}, stage, block);
    else
        by_clamp((qs_form){.rule = rule, .dtype = QS_UINT8, .quick = true}, stage, block);
}
