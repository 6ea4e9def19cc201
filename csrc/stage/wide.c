// Handles 64-bit accumulators. Nearly all real ones fit int32 with their bias, and for those the 32-bit rule gives the
// same output. So they are narrowed for the vector kernels, and the few that did not fit are computed again here.
#include "stage/scalar.h"
#include "stage/stage.h"

// A value fits if, and only if, value + 2^31 fits 32 unsigned bits.
bool qs_all_fit_int32(const int64_t *values, ptrdiff_t count) {
    uint64_t seen = 0;
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < count; i++) seen |= (uint64_t)values[i] + ((uint64_t)1 << 31);
    return seen >> 32 == 0;
}

// x = acc + bias, saturated to 48 bits
QS_INLINE int64_t biased_wide(int64_t acc, int64_t bias) {
    const int64_t most = ((int64_t)1 << 47) - 1;
    int64_t sum;
    if (__builtin_add_overflow(acc, bias, &sum)) sum = acc < 0 ? INT64_MIN : INT64_MAX;
    return clamp(sum, -most - 1, most);
}

QS_INLINE void mend(qs_rule rule, qs_stage stage, const int64_t *acc, const int64_t *bias, qs_window window,
                    void *out) {
    ptrdiff_t index = window.start / window.repeat, repeated = window.start % window.repeat;
    for (ptrdiff_t i = 0; i < window.count; i++) {
        const int64_t x = biased_wide(acc[i], bias[i]);
        if (x != wrap(x)) {
            const channel c = channel_at(rule, stage.parameters, stage.channels > 1 ? index : 0);
            store_one(stage.dtype, out, i, clamped(&stage, scale_wide(rule, x, c, stage.zero_point)));
        }
        if (++repeated < window.repeat) continue;
        repeated = 0;
        index = index + 1 == window.channels ? 0 : index + 1;
    }
}

void qs_mend(const qs_stage *stage, const int64_t *acc, const int64_t *bias, qs_window window, void *out) {
    QS_ASSERT(stage->wide && window.start < window.channels * window.repeat);
    switch (stage->rule) {
    case QS_SCALE16: mend(QS_SCALE16, *stage, acc, bias, window, out); break;
    case QS_F64: mend(QS_F64, *stage, acc, bias, window, out); break;
    case QS_F64_ZP: mend(QS_F64_ZP, *stage, acc, bias, window, out); break;
    case QS_F64_AWAY: mend(QS_F64_AWAY, *stage, acc, bias, window, out); break;
    default: QS_ASSERT(!"no other rule takes 64 bits");
    }
}
