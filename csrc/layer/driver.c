// Cuts a convolution or a matrix product into items, and runs each: one patch of the input by one slab of weights.
#include <stdlib.h>

#include "layer/layer.h"

enum {
    PATCH_BYTES = 32768,  // A patch aims at this size.
    FEWEST_PIXELS = 60,   // It may be larger, so that each weight is used for at least this many pixels.
    MOST_PIXELS = 768,    // This keeps its list of pixels short.
    SLAB_BYTES = 1 << 18, // An item has about this many bytes of weights, so that threads can share a single row.
    PATCH_SLACK = 64,     // A kernel reads at most this many bytes past the end of a patch, and none past the input.
};

// What qs_prepare_layer works out for every call. The lists and the tables follow it in memory.
typedef struct {
    qs_patch_shape shape;
    qs_kernel stage_kernel;
    qs_product whole; // all pixels and taps of a patch, with no input or output yet
} prepared_layer;

static ptrdiff_t all_columns(const qs_layer *layer) { return columns_of(&layer->weights) * layer->joined_pixels; }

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

static bool reads_no_padding(const qs_extent *extent) {
    const int64_t last =
        (int64_t)(extent->output - 1) * extent->stride + (int64_t)(extent->kernel - 1) * extent->dilation;
    return extent->before == 0 && last < extent->input;
}

// A kernel can read the input itself if that needs no padding and no conversion, and if each run is whole in memory.
static bool can_read_in_place(const qs_layer *layer) {
    const qs_packed *weights = &layer->weights;
    const bool needs_conversion = layer->conversion.flip || layer->conversion.to_words;
    const bool adjacent =
        layer->in.channel == 1 && (weights->taps_across == weights->width || layer->in.pixel == weights->group_inputs);
    const bool whole_runs = taps_of(weights) * weights->run == terms_of(weights);
    return !needs_conversion && adjacent && whole_runs && reads_no_padding(&layer->y) && reads_no_padding(&layer->x);
}

// Describes where the kernel finds its input: in a patch, or in place.
static qs_patch_shape shape_of(const qs_layer *layer) {
    if (!layer->in_place) return qs_shape_patch(layer, layer->patch_rows, layer->patch_columns);
    return (qs_patch_shape){.y = {.output_step = layer->y.stride, .tap_step = layer->y.dilation},
                            .x = {.output_step = layer->x.stride, .tap_step = layer->x.dilation},
                            .pixel_bytes = layer->in.pixel,
                            .row_bytes = layer->in.row};
}

static ptrdiff_t list_bytes(const qs_layer *layer) {
    return (ptrdiff_t)sizeof(ptrdiff_t) * (listed_pixels(layer) + taps_of(&layer->weights) + 1);
}

static bool can_fuse_matrix(const qs_layer *layer) {
    const qs_packed *weights = &layer->weights;
    const bool is_plain = !weights->depthwise && weights->groups == 1 && !weights->asymmetric && weights->run > 0;
    return weights->backend->fused_matrix && is_plain && qs_can_fuse(layer);
}

ptrdiff_t qs_plan_layer(qs_layer *layer) {
    QS_ASSERT(layer->images > 0 && layer->y.output > 0 && layer->x.output > 0 && columns_of(&layer->weights) > 0);
    const qs_fused_depthwise *depthwise = layer->weights.backend->fused_depthwise;
    if (layer->weights.depthwise && depthwise && qs_can_fuse(layer)) {
        const ptrdiff_t bytes = depthwise->plan(layer);
        layer->path = QS_FUSED_DEPTHWISE;
        if (bytes) return CACHE_LINE + bytes;
    }
    qs_choose_input_form(layer);
    layer->path = can_fuse_matrix(layer) ? QS_FUSED_MATRIX : QS_TWO_PASSES;
    layer->in_place = layer->path == QS_FUSED_MATRIX && can_read_in_place(layer);
    layer->joined_pixels = can_join_pixels(layer) ? layer->weights.joined_pixels : 1;
    choose_patch(layer);
    layer->slab_columns = round_up(SLAB_BYTES / max(layer->weights.panel_bytes, 1) * PANEL + 1, BLOCK_COLUMNS);
    layer->patches_down = ceil_div(layer->y.output, layer->patch_rows);
    layer->patches_across = ceil_div(layer->x.output, layer->patch_columns);
    layer->slabs = ceil_div(all_columns(layer), layer->slab_columns);
    layer->items = layer->images * layer->patches_down * layer->patches_across * layer->slabs;
    const int64_t patch = shape_of(layer).plane_bytes * layer->planes;
    layer->scratch_bytes = CACHE_LINE + sizeof(qs_worker) + CACHE_LINE + patch + PATCH_SLACK;
    const ptrdiff_t tables = layer->path == QS_FUSED_MATRIX ? qs_fused_table_bytes(layer) : 0;
    return CACHE_LINE + sizeof(prepared_layer) + list_bytes(layer) + bias_bytes(layer) + CACHE_LINE + tables;
}

