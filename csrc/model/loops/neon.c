// The loops of steps for every NEON back end.
#include "base/target.h"

#ifdef QS_NEON
#include "base/neon.h"

#include "model/loops/loops-inl.h"

// ---- The weighted sum ----

typedef struct {
    int16x8_t a_low, b_low, shift;
    int8x16_t a_high, b_high, low, high;
    int32x4_t addend;
} sum_constants;

// Returns the top halves of a * a_low + b * b_low + addend.
QS_INLINE int16x8_t low_products(const sum_constants *c, int16x8_t a, int16x8_t b) {
    int32x4_t first = vmull_s16(vget_low_s16(a), vget_low_s16(c->a_low));
    int32x4_t second = vmull_high_s16(a, c->a_low);
    first = vmlal_s16(first, vget_low_s16(b), vget_low_s16(c->b_low));
    second = vmlal_high_s16(second, b, c->b_low);
    return vaddhn_high_s32(vaddhn_s32(first, c->addend), second, c->addend);
}

// Parts of the sum may wrap, since the whole fits int32.
QS_INLINE int8x16_t weighted_16(const sum_constants *c, int8x16_t a, int8x16_t b) {
    int16x8_t first = low_products(c, vmovl_s8(vget_low_s8(a)), vmovl_s8(vget_low_s8(b)));
    int16x8_t second = low_products(c, vmovl_high_s8(a), vmovl_high_s8(b));
    first = vmlal_s8(first, vget_low_s8(a), vget_low_s8(c->a_high));
    second = vmlal_high_s8(second, a, c->a_high);
    first = vmlal_s8(first, vget_low_s8(b), vget_low_s8(c->b_high));
    second = vmlal_high_s8(second, b, c->b_high);
    const int8x16_t bytes = vqmovn_high_s16(vqmovn_s16(vshlq_s16(first, c->shift)), vshlq_s16(second, c->shift));
    return vminq_s8(vmaxq_s8(bytes, c->low), c->high);
}

QS_INLINE void weighted_vectors(const sum_constants *c, const uint8_t *a, const uint8_t *b, int vectors, uint8_t flip,
                                uint8_t *out) {
    int8x16_t results[2];
    FOR_EACH (i, vectors)
        results[i] = weighted_16(c, (int8x16_t)(vld1q_u8(a + 16 * i) ^ flip), (int8x16_t)(vld1q_u8(b + 16 * i) ^ flip));
    FOR_EACH (i, vectors) vst1q_u8(out + 16 * i, (uint8x16_t)results[i] ^ flip);
}

QS_INLINE ptrdiff_t weighted_sum_as(uint8_t flip, const sum_constants *c, const uint8_t *a, const uint8_t *b,
                                    ptrdiff_t count, uint8_t *out) {
    ptrdiff_t at = 0;
    for (; at + 32 <= count; at += 32) weighted_vectors(c, a + at, b + at, 2, flip, out + at);
    for (; at + 16 <= count; at += 16) weighted_vectors(c, a + at, b + at, 1, flip, out + at);
    return at;
}

static ptrdiff_t weighted_sum(const qs_weighted_sum *step, const uint8_t *a, const uint8_t *b, ptrdiff_t count,
                              uint8_t *out) {
    const sum_constants constants = {
        .a_low = vdupq_n_s16(low_part(step->a_weight)),
        .b_low = vdupq_n_s16(low_part(step->b_weight)),
        .a_high = vdupq_n_s8(high_part(step->a_weight)),
        .b_high = vdupq_n_s8(high_part(step->b_weight)),
        .addend = vdupq_n_s32(step->addend),
        .shift = vdupq_n_s16((int16_t)(16 - step->shift)),
        .low = vdupq_n_s8((int8_t)step->low),
        .high = vdupq_n_s8((int8_t)step->high),
    };
    if (step->dtype == QS_UINT8) return weighted_sum_as(0x80, &constants, a, b, count, out);
    return weighted_sum_as(0, &constants, a, b, count, out);
}

