#include "model/loops/loops.h"
#include "stage/scalar.h"

void qs_quantize_step(const void *parameters, const qs_work *work) {
    const qs_quantize step = *(const qs_quantize *)parameters;
    const float *x = (const float *)work->inputs[0] + work->begin;
    uint8_t *out = work->out + work->begin;
    const ptrdiff_t count = work->end - work->begin;

    qs_quantize_vectors *const vectors = work->backend->step_loops->quantize;
    const ptrdiff_t done = vectors ? vectors(&step, x, count, out) : 0;
    const float low = (float)(step.low - step.zero_point), high = (float)(step.high - step.zero_point);
    for (ptrdiff_t i = done; i < count; i++) {
        const float steps = x[i] / step.scale, raised = steps > low ? steps : low;
        out[i] = (uint8_t)(nearest_away(raised < high ? raised : high) + step.zero_point);
    }
}
