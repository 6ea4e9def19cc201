// The loops of every stage kernel. Include it after a back end's lanes.h, which supplies:
//   lanes, results                    16 int32 values, and 16 finished ones
//   load(from, step, width)           16 / width rows of `width` values; width is 16, 8 or 4
//   read_ahead(from)                  a hint that what follows `from` comes next
//   splat(from, width)                16 / width values, each `width` times
//   load_bias(rule, from, width)      a load with a step of 0
//   add_bias(rule, acc, bias, m)      scalar.h's `biased`
//   finish(form, stage, x, m, s)      the arithmetic
//   store(dtype, to, step, width, y)  the shape of a load, written
//
// A block has a body, which is whole bands of four rows by whole vectors, and edges, which are the rest.
// The body is where time goes, so it is compiled for many forms. The edges make do with few.
#pragma once

#include "backend.h"
#include "scalar.h"

// A band's rows share one load of the parameters, and give an in-order core four chains to overlap.
enum { BAND = 4 };

// The parameters that stay the same along each row of a band.
typedef struct {
    int32_t bias[BAND], m[BAND], s[BAND];
} row_values;

// For `rows` rows that are `spacing` apart in the block.
QS_INLINE row_values values_for(qs_form form, const qs_block *b, int32_t m, int32_t s, int rows, ptrdiff_t spacing) {
    row_values v;
    FOR_EACH (row, rows) {
        v.bias[row] = form.layout == QS_PER_ROW ? b->bias[row * spacing] : 0;
        v.m[row] = form.layout == QS_PER_ROW ? b->multiplier[row * spacing] : m;
        v.s[row] = form.layout == QS_PER_ROW ? b->shift[row * spacing] : s;
    }
    return v;
}

QS_INLINE void drop_rows(qs_layout layout, qs_dtype dtype, qs_block *b, ptrdiff_t rows) {
    b->rows -= rows;
    b->acc += rows * b->acc_step;
    b->out += rows * b->out_step * size_of(dtype);
    if (layout == QS_PER_ROW) b->bias += rows, b->multiplier += rows, b->shift += rows;
}

QS_INLINE void vector_step(qs_form form, const qs_stage *stage, const qs_block *b, const row_values *v, ptrdiff_t x,
                           int rows, int width) {
    const int stacked = LANES / width;
    // All loads come first: a byte store may alias anything, so the compiler moves no load above one.
    results y[BAND];
    FOR_EACH (i, rows / stacked) {
        const int row = i * stacked;
        const lanes bias =
            form.layout == QS_PER_ROW ? splat(v->bias + row, width) : load_bias(form.rule, b->bias + x, width);
        const lanes m = form.layout == QS_PER_COLUMN ? load(b->multiplier + x, 0, width) : splat(v->m + row, width);
        const lanes s = form.layout == QS_PER_COLUMN ? load(b->shift + x, 0, width) : splat(v->s + row, width);
        const lanes acc = load(b->acc + row * b->acc_step + x, b->acc_step, width);
        y[i] = finish(form, stage, add_bias(form.rule, acc, bias, m), m, s);
    }
    FOR_EACH (i, rows / stacked)
        store(form.dtype, b->out + (i * stacked * b->out_step + x) * size_of(form.dtype), b->out_step, width, y[i]);
}

QS_INLINE void left_over(qs_form form, const qs_stage *stage, const qs_block *b, const row_values *v, ptrdiff_t x,
                         int rows) {
    for (; x < b->width; x++) {
        int16_t y[BAND];
        FOR_EACH (row, rows) {
            const int32_t bias = form.layout == QS_PER_ROW ? v->bias[row] : b->bias[x];
            const int32_t m = form.layout == QS_PER_COLUMN ? b->multiplier[x] : v->m[row];
            const int32_t s = form.layout == QS_PER_COLUMN ? b->shift[x] : v->s[row];
            y[row] = finish_one(form.rule, stage, biased(form.rule, b->acc[row * b->acc_step + x], bias, m), m, s);
        }
        FOR_EACH (row, rows) store_one(form.dtype, b->out, row * b->out_step + x, y[row]);
        __asm__("" : "+r"(x)); // or the compiler unrolls and vectorises this too, at thrice the size
    }
}

// The stage and the block come by value: no store can alias a copy, so their fields stay in registers.

// A band takes one row from each quarter of the block. That makes four long streams through memory, where
// four neighbouring rows would defeat the hardware prefetcher and take twice as long.
QS_INLINE void body(qs_form form, qs_stage stage, qs_block b) {
    const int32_t m = *b.multiplier, s = *b.shift;
    const ptrdiff_t quarter = b.rows / BAND;
    for (b.rows = quarter; b.rows; drop_rows(form.layout, form.dtype, &b, 1)) {
        const row_values v = values_for(form, &b, m, s, BAND, quarter);
        qs_block band = b;
        band.acc_step *= quarter, band.out_step *= quarter;
        for (ptrdiff_t x = 0; x + LANES <= b.width; x += LANES) {
            FOR_EACH (row, BAND) read_ahead(band.acc + row * band.acc_step + x);
            vector_step(form, &stage, &band, &v, x, BAND, LANES);
        }
    }
}

QS_INLINE void edges(qs_form form, qs_stage stage, qs_block b) {
    const int32_t m = *b.multiplier, s = *b.shift;
    const ptrdiff_t whole = b.width & -LANES;
    if (whole == b.width) drop_rows(form.layout, form.dtype, &b, b.rows & -BAND);
    for (; b.rows >= BAND; drop_rows(form.layout, form.dtype, &b, BAND)) {
        const row_values v = values_for(form, &b, m, s, BAND, 1);
        if (b.width & 8) vector_step(form, &stage, &b, &v, whole, BAND, 8);
        if (b.width & 4) vector_step(form, &stage, &b, &v, b.width & -8, BAND, 4);
        left_over(form, &stage, &b, &v, b.width & -4, BAND);
    }
    for (; b.rows; drop_rows(form.layout, form.dtype, &b, 1)) {
        const row_values v = values_for(form, &b, m, s, 1, 1);
        for (ptrdiff_t x = 0; x < whole; x += LANES) vector_step(form, &stage, &b, &v, x, 1, LANES);
        left_over(form, &stage, &b, &v, whole, 1);
    }
}

// Runs a body kernel and an edge kernel, in turns so that the edges of narrow rows are still in the cache.
QS_INLINE void run_block(qs_finish *body_kernel, qs_finish *edge_kernel, const qs_stage *stage, qs_block b) {
    enum { CACHED_ROWS = 256 };
    const bool ragged = b.width % LANES, has_body = b.width >= LANES;
    const ptrdiff_t most = ragged && has_body ? CACHED_ROWS : b.rows;
    for (ptrdiff_t left = b.rows; left; drop_rows(b.layout, stage->dtype, &b, b.rows)) {
        left -= b.rows = min(left, most);
        if (has_body && b.rows >= BAND) body_kernel(stage, &b);
        if (ragged || b.rows % BAND) edge_kernel(stage, &b);
    }
}
