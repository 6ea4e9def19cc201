// The arithmetic of 16 lanes on AVX2. proofs/avx2.py models these instruction sequences.
#pragma once

#include "stage/block.h"
#include "stage/scalar.h"

typedef struct {
    __m256i v[2];
} lanes;

typedef struct {
    __m256 v[2];
} float_lanes;

typedef struct {
    __m256d v[4];
} double_lanes;

typedef struct {
    __m128i bytes;
    __m256i words;
    float_lanes reals;
} results;

#include "stage/lanes-inl.h"

QS_INLINE __m256i each32(int32_t value) { return _mm256_set1_epi32(value); }
QS_INLINE __m256i each16(int32_t value) { return _mm256_set1_epi16((int16_t)value); }

QS_INLINE __m256i load_eight(const int32_t *from, ptrdiff_t step, int width) {
    if (width == 4) return _mm256_loadu2_m128i((const void *)(from + step), (const void *)from);
    return _mm256_loadu_si256((const void *)from);
}

QS_INLINE lanes load(const int32_t *from, ptrdiff_t step, int width) {
    return (lanes){{load_eight(from, step, width), load_eight(from + 8 / width * step + 8 % width, step, width)}};
}

QS_INLINE __m256i splat_eight(const int32_t *from, int width) {
    return width == 4 ? _mm256_blend_epi32(each32(from[0]), each32(from[1]), 0xF0) : each32(*from);
}

QS_INLINE lanes splat(const int32_t *from, int width) {
    return (lanes){{splat_eight(from, width), splat_eight(from + 8 / width, width)}};
}

QS_INLINE float_lanes load_floats(const float *from, int width) {
    const lanes bits = load((const int32_t *)from, 0, width); // these loads may alias any type
    return (float_lanes){{_mm256_castsi256_ps(bits.v[0]), _mm256_castsi256_ps(bits.v[1])}};
}

QS_INLINE float_lanes splat_floats(const float *from, int width) {
    int32_t values[4];
    memcpy(values, from, LANES / width * sizeof *from);
    const lanes bits = splat(values, width);
    return (float_lanes){{_mm256_castsi256_ps(bits.v[0]), _mm256_castsi256_ps(bits.v[1])}};
}

QS_INLINE double_lanes load_doubles(const double *from, int width) {
    double_lanes x;
    FOR_EACH (i, 4) x.v[i] = _mm256_loadu_pd(from + 4 * i % width);
    return x;
}

QS_INLINE double_lanes splat_doubles(const double *from, int width) {
    double_lanes x;
    FOR_EACH (i, 4) x.v[i] = _mm256_set1_pd(from[4 * i / width]);
    return x;
}

QS_INLINE void read_ahead(const int32_t *from) { prefetch(from, 1024); }

QS_INLINE lanes load_bias(qs_rule rule, const int32_t *from, int width) {
    (void)rule;
    return load(from, 0, width);
}

QS_INLINE lanes add_bias(qs_rule rule, lanes x, const channel_lanes *c) {
    FOR_EACH (i, 2) {
        if (is_integer(rule)) x.v[i] = _mm256_mullo_epi32(x.v[i], c->multiplier.v[i]);
        x.v[i] = _mm256_add_epi32(x.v[i], c->bias.v[i]);
    }
    return x;
}

// VPMULDQ multiplies the even lanes only.
QS_INLINE __m256i odd_lanes(__m256i v) { return _mm256_shuffle_epi32(v, 0xF5); }

// wrap((x * m + nudge) >> 31): SQDMULH with a nudge of 0 and SQRDMULH with 2^30, but for their saturation
QS_INLINE __m256i high_half(__m256i x, __m256i m, int64_t nudge) {
    const __m256i even = _mm256_add_epi64(_mm256_mul_epi32(x, m), _mm256_set1_epi64x(nudge));
    const __m256i odd = _mm256_add_epi64(_mm256_mul_epi32(odd_lanes(x), odd_lanes(m)), _mm256_set1_epi64x(nudge));
    return _mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_add_epi64(odd, odd), 0xAA);
}

// Vector i of a float32 rule, with the zero point only if the rule rounds it too. VCVTPS2DQ gives INT32_MIN on any
// overflow, which is right only below zero.
QS_INLINE __m256i scale_f32(qs_rule rule, const qs_stage *stage, __m256i x, const channel_lanes *c, int i) {
    __m256 v = _mm256_cvtepi32_ps(x);
    if (rule == QS_F32_OFFSET) v = _mm256_fmadd_ps(c->real_bias.v[i], _mm256_set1_ps(stage->real_bias_scale), v);
    v = _mm256_mul_ps(v, c->scale32.v[i]);
    if (rule == QS_F32_ZP) v = _mm256_add_ps(v, _mm256_set1_ps((float)stage->zero_point));
    return _mm256_cvtps_epi32(_mm256_min_ps(v, _mm256_set1_ps(0x1p30f)));
}

