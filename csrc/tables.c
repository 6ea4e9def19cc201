#include "tables.h"

#include "scalar.h"

// Writes the first `count` entries of the window, for any repeat and any step between the values.
static void write_repeats(const int32_t *values, ptrdiff_t step, qs_window w, ptrdiff_t count, int32_t *table) {
    ptrdiff_t channel = w.start / w.repeat, length = w.repeat - w.start % w.repeat;
    for (int32_t *const end = table + count; table < end; length = w.repeat) {
        const int32_t value = values[channel * step], four[TABLE_SLACK] = {value, value, value, value};
        int32_t *const next = table + min(length, end - table);
        do memcpy(table, four, sizeof four);
        while ((table += TABLE_SLACK) < next);
        table = next;
        if (++channel == w.channels) channel = 0;
    }
}

static bool in_place(ptrdiff_t step, qs_window w) {
    return step == 1 && w.repeat == 1 && w.start + w.count <= w.channels;
}

bool qs_needs_no_tables(const qs_job *job, qs_window window) {
    return job->bias && in_place(job->bias_step, window) && !is_integer(job->stage->rule);
}

static const int32_t *spread(const int32_t *values, ptrdiff_t step, qs_window w, int32_t *table) {
    if (in_place(step, w)) return values + w.start;
    if (step == 0 || w.channels == 1) w = (qs_window){1, w.count, 0, w.count};
    const ptrdiff_t period = min(w.channels * w.repeat, w.count), ahead = w.channels - w.start;
    if (w.repeat > 1 || step != 1) {
        write_repeats(values, step, w, period, table);
    } else {
        memcpy(table, values + w.start, ahead * sizeof *table);
        if (ahead < period) memcpy(table + ahead, values, (period - ahead) * sizeof *table);
    }
    for (ptrdiff_t filled = period; filled < w.count; filled *= 2)
        memcpy(table + filled, table, min(filled, w.count - filled) * sizeof *table);
    return table;
}

// (bias + offset) * multiplier, which the integer rules take in place of the bias. `step` is 0 or 1.
QS_INLINE void premultiply(const int32_t *restrict bias, const int32_t *restrict offset,
                           const int32_t *restrict multiplier, ptrdiff_t step, ptrdiff_t count,
                           int32_t *restrict table) {
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < count; i++)
        table[i] = wrap(((uint32_t)bias[i] + (uint32_t)offset[i * step]) * (uint32_t)multiplier[i * step]);
}

void qs_look_up(const qs_job *job, qs_window window, qs_tables *tables, qs_block *block) {
    const qs_stage *stage = job->stage;
    const ptrdiff_t step = stage->channels > 1;
    const bool one_for_all = block->layout == QS_PER_TENSOR;
    block->multiplier = one_for_all ? stage->multiplier : spread(stage->multiplier, step, window, tables->multiplier);
    block->shift = one_for_all ? stage->shift : spread(stage->shift, step, window, tables->shift);
    block->bias = job->bias ? spread(job->bias, job->bias_step, window, tables->bias)
                            : memset(tables->bias, 0, window.count * sizeof *tables->bias);
    if (!is_integer(stage->rule)) return;
    if (step)
        premultiply(block->bias, spread(stage->offset, 1, window, tables->offset), block->multiplier, 1, window.count,
                    tables->product);
    else
        premultiply(block->bias, stage->offset, stage->multiplier, 0, window.count, tables->product);
    block->bias = tables->product;
}
