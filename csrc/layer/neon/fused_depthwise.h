// What the arithmetic of both fused depthwise kernels starts from.
#pragma once

#include "layer/depthwise.h"
#include "stage/neon/lanes.h"

// The sums of eight channels of one pixel.
typedef struct {
    int32x4_t v[2];
} half_lanes;

// Makes input signed. Only the forms that write uint8 are ever given unsigned input.
typedef struct {
    bool needed; // a constant
    int8x16_t bits;
} sign_flip;

QS_INLINE int8x16_t signed_16(sign_flip flip, int8x16_t x) { return flip.needed ? veorq_s8(x, flip.bits) : x; }
QS_INLINE int8x8_t signed_8(sign_flip flip, int8x8_t x) { return flip.needed ? veor_s8(x, vget_low_s8(flip.bits)) : x; }

// Loads eight bytes into the low half of a vector.
QS_INLINE int8x16_t load_low(const int8_t *from) { return vcombine_s8(vld1_s8(from), vdup_n_s8(0)); }
