// What the fused kernels share.
#pragma once

#include "backend.h"

// A fused kernel always finishes to int8. For uint8 it moves the zero point and the clamp down by 128, and flips each
// byte's top bit at the end.
typedef struct {
    qs_stage as_int8;
    int8_t flip;
    bool clamps_or_flips;
} qs_ending;

QS_INLINE qs_ending ending_of(const qs_stage *stage) {
    const int32_t offset = stage->dtype == QS_UINT8 ? 128 : 0;
    const qs_stage as_int8 = {.rule = stage->rule,
                              .dtype = QS_INT8,
                              .zero_point = stage->zero_point - offset,
                              .low = stage->low - offset,
                              .high = stage->high - offset};
    return (qs_ending){as_int8, (int8_t)-offset, offset || stage->low > INT8_MIN || stage->high < INT8_MAX};
}

// Moves on to the columns after the first panels, for a kernel that does not pair rows.
QS_INLINE void drop_panels(qs_product *p, int panels) {
    const ptrdiff_t columns = min(panels * PANEL, p->columns);
    p->weights += panels * p->panel_bytes;
    p->tables += panels * TABLES_PER_PANEL * PANEL;
    p->out += columns;
    p->columns -= columns;
}
