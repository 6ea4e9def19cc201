// The arithmetic of 16 lanes on NEON, Armv8.0 and Armv7. proofs/neon.py models these instruction sequences.
#pragma once

#include "base/neon.h"
#include "stage/block.h"
#include "stage/scalar.h"

typedef struct {
    int32x4_t v[4];
} lanes;

typedef struct {
    float32x4_t v[4];
} float_lanes;

#ifdef QS_AARCH64
typedef struct {
    float64x2_t v[8];
} double_lanes;
#else
typedef char double_lanes; // Armv7 has no such vectors
#endif

typedef struct {
    uint8x16_t bytes;
    int16x8_t words[2];
    float_lanes reals;
} results;

#include "stage/lanes-inl.h"

QS_INLINE lanes load(const int32_t *from, ptrdiff_t step, int width) {
    lanes x;
    FOR_EACH (i, 4) x.v[i] = vld1q_s32(from + 4 * i / width * step + 4 * i % width);
    return x;
}

QS_INLINE lanes splat(const int32_t *from, int width) {
    lanes x;
    FOR_EACH (i, 4) x.v[i] = vdupq_n_s32(from[4 * i / width]);
    return x;
}

QS_INLINE float_lanes load_floats(const float *from, int width) {
    float_lanes x;
    FOR_EACH (i, 4) x.v[i] = vld1q_f32(from + 4 * i % width);
    return x;
}

QS_INLINE float_lanes splat_floats(const float *from, int width) {
    float_lanes x;
    FOR_EACH (i, 4) x.v[i] = vdupq_n_f32(from[4 * i / width]);
    return x;
}

#ifdef QS_AARCH64
QS_INLINE double_lanes load_doubles(const double *from, int width) {
    double_lanes x;
    FOR_EACH (i, 8) x.v[i] = vld1q_f64(from + 2 * i % width);
    return x;
}

QS_INLINE double_lanes splat_doubles(const double *from, int width) {
    double_lanes x;
    FOR_EACH (i, 8) x.v[i] = vdupq_n_f64(from[2 * i / width]);
    return x;
}
#else
#define load_doubles(from, width) 0
#define splat_doubles(from, width) ((void)(from), 0)
#endif

// Prefetching is left to the hardware, since the cycle model cannot show whether a prefetch pays.
QS_INLINE void read_ahead(const int32_t *from) { (void)from; }

// MLA overwrites its addend. Volatile makes each row load its own, where a copy would occupy a vector unit.
QS_INLINE lanes load_bias(qs_rule rule, const int32_t *from, int width) {
    typedef int32_t four __attribute__((vector_size(16), aligned(4), may_alias));
    if (!is_integer(rule)) return load(from, 0, width);
    lanes x;
    FOR_EACH (i, 4) x.v[i] = (int32x4_t) * (const volatile four *)(from + 4 * i % width);
    return x;
}

// ADD or MLA, as unsigned: gcc spells the signed intrinsics as C operators, whose overflow is undefined.
QS_INLINE lanes add_bias(qs_rule rule, lanes x, const channel_lanes *c) {
    FOR_EACH (i, 4) {
        const uint32x4_t acc = (uint32x4_t)x.v[i], bias = (uint32x4_t)c->bias.v[i], m = (uint32x4_t)c->multiplier.v[i];
        x.v[i] = (int32x4_t)(is_integer(rule) ? vmlaq_u32(bias, acc, m) : vaddq_u32(bias, acc));
    }
    return x;
}

// rint(v) + z up to |v| = 2^22, and beyond that some value at least as far out. Adding 1.5 * 2^23 leaves the
// rounded integer in the low bits, and spares the one pipe that converts.
QS_INLINE int32x4_t round_and_add(float32x4_t v, int32_t z) {
    const int32_t magic_bits = 0x4B400000;
    return vqsubq_s32(vreinterpretq_s32_f32(vaddq_f32(v, vdupq_n_f32(0x1.8p23f))), vdupq_n_s32(magic_bits - z));
}

// The float32 rules, for vector i
QS_INLINE int32x4_t scale_f32(qs_rule rule, const qs_stage *stage, int32x4_t x, const channel_lanes *c, int i) {
    float32x4_t v = vcvtq_f32_s32(x);
#ifdef QS_AARCH64
    if (rule == QS_F32_OFFSET) v = vfmaq_f32(v, c->real_bias.v[i], vdupq_n_f32(stage->real_bias_scale));
#endif
    v = vmulq_f32(v, c->scale32.v[i]);
    if (rule == QS_F32_ZP) return round_and_add(vaddq_f32(v, vdupq_n_f32((float)stage->zero_point)), 0);
    return round_and_add(v, stage->zero_point);
}

