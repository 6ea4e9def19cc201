// The arithmetic of 16 lanes on AVX-512. proofs/avx512.py models these instruction sequences.
#pragma once

#include "stage/block.h"
#include "stage/scalar.h"

typedef __m512i lanes;
typedef __m512 float_lanes;
typedef char double_lanes; // no rule here has such parameters

// The parameters of each lane.
typedef struct {
    lanes bias, multiplier, shift;
    float_lanes scale32, real_bias;
    double_lanes scale64;
} channel_lanes;

typedef lanes results; // not yet narrowed

QS_INLINE __m256i load_fours(const int32_t *from, ptrdiff_t step) {
    return _mm256_loadu2_m128i((const void *)(from + step), (const void *)from);
}

QS_INLINE lanes load(const int32_t *from, ptrdiff_t step, int width) {
    if (width == LANES) return _mm512_loadu_si512(from);
    const __m256i low = width == 8 ? _mm256_loadu_si256((const void *)from) : load_fours(from, step);
    const __m256i high =
        width == 8 ? _mm256_loadu_si256((const void *)(from + step)) : load_fours(from + 2 * step, step);
    return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}

QS_INLINE lanes splat(const int32_t *from, int width) {
    lanes x = _mm512_set1_epi32(*from);
    FOR_EACH (i, LANES / width - 1) x = _mm512_mask_set1_epi32(x, (__mmask16)(0xFFFF << (i + 1) * width), from[i + 1]);
    return x;
}

QS_INLINE float_lanes load_floats(const float *from, int width) {
    return _mm512_castsi512_ps(load((const int32_t *)from, 0, width)); // these loads may alias any type
}

QS_INLINE float_lanes splat_floats(const float *from, int width) {
    int32_t bits[4];
    memcpy(bits, from, LANES / width * sizeof *from);
    return _mm512_castsi512_ps(splat(bits, width));
}

#define load_doubles(from, width) 0
#define splat_doubles(from, width) ((void)(from), 0)

QS_INLINE void read_ahead(const int32_t *from) { prefetch(from, 1024); }

QS_INLINE lanes load_bias(qs_rule rule, const int32_t *from, int width) {
    (void)rule;
    return load(from, 0, width);
}

QS_INLINE lanes add_bias(qs_rule rule, lanes x, const channel_lanes *c) {
    if (is_integer(rule)) qs_no_such_form();
    return _mm512_add_epi32(x, c->bias);
}

// VPMULDQ multiplies the even lanes only.
QS_INLINE lanes odd_lanes(lanes v) { return _mm512_shuffle_epi32(v, _MM_PERM_DDBB); }

// The even lanes' products with all that rounds them, as in scalar.h's scale_quick_one. `s` has 64-bit lanes.
QS_INLINE lanes nudged_products(qs_rule rule, lanes x, lanes m, lanes s) {
    const lanes half = _mm512_set1_epi64(HALF), p = _mm512_mul_epi32(x, m), last = _mm512_sllv_epi64(half, s);
    const lanes sum = _mm512_add_epi64(p, rule == QS_SINGLE ? last : _mm512_add_epi64(last, half));
    if (rule != QS_DOUBLE) return sum;
    const __mmask8 negative = _mm512_cmplt_epi64_mask(p, _mm512_setzero_si512());
    return _mm512_mask_add_epi64(sum, negative, sum, _mm512_set1_epi64(INT32_MIN));
}

// Their high halves have been shifted by 32, which leaves s - 1.
QS_INLINE lanes scale_fixed_point(qs_rule rule, lanes x, lanes m, lanes s) {
    const lanes even = nudged_products(rule, x, m, _mm512_maskz_mov_epi32(0x5555, s));
    const lanes odd = nudged_products(rule, odd_lanes(x), odd_lanes(m), _mm512_srli_epi64(s, 32));
    const lanes high_halves = _mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_DDBB);
    return _mm512_srav_epi32(high_halves, _mm512_sub_epi32(s, _mm512_set1_epi32(1)));
}

// VCVTPS2DQ gives INT32_MIN on any overflow, which is right only below zero.
QS_INLINE lanes scale_f32(lanes x, float_lanes k) {
    return _mm512_cvtps_epi32(_mm512_min_ps(_mm512_mul_ps(_mm512_cvtepi32_ps(x), k), _mm512_set1_ps(0x1p30f)));
}

QS_INLINE lanes scale_quick(qs_rule rule, lanes x, const channel_lanes *c) {
    return rule == QS_F32 ? scale_f32(x, c->scale32) : scale_fixed_point(rule, x, c->multiplier, c->shift);
}

enum { STRIP_VECTORS = 4 };

