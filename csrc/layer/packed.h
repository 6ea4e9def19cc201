// The sizes of packed weights.
#pragma once

#include "backend.h"

// A depthwise layer is one group to its kernel, whose input moves along with the column.
QS_INLINE ptrdiff_t groups_of(const qs_packed *weights) { return weights->depthwise ? 1 : weights->groups; }
QS_INLINE ptrdiff_t outputs_of(const qs_packed *weights) { return weights->groups * weights->group_outputs; }
QS_INLINE ptrdiff_t columns_of(const qs_packed *weights) {
    return weights->depthwise ? outputs_of(weights) : weights->group_outputs;
}
QS_INLINE ptrdiff_t taps_of(const qs_packed *weights) { return weights->height * weights->taps_across; }

// The products in one sum.
QS_INLINE ptrdiff_t terms_of(const qs_packed *weights) {
    return weights->height * weights->width * weights->group_inputs;
}

// The length of an array with a value for each output. Loops read it in whole vectors, from any output on.
QS_INLINE ptrdiff_t table_length(const qs_packed *weights) {
    return round_up(outputs_of(weights) * weights->joined_pixels, PANEL) + PANEL;
}

// Depthwise weights are packed as int16, and matrix weights as int8.
QS_INLINE int weight_bytes(const qs_packed *weights) { return weights->depthwise ? 2 : 1; }

// The sum column follows a group's last output. All its weights are 1, so its product is the sum of a row's inputs.
QS_INLINE bool has_sum_column(const qs_packed *weights) { return weights->asymmetric && !weights->depthwise; }
QS_INLINE ptrdiff_t sum_column(const qs_packed *weights) { return weights->group_outputs; }
