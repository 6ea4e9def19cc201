#include "tables.h"

#include "scalar.h"

// A window on a pattern: `count` elements, the first of them `skipped` repeats into `channel`.
typedef struct {
    qs_pattern pattern;
    ptrdiff_t channel, skipped, count;
} window;

static const int32_t *spread(const int32_t *values, ptrdiff_t step, const window *w, int32_t *table) {
    const ptrdiff_t channels = w->pattern.channels, repeat = w->pattern.repeat, count = w->count;
    ptrdiff_t channel = w->channel, filled = 0;
    values += w->pattern.first * step;
    if (repeat == 1 && step == 1 && channel + count <= channels) return values + channel;

    const ptrdiff_t period = min(channels * repeat, count);
    if (repeat == 1 && step == 1) {
        filled = channels - channel;
        memcpy(table, values + channel, filled * sizeof *table);
        if (filled < period) memcpy(table + filled, values, (period - filled) * sizeof *table);
    } else {
        for (ptrdiff_t end = repeat - w->skipped; filled < period; filled = end, end += repeat) {
            const int32_t value = values[channel * step];
            for (const ptrdiff_t last = min(end, period); filled < last; filled += TABLE_SLACK)
                for (int i = 0; i < TABLE_SLACK; i++) table[filled + i] = value;
            if (++channel == channels) channel = 0;
        }
    }
    for (filled = period; filled < count; filled *= 2)
        memcpy(table + filled, table, min(filled, count - filled) * sizeof *table);
    return table;
}

static const int32_t *bias_of(const qs_job *job, const window *w, int32_t *table) {
    if (job->bias) return spread(job->bias, job->bias_step, w, table);
    return memset(table, 0, w->count * sizeof *table);
}

void qs_look_up(const qs_job *job, qs_pattern pattern, ptrdiff_t index, qs_tables *tables, qs_block *block) {
    const qs_stage *stage = job->stage;
    const window w = {pattern, index / pattern.repeat % pattern.channels, index % pattern.repeat,
                      block->width};
    const ptrdiff_t first = stage->channels > 1 ? pattern.first : 0;
    block->per_column = stage->channels > 1 && pattern.channels > 1;

    const int32_t *bias = block->bias = bias_of(job, &w, tables->bias);
    if (stage->offset) {
        // Both additions wrap, so the offset can join the bias here, once for all rows.
        const int32_t *offsets = block->per_column ? spread(stage->offset, 1, &w, tables->shift) : NULL;
        const int32_t offset = stage->offset[first];
        for (ptrdiff_t i = 0; i < w.count; i++)
            tables->bias[i] = wrap((uint32_t)bias[i] + (uint32_t)(offsets ? offsets[i] : offset));
        block->bias = tables->bias;
    }
    block->multiplier =
        block->per_column ? spread(stage->multiplier, 1, &w, tables->multiplier) : stage->multiplier + first;
    block->shift = block->per_column ? spread(stage->shift, 1, &w, tables->shift) : stage->shift + first;
}
