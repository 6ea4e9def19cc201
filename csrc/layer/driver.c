// Cuts a convolution or a matrix product into items, and runs each: one patch of the input by one slab of weights.
#include <stdlib.h>

#include "layer/layer.h"

enum {
    PATCH_BYTES = 32768,  // A patch aims at this size.
    FEWEST_PIXELS = 60,   // It may be larger, so that each weight is used for at least this many pixels.
    MOST_PIXELS = 768,    // This keeps its list of pixels short.
    SLAB_BYTES = 1 << 18, // An item has about this many bytes of weights, so that threads can share a single row.
    OVER_READ = 64,       // A kernel reads at most this many bytes past the end of a patch.
};

static ptrdiff_t patches_across(const qs_layer *layer) { return ceil_div(layer->x.output, layer->patch_columns); }
static ptrdiff_t patches_down(const qs_layer *layer) { return ceil_div(layer->y.output, layer->patch_rows); }
static ptrdiff_t all_columns(const qs_layer *layer) { return columns_of(&layer->weights) * layer->joined_pixels; }
static ptrdiff_t slabs_of(const qs_layer *layer) { return ceil_div(all_columns(layer), layer->slab_columns); }

// Joined pixels are one row of the product, so the patch's list holds only the first of them.
static ptrdiff_t listed_across(const qs_layer *layer) { return ceil_div(layer->patch_columns, layer->joined_pixels); }
static ptrdiff_t listed_pixels(const qs_layer *layer) {
    return layer->patch_rows * listed_across(layer) * layer->planes;
}

// Pixels can be joined only if they lie side by side both in the output and in the patch.
static bool can_join_pixels(const qs_layer *layer) {
    const bool adjacent = layer->out.channel == 1 && layer->out.pixel == outputs_of(&layer->weights);
    return adjacent && layer->x.stride == 1 && layer->x.dilation <= min(layer->x.output, FEWEST_PIXELS);
}

static void choose_patch(qs_layer *layer) {
    const qs_extent *x = &layer->x, *y = &layer->y;
    const int64_t cells = min(x->stride, x->kernel) * min(y->stride, y->kernel) * layer->planes;
    const ptrdiff_t room = PATCH_BYTES / max(cells * qs_shape_patch(layer, 1, 1).pixel_bytes, 1);
    const ptrdiff_t pixels = min(room, MOST_PIXELS * layer->joined_pixels), whole = WHOLE_TILES * layer->joined_pixels;
    // Patches overlap where kernel rows do. Four rows to a patch keep that second copy small.
    const ptrdiff_t fewest_rows = min(y->kernel > y->stride ? 4 : 1, y->output);
    layer->patch_columns = min(max(pixels / fewest_rows / whole * whole, FEWEST_PIXELS), x->output);
    layer->patch_rows = clamp(max(pixels, FEWEST_PIXELS) / layer->patch_columns, fewest_rows, y->output);
}

ptrdiff_t qs_plan_layer(qs_layer *layer) {
    QS_ASSERT(layer->images > 0 && layer->y.output > 0 && layer->x.output > 0 && columns_of(&layer->weights) > 0);
    qs_choose_input_form(layer);
    layer->joined_pixels = can_join_pixels(layer) ? layer->weights.joined_pixels : 1;
    choose_patch(layer);
    layer->slab_columns = round_up(SLAB_BYTES / max(layer->weights.panel_bytes, 1) * PANEL + 1, BLOCK_COLUMNS);
    layer->items = layer->images * patches_down(layer) * patches_across(layer) * slabs_of(layer);
    const int64_t lists = (int64_t)sizeof(ptrdiff_t) * (listed_pixels(layer) + taps_of(&layer->weights) + 1);
    const int64_t patch = qs_shape_patch(layer, layer->patch_rows, layer->patch_columns).plane_bytes * layer->planes;
    layer->scratch_bytes = CACHE_LINE + sizeof(qs_worker) + lists + CACHE_LINE + patch + OVER_READ;
    return bias_bytes(layer);
}

// The output pixels of an image's patch number `patch`.
static qs_area area_of(const qs_layer *layer, ptrdiff_t patch) {
    const ptrdiff_t top = patch / patches_across(layer) * layer->patch_rows;
    const ptrdiff_t left = patch % patches_across(layer) * layer->patch_columns;
    return (qs_area){top, left, min(layer->patch_rows, layer->y.output - top),
                     min(layer->patch_columns, layer->x.output - left)};
}

// Computes `count` pixels whose outputs are evenly spaced. If pixels are joined, the last row of the product may have
// fewer of them, and so fewer columns.
static void run_pixels(qs_worker *worker, ptrdiff_t listed, ptrdiff_t count, qs_columns slab, qs_place place) {
    const qs_layer *layer = worker->layer;
    const ptrdiff_t full_rows = count / layer->joined_pixels;
    if (full_rows) qs_run_line(worker, listed, full_rows, slab, place);
    slab.end = min(slab.end, count % layer->joined_pixels * columns_of(&layer->weights));
    if (slab.first >= slab.end) return;
    place.out += full_rows * layer->joined_pixels * layer->out.pixel * out_size_of(layer);
    qs_run_line(worker, listed + full_rows, 1, slab, place);
}

