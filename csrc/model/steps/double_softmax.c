#include <math.h>

#include "model/loops/loops.h"

#include "model/steps/double_softmax.h"

// A row with more elements than this has its outputs computed once for each value, and then looked up.
enum { VALUES = 256 };

QS_INLINE uint8_t share(qs_double_softmax softmax, float exponential, float sum) {
    const uint8_t flip = flip_of(softmax.dtype);
    const int32_t steps = (int32_t)rint(exponential * softmax.steps / sum);
    return (uint8_t)min32(steps + softmax.zero_point + flip, UINT8_MAX) ^ flip;
}

static void softmax_row(const qs_backend *backend, qs_double_softmax softmax, const uint8_t *row, uint8_t *out) {
    const float *exponentials = softmax.exponentials;
    const uint8_t flip = flip_of(softmax.dtype), largest = largest_flipped(row, softmax.depth, flip);
    float sum = 0;
    for (ptrdiff_t i = 0; i < softmax.depth; i++) sum += exponentials[largest - (row[i] ^ flip)];

    if (softmax.depth <= VALUES) {
        for (ptrdiff_t i = 0; i < softmax.depth; i++)
            out[i] = share(softmax, exponentials[largest - (row[i] ^ flip)], sum);
    } else {
        uint8_t outputs[VALUES] = {0};
        for (int value = 0; value <= largest; value++)
            outputs[value ^ flip] = share(softmax, exponentials[largest - value], sum);
        qs_look_up_bytes(backend, outputs, row, softmax.depth, out);
    }
}

void qs_double_softmax_step(const void *parameters, const qs_work *work) {
    const qs_double_softmax *softmax = parameters;
    const ptrdiff_t depth = softmax->depth;
    for (ptrdiff_t row = work->begin; row < work->end; row++)
        softmax_row(work->backend, *softmax, work->inputs[0] + row * depth, work->out + row * depth);
}