QS_INLINE int16x8_t saturate16(int32x4_t a, int32x4_t b) { return vqmovn_high_s32(vqmovn_s32(a), b); }

// ---- The general form ----

// away(v, n) = up(v - 1, n) where v < 0 and n > 0, that is, where v & -n is negative.
QS_INLINE int32x4_t shift_away(int32x4_t v, int32x4_t minus_n) {
    return vrshlq_s32(vqaddq_s32(v, vshrq_n_s32(vandq_s32(v, minus_n), 31)), minus_n);
}

// up(x * m, 31 + s) + z, saturated only at the end, since z may bring a huge product back into range
QS_INLINE int32x4_t scale_single(int32x4_t x, int32x4_t m, int32x4_t s, int32x4_t z) {
    const int32x4_t by = vsubq_s32(vdupq_n_s32(-31), s);
    const int64x2_t low = vrshlq_s64(vmull_s32(vget_low_s32(x), vget_low_s32(m)), vmovl_s32(vget_low_s32(by)));
    const int64x2_t high = vrshlq_s64(vmull_high_s32(x, m), vmovl_high_s32(by));
    return vqmovn_high_s64(vqmovn_s64(vaddw_s32(low, vget_low_s32(z))), vaddw_high_s32(high, z));
}

QS_INLINE int32x4_t shift_left(int32x4_t x, int32x4_t minus_s) {
    return vshlq_s32(x, vmaxq_s32(minus_s, vdupq_n_s32(0)));
}

// This is shift_away for a high product h, which is never INT32_MIN and so needs no saturation.
QS_INLINE int32x4_t shift_product_away(int32x4_t h, int32x4_t minus_n) {
    return vrshlq_s32(vsraq_n_s32(h, vandq_s32(h, minus_n), 31), minus_n);
}

#ifdef QS_AARCH64
// Two lanes of a float64 rule, with the zero point only if the rule rounds it too
QS_INLINE int64x2_t round_f64(qs_rule rule, int64x2_t x, float64x2_t k, int32_t z) {
    const float64x2_t v = vmulq_f64(vcvtq_f64_s64(x), k);
    if (rule == QS_F64_AWAY) return vcvtaq_s64_f64(v);
    return vcvtnq_s64_f64(rule == QS_F64_ZP ? vaddq_f64(v, vdupq_n_f64(z)) : v);
}

QS_INLINE int32x4_t scale_f64(qs_rule rule, int32x4_t x, const float64x2_t *k, int32_t z) {
    const int64x2_t low = round_f64(rule, vmovl_s32(vget_low_s32(x)), k[0], z);
    const int32x4_t y = vqmovn_high_s64(vqmovn_s64(low), round_f64(rule, vmovl_high_s32(x), k[1], z));
    return rule == QS_F64_ZP ? y : vqaddq_s32(y, vdupq_n_s32(z));
}
#else
#define scale_f64(rule, x, k, z) (qs_no_such_form(), x)
#endif

// The result before the clamp of vector i, exact within int16
QS_INLINE int32x4_t scale_general(qs_rule rule, const qs_stage *stage, int32x4_t x, const channel_lanes *c, int i) {
    const int32x4_t m = c->multiplier.v[i], s = c->shift.v[i], z = vdupq_n_s32(stage->zero_point);
    const int32x4_t minus_s = vnegq_s32(s), right = vminq_s32(minus_s, vdupq_n_s32(0));
    switch (rule) {
    case QS_FLOOR: return vshlq_s32(x, minus_s);
    case QS_AWAY: return shift_away(x, minus_s);
    case QS_DOUBLE: return vqaddq_s32(shift_product_away(vqrdmulhq_s32(shift_left(x, minus_s), m), right), z);
    case QS_DOUBLE_UP: return vqaddq_s32(vrshlq_s32(vqrdmulhq_s32(shift_left(x, minus_s), m), right), z);
    case QS_FLOOR_UP: return vqaddq_s32(vrshlq_s32(vqdmulhq_s32(shift_left(x, minus_s), m), right), z);
    case QS_SINGLE: return scale_single(x, m, s, z);
    case QS_F32:
    case QS_F32_ZP:
    case QS_F32_OFFSET: return scale_f32(rule, stage, x, c, i);
    case QS_F64:
    case QS_F64_ZP:
    case QS_F64_AWAY: return scale_f64(rule, x, c->scale64.v + 2 * i, stage->zero_point);
    case QS_SCALE16:
    case QS_RNDNU16:
    case QS_DEQUANTIZE: break;
    }
    qs_no_such_form();
}

