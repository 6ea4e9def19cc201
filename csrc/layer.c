// Runs a convolution or a matrix product: patch by patch, and within a patch in blocks of accumulators
// small enough that the output stage finishes each while it is in L1.
#include <stdlib.h>

#include "patch.h"
#include "scalar.h"

enum {
    BLOCK_SIZE = 3072,    // accumulators
    BLOCK_COLUMNS = 64,   // of a block that has many rows: the widest tile
    WHOLE_TILES = 12,     // rows that every kernel's tile height divides
    PATCH_BYTES = 32768,  // a patch aims at this size,
    FEWEST_PIXELS = 48,   // but a row of it uses each weight this often,
    MOST_PIXELS = 768,    // and its list of pixels stays short
    SLAB_BYTES = 1 << 18, // weights in one item, so that threads can share even a single row
    OVER_READ = 64,       // the most that a kernel reads past a patch
};

// A depthwise layer is one group to its kernel, whose input moves along with the column.
static ptrdiff_t groups_of(const qs_layer *layer) { return layer->depthwise ? 1 : layer->groups; }
static ptrdiff_t columns_of(const qs_layer *layer) {
    return layer->group_outputs * (layer->depthwise ? layer->groups : 1);
}
static ptrdiff_t out_size_of(const qs_layer *layer) { return layer->stage ? size_of(layer->stage->dtype) : 4; }

void qs_divide_layer(qs_layer *layer) {
    const qs_extent *x = &layer->x, *y = &layer->y;
    const ptrdiff_t cells = min(x->stride, x->kernel) * min(y->stride, y->kernel);
    const ptrdiff_t pixels = min(PATCH_BYTES / max(cells * qs_shape_patch(layer, 1, 1).pixel_bytes, 1), MOST_PIXELS);
    // Patches overlap where kernel rows do. Four rows to a patch keep that second copy small.
    const ptrdiff_t fewest_rows = min(y->kernel > y->stride ? 4 : 1, y->output);
    layer->patch_columns = min(max(pixels / fewest_rows / WHOLE_TILES * WHOLE_TILES, FEWEST_PIXELS), x->output);
    layer->patch_rows = clamp(max(pixels, FEWEST_PIXELS) / layer->patch_columns, fewest_rows, y->output);
    layer->slab_columns = round_up(SLAB_BYTES / max(layer->panel_bytes, 1) * LANES + 1, BLOCK_COLUMNS);
    layer->items = layer->images * ceil_div(y->output, layer->patch_rows) * ceil_div(x->output, layer->patch_columns) *
                   ceil_div(columns_of(layer), layer->slab_columns);
}

typedef struct {
    _Alignas(64) int32_t acc[BLOCK_SIZE];
    int32_t row_sums[BLOCK_SIZE / LANES];
    const qs_layer *layer;
    qs_patch_shape shape;
    qs_product whole; // all pixels and taps of a patch
} worker;

// Adds the bias, applies the stage if there is one, and writes rows of adjacent channels.
static void finish_adjacent(const qs_layer *layer, const qs_product *p, ptrdiff_t channel, char *out,
                            ptrdiff_t out_step) {
    const qs_stage *stage = layer->stage;
    const int32_t *bias = layer->bias + channel;
    if (stage) {
        const ptrdiff_t at = stage->channels > 1 ? channel : 0;
        layer->backend->finish(stage, &(qs_block){p->acc, out, p->rows, p->columns, p->acc_step, out_step, bias,
                                                  stage->multiplier + at, stage->shift + at,
                                                  stage->channels > 1 ? QS_PER_COLUMN : QS_PER_TENSOR});
        return;
    }
    for (ptrdiff_t row = 0; row < p->rows; row++) {
        const int32_t *from = p->acc + row * p->acc_step;
        int32_t *to = (int32_t *)out + row * out_step;
        for (ptrdiff_t i = 0; i < p->columns; i++) to[i] = wrap((uint32_t)from[i] + (uint32_t)bias[i]);
    }
}