// Narrows four vectors of scale_quick's results together, as int8: uint8 is 128 lower until the end.
QS_INLINE __m512i strip_bytes(const qs_stage *stage, bool clamped, const lanes *y) {
    const int lower = clamped && stage->dtype == QS_UINT8 ? 128 : 0;
    const __m512i z = _mm512_set1_epi16((int16_t)(stage->zero_point - lower));
    __m512i bytes = _mm512_packs_epi16(_mm512_adds_epi16(_mm512_packs_epi32(y[0], y[1]), z),
                                       _mm512_adds_epi16(_mm512_packs_epi32(y[2], y[3]), z));
    if (clamped) {
        bytes = _mm512_max_epi8(bytes, _mm512_set1_epi8((char)(stage->low - lower)));
        bytes = _mm512_min_epi8(bytes, _mm512_set1_epi8((char)(stage->high - lower)));
        bytes = _mm512_xor_si512(bytes, _mm512_set1_epi8((char)lower));
    }
    // The packs work within 128 bits, so each quarter has four bytes of every vector.
    return _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), bytes);
}

// The four vectors make 1, 2 or 4 rows.
QS_INLINE void store_strip(const qs_stage *stage, bool clamped, const lanes *y, char *to, ptrdiff_t step, int rows) {
    const __m512i bytes = strip_bytes(stage, clamped, y);
    if (rows == 1 || step * rows == sizeof bytes) {
        _mm512_storeu_si512(to, bytes);
    } else if (rows == 2) {
        _mm256_storeu_si256((void *)to, _mm512_castsi512_si256(bytes));
        _mm256_storeu_si256((void *)(to + step), _mm512_extracti64x4_epi64(bytes, 1));
    } else {
        _mm_storeu_si128((void *)to, _mm512_castsi512_si128(bytes));
        _mm_storeu_si128((void *)(to + step), _mm512_extracti32x4_epi32(bytes, 1));
        _mm_storeu_si128((void *)(to + 2 * step), _mm512_extracti32x4_epi32(bytes, 2));
        _mm_storeu_si128((void *)(to + 3 * step), _mm512_extracti32x4_epi32(bytes, 3));
    }
}

// The even lanes of `single` at any shift, clamped: in 64 bits, since z may bring a huge product back into range.
QS_INLINE lanes single_even(const qs_stage *stage, lanes x, lanes m, lanes n) {
    const lanes by = _mm512_maskz_mov_epi32(0x5555, n),
                half = _mm512_srli_epi64(_mm512_sllv_epi64(_mm512_set1_epi64(1), by), 1);
    const lanes y = _mm512_srav_epi64(_mm512_add_epi64(_mm512_mul_epi32(x, m), half), by);
    const int64_t z = stage->zero_point;
    return _mm512_min_epi64(_mm512_max_epi64(y, _mm512_set1_epi64(stage->low - z)), _mm512_set1_epi64(stage->high - z));
}

// Only `single` has a general form here, for the sake of 16x8 layers.
QS_INLINE results finish_general(const qs_stage *stage, lanes x, const channel_lanes *c) {
    const lanes m = c->multiplier, n = _mm512_add_epi32(c->shift, _mm512_set1_epi32(31));
    const lanes odd = single_even(stage, odd_lanes(x), odd_lanes(m), odd_lanes(n));
    const lanes y = _mm512_mask_shuffle_epi32(single_even(stage, x, m, n), 0xAAAA, odd, _MM_PERM_CCAA);
    return _mm512_add_epi32(y, _mm512_set1_epi32(stage->zero_point));
}

// The clamp comes before the zero point, so nothing overflows, and both byte types store alike, as QS_UINT8.
QS_INLINE results finish(qs_form form, const qs_stage *stage, lanes x, const channel_lanes *c) {
    if (form.level == QS_GENERAL) return finish_general(stage, x, c);
    const int32_t z = stage->zero_point;
    lanes y = scale_quick(form.rule, x, c);
    y = _mm512_min_epi32(_mm512_max_epi32(y, _mm512_set1_epi32(stage->low - z)), _mm512_set1_epi32(stage->high - z));
    return _mm512_add_epi32(y, _mm512_set1_epi32(z));
}

QS_INLINE void store(qs_dtype dtype, char *to, ptrdiff_t step, int width, results y) {
    const __m128i bytes = _mm512_cvtepi32_epi8(y);
    const __m256i words = _mm512_cvtepi32_epi16(y);
    const char *from = dtype == QS_INT16 ? (const char *)&words : (const char *)&bytes;
    const ptrdiff_t size = dtype == QS_INT16 ? 2 : 1;
    FOR_EACH (row, LANES / width) memcpy(to + row * step * size, from + row * width * size, width * size);
}
