// What the arithmetic of both fused depthwise kernels starts from.
#pragma once

// In-order cores need many independent instructions in a row, so the source takes several pixels in step. gcc would
// give up that order to save registers.
#ifndef __clang__
#pragma GCC optimize("no-schedule-insns", "no-tree-ter")
#endif

#include "layer/depthwise.h"
#include "stage/neon/lanes.h"
#include "sums.h"

enum { PIXELS_AT_ONCE = 3 };

// The sums of eight channels of one pixel.
typedef struct {
    int32x4_t v[2];
} half_lanes;

QS_INLINE half_lanes load_bias_here(const int32_t *bias) {
    return (half_lanes){{load_here(bias), load_here(bias + 4)}};
}

// Turns uint8 into int8 less 128, or back. For int8 its bits are 0.
typedef struct {
    bool needed; // a constant
    int8x16_t bits;
} sign_flip;

QS_INLINE int8x16_t flip_16(sign_flip flip, int8x16_t x) { return flip.needed ? veorq_s8(x, flip.bits) : x; }
QS_INLINE int8x8_t flip_8(sign_flip flip, int8x8_t x) { return flip.needed ? veor_s8(x, vget_low_s8(flip.bits)) : x; }

// Loads eight bytes into the low half of a vector.
QS_INLINE int8x16_t load_low(const int8_t *from) { return vcombine_s8(vld1_s8(from), vdup_n_s8(0)); }
