// A patch is a copy of the input that a small rectangle of output pixels needs: padded, and in the form
// that the kernel takes. Kernels read it in place through tap offsets, so there is no im2col matrix.
#pragma once

#include "layer/packed.h"

// One axis of a patch. Output o finds tap k in cell o * output_step + k * tap_step. The cells are a plain
// stretch of the padded input or, where a large stride or dilation makes that longer, one per output and tap.
typedef struct {
    bool plain;
    ptrdiff_t output_step, tap_step, cells;
} qs_patch_axis;

typedef struct {
    qs_patch_axis y, x;
    ptrdiff_t pixel_bytes, row_bytes;
    int64_t plane_bytes; // Python refuses a layer where this does not fit ptrdiff_t
} qs_patch_shape;

// Returns the bytes of one value in a patch.
QS_INLINE int value_bytes(const qs_layer *layer) { return layer->conversion.to_words ? 2 : 1; }

qs_patch_shape qs_shape_patch(const qs_layer *layer, ptrdiff_t rows, ptrdiff_t columns);

// A rectangle of output pixels.
typedef struct {
    ptrdiff_t top, left, rows, columns;
} qs_area;

void qs_fill_patch(const qs_layer *layer, const qs_patch_shape *shape, const char *image, qs_area area, char *patch);
