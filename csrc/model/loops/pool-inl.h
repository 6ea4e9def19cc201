// The pool step. It reduces a window for a few channels at a time, so that their results stay in registers.
#pragma once

#include <math.h>

#include "model/loops/loops.h"

enum { MOST_LANES = 32, CELLS_IN_INT16 = 256 };

// The input cells of one output pixel.
typedef struct {
    const uint8_t *first;
    ptrdiff_t rows, columns, row_bytes, pixel_bytes;
} window;

// The part of an output's window that is inside the image, along one axis.
typedef struct {
    ptrdiff_t first, count;
} span;

QS_INLINE span span_of(qs_extent extent, ptrdiff_t output) {
    const ptrdiff_t start = output * extent.stride - extent.before, first = max(start, 0);
    return (span){first, min(start + extent.kernel, extent.input) - first};
}

// Gives the windows of consecutive output pixels, without a division for each.
typedef struct {
    const uint8_t *image;
    ptrdiff_t y, x;
} cursor;

QS_INLINE cursor cursor_at(const qs_pool *pool, const uint8_t *input, ptrdiff_t pixel) {
    const ptrdiff_t row = pixel / pool->x.output, image_bytes = pool->y.input * pool->x.input * pool->channels;
    return (cursor){input + row / pool->y.output * image_bytes, row % pool->y.output, pixel % pool->x.output};
}

QS_INLINE window next_window(const qs_pool *pool, cursor *at) {
    const span rows = span_of(pool->y, at->y), columns = span_of(pool->x, at->x);
    const ptrdiff_t row_bytes = pool->x.input * pool->channels;
    const uint8_t *first = at->image + rows.first * row_bytes + columns.first * pool->channels;
    QS_ASSERT(rows.count > 0 && columns.count > 0 && rows.count * columns.count <= 1 << 23);
    at->x++;
    if (at->x == pool->x.output) {
        at->x = 0;
        at->y++;
    }
    if (at->y == pool->y.output) {
        at->y = 0;
        at->image += pool->y.input * row_bytes;
    }
    return (window){first, rows.count, columns.count, row_bytes, pool->channels};
}

// In all that follows, `is_signed` and `lanes` are constants.

#define FOR_LANES(i, lanes) QS_VECTORISE for (int i = 0; i < (lanes); i++)

// ---- The largest value ----

QS_INLINE uint8_t larger(uint8_t a, uint8_t b, bool is_signed) {
    const int8_t signed_a = (int8_t)a, signed_b = (int8_t)b;
    return is_signed ? (uint8_t)(signed_a > signed_b ? signed_a : signed_b) : a > b ? a : b;
}

QS_INLINE uint8_t smaller(uint8_t a, uint8_t b, bool is_signed) {
    const int8_t signed_a = (int8_t)a, signed_b = (int8_t)b;
    return is_signed ? (uint8_t)(signed_a < signed_b ? signed_a : signed_b) : a < b ? a : b;
}

QS_INLINE void largest_lanes(const qs_pool *pool, window cells, ptrdiff_t channel, int lanes, bool is_signed,
                             uint8_t *restrict out) {
    uint8_t largest[MOST_LANES];
    FOR_LANES (i, lanes) largest[i] = (uint8_t)pool->low;
    for (ptrdiff_t y = 0; y < cells.rows; y++) {
        const uint8_t *row = cells.first + y * cells.row_bytes + channel;
        for (ptrdiff_t x = 0; x < cells.columns; x++)
            FOR_LANES (i, lanes) largest[i] = larger(largest[i], row[x * cells.pixel_bytes + i], is_signed);
    }
    FOR_LANES (i, lanes) out[channel + i] = smaller(largest[i], (uint8_t)pool->high, is_signed);
}

QS_INLINE void largest_pool(qs_pool pool, qs_work work, bool is_signed) {
    cursor at = cursor_at(&pool, work.inputs[0], work.begin);
    for (ptrdiff_t pixel = work.begin; pixel < work.end; pixel++) {
        const window cells = next_window(&pool, &at);
        uint8_t *out = work.out + pixel * pool.channels;
        ptrdiff_t channel = 0;
        for (; channel + 32 <= pool.channels; channel += 32) largest_lanes(&pool, cells, channel, 32, is_signed, out);
        for (; channel + 16 <= pool.channels; channel += 16) largest_lanes(&pool, cells, channel, 16, is_signed, out);
        for (; channel + 8 <= pool.channels; channel += 8) largest_lanes(&pool, cells, channel, 8, is_signed, out);
        for (; channel < pool.channels; channel++) largest_lanes(&pool, cells, channel, 1, is_signed, out);
    }
}

// ---- Sums ----

// Adds a window of at most CELLS_IN_INT16 cells to `acc`.
QS_INLINE void add_lanes(window cells, ptrdiff_t channel, int lanes, bool is_signed, int32_t *restrict acc) {
    uint16_t sums[MOST_LANES];
    FOR_LANES (i, lanes) sums[i] = 0;
    for (ptrdiff_t y = 0; y < cells.rows; y++)
        for (ptrdiff_t x = 0; x < cells.columns; x++) {
            const uint8_t *cell = cells.first + y * cells.row_bytes + x * cells.pixel_bytes + channel;
            FOR_LANES (i, lanes) sums[i] += is_signed ? (int8_t)cell[i] : cell[i];
        }
    FOR_LANES (i, lanes) acc[channel + i] += is_signed ? (int16_t)sums[i] : sums[i];
}

