// The loops of steps that are compiled once for each instruction set.
#pragma once

#include "model/work.h"

#include "model/steps/combine.h"
#include "model/steps/float_pair.h"
#include "model/steps/pool.h"
#include "model/steps/quantize.h"
#include "model/steps/svdf.h"
#include "model/steps/weighted_sum.h"

// Each of these computes as many of `count` elements as fill whole vectors, and returns that number.
// The step's scalar loop computes the left-over.
typedef ptrdiff_t qs_weighted_sum_vectors(const qs_weighted_sum *step, const uint8_t *a, const uint8_t *b,
                                          ptrdiff_t count, uint8_t *out);
typedef ptrdiff_t qs_quantize_vectors(const qs_quantize *step, const float *x, ptrdiff_t count, uint8_t *out);
typedef ptrdiff_t qs_look_up_vectors(const uint8_t *entries, const uint8_t *x, ptrdiff_t count, uint8_t *out);

// Adds to the sums of whole groups of units their whole groups of terms, and returns the number of those units.
enum { QS_SVDF_UNITS = 4, QS_SVDF_TERMS = 8 };
typedef ptrdiff_t qs_svdf_sum_vectors(const qs_svdf_sum *step, const uint8_t *state, const int16_t *weights,
                                      ptrdiff_t count, int32_t *sums);

struct qs_step_loops {
    // Plain C, from loops-inl.h
    void (*combine)(const qs_combine *step, const uint8_t *a, const uint8_t *b, ptrdiff_t count, int32_t *acc);
    void (*float_pair)(const qs_float_pair *step, const uint8_t *a, const uint8_t *b, ptrdiff_t count, uint8_t *out);
    void (*pool)(const qs_pool *pool, const qs_work *work);

    // Intrinsics. Each is NULL if the instruction set has no such loop.
    qs_weighted_sum_vectors *weighted_sum;
    qs_quantize_vectors *quantize;
    qs_look_up_vectors *look_up;
    qs_svdf_sum_vectors *svdf_sum;
};

// The AVX-512 back ends use these too.
qs_quantize_vectors qs_avx2_quantize;
qs_svdf_sum_vectors qs_avx2_svdf_sum;

// out[i] = entries[x[i]], for a table of 256 bytes.
void qs_look_up_bytes(const qs_backend *backend, const uint8_t *entries, const uint8_t *x, ptrdiff_t count,
                      uint8_t *out);

QS_INLINE int32_t value_of(uint8_t byte, bool is_signed) { return is_signed ? (int8_t)byte : byte; }

// Rounds any float but NaN with ties to even, and clamps it. A float near 1.5 * 2^23 has no bits for a fraction, so
// adding that rounds, and leaves the integer in the low bits. The bits of a sum that is far from it are on the same
// side.
QS_INLINE uint8_t nearest_byte(float v, int32_t low, int32_t high) {
    enum { BITS_OF_ZERO = 0x4B400000 };
    const float shifted = v + 0x1.8p23f;
    int32_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    return (uint8_t)min32(max32(bits, BITS_OF_ZERO + low), BITS_OF_ZERO + high);
}

// A weight is high * 2^16 + low, where both parts are signed. The high part changes only the top half of a sum.
QS_INLINE int16_t low_part(int32_t weight) { return (int16_t)weight; }
QS_INLINE int8_t high_part(int32_t weight) { return (int8_t)((weight - low_part(weight)) >> 16); }