// The packs work within 128-bit halves, which leaves groups of four lanes in the order 0, 2, 1, 3.
QS_INLINE __m128i ordered_bytes(__m256i packed) {
    return _mm256_castsi256_si128(_mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 0, 0, 0, 0)));
}

// ---- The general form ----

// up(v, n) = (v >> n) + bit n - 1 of v, which cannot overflow. VPSRLVD by -1 gives 0.
QS_INLINE __m256i shift_up(__m256i v, __m256i n) {
    const __m256i half = _mm256_and_si256(_mm256_srlv_epi32(v, _mm256_sub_epi32(n, each32(1))), each32(1));
    return _mm256_add_epi32(_mm256_srav_epi32(v, n), half);
}

// away(v, n) = sign(v) * ((|v| + 2^n / 2) >> n), unsigned
QS_INLINE __m256i shift_away(__m256i v, __m256i n) {
    const __m256i half = _mm256_srli_epi32(_mm256_sllv_epi32(each32(1), n), 1);
    return _mm256_sign_epi32(_mm256_srlv_epi32(_mm256_add_epi32(_mm256_abs_epi32(v), half), n), v);
}

// v + z wherever that fits int16, and else a value at or past the same end of int16
QS_INLINE __m256i add_zero_point(__m256i v, int32_t z) {
    const __m256i low = each32((int32_t)max((int64_t)INT16_MIN - z, INT32_MIN));
    const __m256i high = each32((int32_t)min((int64_t)INT16_MAX - z, INT32_MAX));
    return _mm256_add_epi32(_mm256_min_epi32(_mm256_max_epi32(v, low), high), each32(z));
}

// sat16(up(x * m, n) + z) of the even lanes. There is no signed 64-bit shift, so shift p + 2^63 unsigned.
QS_INLINE __m256i single_even(__m256i x, __m256i m, __m256i n, int32_t z) {
    const __m256i top = _mm256_set1_epi64x(INT64_MIN), by = _mm256_and_si256(n, _mm256_set1_epi64x(63));
    const __m256i half = _mm256_srli_epi64(_mm256_sllv_epi64(_mm256_set1_epi64x(1), by), 1);
    const __m256i raised = _mm256_add_epi64(_mm256_mul_epi32(x, m), _mm256_add_epi64(top, half));
    const __m256i addend = _mm256_sub_epi64(_mm256_set1_epi64x(z), _mm256_srlv_epi64(top, by));
    const __m256i y = _mm256_add_epi64(_mm256_srlv_epi64(raised, by), addend);
    const __m256i low = _mm256_set1_epi64x(INT16_MIN), high = _mm256_set1_epi64x(INT16_MAX);
    return _mm256_blendv_epi8(_mm256_blendv_epi8(y, low, _mm256_cmpgt_epi64(low, y)), high,
                              _mm256_cmpgt_epi64(y, high));
}

QS_INLINE __m256i scale_single(__m256i x, __m256i m, __m256i s, int32_t z) {
    const __m256i n = _mm256_add_epi32(s, each32(31));
    const __m256i odd = single_even(odd_lanes(x), odd_lanes(m), odd_lanes(n), z);
    return _mm256_blend_epi32(single_even(x, m, n, z), _mm256_slli_epi64(odd, 32), 0xAA);
}

// SQDMULH or SQRDMULH after the left shift. Only 2^31 wraps to INT32_MIN, and it must saturate.
QS_INLINE __m256i high_products(__m256i x, __m256i m, __m256i left, int64_t nudge) {
    const __m256i wrapped = high_half(_mm256_sllv_epi32(x, left), m, nudge);
    return _mm256_xor_si256(wrapped, _mm256_cmpeq_epi32(wrapped, each32(INT32_MIN)));
}

// Four lanes of a float64 rule, likewise. Ties go away by adding the last number under a half, and truncating.
QS_INLINE __m128i round_f64(qs_rule rule, __m128i x, __m256d k, int32_t z) {
    __m256d v = _mm256_mul_pd(_mm256_cvtepi32_pd(x), k);
    if (rule == QS_F64_ZP) v = _mm256_add_pd(v, _mm256_set1_pd(z));
    v = _mm256_min_pd(v, _mm256_set1_pd(0x1p30));
    if (rule != QS_F64_AWAY) return _mm256_cvtpd_epi32(v);
    const __m256d half = _mm256_or_pd(_mm256_and_pd(v, _mm256_set1_pd(-0.0)), _mm256_set1_pd(0x1.fffffffffffffp-2));
    return _mm256_cvttpd_epi32(_mm256_add_pd(v, half));
}

