#include "model/work.h"

#include "model/steps/dequantize.h"

void qs_dequantize_step(const void *parameters, const qs_work *work) {
    const qs_dequantize step = *(const qs_dequantize *)parameters;
    const uint8_t *restrict x = work->inputs[0];
    float *restrict out = (float *)work->out;
    const uint8_t flip = flip_of(step.dtype);
    const int16_t zero = (int16_t)(step.zero_point + flip);
    for (ptrdiff_t i = work->begin, end = work->end; i < end; i++)
        out[i] = (float)(int16_t)((x[i] ^ flip) - zero) * step.scale;
}
