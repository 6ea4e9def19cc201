// The plain functions of a qs_step_loops, in C that the compiler vectorises for the including file's target.
#pragma once

#include <math.h>

#include "model/loops/loops.h"
#include "model/loops/pool-inl.h"

// With d = x - zero_point, the high product up(d * 2^20 * m, 31) is up(d * m, 11). m is cut in two, so that all fits
// int32.
QS_INLINE int32_t scaled_term(qs_combine term, int16_t d) {
    const int32_t h = d * (term.multiplier >> 11) + ((d * (int16_t)(term.multiplier & 2047) + 1024) >> 11);
    return (h + (int32_t)(1u << term.shift >> 1) + (h >> 31 & -(term.shift > 0))) >> term.shift;
}

QS_INLINE void combine_as(qs_combination form, qs_combine step, const uint8_t *restrict a, const uint8_t *restrict b,
                          ptrdiff_t count, int32_t *restrict acc) {
    const uint8_t flip = step.stage->dtype == QS_INT8 ? 0x80 : 0;
    const int16_t a_zero = (int16_t)(step.a_zero_point + flip), b_zero = (int16_t)(step.b_zero_point + flip);
    for (ptrdiff_t i = 0; i < count; i++) {
        const int16_t x = (int16_t)((a[i] ^ flip) - a_zero), y = (int16_t)((b[i] ^ flip) - b_zero);
        switch (form) {
        case QS_PRODUCT: acc[i] = x * y; break;
        case QS_RESCALED_SUM: acc[i] = scaled_term(step, x) + y * (1 << 19); break;
        case QS_SUM_OF_PRODUCTS: acc[i] = x * step.a_weight + y * step.b_weight; break;
        }
    }
}

static void combine(const qs_combine *step, const uint8_t *a, const uint8_t *b, ptrdiff_t count, int32_t *acc) {
    switch (step->form) {
    case QS_PRODUCT: combine_as(QS_PRODUCT, *step, a, b, count, acc); break;
    case QS_RESCALED_SUM: combine_as(QS_RESCALED_SUM, *step, a, b, count, acc); break;
    case QS_SUM_OF_PRODUCTS: combine_as(QS_SUM_OF_PRODUCTS, *step, a, b, count, acc); break;
    }
}

QS_INLINE void float_pair_as(qs_float_pair_form form, bool is_signed, qs_float_pair step, const uint8_t *restrict a,
                             const uint8_t *restrict b, ptrdiff_t count, uint8_t *restrict out) {
    const int32_t low = is_signed ? INT8_MIN : 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        const int32_t x = value_of(a[i], is_signed), y = value_of(b[i], is_signed);
        const int32_t product = (x - step.a_zero_point) * (y - step.b_zero_point);
        const float steps = form == QS_FUSED_SUM
                                ? fmaf((float)x, step.a_scale, fmaf((float)y, step.b_scale, step.offset))
                                : fmaf((float)product, step.a_scale, step.offset);
        out[i] = nearest_byte(steps, low, low + UINT8_MAX);
    }
}

static void float_pair(const qs_float_pair *step, const uint8_t *a, const uint8_t *b, ptrdiff_t count, uint8_t *out) {
    if (step->form == QS_FUSED_PRODUCT)
        float_pair_as(QS_FUSED_PRODUCT, step->dtype == QS_INT8, *step, a, b, count, out);
    else if (step->dtype == QS_INT8)
        float_pair_as(QS_FUSED_SUM, true, *step, a, b, count, out);
    else
        float_pair_as(QS_FUSED_SUM, false, *step, a, b, count, out);
}

#define PLAIN_LOOPS .combine = combine, .float_pair = float_pair, .pool = run_pool