QS_INLINE void scatter(const qs_product *p, const char *from, char *out, qs_steps steps, ptrdiff_t size) {
    const ptrdiff_t rows = p->rows, columns = p->columns;
    for (ptrdiff_t i = 0; i < columns; i++)
        for (ptrdiff_t row = 0; row < rows; row++)
            memcpy(out + (row * steps.pixel + i * steps.channel) * size, from + (row * columns + i) * size, size);
}

static void finish(const qs_layer *layer, const qs_product *p, ptrdiff_t channel, char *out) {
    const ptrdiff_t size = out_size_of(layer);
    out += channel * layer->out.channel * size;
    if (layer->out.channel == 1) {
        finish_adjacent(layer, p, channel, out, layer->out.pixel);
        return;
    }
    _Alignas(int32_t) char results[BLOCK_SIZE * sizeof(int32_t)];
    finish_adjacent(layer, p, channel, results, p->columns);
    switch (size) {
    case 1: scatter(p, results, out, layer->out, 1); break;
    case 2: scatter(p, results, out, layer->out, 2); break;
    default: scatter(p, results, out, layer->out, 4);
    }
}

// Computes the columns from `first` up to `last` of one group, for the rows of `p`.
static void multiply(worker *w, qs_product *p, ptrdiff_t group, ptrdiff_t first, ptrdiff_t last) {
    const qs_layer *layer = w->layer;
    p->weights = (const char *)layer->weights + group * layer->group_bytes + first / LANES * layer->panel_bytes;
    p->offset = (layer->depthwise ? first : group * layer->group_inputs) << w->shape.words;
    p->columns = last - first;
    (layer->depthwise ? layer->backend->depthwise : layer->backend->matrix)(p);
}

static void keep_row_sums(worker *w, const qs_product *p) {
    for (ptrdiff_t row = 0; row < p->rows; row++) w->row_sums[row] = p->acc[row * p->acc_step + p->columns - 1];
}

// sum(x * (w - zw)) = sum(x * w) - zw * sum(x), and the column of ones gives sum(x). It is the last column,
// so blocks go from right to left, and it rides along with the first of them if that has room.
static void run_rows(worker *w, qs_product p, ptrdiff_t group, ptrdiff_t first, ptrdiff_t last, char *out) {
    const qs_layer *layer = w->layer;
    const ptrdiff_t ones = columns_of(layer), channel = group * ones;
    const int32_t *zero_points = layer->weight_zero_points;
    bool rides = zero_points && last == ones && ones % LANES;
    if (zero_points && !rides) {
        multiply(w, &p, group, ones - ones % LANES, ones + 1);
        keep_row_sums(w, &p);
    }
    for (ptrdiff_t start = last - 1 - (last - 1 - first) % p.acc_step; last > first;
         last = start, start -= p.acc_step) {
        multiply(w, &p, group, start, last + rides);
        if (rides) keep_row_sums(w, &p), p.columns--, rides = false;
        if (zero_points) layer->backend->loops->subtract(&p, w->row_sums, zero_points + channel + start);
        finish(layer, &p, channel + start, out);
    }
}

// `count` of the patch's pixels from `pixel` on, whose outputs are evenly spaced from `out` on.
static void run_line(worker *w, ptrdiff_t pixel, ptrdiff_t count, ptrdiff_t first, ptrdiff_t last, char *out) {
    const qs_layer *layer = w->layer;
    qs_product p = w->whole;
    p.acc_step = min(round_up(last - first, LANES), max(BLOCK_SIZE / BLOCK_COLUMNS / count, 1) * BLOCK_COLUMNS);
    const ptrdiff_t fit = BLOCK_SIZE / p.acc_step, most_rows = count <= fit ? count : fit - fit % WHOLE_TILES;
    for (ptrdiff_t row = 0; row < count; row += most_rows) {
        p.pixels = w->whole.pixels + pixel + row;
        p.rows = min(most_rows, count - row);
        for (ptrdiff_t group = 0; group < groups_of(layer); group++)
            run_rows(w, p, group, first, last, out + row * layer->out.pixel * out_size_of(layer));
    }
}

