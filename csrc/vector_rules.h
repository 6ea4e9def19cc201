// The kernels of a vector back end: six rules, five of them in a quick form too. Include it after lanes.h.
#pragma once

#include "stage_loop.h"

// One function each, because a compiler allocates registers slowly and badly in a huge one.
#define KERNEL(name, form, rule)                                                                             \
    QS_NOINLINE void name(const qs_stage *stage, const qs_block *block) { form(rule, stage, block); }

KERNEL(general_floor, general, QS_FLOOR)
KERNEL(general_away, general, QS_AWAY)
KERNEL(general_double, general, QS_DOUBLE)
KERNEL(general_double_up, general, QS_DOUBLE_UP)
KERNEL(general_single, general, QS_SINGLE)
KERNEL(general_f32, general, QS_F32)
KERNEL(quick_floor, quick, QS_FLOOR)
KERNEL(quick_double, quick, QS_DOUBLE)
KERNEL(quick_double_up, quick, QS_DOUBLE_UP)
KERNEL(quick_single, quick, QS_SINGLE)
KERNEL(quick_f32, quick, QS_F32)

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
