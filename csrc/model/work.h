// What the steps of a model share.
#pragma once

#include "backend.h"

enum { STEP_ACCUMULATORS = QS_STEP_SCRATCH / sizeof(int32_t) };

// The memory that one step works on, for one sample, and the items that it computes.
struct qs_work {
    const qs_backend *backend;
    const uint8_t *inputs[QS_MOST_INPUTS];
    uint8_t *out;
    int32_t *scratch;
    ptrdiff_t begin, end;
};

// Requantizes `count` accumulators to bytes, by a per-tensor stage.
void qs_finish_flat(const qs_backend *backend, const qs_stage *stage, const int32_t *acc, ptrdiff_t count,
                    uint8_t *out);

// A compiler makes better vector code of these than of min and max, which take int64.
QS_INLINE int32_t min32(int32_t a, int32_t b) { return a < b ? a : b; }
QS_INLINE int32_t max32(int32_t a, int32_t b) { return a > b ? a : b; }

// A byte with this flipped is its value minus the type's lowest value, as uint8.
QS_INLINE uint8_t flip_of(qs_dtype dtype) { return dtype == QS_INT8 ? 0x80 : 0; }

// The largest of `count` bytes, each with `flip` flipped.
QS_INLINE uint8_t largest_flipped(const uint8_t *bytes, ptrdiff_t count, uint8_t flip) {
    uint8_t largest = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        const uint8_t value = bytes[i] ^ flip;
        largest = value > largest ? value : largest;
    }
    return largest;
}
