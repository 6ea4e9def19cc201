// The fixed-point functions of the softmax steps. _operators/fixed_point.py is their specification.
#pragma once

#include "stage/scalar.h"

enum { ONE = INT32_MAX }; // in Q0.31

QS_INLINE int64_t times(int64_t a, int64_t b) { return min(up(a * b, 31), INT32_MAX); }
QS_INLINE int64_t saturated(int64_t v) { return clamp(v, INT32_MIN, INT32_MAX); }

// Three Newton steps for 1 / d in Q2.29, where d = (1 + x) / 2, from the guess 48/17 - 32/17 * d
QS_INLINE int32_t reciprocal_of_one_plus(int32_t x) {
    const int64_t d = up((int64_t)x + ONE, 1);
    int64_t y = 1515870810 + times(d, -1010580540);
    for (int step = 0; step < 3; step++) y += saturated(4 * times(y, (1 << 29) - times(d, y)));
    return (int32_t)saturated(2 * y);
}
