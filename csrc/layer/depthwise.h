// What the fused depthwise kernels of all instruction sets share: which layers they take, their constants, their items
// and their scalar left-over. An instruction set supplies only the loops over whole vectors.
#pragma once

#include "layer/fused.h"
#include "layer/packed.h"

enum { DEPTHWISE_VECTOR = PANEL / 2 }; // the fewest channels that a kernel takes

// The constants of 16 channels. The bias suits signed input, so a kernel flips the top bit of uint8.
typedef struct {
    int32_t bias[PANEL];
    union {
        int32_t multiplier[PANEL];
        float scale32[PANEL];
    };
    int32_t shift[PANEL];
    int8_t weights[]; // [tap / depth][channel][depth], padded with 0. Taps are numbered down each kernel column
} qs_depthwise_panel;

// What stays the same in all items of a layer.
typedef struct {
    qs_ending ending;
    qs_extent y, x;
    ptrdiff_t in_row, out_row;           // steps in bytes
    ptrdiff_t channels, vector_channels; // `channels` is also the step from one pixel to the next
    ptrdiff_t band_rows, band_columns, bands_down, bands_across;
    bool slides;         // the layer runs on `slide_3x3`
    ptrdiff_t tap_count; // with those that fill the last group
    ptrdiff_t panel_bytes;
    const char *panels;
    int8_t input_flip;     // makes the input signed
    const int8_t *padding; // a row of the input's zero point, as long as any row that a band reads
} qs_depthwise_plan;

// One item: a rectangle of output pixels. Its input rows start at their first pixel that lies inside the image.
typedef struct {
    const int8_t *const *input_rows; // those outside the image point at `padding`
    ptrdiff_t before, inside;        // the columns of padding on the left, and the columns of input after them
    ptrdiff_t rows, columns;
    char *out;
} qs_depthwise_band;

// One output pixel, and the input pixel or the padding under each of its taps.
typedef struct {
    const int8_t *const *taps;
    char *out;
} qs_depthwise_pixel;

// The loops of one instruction set. Both compute the first `vector_channels` channels.
typedef struct {
    int depth;                // taps whose weights lie side by side
    int taps_at_once;         // a multiple of the depth. The list of taps is padded to a multiple of this
    bool adds_pairs_in_int16; // the products of taps 2i and 2i + 1, so their weights must not both be -128
    // Two passes are quicker with fewer channels than these: for each scalar one in a 3x3 window, and in a list of
    // taps.
    int sliding_channels_per_left_over, fewest_listed_channels;
    // For 3x3 kernels with equal strides of 1 or 2, and x.before + x.stride <= 3. It may read one input row more than
    // a band needs. If the depth is 4, each kernel column is one group that ends in a 0. Three groups that start with
    // the 0 follow, for the next output row.
    void (*slide_3x3)(const qs_depthwise_plan *plan, const qs_depthwise_band *band);
    void (*sum_taps)(const qs_depthwise_plan *plan, const qs_depthwise_pixel *pixels, ptrdiff_t count);
} qs_depthwise_loops;

// The three functions of a qs_fused_depthwise, for the given loops.
ptrdiff_t qs_plan_depthwise(const qs_depthwise_loops *loops, qs_layer *layer);
void qs_prepare_depthwise(const qs_depthwise_loops *loops, const qs_layer *layer, const int64_t *bias);
void qs_run_depthwise(const qs_layer *layer, void *scratch, const char *input, char *out, ptrdiff_t begin,
                      ptrdiff_t end);

QS_INLINE const qs_depthwise_panel *panel_of(const qs_depthwise_plan *plan, size_t channel) {
    return (const qs_depthwise_panel *)(plan->panels + channel / PANEL * plan->panel_bytes);
}
