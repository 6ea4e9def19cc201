#include "model/loops/loops.h"
#include "stage/scalar.h"

#include "model/steps/default_softmax.h"

// A row with more elements than this has its outputs computed once for each value, and then looked up.
enum { VALUES = 256 };

// ---- In float ----

QS_INLINE int32_t float_share(float exponential, float reciprocal, float half, int32_t most) {
    return min32((int32_t)(exponential * reciprocal + half), most);
}

static void float_row(const qs_backend *backend, qs_float_softmax softmax, const uint8_t *row, uint8_t *out) {
    const float *exponentials = softmax.exponentials;
    const uint8_t flip = flip_of(softmax.dtype), largest = largest_flipped(row, softmax.depth, flip);
    float sum = 0;
    for (ptrdiff_t i = 0; i < softmax.depth; i++) sum += exponentials[largest - (row[i] ^ flip)];
    const float reciprocal = 1 / (sum * softmax.output_scale), half = softmax.half;

    if (softmax.output_dtype == QS_INT16) {
        for (ptrdiff_t i = 0; i < softmax.depth; i++) {
            const int32_t share = float_share(exponentials[largest - (row[i] ^ flip)], reciprocal, half, UINT16_MAX);
            memcpy(out + 2 * i, &(int16_t){(int16_t)(share + INT16_MIN)}, sizeof(int16_t));
        }
    } else if (softmax.depth <= VALUES) {
        for (ptrdiff_t i = 0; i < softmax.depth; i++)
            out[i] = (uint8_t)float_share(exponentials[largest - (row[i] ^ flip)], reciprocal, half, UINT8_MAX) ^ flip;
    } else {
        uint8_t outputs[VALUES] = {0};
        for (int value = 0; value <= largest; value++)
            outputs[value ^ flip] =
                (uint8_t)float_share(exponentials[largest - value], reciprocal, half, UINT8_MAX) ^ flip;
        qs_look_up_bytes(backend, outputs, row, softmax.depth, out);
    }
}

void qs_float_softmax_step(const void *parameters, const qs_work *work) {
    const qs_float_softmax *softmax = parameters;
    const ptrdiff_t depth = softmax->depth, output_bytes = depth * size_of(softmax->output_dtype);
    for (ptrdiff_t row = work->begin; row < work->end; row++)
        float_row(work->backend, *softmax, work->inputs[0] + row * depth, work->out + row * output_bytes);
}

// ---- With exponentials of 16 bits ----

// A scale under 1, as multiplier * 2^-31 * 2^-shift.
typedef struct {
    int64_t multiplier;
    int shift;
} factor;

QS_INLINE factor factor_of(float scale) {
    uint32_t bits;
    memcpy(&bits, &scale, sizeof bits);
    return (factor){(int64_t)((bits & 0x7FFFFF) | 0x800000) << 7, 126 - (int)(bits >> 23)};
}

// Nothing is negative here, so ties that go away from zero go up.
QS_INLINE uint8_t word_share(int32_t exponential, factor by) {
    return (uint8_t)min(up(up(exponential * by.multiplier, 31), by.shift), UINT8_MAX);
}

static void word_row(const qs_backend *backend, qs_word_softmax softmax, const uint8_t *row, uint8_t *out) {
    const int32_t *exponentials = softmax.exponentials;
    const uint8_t flip = flip_of(softmax.dtype), largest = largest_flipped(row, softmax.depth, flip);
    int32_t sum = 0;
    for (ptrdiff_t i = 0; i < softmax.depth; i++) sum += exponentials[largest - (row[i] ^ flip)];
    const factor reciprocal = factor_of(1 / ((float)sum * softmax.output_scale));

    if (softmax.depth <= VALUES) {
        for (ptrdiff_t i = 0; i < softmax.depth; i++)
            out[i] = word_share(exponentials[largest - (row[i] ^ flip)], reciprocal) ^ flip;
    } else {
        uint8_t outputs[VALUES] = {0};
        for (int value = 0; value <= largest; value++)
            outputs[value ^ flip] = word_share(exponentials[largest - value], reciprocal) ^ flip;
        qs_look_up_bytes(backend, outputs, row, softmax.depth, out);
    }
}

void qs_word_softmax_step(const void *parameters, const qs_work *work) {
    const qs_word_softmax *softmax = parameters;
    for (ptrdiff_t row = work->begin; row < work->end; row++)
        word_row(work->backend, *softmax, work->inputs[0] + row * softmax->depth, work->out + row * softmax->depth);
}
