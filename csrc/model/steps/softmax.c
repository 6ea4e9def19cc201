#include "model/work.h"
#include "stage/scalar.h"

#include "model/steps/softmax.h"

enum { ONE = INT32_MAX }; // in Q0.31

QS_INLINE int64_t times(int64_t a, int64_t b) { return min(up(a * b, 31), INT32_MAX); }
QS_INLINE int64_t saturated(int64_t v) { return clamp(v, INT32_MIN, INT32_MAX); }

// Three Newton steps for 1 / d in Q2.29, where d = (1 + x) / 2, from the guess 48/17 - 32/17 * d
static int32_t reciprocal_of_one_plus(int32_t x) {
    const int64_t d = up((int64_t)x + ONE, 1);
    int64_t y = 1515870810 + times(d, -1010580540);
    for (int step = 0; step < 3; step++) y += saturated(4 * times(y, (1 << 29) - times(d, y)));
    return (int32_t)saturated(2 * y);
}

// The sum has 12 integer bits. As (1 + f) * 2^n, it gives each output as away(exp / (1 + f), n + 23).
static void softmax_row(const qs_softmax *softmax, const uint8_t *row, uint8_t *out) {
    const uint8_t flip = flip_of(softmax->dtype);
    const ptrdiff_t depth = softmax->depth;
    uint8_t largest = 0;
    for (ptrdiff_t i = 0; i < depth; i++) largest = (uint8_t)max(largest, row[i] ^ flip);
    int64_t sum = 0;
    for (ptrdiff_t i = 0; i < depth; i++) sum += away(softmax->exponentials[largest - (row[i] ^ flip)], 12);
    const int headroom = __builtin_clz((uint32_t)saturated(sum));
    const int32_t reciprocal = reciprocal_of_one_plus((int32_t)((saturated(sum) << headroom) + INT32_MIN));
    for (ptrdiff_t i = 0; i < depth; i++) {
        const int64_t share = times(reciprocal, softmax->exponentials[largest - (row[i] ^ flip)]);
        out[i] = (uint8_t)(min(away(share, 12 - headroom + 23), UINT8_MAX) ^ flip);
    }
}

void qs_softmax_step(const void *parameters, const qs_work *work) {
    const qs_softmax *softmax = parameters;
    for (ptrdiff_t row = work->begin; row < work->end; row++)
        softmax_row(softmax, work->inputs[0] + row * softmax->depth, work->out + row * softmax->depth);
}
