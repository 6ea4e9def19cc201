// The loops that AVX2 and AVX-512 share. Include it after defining:
//   vector       the integer vector type
//   SIMD(name)   the intrinsic of that name for it
#pragma once

#include "model/loops/loops.h"

QS_INLINE vector load(const uint8_t *from) {
    vector v;
    memcpy(&v, from, sizeof v);
    return v;
}

// Repeats two int16 in every 32-bit lane.
QS_INLINE vector pairs_of(int16_t first, int16_t second) {
    return SIMD(unpacklo_epi16)(SIMD(set1_epi16)(first), SIMD(set1_epi16)(second));
}

// Interleaves the 16-bit lanes of the lower halves of a and b for `half` 0, and of the upper halves for 1.
QS_INLINE vector zip_words(vector a, vector b, int half) {
    return half ? SIMD(unpackhi_epi16)(a, b) : SIMD(unpacklo_epi16)(a, b);
}

// Widens half of the signed bytes, in the order that a pack instruction undoes.
QS_INLINE vector widen(vector bytes, int half) {
    return SIMD(srai_epi16)(half ? SIMD(unpackhi_epi8)(bytes, bytes) : SIMD(unpacklo_epi8)(bytes, bytes), 8);
}

// Parts of the sum may wrap, since the whole fits int32.
static ptrdiff_t weighted_sum(const qs_weighted_sum *step, const uint8_t *a, const uint8_t *b, ptrdiff_t count,
                              uint8_t *out) {
    const vector low_weights = pairs_of(low_part(step->a_weight), low_part(step->b_weight));
    const vector a_high = SIMD(set1_epi16)(high_part(step->a_weight));
    const vector b_high = SIMD(set1_epi16)(high_part(step->b_weight));
    const vector addend = SIMD(set1_epi32)(step->addend), flip = SIMD(set1_epi8)(step->dtype == QS_UINT8 ? -128 : 0);
    const vector low = SIMD(set1_epi8)((char)step->low), high = SIMD(set1_epi8)((char)step->high);
    const __m128i shift = _mm_cvtsi32_si128(step->shift - 16);
    ptrdiff_t at = 0;
    for (; at + (ptrdiff_t)sizeof(vector) <= count; at += sizeof(vector)) {
        const vector a_bytes = load(a + at) ^ flip, b_bytes = load(b + at) ^ flip;
        vector words[2];
        FOR_EACH (half, 2) {
            const vector x = widen(a_bytes, half), y = widen(b_bytes, half);
            vector sums[2];
            FOR_EACH (i, 2) sums[i] = SIMD(add_epi32)(SIMD(madd_epi16)(zip_words(x, y, i), low_weights), addend);
            vector top = SIMD(packs_epi32)(SIMD(srai_epi32)(sums[0], 16), SIMD(srai_epi32)(sums[1], 16));
            top = SIMD(add_epi16)(top, SIMD(mullo_epi16)(x, a_high));
            top = SIMD(add_epi16)(top, SIMD(mullo_epi16)(y, b_high));
            words[half] = SIMD(sra_epi16)(top, shift);
        }
        const vector bytes = SIMD(min_epi8)(SIMD(max_epi8)(SIMD(packs_epi16)(words[0], words[1]), low), high);
        const vector flipped = bytes ^ flip;
        memcpy(out + at, &flipped, sizeof flipped);
    }
    return at;
}