#ifdef QS_ARMV7 // it has no vector division, and its tables hold only 32 bytes
const qs_step_loops qs_neon_step_loops = {PLAIN_LOOPS, .weighted_sum = weighted_sum};
#else

QS_INLINE ptrdiff_t quantize_as(qs_quantize_form form, const qs_quantize *step, const float *x, ptrdiff_t count,
                                uint8_t *out) {
    const float32x4_t scale = vdupq_n_f32(step->scale), low = vdupq_n_f32((float)(step->low - step->zero_point));
    const float32x4_t reciprocal = vdupq_n_f32(step->reciprocal);
    const float32x4_t for_nan = vdupq_n_f32((float)(step->for_nan - step->zero_point));
    const int16x8_t high = vdupq_n_s16((int16_t)(step->high - step->zero_point));
    const uint8x16_t zero_point = vdupq_n_u8((uint8_t)step->zero_point);
    ptrdiff_t at = 0;
    for (; at + 16 <= count; at += 16) {
        int32x4_t steps[4];
        uint8x16_t words[2];
        FOR_EACH (i, 4) {
            const float32x4_t real = vld1q_f32(x + at + 4 * i);
            if (form == QS_MULTIPLY_TO_EVEN) {
                const float32x4_t scaled = vmulq_f32(real, reciprocal);
                steps[i] = vcvtnq_s32_f32(vbslq_f32(vceqq_f32(scaled, scaled), vmaxq_f32(scaled, low), for_nan));
            } else { // The division makes a NaN quiet, and FMAXNM then replaces it with `low`.
                const float32x4_t raised = vmaxnmq_f32(vdivq_f32(real, scale), low);
                steps[i] = form == QS_DIVIDE_AWAY ? vcvtaq_s32_f32(raised) : vcvtnq_s32_f32(raised);
            }
        }
        FOR_EACH (i, 2)
            words[i] = (uint8x16_t)vminq_s16(vqmovn_high_s32(vqmovn_s32(steps[2 * i]), steps[2 * i + 1]), high);
        vst1q_u8(out + at, vaddq_u8(vuzp1q_u8(words[0], words[1]), zero_point));
    }
    return at;
}

static ptrdiff_t quantize(const qs_quantize *step, const float *x, ptrdiff_t count, uint8_t *out) {
    switch (step->form) {
    case QS_DIVIDE_AWAY: return quantize_as(QS_DIVIDE_AWAY, step, x, count, out);
    case QS_DIVIDE_TO_EVEN: return quantize_as(QS_DIVIDE_TO_EVEN, step, x, count, out);
    case QS_MULTIPLY_TO_EVEN: return quantize_as(QS_MULTIPLY_TO_EVEN, step, x, count, out);
    }
    __builtin_unreachable();
}

// TBL reads 64 entries, and gives 0 for an index beyond them.
static ptrdiff_t look_up(const uint8_t *entries, const uint8_t *x, ptrdiff_t count, uint8_t *out) {
    const uint8x16x4_t first = vld1q_u8_x4(entries), second = vld1q_u8_x4(entries + 64);
    const uint8x16x4_t third = vld1q_u8_x4(entries + 128), fourth = vld1q_u8_x4(entries + 192);
    ptrdiff_t at = 0;
    for (; at + 16 <= count; at += 16) {
        const uint8x16_t index = vld1q_u8(x + at);
        const uint8x16_t lower = vqtbl4q_u8(first, index) | vqtbl4q_u8(second, index ^ 64);
        const uint8x16_t upper = vqtbl4q_u8(third, index ^ 128) | vqtbl4q_u8(fourth, index ^ 192);
        vst1q_u8(out + at, lower | upper);
    }
    return at;
}

const qs_step_loops qs_neon_step_loops = {PLAIN_LOOPS, .weighted_sum = weighted_sum, .quantize = quantize,
                                          .look_up = look_up};
#endif
#endif
