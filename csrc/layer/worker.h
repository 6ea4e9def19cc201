// One thread's state in a layer. It is too large for a small stack.
#pragma once

#include "layer/patch.h"

enum {
    BLOCK_SIZE = 3840,  // accumulators
    BLOCK_COLUMNS = 64, // of a block that has many rows: the widest tile
    WHOLE_TILES = 12,   // rows that every kernel's tile height divides
    BLOCK_ROWS = BLOCK_SIZE / PANEL,
};

typedef struct {
    _Alignas(CACHE_LINE) int32_t acc[BLOCK_SIZE];
    int64_t wide_acc[BLOCK_SIZE];
    int64_t results[BLOCK_SIZE]; // on their way to an output whose channels are apart
    float scales[BLOCK_SIZE];    // the stage's, times that of a row
    int32_t row_sums[BLOCK_ROWS];
    const qs_layer *layer;
    qs_rows rows;
    qs_kernel stage_kernel;
    qs_product whole; // all pixels and taps of a patch. Each pixel has a row for each plane
} qs_worker;

// Where a block of sums belongs: its first row of the whole input, its first channel, and that row's output.
typedef struct {
    ptrdiff_t row, channel;
    char *out;
} qs_place;

QS_INLINE ptrdiff_t out_size_of(const qs_layer *layer) {
    return layer->stage ? size_of(layer->stage->dtype) : layer->wide ? 8 : 4;
}

// What the zero point of a row adds to the layer's.
QS_INLINE int32_t extra_zero_point(const qs_worker *worker, ptrdiff_t row) {
    const qs_rows *rows = &worker->rows;
    return rows->zero_points ? rows->zero_points[row * rows->zero_point_step] - worker->layer->zero_point : 0;
}