QS_INLINE void add_channels(window cells, ptrdiff_t count, bool is_signed, int32_t *acc) {
    ptrdiff_t channel = 0;
    for (; channel + 32 <= count; channel += 32) add_lanes(cells, channel, 32, is_signed, acc);
    for (; channel + 16 <= count; channel += 16) add_lanes(cells, channel, 16, is_signed, acc);
    for (; channel + 8 <= count; channel += 8) add_lanes(cells, channel, 8, is_signed, acc);
    for (; channel < count; channel++) add_lanes(cells, channel, 1, is_signed, acc);
}

// Adds any window to `acc`, in parts whose sums fit 16 bits. Python bounds a window, so that its sum fits int32.
static void add_window(window cells, ptrdiff_t count, qs_dtype dtype, int32_t *acc) {
    const ptrdiff_t most_rows = cells.rows * cells.columns <= CELLS_IN_INT16 ? cells.rows : 1;
    for (ptrdiff_t y = 0; y < cells.rows; y += most_rows)
        for (ptrdiff_t x = 0; x < cells.columns; x += CELLS_IN_INT16) {
            window part = cells;
            part.first += y * cells.row_bytes + x * cells.pixel_bytes;
            part.rows = most_rows;
            part.columns = min(CELLS_IN_INT16, cells.columns - x);
            if (dtype == QS_INT8)
                add_channels(part, count, true, acc);
            else
                add_channels(part, count, false, acc);
        }
}

// sum / cells, with ties away from zero
QS_INLINE int32_t average(int32_t sum, int32_t cells) { return (sum > 0 ? sum + cells / 2 : sum - cells / 2) / cells; }

// fmaf rounds once on every host. Where the CPU has no such instruction, the C library does it in software.
QS_INLINE void scale_sums(qs_pool pool, bool fused, const int32_t *acc, ptrdiff_t count, uint8_t *restrict out) {
    for (ptrdiff_t i = 0; i < count; i++) {
        const float sum = (float)acc[i];
        const float steps = fused ? fmaf(sum, pool.scale, pool.offset) : sum * pool.scale + pool.offset;
        out[i] = nearest_byte(steps, pool.low, pool.high);
    }
}

static void sum_pool(qs_pool pool, qs_work work) {
    int32_t *acc = work.scratch;
    cursor at = cursor_at(&pool, work.inputs[0], work.begin);
    for (ptrdiff_t pixel = work.begin; pixel < work.end; pixel++) {
        const window cells = next_window(&pool, &at);
        const int32_t cell_count = (int32_t)(cells.rows * cells.columns);
        for (ptrdiff_t first = 0; first < pool.channels; first += STEP_ACCUMULATORS) {
            const ptrdiff_t count = min(STEP_ACCUMULATORS, pool.channels - first);
            uint8_t *restrict out = work.out + pixel * pool.channels + first;
            window part = cells;
            part.first += first;
            for (ptrdiff_t i = 0; i < count; i++) acc[i] = pool.bias;
            add_window(part, count, pool.dtype, acc);
            if (pool.reduction == QS_STAGED_SUM)
                qs_finish_flat(work.backend, pool.stage, acc, count, out);
            else if (pool.reduction == QS_SCALED_SUM && pool.fused)
                scale_sums(pool, true, acc, count, out);
            else if (pool.reduction == QS_SCALED_SUM)
                scale_sums(pool, false, acc, count, out);
            else
                for (ptrdiff_t i = 0; i < count; i++)
                    out[i] = (uint8_t)min32(max32(average(acc[i], cell_count), pool.low), pool.high);
        }
    }
}

// ---- The average of real values ----

QS_INLINE void real_average_lanes(const qs_pool *pool, window cells, ptrdiff_t channel, int lanes,
                                  uint8_t *restrict out) {
    const uint8_t flip = flip_of(pool->dtype);
    const int32_t zero = pool->zero_point + flip;
    float sums[MOST_LANES];
    FOR_LANES (i, lanes) sums[i] = 0;
    for (ptrdiff_t y = 0; y < cells.rows; y++)
        for (ptrdiff_t x = 0; x < cells.columns; x++) {
            const uint8_t *cell = cells.first + y * cells.row_bytes + x * cells.pixel_bytes + channel;
            FOR_LANES (i, lanes) sums[i] += (float)((cell[i] ^ flip) - zero) * pool->scale;
        }
    const float divisor = pool->divisor != 0 ? pool->divisor : (float)(cells.rows * cells.columns);
    FOR_LANES (i, lanes)
        out[channel + i] = nearest_byte(sums[i] / divisor / pool->output_scale + pool->offset, pool->low, pool->high);
}

static void real_average_pool(qs_pool pool, qs_work work) {
    cursor at = cursor_at(&pool, work.inputs[0], work.begin);
    for (ptrdiff_t pixel = work.begin; pixel < work.end; pixel++) {
        const window cells = next_window(&pool, &at);
        uint8_t *out = work.out + pixel * pool.channels;
        ptrdiff_t channel = 0;
        for (; channel + 32 <= pool.channels; channel += 32) real_average_lanes(&pool, cells, channel, 32, out);
        for (; channel + 8 <= pool.channels; channel += 8) real_average_lanes(&pool, cells, channel, 8, out);
        for (; channel < pool.channels; channel++) real_average_lanes(&pool, cells, channel, 1, out);
    }
}

static void run_pool(const qs_pool *pool, const qs_work *work) {
    if (pool->reduction == QS_REAL_AVERAGE)
        real_average_pool(*pool, *work);
    else if (pool->reduction != QS_LARGEST)
        sum_pool(*pool, *work);
    else if (pool->dtype == QS_INT8)
        largest_pool(*pool, *work, true);
    else
        largest_pool(*pool, *work, false);
}