static void run_area(qs_worker *worker, ptrdiff_t image, qs_area area, qs_columns slab, char *out) {
    const qs_layer *layer = worker->layer;
    const bool whole_rows = area.columns == layer->x.output && area.columns % layer->joined_pixels == 0;
    const ptrdiff_t together = whole_rows && layer->out.row == area.columns * layer->out.pixel ? area.rows : 1;
    for (ptrdiff_t row = 0; row < area.rows; row += together) {
        const ptrdiff_t y = area.top + row;
        const ptrdiff_t offset = image * layer->out.image + y * layer->out.row + area.left * layer->out.pixel;
        const qs_place place = {(image * layer->y.output + y) * layer->x.output + area.left,
                                .out = out + offset * out_size_of(layer)};
        run_pixels(worker, row * listed_across(layer), together * area.columns, slab, place);
    }
}

static void run_items(qs_worker *worker, char *patch, const char *input, char *out, ptrdiff_t begin, ptrdiff_t end) {
    const qs_layer *layer = worker->layer;
    const ptrdiff_t slabs = slabs_of(layer), patches = patches_down(layer) * patches_across(layer);
    const ptrdiff_t image_bytes = layer->in.image * size_of(layer->input_dtype);
    for (ptrdiff_t item = begin; item < end; item++) {
        const ptrdiff_t image = item / slabs / patches, first = item % slabs * layer->slab_columns;
        const qs_area area = area_of(layer, item / slabs % patches);
        const qs_columns slab = {first, min(first + layer->slab_columns, all_columns(layer))};
        if (first == 0 || item == begin) qs_fill_patch(layer, &worker->shape, input + image * image_bytes, area, patch);
        run_area(worker, image, area, slab, out);
    }
}

QS_INLINE void list_pixels(const qs_layer *layer, const qs_patch_shape *shape, int planes, const char *patch,
                           const char **pixels) {
    const ptrdiff_t rows = layer->patch_rows, columns = listed_across(layer);
    const ptrdiff_t down = shape->y.output_step * shape->row_bytes;
    const ptrdiff_t across = shape->x.output_step * shape->pixel_bytes * layer->joined_pixels;
    for (ptrdiff_t plane = 0; plane < planes; plane++)
        for (ptrdiff_t y = 0; y < rows; y++)
#pragma GCC unroll 8
            for (ptrdiff_t x = 0; x < columns; x++)
                pixels[(y * columns + x) * planes + plane] = patch + plane * shape->plane_bytes + y * down + x * across;
}

// One more tap follows the last, for kernels that take them in pairs. Its weights are 0.
static void list_taps(const qs_layer *layer, const qs_patch_shape *shape, ptrdiff_t *taps) {
    const ptrdiff_t rows = layer->y.kernel, columns = layer->weights.taps_across;
    const ptrdiff_t down = shape->y.tap_step * shape->row_bytes, across = shape->x.tap_step * shape->pixel_bytes;
    for (ptrdiff_t y = 0; y < rows; y++)
        for (ptrdiff_t x = 0; x < columns; x++) taps[y * columns + x] = y * down + x * across;
    taps[rows * columns] = 0;
}

void qs_run_layer_in(void *scratch, const qs_layer *layer, const void *input, void *out, const qs_rows *rows,
                     ptrdiff_t begin, ptrdiff_t end) {
    QS_ASSERT(0 <= begin && begin <= end && end <= layer->items);
    const qs_packed *weights = &layer->weights;
    qs_worker *worker = line_start(scratch);
    const char **pixels = (const char **)(worker + 1);
    ptrdiff_t *taps = (ptrdiff_t *)(pixels + listed_pixels(layer));
    char *patch = line_start(taps + taps_of(weights) + 1);

    worker->layer = layer;
    worker->rows = rows ? *rows : (qs_rows){0};
    worker->shape = qs_shape_patch(layer, layer->patch_rows, layer->patch_columns);
    if (layer->planes == 1)
        list_pixels(layer, &worker->shape, 1, patch, pixels);
    else
        list_pixels(layer, &worker->shape, 2, patch, pixels);
    list_taps(layer, &worker->shape, taps);
    worker->whole = (qs_product){pixels,
                                 taps,
                                 weights->panels,
                                 worker->acc,
                                 .tap_count = taps_of(weights),
                                 .run = weights->run,
                                 .panel_bytes = weights->panel_bytes,
                                 .holds_least = weights->holds_least};
    if (layer->stage) worker->stage_kernel = weights->backend->stage_kernel(layer->stage);
    run_items(worker, patch, input, out, begin, end);
}

bool qs_run_layer(const qs_layer *layer, const void *input, void *out, const qs_rows *rows, ptrdiff_t begin,
                  ptrdiff_t end) {
    void *scratch = malloc(layer->scratch_bytes);
    if (!scratch) return false;
    const unsigned rounding = qs_round_to_nearest();
    qs_run_layer_in(scratch, layer, input, out, rows, begin, end);
    qs_restore_rounding(rounding);
    free(scratch);
    return true;
}
