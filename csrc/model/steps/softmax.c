#include "model/fixed_point.h"
#include "model/loops/loops.h"

#include "model/steps/softmax.h"

// Nothing is negative here, so ties that go away from zero go up, and the product cannot saturate.
QS_INLINE uint8_t share_of(int32_t exponential, int32_t reciprocal, int shift) {
    return (uint8_t)min(up(up((int64_t)exponential * reciprocal, 31), shift), UINT8_MAX);
}

// The sum has 12 integer bits. As (1 + f) * 2^n, it gives each output as away(exp / (1 + f), n + 23).
static void softmax_row(const qs_backend *backend, const qs_softmax *softmax, const uint8_t *row, uint8_t *out) {
    const int32_t *exponentials = softmax->exponentials;
    const uint8_t flip = flip_of(softmax->dtype);
    const ptrdiff_t depth = softmax->depth;
    const uint8_t largest = largest_flipped(row, depth, flip);
    int64_t sum = 0;
    for (ptrdiff_t i = 0; i < depth; i++) sum += up(exponentials[largest - (row[i] ^ flip)], 12);
    const int headroom = __builtin_clz((uint32_t)saturated(sum)), shift = 12 - headroom + 23;
    const int32_t reciprocal = reciprocal_of_one_plus((int32_t)((saturated(sum) << headroom) + INT32_MIN));

    if (depth <= 256) {
        for (ptrdiff_t i = 0; i < depth; i++)
            out[i] = share_of(exponentials[largest - (row[i] ^ flip)], reciprocal, shift) ^ flip;
    } else { // the row has more elements than there are values
        uint8_t outputs[256] = {0};
        for (int value = 0; value <= largest; value++)
            outputs[value ^ flip] = share_of(exponentials[largest - value], reciprocal, shift) ^ flip;
        qs_look_up_bytes(backend, outputs, row, depth, out);
    }
}

void qs_softmax_step(const void *parameters, const qs_work *work) {
    const qs_softmax *softmax = parameters;
    for (ptrdiff_t row = work->begin; row < work->end; row++)
        softmax_row(work->backend, softmax, work->inputs[0] + row * softmax->depth, work->out + row * softmax->depth);
}
