#include "tables.h"

#include "scalar.h"

// Writes the first `count` entries of the window, for any repeat and any step between the values.
static void write_repeats(const int32_t *values, ptrdiff_t step, qs_window w, ptrdiff_t count,
                          int32_t *table) {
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

static const int32_t *spread(const int32_t *values, ptrdiff_t step, qs_window w, int32_t *table) {
    if (step == 0 || w.channels == 1) w = (qs_window){1, w.count, 0, w.count};
    const ptrdiff_t period = min(w.channels * w.repeat, w.count), ahead = w.channels - w.start;
    if (w.repeat > 1 || step != 1) {
        write_repeats(values, step, w, period, table);
    } else if (w.count <= ahead) {
        return values + w.start;
    } else {
        memcpy(table, values + w.start, ahead * sizeof *table);
        if (ahead < period) memcpy(table + ahead, values, (period - ahead) * sizeof *table);
    }
    for (ptrdiff_t filled = period; filled < w.count; filled *= 2)
        memcpy(table + filled, table, min(filled, w.count - filled) * sizeof *table);
    return table;
}

void qs_look_up(const qs_job *job, qs_window window, qs_tables *tables, qs_block *block) {
    const qs_stage *stage = job->stage;
    const ptrdiff_t step = stage->channels > 1;
    const int32_t *bias = block->bias = job->bias
                                            ? spread(job->bias, job->bias_step, window, tables->bias)
                                            : memset(tables->bias, 0, window.count * sizeof *tables->bias);
    if (stage->offset) {
        // Both additions wrap, so the offset can join the bias here, once for all rows.
        const int32_t offset = *stage->offset,
                      *offsets = step ? spread(stage->offset, 1, window, tables->shift) : NULL;
        for (ptrdiff_t i = 0; i < window.count; i++)
            tables->bias[i] = wrap((uint32_t)bias[i] + (uint32_t)(offsets ? offsets[i] : offset));
        block->bias = tables->bias;
    }
    const bool one_for_all = block->layout == QS_PER_TENSOR;
    block->multiplier =
        one_for_all ? stage->multiplier : spread(stage->multiplier, step, window, tables->multiplier);
    block->shift = one_for_all ? stage->shift : spread(stage->shift, step, window, tables->shift);
}
