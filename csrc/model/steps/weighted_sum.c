#include "model/loops/loops.h"

void qs_weighted_sum_step(const void *parameters, const qs_work *work) {
    const qs_weighted_sum step = *(const qs_weighted_sum *)parameters;
    const uint8_t *restrict a = work->inputs[0] + work->begin, *restrict b = work->inputs[1] + work->begin;
    uint8_t *restrict out = work->out + work->begin;
    const ptrdiff_t count = work->end - work->begin;

    qs_weighted_sum_vectors *const vectors = work->backend->step_loops->weighted_sum;
    const ptrdiff_t done = vectors ? vectors(&step, a, b, count, out) : 0;
    const uint8_t flip = step.dtype == QS_UINT8 ? 0x80 : 0;
    for (ptrdiff_t i = done; i < count; i++) {
        const int64_t x = (int8_t)(a[i] ^ flip), y = (int8_t)(b[i] ^ flip);
        const int32_t result = wrap(x * step.a_weight + y * step.b_weight + step.addend) >> step.shift;
        out[i] = (uint8_t)(min32(max32(result, step.low), step.high) ^ flip);
    }
}