QS_INLINE results clamp_words(const qs_stage *stage, int16x8_t a, int16x8_t b) {
    const int16x8_t low = vdupq_n_s16((int16_t)stage->low), high = vdupq_n_s16((int16_t)stage->high);
    a = vminq_s16(vmaxq_s16(a, low), high);
    b = vminq_s16(vmaxq_s16(b, low), high);
    return (results){.bytes = vuzp1q_u8((uint8x16_t)a, (uint8x16_t)b), .words = {a, b}};
}

QS_INLINE results finish_general(qs_rule rule, const qs_stage *stage, lanes x, const channel_lanes *c) {
    FOR_EACH (i, 4) x.v[i] = scale_general(rule, stage, x.v[i], c, i);
    return clamp_words(stage, saturate16(x.v[0], x.v[1]), saturate16(x.v[2], x.v[3]));
}

// This rule shifts first, with SQRSHL. The rest is in 16 bits, with SQRDMULH by the top half of the multiplier.
QS_INLINE results finish_rndnu16(const qs_stage *stage, lanes x, const channel_lanes *c) {
    const int16x8_t z1 = vdupq_n_s16(first_half(stage->zero_point)), z2 = vdupq_n_s16(second_half(stage->zero_point));
    FOR_EACH (i, 4) x.v[i] = vqrshlq_s32(x.v[i], vnegq_s32(c->shift.v[i]));
    int16x8_t y[2];
    FOR_EACH (i, 2) {
        const int16x8_t m15 = vuzp2q_s16((int16x8_t)c->multiplier.v[2 * i], (int16x8_t)c->multiplier.v[2 * i + 1]);
        y[i] = vqaddq_s16(vqaddq_s16(vqrdmulhq_s16(saturate16(x.v[2 * i], x.v[2 * i + 1]), m15), z1), z2);
    }
    return clamp_words(stage, y[0], y[1]);
}

// ---- The quick form ----

// Returns the value that `narrow` will shift. For `double`, SSRA takes 1 off a negative h, which turns ties up into
// ties away.
QS_INLINE int32x4_t product(qs_rule rule, const qs_stage *stage, int32x4_t x, const channel_lanes *c, int i) {
    const int32x4_t m = c->multiplier.v[i], h = vqrdmulhq_s32(x, m);
    switch (rule) {
    case QS_FLOOR: return x;
    case QS_DOUBLE: return vsraq_n_s32(h, h, 31);
    case QS_DOUBLE_UP: return h;
    case QS_SINGLE: return vqdmulhq_s32(x, m);
    case QS_F32: return scale_f32(rule, stage, x, c, i);
    default: qs_no_such_form();
    }
}

// sat16(up(v, n)), or sat16(v >> n), for a constant n in 1..16
QS_INLINE int16x8_t narrow_by(bool rounding, int32x4_t a, int32x4_t b, int n) {
#if defined(QS_ASSERTIONS) || (defined(__clang__) && defined(QS_ARMV7)) // these have no constant to give
    const int32x4_t by = vdupq_n_s32(-n);
    if (rounding) return saturate16(vrshlq_s32(a, by), vrshlq_s32(b, by));
    return saturate16(vshlq_s32(a, by), vshlq_s32(b, by));
#elif defined(__clang__) // its intrinsics take only a literal
    int16x8_t v;
    if (rounding)
        __asm__("sqrshrn %0.4h, %1.4s, %3\nsqrshrn2 %0.8h, %2.4s, %3" : "=&w"(v) : "w"(a), "w"(b), "i"(n));
    else
        __asm__("sqshrn %0.4h, %1.4s, %3\nsqshrn2 %0.8h, %2.4s, %3" : "=&w"(v) : "w"(a), "w"(b), "i"(n));
    return v;
#else
    return rounding ? vqrshrn_high_n_s32(vqrshrn_n_s32(a, n), b, n) : vqshrn_high_n_s32(vqshrn_n_s32(a, n), b, n);
#endif
}

// With the shift in a register, the high half of SQSHL(v, 16 - n) is sat16(v >> n), and UZP2 collects eight.
// Fixed point then keeps one fraction bit, for the last narrowing to round:
//   up(v, s) + z = up((v >> (s - 1)) + 2z, 1)
QS_INLINE bool keeps_fraction(qs_form form) { return !form.immediate && form.rule != QS_FLOOR && form.rule != QS_F32; }