static void list_pixels(const qs_layer *layer, const qs_patch_shape *shape, ptrdiff_t *pixels) {
    const ptrdiff_t rows = layer->patch_rows, columns = listed_across(layer), planes = layer->planes;
    const ptrdiff_t down = shape->y.output_step * shape->row_bytes;
    const ptrdiff_t across = shape->x.output_step * shape->pixel_bytes * layer->joined_pixels;
    for (ptrdiff_t plane = 0; plane < planes; plane++)
        for (ptrdiff_t y = 0; y < rows; y++)
            for (ptrdiff_t x = 0; x < columns; x++)
                pixels[(y * columns + x) * planes + plane] = plane * shape->plane_bytes + y * down + x * across;
}

// One more tap follows the last, for kernels that take them in pairs. Its weights are 0.
static void list_taps(const qs_layer *layer, const qs_patch_shape *shape, ptrdiff_t *taps) {
    const ptrdiff_t rows = layer->y.kernel, columns = layer->weights.taps_across;
    const ptrdiff_t down = shape->y.tap_step * shape->row_bytes, across = shape->x.tap_step * shape->pixel_bytes;
    for (ptrdiff_t y = 0; y < rows; y++)
        for (ptrdiff_t x = 0; x < columns; x++) taps[y * columns + x] = y * down + x * across;
    taps[rows * columns] = 0;
}

void qs_prepare_layer(qs_layer *layer, const int64_t *bias, void *memory) {
    const qs_packed *weights = &layer->weights;
    layer->prepared = line_start(memory);
    if (layer->path == QS_FUSED_DEPTHWISE) {
        weights->backend->fused_depthwise->prepare(layer, bias);
        return;
    }
    prepared_layer *prepared = layer->prepared;
    ptrdiff_t *pixels = (ptrdiff_t *)(prepared + 1), *taps = pixels + listed_pixels(layer);
    char *biases = (char *)pixels + list_bytes(layer);
    int32_t *tables = line_start(biases + bias_bytes(layer));
    prepared->shape = shape_of(layer);
    list_pixels(layer, &prepared->shape, pixels);
    list_taps(layer, &prepared->shape, taps);
    qs_fold_layer_bias(layer, bias, biases);
    if (layer->path == QS_FUSED_MATRIX) qs_fill_fused_tables(layer, tables);
    if (layer->stage) prepared->stage_kernel = weights->backend->stage_kernel(layer->stage);
    prepared->whole = (qs_product){.pixels = pixels,
                                   .taps = taps,
                                   .weights = weights->panels,
                                   .tap_count = taps_of(weights),
                                   .run = weights->run,
                                   .panel_bytes = weights->panel_bytes,
                                   .holds_least = weights->holds_least,
                                   .stage = layer->stage,
                                   .tables = tables,
                                   .out_step = layer->out.pixel};
}

// ---- A call ----

// Computes `count` pixels whose outputs are evenly spaced. If pixels are joined, the last row of the product may have
// fewer of them, and so fewer columns.
static void run_pixels(qs_worker *worker, ptrdiff_t listed, ptrdiff_t count, qs_columns slab, qs_place place) {
    const qs_layer *layer = worker->layer;
    if (layer->path == QS_FUSED_MATRIX && !worker->rows.zero_points) {
        qs_run_fused_line(worker, listed, count, slab, place);
        return;
    }
    const ptrdiff_t full_rows = count / layer->joined_pixels;
    if (full_rows) qs_run_line(worker, listed, full_rows, slab, place);
    slab.end = min(slab.end, count % layer->joined_pixels * columns_of(&layer->weights));
    if (slab.first >= slab.end) return;
    place.out += full_rows * layer->joined_pixels * layer->out.pixel * out_size_of(layer);
    qs_run_line(worker, listed + full_rows, 1, slab, place);
}

