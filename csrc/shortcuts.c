// When a kernel may take a shortcut. `make prove` proves each one under these conditions.
#include "common.h"

// The quick form saturates to 16 bits, one of them a fraction bit, before it adds the zero point.
enum { QUICK_ZERO_POINT = 8192 };

// It also has no left shift, no sign fix-up at shift 0, and on AVX2 no saturating product.
static bool quick_channel(int32_t multiplier, int32_t shift) {
    return multiplier == 0 || (shift >= 1 && multiplier != INT32_MIN);
}

void qs_choose_shortcuts(qs_stage *stage) {
    // These rules differ only below zero, and a ReLU hides that.
    if (stage->rule == QS_DOUBLE && stage->low >= stage->zero_point) stage->rule = QS_DOUBLE_UP;

    stage->quick =
        stage->dtype != QS_INT16 && stage->zero_point >= -QUICK_ZERO_POINT && stage->zero_point <= QUICK_ZERO_POINT;
    if (is_integer(stage->rule) || is_float(stage->rule)) return;
    for (ptrdiff_t channel = 0; channel < stage->channels; channel++)
        stage->quick &= quick_channel(stage->multiplier[channel], stage->shift[channel]);
}
