#include "model/loops/loops.h"

// These two round a value below 2^22 in magnitude, in float32 and with no call, so that the compiler can vectorise
// them.
QS_INLINE int32_t rounded_away(float v) {
    const int32_t whole = (int32_t)v;
    return whole + (int32_t)(2 * (v - (float)whole));
}

QS_INLINE int32_t rounded_to_even(float v) {
    const float shifted = v + 0x1.8p23f; // its last bit is worth 1
    return (int32_t)(shifted - 0x1.8p23f);
}

QS_INLINE void quantize_as(qs_quantize_form form, qs_quantize step, const float *restrict x, ptrdiff_t count,
                           uint8_t *restrict out) {
    const bool multiplies = form == QS_MULTIPLY_TO_EVEN;
    const float low = (float)(step.low - step.zero_point), high = (float)(step.high - step.zero_point);
    const float for_nan = multiplies ? (float)(step.for_nan - step.zero_point) : low;
    for (ptrdiff_t i = 0; i < count; i++) {
        const float steps = multiplies ? x[i] * step.reciprocal : x[i] / step.scale;
        const float number = steps == steps ? steps : for_nan, raised = number > low ? number : low;
        const float clamped = raised < high ? raised : high;
        out[i] =
            (uint8_t)((form == QS_DIVIDE_AWAY ? rounded_away(clamped) : rounded_to_even(clamped)) + step.zero_point);
    }
}

void qs_quantize_step(const void *parameters, const qs_work *work) {
    const qs_quantize step = *(const qs_quantize *)parameters;
    const float *x = (const float *)work->inputs[0] + work->begin;
    uint8_t *out = work->out + work->begin;
    const ptrdiff_t count = work->end - work->begin;

    qs_quantize_vectors *const vectors = work->backend->step_loops->quantize;
    const ptrdiff_t done = vectors ? vectors(&step, x, count, out) : 0;
    switch (step.form) {
    case QS_DIVIDE_AWAY: quantize_as(QS_DIVIDE_AWAY, step, x + done, count - done, out + done); break;
    case QS_DIVIDE_TO_EVEN: quantize_as(QS_DIVIDE_TO_EVEN, step, x + done, count - done, out + done); break;
    case QS_MULTIPLY_TO_EVEN: quantize_as(QS_MULTIPLY_TO_EVEN, step, x + done, count - done, out + done); break;
    }
}
