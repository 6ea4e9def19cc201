#include "model/work.h"

#include "model/steps/arg_max.h"

enum { LANES = 16 };

QS_INLINE uint8_t larger(uint8_t a, uint8_t b) { return a > b ? a : b; }

// Both of these flip each byte, so that int8 compares as uint8.

QS_INLINE uint8_t largest_of_few(const uint8_t *bytes, ptrdiff_t count, uint8_t flip) {
    uint8_t largest = 0;
    QS_VECTORISE
    for (ptrdiff_t i = 0; i < count; i++) largest = larger(largest, bytes[i] ^ flip);
    return largest;
}

// It starts with the last vector, which the others may overlap.
QS_INLINE uint8_t largest_of_many(const uint8_t *bytes, ptrdiff_t count, uint8_t flip) {
    uint8_t largest[LANES];
    QS_VECTORISE
    for (int i = 0; i < LANES; i++) largest[i] = bytes[count - LANES + i] ^ flip;
    for (ptrdiff_t first = 0; first < count - LANES; first += LANES) {
        QS_VECTORISE
        for (int i = 0; i < LANES; i++) largest[i] = larger(largest[i], bytes[first + i] ^ flip);
    }
    return largest_of_few(largest, LANES, 0);
}

void qs_arg_max_step(const void *parameters, const qs_work *work) {
    const qs_arg_max search = *(const qs_arg_max *)parameters;
    const ptrdiff_t depth = search.depth;
    const uint8_t flip = flip_of(search.dtype);
    for (ptrdiff_t row = work->begin; row < work->end; row++) {
        const uint8_t *bytes = work->inputs[0] + row * depth;
        const uint8_t largest =
            depth < LANES ? largest_of_few(bytes, depth, flip) : largest_of_many(bytes, depth, flip);
        const uint8_t *found = memchr(bytes, largest ^ flip, depth);
        const int64_t index = found ? found - bytes : 0; // another thread may have changed the caller's array
        if (search.index_size == 8)
            memcpy(work->out + 8 * row, &index, 8);
        else
            memcpy(work->out + 4 * row, &(int32_t){(int32_t)index}, 4);
    }
}
