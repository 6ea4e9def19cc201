#include "model/work.h"
#include "stage/scalar.h"

#include "model/steps/quantize.h"

void qs_quantize_step(const void *parameters, const qs_work *shared) {
    const qs_quantize step = *(const qs_quantize *)parameters;
    const qs_work work = *shared;
    const float low = (float)(step.low - step.zero_point), high = (float)(step.high - step.zero_point);
    for (ptrdiff_t i = work.begin; i < work.end; i++) {
        float x;
        memcpy(&x, work.inputs[0] + i * sizeof x, sizeof x);
        const float steps = x / step.scale, raised = steps > low ? steps : low;
        work.out[i] = (uint8_t)(nearest_away(raised < high ? raised : high) + step.zero_point);
    }
}