QS_INLINE __m256i scale_f64(qs_rule rule, __m256i x, const __m256d *k, int32_t z) {
    return _mm256_setr_m128i(round_f64(rule, _mm256_castsi256_si128(x), k[0], z),
                             round_f64(rule, _mm256_extracti128_si256(x, 1), k[1], z));
}

// The same as add_zero_point, for a v of at most 2^30 and a z within int16
QS_INLINE __m256i add_small_zero_point(__m256i v, int32_t z) {
    return _mm256_add_epi32(_mm256_max_epi32(v, each32(-(1 << 30))), each32(z));
}

// The result before the clamp of vector i, exact within int16
QS_INLINE __m256i scale_general(qs_rule rule, const qs_stage *stage, __m256i x, const channel_lanes *c, int i) {
    const int32_t z = stage->zero_point;
    const __m256i m = c->multiplier.v[i], s = c->shift.v[i];
    const __m256i right = _mm256_max_epi32(s, each32(0)), left = _mm256_sub_epi32(right, s);
    switch (rule) {
    case QS_FLOOR: return _mm256_srav_epi32(x, s);
    case QS_AWAY: return shift_away(x, s);
    case QS_DOUBLE: return add_zero_point(shift_away(high_products(x, m, left, 1 << 30), right), z);
    case QS_DOUBLE_UP: return add_zero_point(shift_up(high_products(x, m, left, 1 << 30), right), z);
    case QS_FLOOR_UP: return add_zero_point(shift_up(high_products(x, m, left, 0), right), z);
    case QS_SINGLE: return scale_single(x, m, s, z);
    case QS_F32:
    case QS_F32_OFFSET: return add_small_zero_point(scale_f32(rule, stage, x, c, i), z);
    case QS_F32_ZP: return scale_f32(rule, stage, x, c, i);
    case QS_F64:
    case QS_F64_AWAY: return add_small_zero_point(scale_f64(rule, x, c->scale64.v + 2 * i, z), z);
    case QS_F64_ZP: return scale_f64(rule, x, c->scale64.v + 2 * i, z);
    case QS_SCALE16:
    case QS_RNDNU16:
    case QS_DEQUANTIZE: break;
    }
    qs_no_such_form();
}

QS_INLINE results clamp_words(const qs_stage *stage, __m256i packed) {
    const __m256i y = _mm256_min_epi16(_mm256_max_epi16(packed, each16(stage->low)), each16(stage->high));
    const __m256i low_bytes = _mm256_and_si256(y, each16(0xFF));
    return (results){.bytes = ordered_bytes(_mm256_packus_epi16(low_bytes, low_bytes)),
                     .words = _mm256_permute4x64_epi64(y, 0xD8)};
}

QS_INLINE results finish_general(qs_rule rule, const qs_stage *stage, lanes x, const channel_lanes *c) {
    FOR_EACH (i, 2) x.v[i] = scale_general(rule, stage, x.v[i], c, i);
    return clamp_words(stage, _mm256_packs_epi32(x.v[0], x.v[1]));
}

// up(x * 2^L, s), exact within int16. Before a left shift, x is saturated to 16 bits, so that 16 more fit.
QS_INLINE __m256i shift_either_way(__m256i x, __m256i s) {
    const __m256i right = _mm256_max_epi32(s, each32(0)),
                  left = _mm256_min_epi32(_mm256_sub_epi32(right, s), each32(16));
    const __m256i most = _mm256_blendv_epi8(each32(INT32_MAX), each32(INT16_MAX), _mm256_cmpgt_epi32(left, each32(0)));
    const __m256i bounded = _mm256_min_epi32(_mm256_max_epi32(x, _mm256_xor_si256(most, each32(-1))), most);
    return shift_up(_mm256_sllv_epi32(bounded, left), right);
}

// After the shift, all in words: VPMULHRSW by the multiplier's top half
QS_INLINE results finish_rndnu16(const qs_stage *stage, lanes x, const channel_lanes *c) {
    const __m256i *m = c->multiplier.v, *s = c->shift.v;
    const __m256i m15 = _mm256_packs_epi32(_mm256_srai_epi32(m[0], 16), _mm256_srai_epi32(m[1], 16));
    __m256i y = _mm256_packs_epi32(shift_either_way(x.v[0], s[0]), shift_either_way(x.v[1], s[1]));
    y = _mm256_adds_epi16(_mm256_mulhrs_epi16(y, m15), each16(first_half(stage->zero_point)));
    return clamp_words(stage, _mm256_adds_epi16(y, each16(second_half(stage->zero_point))));
}