static void run_area(qs_worker *worker, ptrdiff_t image, qs_area area, qs_columns slab, char *out) {
    const qs_layer *layer = worker->layer;
    const bool whole_rows =
        area.columns == layer->x.output && (layer->joined_pixels == 1 || area.columns % layer->joined_pixels == 0);
    const ptrdiff_t together = whole_rows && layer->out.row == area.columns * layer->out.pixel ? area.rows : 1;
    for (ptrdiff_t row = 0; row < area.rows; row += together) {
        const ptrdiff_t y = area.top + row;
        const ptrdiff_t offset = image * layer->out.image + y * layer->out.row + area.left * layer->out.pixel;
        const qs_place place = {(image * layer->y.output + y) * layer->x.output + area.left,
                                .out = out + offset * out_size_of(layer)};
        run_pixels(worker, row ? row * listed_across(layer) : 0, together * area.columns, slab, place);
    }
}

// One item, counted along each of its axes.
typedef struct {
    ptrdiff_t image, down, across, slab;
} item_place;

static item_place place_of(const qs_layer *layer, ptrdiff_t item) {
    if (item == 0) return (item_place){0}; // a small layer would notice the divisions
    const ptrdiff_t patch = item / layer->slabs, row = patch / layer->patches_across;
    return (item_place){row / layer->patches_down, row % layer->patches_down, patch % layer->patches_across,
                        item % layer->slabs};
}

static void run_items(qs_worker *worker, char *patch, const char *input, char *out, ptrdiff_t begin, ptrdiff_t end) {
    const qs_layer *layer = worker->layer;
    const prepared_layer *prepared = layer->prepared;
    for (ptrdiff_t item = begin; item < end; item++) {
        const item_place at = place_of(layer, item);
        const ptrdiff_t top = at.down * layer->patch_rows, left = at.across * layer->patch_columns;
        const qs_area area = {top, left, min(layer->patch_rows, layer->y.output - top),
                              min(layer->patch_columns, layer->x.output - left)};
        const ptrdiff_t first = at.slab * layer->slab_columns;
        const qs_columns slab = {first, min(first + layer->slab_columns, all_columns(layer))};
        const char *image = input + at.image * layer->in.image * size_of(layer->input_dtype);
        if (layer->in_place)
            worker->whole.input =
                image + top * layer->y.stride * layer->in.row + left * layer->x.stride * layer->in.pixel;
        else if (at.slab == 0 || item == begin)
            qs_fill_patch(layer, &prepared->shape, image, area, patch);
        run_area(worker, at.image, area, slab, out);
    }
}

void qs_run_layer_in(void *scratch, const qs_layer *layer, const void *input, void *out, const qs_rows *rows,
                     ptrdiff_t begin, ptrdiff_t end) {
    QS_ASSERT(0 <= begin && begin <= end && end <= layer->items);
    if (layer->path == QS_FUSED_DEPTHWISE) {
        layer->weights.backend->fused_depthwise->run(layer, scratch, input, out, begin, end);
        return;
    }
    const prepared_layer *prepared = layer->prepared;
    qs_worker *worker = line_start(scratch);
    char *patch = line_start(worker + 1);
    worker->layer = layer;
    worker->rows = rows ? *rows : (qs_rows){0};
    worker->stage_kernel = prepared->stage_kernel;
    worker->whole = prepared->whole;
    worker->whole.input = patch;
    worker->whole.acc = worker->acc;
    run_items(worker, patch, input, out, begin, end);
}

bool qs_run_layer(const qs_layer *layer, const void *input, void *out, const qs_rows *rows, ptrdiff_t begin,
                  ptrdiff_t end) {
    void *scratch = malloc(max(layer->scratch_bytes, 1));
    if (!scratch) return false;
    const unsigned rounding = qs_round_to_nearest();
    qs_run_layer_in(scratch, layer, input, out, rows, begin, end);
    qs_restore_rounding(rounding);
    free(scratch);
    return true;
}
