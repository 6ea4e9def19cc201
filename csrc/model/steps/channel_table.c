#include "model/work.h"

#include "model/steps/channel_table.h"

void qs_channel_table_step(const void *parameters, const qs_work *work) {
    const qs_channel_table table = *(const qs_channel_table *)parameters;
    const uint8_t *entries = table.entries;
    for (ptrdiff_t pixel = work->begin; pixel < work->end; pixel++) {
        const uint8_t *x = work->inputs[0] + pixel * table.channels;
        uint8_t *out = work->out + pixel * table.channels;
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < table.channels; i++) out[i] = entries[256 * i + x[i]];
    }
}
