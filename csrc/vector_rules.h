// The kernels of a vector back end: six rules, five of them in a quick form too. Include it after a lanes.h
// that also says, as IMMEDIATE_SHIFTS, whether `finish` gains from a constant shift in 1..16.
#pragma once

#include "stage_loop.h"

// Each by_ function turns one run-time value into a constant of the form.

#define SHIFT(n) \
    case n: form.immediate = n, body(form, *stage, *block); break;
#define FOUR_SHIFTS(n) SHIFT(n) SHIFT(n + 1) SHIFT(n + 2) SHIFT(n + 3)

QS_INLINE void by_shift(qs_form form, const qs_stage *stage, const qs_block *block) {
    // Not for `single`: each rule adds 30 KB, and that one mostly comes per channel.
    const bool immediate = IMMEDIATE_SHIFTS && form.quick && form.rule != QS_SINGLE && form.rule != QS_F32;
    // clang-format off
    switch (immediate ? *block->shift : 0) {
    FOUR_SHIFTS(1) FOUR_SHIFTS(5) FOUR_SHIFTS(9) FOUR_SHIFTS(13)
    default: body(form, *stage, *block);
    }
    // clang-format on
}

QS_INLINE void body_by_layout(qs_form form, const qs_stage *stage, const qs_block *block) {
    switch (block->layout) {
    case QS_PER_TENSOR: form.layout = QS_PER_TENSOR, by_shift(form, stage, block); break;
    case QS_PER_COLUMN: form.layout = QS_PER_COLUMN, body(form, *stage, *block); break;
    case QS_PER_ROW: form.layout = QS_PER_ROW, body(form, *stage, *block); break;
    }
}

QS_INLINE void edges_by_layout(qs_form form, const qs_stage *stage, const qs_block *block) {
    switch (block->layout) {
    case QS_PER_TENSOR: form.layout = QS_PER_TENSOR, edges(form, *stage, *block); break;
    case QS_PER_COLUMN: form.layout = QS_PER_COLUMN, edges(form, *stage, *block); break;
    case QS_PER_ROW: form.layout = QS_PER_ROW, edges(form, *stage, *block); break;
    }
}

QS_INLINE void body_by_clamp(qs_form form, const qs_stage *stage, const qs_block *block) {
    if (form.quick && stage->high - stage->low == UINT8_MAX)
        form.clamped = false, body_by_layout(form, stage, block);
    else
        body_by_layout(form, stage, block);
}

// The quick form has two byte types. The general form clamps in words, after which both store alike.
#define BY_DTYPE(name, next, the_rule, is_quick)                                                   \
    QS_NOINLINE void name(const qs_stage *stage, const qs_block *block) {                          \
        const qs_dtype other = is_quick ? QS_INT8 : QS_INT16;                                      \
        if (stage->dtype == other)                                                                 \
            next((qs_form){the_rule, other, .quick = is_quick, .clamped = true}, stage, block);    \
        else                                                                                       \
            next((qs_form){the_rule, QS_UINT8, .quick = is_quick, .clamped = true}, stage, block); \
    }

#define KERNEL(name, rule, quick)                                    \
    BY_DTYPE(name##_body, body_by_clamp, rule, quick)                \
    BY_DTYPE(name##_edges, edges_by_layout, rule, quick)             \
    static void name(const qs_stage *stage, const qs_block *block) { \
        run_block(name##_body, name##_edges, stage, *block);         \
    }

KERNEL(general_floor, QS_FLOOR, false)
KERNEL(general_away, QS_AWAY, false)
KERNEL(general_double, QS_DOUBLE, false)
KERNEL(general_double_up, QS_DOUBLE_UP, false)
KERNEL(general_single, QS_SINGLE, false)
KERNEL(general_f32, QS_F32, false)
KERNEL(quick_floor, QS_FLOOR, true)
KERNEL(quick_double, QS_DOUBLE, true)
KERNEL(quick_double_up, QS_DOUBLE_UP, true)
KERNEL(quick_single, QS_SINGLE, true)
KERNEL(quick_f32, QS_F32, true)

QS_INLINE qs_finish *kernel_for(const qs_stage *stage) {
    switch (stage->rule) {
    case QS_FLOOR: return stage->quick ? quick_floor : general_floor;
    case QS_AWAY: return general_away;
    case QS_DOUBLE: return stage->quick ? quick_double : general_double;
    case QS_DOUBLE_UP: return stage->quick ? quick_double_up : general_double_up;
    case QS_SINGLE: return stage->quick ? quick_single : general_single;
    case QS_F32: return stage->quick ? quick_f32 : general_f32;
    default: return qs_portable_finish;
    }
}
