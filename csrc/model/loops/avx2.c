#include "base/target.h"

#ifdef QS_X86_64
#include <immintrin.h>

QS_TARGET_BEGIN("avx2,fma")

#include "model/loops/loops-inl.h"

typedef __m256i vector;
#define SIMD(name) _mm256_##name
#include "model/loops/x86-inl.h"

// As nearest_away. Twice the fraction is exact, and its whole part is 1 or -1 from a half on.
QS_INLINE __m256i nearest_away_lanes(__m256 v) {
    const __m256i whole = _mm256_cvttps_epi32(v);
    const __m256 fraction = _mm256_sub_ps(v, _mm256_cvtepi32_ps(whole));
    return _mm256_add_epi32(whole, _mm256_cvttps_epi32(_mm256_add_ps(fraction, fraction)));
}

QS_INLINE ptrdiff_t quantize_as(qs_quantize_form form, const qs_quantize *step, const float *x, ptrdiff_t count,
                                uint8_t *out) {
    const bool multiplies = form == QS_MULTIPLY_TO_EVEN;
    const __m256 scale = _mm256_set1_ps(step->scale), reciprocal = _mm256_set1_ps(step->reciprocal);
    const __m256 for_nan = _mm256_set1_ps((float)(step->for_nan - step->zero_point));
    const __m256 low = _mm256_set1_ps((float)(step->low - step->zero_point));
    const __m256 high = _mm256_set1_ps((float)(step->high - step->zero_point));
    const __m256i zero_point = _mm256_set1_epi16((int16_t)step->zero_point), low_byte = _mm256_set1_epi16(0xFF);
    const __m256i in_order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    ptrdiff_t at = 0;
    for (; at + 32 <= count; at += 32) {
        __m256i steps[4], words[2];
        FOR_EACH (i, 4) {
            const __m256 real = _mm256_loadu_ps(x + at + 8 * i);
            __m256 scaled = multiplies ? _mm256_mul_ps(real, reciprocal) : _mm256_div_ps(real, scale);
            if (multiplies) scaled = _mm256_blendv_ps(scaled, for_nan, _mm256_cmp_ps(scaled, scaled, _CMP_UNORD_Q));
            // For a NaN, MAXPS gives its second operand.
            const __m256 clamped = _mm256_min_ps(_mm256_max_ps(scaled, low), high);
            steps[i] = form == QS_DIVIDE_AWAY ? nearest_away_lanes(clamped) : _mm256_cvtps_epi32(clamped);
        }
        FOR_EACH (i, 2)
            words[i] = _mm256_add_epi16(_mm256_packs_epi32(steps[2 * i], steps[2 * i + 1]), zero_point) & low_byte;
        const __m256i bytes = _mm256_permutevar8x32_epi32(_mm256_packus_epi16(words[0], words[1]), in_order);
        _mm256_storeu_si256((__m256i *)(out + at), bytes);
    }
    return at;
}

ptrdiff_t qs_avx2_quantize(const qs_quantize *step, const float *x, ptrdiff_t count, uint8_t *out) {
    switch (step->form) {
    case QS_DIVIDE_AWAY: return quantize_as(QS_DIVIDE_AWAY, step, x, count, out);
    case QS_DIVIDE_TO_EVEN: return quantize_as(QS_DIVIDE_TO_EVEN, step, x, count, out);
    case QS_MULTIPLY_TO_EVEN: return quantize_as(QS_MULTIPLY_TO_EVEN, step, x, count, out);
    }
    __builtin_unreachable();
}

QS_INLINE __m128i eight_values(const uint8_t *values, ptrdiff_t index, ptrdiff_t size) {
    const __m128i *from = (const __m128i *)(values + index * size);
    return size == 1 ? _mm_cvtepi8_epi16(_mm_loadl_epi64(from)) : _mm_loadu_si128(from);
}

ptrdiff_t qs_avx2_svdf_sum(const qs_svdf_sum *step, const uint8_t *state, const int16_t *weights, ptrdiff_t count,
                           int32_t *sums) {
    const ptrdiff_t terms = step->terms, size = step->value_size;
    ptrdiff_t unit = 0;
    for (; unit + QS_SVDF_UNITS <= count; unit += QS_SVDF_UNITS) {
        __m128i parts[QS_SVDF_UNITS] = {0};
        for (ptrdiff_t term = 0; term + QS_SVDF_TERMS <= terms; term += QS_SVDF_TERMS)
            FOR_EACH (i, QS_SVDF_UNITS) {
                const ptrdiff_t at = (unit + i) * terms + term;
                const __m128i w = _mm_loadu_si128((const __m128i *)(weights + at));
                parts[i] = _mm_add_epi32(parts[i], _mm_madd_epi16(eight_values(state, at, size), w));
            }
        const __m128i totals = _mm_hadd_epi32(_mm_hadd_epi32(parts[0], parts[1]), _mm_hadd_epi32(parts[2], parts[3]));
        __m128i *to = (__m128i *)(sums + unit);
        _mm_storeu_si128(to, _mm_add_epi32(_mm_loadu_si128(to), totals));
    }
    return unit;
}

const qs_step_loops qs_avx2_step_loops = {PLAIN_LOOPS, .weighted_sum = weighted_sum, .quantize = qs_avx2_quantize,
                                          .svdf_sum = qs_avx2_svdf_sum};

QS_TARGET_END
#endif
