#include "model/work.h"
#include "stage/scalar.h"

#include "model/steps/pair.h"

QS_INLINE int64_t scaled(int64_t x, qs_factor factor) {
    return away(high_product(wrap((uint32_t)x), factor.multiplier, factor.shift, HALF), right_of(factor.shift));
}

QS_INLINE int64_t value_at(qs_dtype dtype, const uint8_t *values, ptrdiff_t i) {
    if (dtype != QS_INT16) return dtype == QS_INT8 ? (int8_t)values[i] : values[i];
    int16_t word;
    memcpy(&word, values + 2 * i, sizeof word);
    return word;
}

QS_INLINE int64_t combined(const qs_pair *pair, int64_t a, int64_t b) {
    const int64_t room = (int64_t)1 << pair->headroom;
    switch (pair->form) {
    case QS_PAIR_SUM:
        return scaled(scaled(a * room, pair->a_factor) + scaled(b * room, pair->b_factor), pair->y_factor);
    case QS_PAIR_DIFFERENCE:
        return scaled(scaled(a * room, pair->a_factor) - scaled(b * room, pair->b_factor), pair->y_factor);
    case QS_PAIR_PRODUCT: return scaled(a * b, pair->y_factor);
    case QS_PAIR_PRELU: return a >= 0 ? scaled(a, pair->a_factor) : scaled(a * b, pair->y_factor);
    case QS_PAIR_LARGER: return max(a, b);
    case QS_PAIR_SMALLER: return min(a, b);
    }
    __builtin_unreachable();
}

QS_INLINE void combine_all(qs_dtype dtype, qs_pair pair, qs_work work) {
    for (ptrdiff_t i = work.begin; i < work.end; i++) {
        const int64_t a = value_at(dtype, work.inputs[0], i) - pair.a_zero_point;
        const int64_t b = value_at(dtype, work.inputs[1], i) - pair.b_zero_point;
        const int16_t y = (int16_t)clamp(combined(&pair, a, b) + pair.zero_point, pair.low, pair.high);
        if (dtype == QS_INT16)
            memcpy(work.out + 2 * i, &y, sizeof y);
        else
            work.out[i] = (uint8_t)y;
    }
}

void qs_pair_step(const void *parameters, const qs_work *work) {
    const qs_pair *pair = parameters;
    switch (pair->dtype) {
    case QS_INT8: combine_all(QS_INT8, *pair, *work); break;
    case QS_UINT8: combine_all(QS_UINT8, *pair, *work); break;
    default: combine_all(QS_INT16, *pair, *work); break;
    }
}
