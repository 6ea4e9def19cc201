// What the lanes.h of NEON and of AVX2 share. Include it after defining `lanes`, `float_lanes`, `double_lanes` and
// `results`. The including file then defines the four functions that are only declared here.
#pragma once

#include "stage/block.h"

// The parameters of each lane.
typedef struct {
    lanes bias, multiplier, shift;
    float_lanes scale32, real_bias;
    double_lanes scale64;
} channel_lanes;

QS_INLINE results finish_general(qs_rule rule, const qs_stage *stage, lanes x, const channel_lanes *c);
QS_INLINE results finish_quick(qs_form form, const qs_stage *stage, lanes x, const channel_lanes *c);
QS_INLINE results finish_rndnu16(const qs_stage *stage, lanes x, const channel_lanes *c);
QS_INLINE results dequantize(qs_form form, const qs_stage *stage, lanes x, const channel_lanes *c);

// Turns 16 accumulators, which already have their bias, into outputs.
QS_INLINE results finish(qs_form form, const qs_stage *stage, lanes x, const channel_lanes *c) {
    if (form.rule == QS_DEQUANTIZE) return dequantize(form, stage, x, c);
    if (form.rule == QS_RNDNU16) return finish_rndnu16(stage, x, c);
    return form.level == QS_GENERAL ? finish_general(form.rule, stage, x, c) : finish_quick(form, stage, x, c);
}