QS_INLINE int16x8_t narrow(qs_form form, const int32x4_t *v, const int32x4_t *s) {
    if (form.rule == QS_F32) return saturate16(v[0], v[1]);
    if (form.immediate) return narrow_by(form.rule != QS_FLOOR, v[0], v[1], form.immediate);
    const int32x4_t top = vdupq_n_s32(16 + keeps_fraction(form));
    return vuzp2q_s16((int16x8_t)vqshlq_s32(v[0], vsubq_s32(top, s[0])),
                      (int16x8_t)vqshlq_s32(v[1], vsubq_s32(top, s[1])));
}

// Adds the zero point to what `narrow` gave, and saturates it to bytes.
QS_INLINE results to_bytes(qs_form form, const qs_stage *stage, int16x8_t a, int16x8_t b) {
    const int16x8_t z = vdupq_n_s16((int16_t)(stage->zero_point * (1 + keeps_fraction(form))));
    if (family_of(form.rule) == QS_FIXED_POINT) {
        a = vqaddq_s16(a, z);
        b = vqaddq_s16(b, z);
    }
    if (form.dtype == QS_INT8) {
        int8x16_t y =
            keeps_fraction(form) ? vqrshrn_high_n_s16(vqrshrn_n_s16(a, 1), b, 1) : vqmovn_high_s16(vqmovn_s16(a), b);
        if (form.clamped) y = vminq_s8(vmaxq_s8(y, vdupq_n_s8((int8_t)stage->low)), vdupq_n_s8((int8_t)stage->high));
        return (results){.bytes = (uint8x16_t)y};
    }
    uint8x16_t y =
        keeps_fraction(form) ? vqrshrun_high_n_s16(vqrshrun_n_s16(a, 1), b, 1) : vqmovun_high_s16(vqmovun_s16(a), b);
    if (form.clamped) y = vminq_u8(vmaxq_u8(y, vdupq_n_u8((uint8_t)stage->low)), vdupq_n_u8((uint8_t)stage->high));
    return (results){.bytes = y};
}

QS_INLINE results finish_quick(qs_form form, const qs_stage *stage, lanes x, const channel_lanes *c) {
    FOR_EACH (i, 4) x.v[i] = product(form.rule, stage, x.v[i], c, i);
    const int16x8_t a = narrow(form, x.v, c->shift.v), b = narrow(form, x.v + 2, c->shift.v + 2);
    return to_bytes(form, stage, a, b);
}

// ---- Float output ----

QS_INLINE results dequantize(qs_form form, const qs_stage *stage, lanes x, const channel_lanes *c) {
    const float32x4_t low = vdupq_n_f32(stage->real_low), high = vdupq_n_f32(stage->real_high);
    float_lanes y;
    FOR_EACH (i, 4) {
        y.v[i] = vaddq_f32(vmulq_f32(vcvtq_f32_s32(x.v[i]), c->scale32.v[i]), c->real_bias.v[i]);
        if (form.clamped) y.v[i] = vminq_f32(vmaxq_f32(y.v[i], low), high);
    }
    return (results){.reals = y};
}

// ---- Stores ----

// Writes `size` bytes of v, 16, 8 or 4, to each of 16 / size rows.
QS_INLINE void store_bytes(char *to, ptrdiff_t step, int size, uint8x16_t v) {
    if (size == 16) vst1q_u8((uint8_t *)to, v);
    FOR_EACH (row, 16 / size) {
        if (size == 8) memcpy(to + row * step, &(uint64_t){((uint64x2_t)v)[row]}, 8);
        if (size == 4) memcpy(to + row * step, &(uint32_t){((uint32x4_t)v)[row]}, 4);
    }
}

QS_INLINE void store(qs_dtype dtype, char *to, ptrdiff_t step, int width, results y) {
    const int word_bytes = (int)min(2 * width, 16);
    switch (dtype) {
    case QS_UINT8:
    case QS_INT8: store_bytes(to, step, width, y.bytes); break;
    case QS_INT16:
        store_bytes(to, 2 * step, word_bytes, (uint8x16_t)y.words[0]);
        store_bytes(to + 2 * (8 / width * step + 8 % width), 2 * step, word_bytes, (uint8x16_t)y.words[1]);
        break;
    case QS_FLOAT32:
        FOR_EACH (i, 4) vst1q_f32((float *)to + 4 * i / width * step + 4 * i % width, y.reals.v[i]);
        break;
    }
}
