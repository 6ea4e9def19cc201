#include "stage/tables.h"

// An array of any type of parameter, `size` bytes to a value.
typedef struct {
    const char *values;
    ptrdiff_t step, size;
} source;

// Writes the first `count` entries of the window, for any repeat and any step. `size` is a constant.
QS_INLINE void write_repeats(source from, ptrdiff_t size, qs_window window, ptrdiff_t count, char *table) {
    enum { AT_ONCE = 4 }; // which may pass `count`: tables have slack
    ptrdiff_t index = window.start / window.repeat, length = window.repeat - window.start % window.repeat;
    for (char *const end = table + count * size; table < end; length = window.repeat) {
        char copies[AT_ONCE * sizeof(double)];
        FOR_EACH (i, AT_ONCE) memcpy(copies + i * size, from.values + index * from.step * size, size);
        char *const next = table + min(length * size, end - table);
        for (; table < next; table += AT_ONCE * size) memcpy(table, copies, AT_ONCE * size);
        table = next;
        index = index + 1 == window.channels ? 0 : index + 1;
    }
}

static bool in_place(ptrdiff_t step, qs_window window) {
    return step == 1 && window.repeat == 1 && window.start + window.count <= window.channels;
}

bool qs_needs_no_tables(const qs_job *job, qs_window window) {
    return job->bias && in_place(job->bias_step, window) && !job->stage->offset;
}

static const void *spread(source from, qs_window window, char *table) {
    const ptrdiff_t size = from.size;
    if (in_place(from.step, window)) return from.values + window.start * size;
    QS_ASSERT(window.start < window.channels * window.repeat);
    if (from.step == 0 || window.channels == 1) window = (qs_window){1, window.count, 0, window.count};
    const ptrdiff_t period = min(window.channels * window.repeat, window.count);
    if (window.repeat == 1 && from.step == 1) {
        const ptrdiff_t ahead = window.channels - window.start;
        memcpy(table, from.values + window.start * size, ahead * size);
        if (ahead < period) memcpy(table + ahead * size, from.values, (period - ahead) * size);
    } else if (size == 4) {
        write_repeats(from, 4, window, period, table);
    } else {
        write_repeats(from, 8, window, period, table);
    }
    for (ptrdiff_t filled = period; filled < window.count; filled *= 2)
        memcpy(table + filled * size, table, min(filled, window.count - filled) * size);
    return table;
}

#define SPREAD(values, step, window, table) \
    spread((source){(const char *)(values), step, sizeof *(table)}, window, (char *)(table))

static qs_parameters spread_parameters(const qs_stage *stage, qs_window window, qs_tables *tables) {
    const ptrdiff_t step = stage->channels > 1;
    qs_parameters arrays = stage->parameters;
    if (arrays.multiplier) arrays.multiplier = SPREAD(arrays.multiplier, step, window, tables->multiplier);
    if (arrays.shift) arrays.shift = SPREAD(arrays.shift, step, window, tables->shift);
    if (arrays.scale32) arrays.scale32 = SPREAD(arrays.scale32, step, window, tables->scale32);
    if (arrays.real_bias) arrays.real_bias = SPREAD(arrays.real_bias, step, window, tables->real_bias);
    if (arrays.scale64) arrays.scale64 = SPREAD(arrays.scale64, step, window, tables->scale64);
    return arrays;
}

// Folds the stage's constants into a bias, so that the kernel has only one addition to make:
//   wrap((bias + offset) * multiplier), where the multiplier is 1 unless the rule is an integer rule
QS_INLINE int32_t folded(int32_t bias, int32_t offset, int32_t multiplier) {
    return wrap(((uint32_t)bias + (uint32_t)offset) * (uint32_t)multiplier);
}

// `step` is 0 or 1. `multiplier` is NULL unless the rule is an integer rule.
QS_INLINE void fold_table(const int32_t *restrict bias, const int32_t *restrict offset,
                          const int32_t *restrict multiplier, ptrdiff_t step, ptrdiff_t count,
                          int32_t *restrict table) {
    if (multiplier) {
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < count; i++) table[i] = folded(bias[i], offset[i * step], multiplier[i * step]);
    } else {
        for (ptrdiff_t i = 0; i < count; i++) table[i] = folded(bias[i], offset[i * step], 1);
    }
}

void qs_fold_bias(const qs_stage *stage, int32_t *bias, ptrdiff_t count) {
    QS_ASSERT(stage->channels == 1 || stage->channels == count);
    if (!stage->offset) return;
    const ptrdiff_t step = stage->channels > 1;
    const int32_t *multiplier = stage->parameters.multiplier;
    for (ptrdiff_t i = 0; i < count; i++)
        bias[i] = folded(bias[i], stage->offset[i * step], multiplier ? multiplier[i * step] : 1);
}

const int64_t *qs_look_up_wide_bias(const qs_job *job, qs_window window, int64_t *table) {
    return job->bias ? SPREAD(job->bias, job->bias_step, window, table)
                     : memset(table, 0, window.count * sizeof *table);
}

void qs_look_up(const qs_job *job, qs_window window, qs_tables *tables, qs_block *block) {
    QS_ASSERT(window.count <= TABLE_LENGTH || qs_needs_no_tables(job, window));
    const qs_stage *stage = job->stage;
    block->parameters = block->layout == QS_PER_TENSOR ? stage->parameters : spread_parameters(stage, window, tables);
    if (job->bias)
        block->bias = SPREAD(job->bias, job->bias_step, window, tables->bias);
    else
        block->bias = memset(tables->bias, 0, window.count * sizeof *tables->bias);
    if (!stage->offset) return;
    if (stage->channels > 1)
        fold_table(block->bias, SPREAD(stage->offset, 1, window, tables->offset), block->parameters.multiplier, 1,
                   window.count, tables->folded_bias);
    else
        fold_table(block->bias, stage->offset, stage->parameters.multiplier, 0, window.count, tables->folded_bias);
    block->bias = tables->folded_bias;
}
