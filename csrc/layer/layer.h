// The functions that the files of this folder share. docs/architecture.md draws the words that they use: patch, tap,
// run, panel, slab, block and tile.
#pragma once

#include "layer/worker.h"

// ---- driver.c ----

// Does the work of qs_run_layer in the caller's memory, which must have the layer's `scratch_bytes`. The caller must
// already have called qs_round_to_nearest.
void qs_run_layer_in(void *scratch, const qs_layer *layer, const void *input, void *out, const qs_rows *rows,
                     ptrdiff_t begin, ptrdiff_t end);

// ---- input.c ----

// Sets the layer's `planes` and `conversion`.
void qs_choose_input_form(qs_layer *layer);

// Fills the layer's three bias arrays, in `bias_bytes` of memory.
void qs_fold_layer_bias(qs_layer *layer, const int64_t *bias, void *memory);

// Returns the bytes that the layer's three bias arrays need.
QS_INLINE ptrdiff_t bias_bytes(const qs_layer *layer) {
    return CACHE_LINE + table_length(&layer->weights) * (sizeof(int64_t) + 2 * sizeof(int32_t));
}

// ---- blocks.c ----

// A range of one group's weight columns.
typedef struct {
    ptrdiff_t first, end;
} qs_columns;

// Computes `count` entries of the patch's list of pixels, from entry `pixel` on. Their outputs must be evenly spaced,
// and start at `place`.
void qs_run_line(qs_worker *worker, ptrdiff_t pixel, ptrdiff_t count, qs_columns slab, qs_place place);

// ---- fused.c ----

// Tells whether the layer has a form that fused kernels have: bytes to bytes, by a quick stage of a rule that models
// use, with channels side by side in the output.
bool qs_can_fuse(const qs_layer *layer);

// Returns the bytes of the tables that a fused matrix kernel reads, and fills them.
ptrdiff_t qs_fused_table_bytes(const qs_layer *layer);
void qs_fill_fused_tables(const qs_layer *layer, int32_t *tables);

// Does the work of qs_run_line with the fused matrix kernel.
void qs_run_fused_line(qs_worker *worker, ptrdiff_t pixel, ptrdiff_t count, qs_columns slab, qs_place place);

// ---- finish.c ----

// Turns a block of sums into outputs. `sums` holds the block wrapped to int32, and `exact` holds it in int64 at the
// same steps. `exact` is NULL if every sum with its bias fits int32, or if the sums are meant to wrap.
void qs_finish_block(qs_worker *worker, const qs_product *sums, const int64_t *exact, qs_place place);