static void run_items(worker *w, char *patch, const uint8_t *input, char *out, ptrdiff_t begin, ptrdiff_t end) {
    const qs_layer *layer = w->layer;
    const ptrdiff_t columns = columns_of(layer), slabs = ceil_div(columns, layer->slab_columns),
                    size = out_size_of(layer);
    const ptrdiff_t across = ceil_div(layer->x.output, layer->patch_columns),
                    down = ceil_div(layer->y.output, layer->patch_rows);
    const bool one_line = across == 1 && layer->out.row == layer->x.output * layer->out.pixel;

    for (ptrdiff_t item = begin; item < end; item++) {
        const ptrdiff_t first = item % slabs * layer->slab_columns, last = min(first + layer->slab_columns, columns);
        const ptrdiff_t index = item / slabs, image = index / across / down;
        qs_area area = {.top = index / across % down * layer->patch_rows,
                        .left = index % across * layer->patch_columns};
        area.rows = min(layer->patch_rows, layer->y.output - area.top);
        area.columns = min(layer->patch_columns, layer->x.output - area.left);
        if (first == 0 || item == begin) qs_fill_patch(layer, &w->shape, input + image * layer->in.image, area, patch);

        char *corner =
            out + (image * layer->out.image + area.top * layer->out.row + area.left * layer->out.pixel) * size;
        if (one_line)
            run_line(w, 0, area.rows * area.columns, first, last, corner);
        else
            for (ptrdiff_t row = 0; row < area.rows; row++)
                run_line(w, row * layer->patch_columns, area.columns, first, last,
                         corner + row * layer->out.row * size);
    }
}

bool qs_run_layer(const qs_layer *layer, const void *input, void *out, ptrdiff_t begin, ptrdiff_t end) {
    worker w; // no initializer, which would clear the block
    const qs_patch_shape shape = w.shape = qs_shape_patch(layer, layer->patch_rows, layer->patch_columns);
    const ptrdiff_t pixel_count = layer->patch_rows * layer->patch_columns,
                    tap_count = layer->y.kernel * layer->taps_across;
    const ptrdiff_t list_bytes = (pixel_count + tap_count + 1) * sizeof(ptrdiff_t);
    char *memory = malloc(list_bytes + 63 + shape.y.cells * shape.row_bytes + OVER_READ);
    if (!memory) return false;
    const char **pixels = (const char **)memory;
    ptrdiff_t *taps = (ptrdiff_t *)(pixels + pixel_count);
    char *patch = memory + list_bytes + (-(uintptr_t)(memory + list_bytes) & 63);
    w.layer = layer;
    w.whole = (qs_product){
        pixels, taps, .acc = w.acc, .tap_count = tap_count, .run = layer->run, .panel_bytes = layer->panel_bytes};

    const ptrdiff_t columns = layer->patch_columns;
    for (ptrdiff_t y = 0; y < layer->patch_rows; y++)
        for (ptrdiff_t x = 0; x < columns; x++)
            *pixels++ = patch + y * shape.y.output_step * shape.row_bytes + x * shape.x.output_step * shape.pixel_bytes;
    for (ptrdiff_t y = 0; y < layer->y.kernel; y++)
        for (ptrdiff_t x = 0; x < layer->taps_across; x++)
            *taps++ = y * shape.y.tap_step * shape.row_bytes + x * shape.x.tap_step * shape.pixel_bytes;
    *taps = 0; // for kernels that take taps in pairs; its weights are 0

    const unsigned rounding = qs_round_to_nearest();
    run_items(&w, patch, input, out, begin, end);
    qs_restore_rounding(rounding);
    free(memory);
    return true;
}
