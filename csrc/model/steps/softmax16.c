#include "model/fixed_point.h"
#include "model/work.h"

#include "model/steps/softmax16.h"

// The sum has 12 integer bits. As (1 + f) * 2^n, it gives each output as away(exp / (1 + f), n + 15).
static void softmax_row(const qs_softmax16 *softmax, const int8_t *row, uint8_t *out) {
    const ptrdiff_t depth = softmax->depth;
    int64_t largest = INT8_MIN, sum = 0;
    for (ptrdiff_t i = 0; i < depth; i++) largest = max(largest, row[i]);
    for (ptrdiff_t i = 0; i < depth; i++) sum += away(softmax->exponentials[largest - row[i]], 12);
    const int headroom = __builtin_clz((uint32_t)saturated(sum));
    const int32_t reciprocal = reciprocal_of_one_plus((int32_t)((saturated(sum) << headroom) + INT32_MIN));
    for (ptrdiff_t i = 0; i < depth; i++) {
        const int64_t share = times(reciprocal, softmax->exponentials[largest - row[i]]);
        const int16_t y = (int16_t)(min(away(share, 12 - headroom + 15), UINT16_MAX) + INT16_MIN);
        memcpy(out + 2 * i, &y, sizeof y);
    }
}

void qs_softmax16_step(const void *parameters, const qs_work *work) {
    const qs_softmax16 *softmax = parameters;
    for (ptrdiff_t row = work->begin; row < work->end; row++) {
        const ptrdiff_t first = row * softmax->depth;
        softmax_row(softmax, (const int8_t *)work->inputs[0] + first, work->out + 2 * first);
    }
}