// ---- The quick form ----
// Fixed point keeps one fraction bit, and rounds it off in 16-bit lanes:
//   up(v, s) + z = ((v >> (s - 1)) + 2z + 1) >> 1

QS_INLINE __m256i scale_quick(qs_rule rule, const qs_stage *stage, __m256i x, const channel_lanes *c, int i) {
    const __m256i m = c->multiplier.v[i], s = c->shift.v[i], one_less = _mm256_sub_epi32(s, each32(1));
    const __m256i h = high_half(x, m, 1 << 30);
    switch (rule) {
    case QS_FLOOR: return _mm256_srav_epi32(x, s);
    case QS_DOUBLE: return _mm256_srav_epi32(_mm256_add_epi32(h, _mm256_cmpgt_epi32(each32(0), h)), one_less);
    case QS_DOUBLE_UP: return _mm256_srav_epi32(h, one_less);
    case QS_SINGLE: return _mm256_srav_epi32(high_half(x, m, 0), one_less);
    case QS_F32: return scale_f32(rule, stage, x, c, i);
    default: qs_no_such_form();
    }
}

// The outputs as words, before they saturate to bytes
QS_INLINE __m256i quick_words(qs_form form, const qs_stage *stage, lanes x, const channel_lanes *c) {
    FOR_EACH (i, 2) x.v[i] = scale_quick(form.rule, stage, x.v[i], c, i);
    __m256i y = _mm256_packs_epi32(x.v[0], x.v[1]);
    if (form.rule == QS_F32)
        y = _mm256_adds_epi16(y, each16(stage->zero_point));
    else if (form.rule != QS_FLOOR)
        y = _mm256_srai_epi16(_mm256_adds_epi16(y, each16(2 * stage->zero_point + 1)), 1);
    if (form.clamped) y = _mm256_min_epi16(_mm256_max_epi16(y, each16(stage->low)), each16(stage->high));
    return y;
}

QS_INLINE __m256i saturated_bytes(qs_dtype dtype, __m256i first, __m256i second) {
    return dtype == QS_INT8 ? _mm256_packs_epi16(first, second) : _mm256_packus_epi16(first, second);
}

QS_INLINE results finish_quick(qs_form form, const qs_stage *stage, lanes x, const channel_lanes *c) {
    const __m256i y = quick_words(form, stage, x, c);
    return (results){.bytes = ordered_bytes(saturated_bytes(form.dtype, y, y))};
}

// The bytes of finish_quick for `first`, and then those for `second`. They share the last two instructions.
QS_INLINE __m256i finish_two_quick(qs_form form, const qs_stage *stage, lanes first, lanes second,
                                   const channel_lanes *c) {
    const __m256i packed =
        saturated_bytes(form.dtype, quick_words(form, stage, first, c), quick_words(form, stage, second, c));
    return _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

// ---- Float output ----

QS_INLINE results dequantize(qs_form form, const qs_stage *stage, lanes x, const channel_lanes *c) {
    const __m256 low = _mm256_set1_ps(stage->real_low), high = _mm256_set1_ps(stage->real_high);
    float_lanes y;
    FOR_EACH (i, 2) {
        y.v[i] = _mm256_add_ps(_mm256_mul_ps(_mm256_cvtepi32_ps(x.v[i]), c->scale32.v[i]), c->real_bias.v[i]);
        if (form.clamped) y.v[i] = _mm256_min_ps(_mm256_max_ps(y.v[i], low), high);
    }
    return (results){.reals = y};
}

// ---- Stores ----

QS_INLINE void store_rows(char *to, ptrdiff_t step, int width, const void *from, ptrdiff_t size) {
    FOR_EACH (row, LANES / width) memcpy(to + row * step * size, (const char *)from + row * width * size, width * size);
}

QS_INLINE void store_eight(float *to, ptrdiff_t step, int width, __m256 v) {
    if (width == 4)
        _mm256_storeu2_m128(to + step, to, v);
    else
        _mm256_storeu_ps(to, v);
}

QS_INLINE void store(qs_dtype dtype, char *to, ptrdiff_t step, int width, results y) {
    switch (dtype) {
    case QS_UINT8:
    case QS_INT8: store_rows(to, step, width, &y.bytes, 1); break;
    case QS_INT16: store_rows(to, step, width, &y.words, 2); break;
    case QS_FLOAT32:
        FOR_EACH (i, 2) store_eight((float *)to + 8 * i / width * step + 8 * i % width, step, width, y.reals.v[i]);
        break;
    }
}
