#include "layer/patch.h"

#include "layer/convert.h"

enum { PADDING = -1 };

static ptrdiff_t cells_for(const qs_extent *extent, ptrdiff_t output_step, ptrdiff_t tap_step, ptrdiff_t outputs) {
    return (outputs - 1) * output_step + (extent->kernel - 1) * tap_step + 1;
}

// A plain stretch may be `waste` times as long as the cells that are read.
static qs_patch_axis shape_axis(const qs_extent *extent, ptrdiff_t outputs, int waste) {
    const ptrdiff_t plain = cells_for(extent, extent->stride, extent->dilation, outputs);
    if (plain <= (int64_t)waste * outputs * extent->kernel)
        return (qs_patch_axis){true, extent->stride, extent->dilation, plain};
    return (qs_patch_axis){false, extent->kernel, 1, outputs * extent->kernel};
}

// A depthwise patch repeats each channel for each of its outputs.
static ptrdiff_t copies_of(const qs_packed *weights) { return weights->depthwise ? weights->group_outputs : 1; }
static ptrdiff_t inputs_of(const qs_packed *weights) { return weights->groups * weights->group_inputs; }

qs_patch_shape qs_shape_patch(const qs_layer *layer, ptrdiff_t rows, ptrdiff_t columns) {
    // Every other small pixel of a row is copied quicker with its neighbours than alone.
    const int waste = inputs_of(&layer->weights) <= CACHE_LINE ? 2 : 1;
    qs_patch_shape shape = {.y = shape_axis(&layer->y, rows, 1), .x = shape_axis(&layer->x, columns, waste)};
    shape.pixel_bytes = inputs_of(&layer->weights) * copies_of(&layer->weights) * value_bytes(layer);
    const int64_t row_bytes = (int64_t)shape.x.cells * shape.pixel_bytes;
    shape.row_bytes = (ptrdiff_t)row_bytes;
    shape.plane_bytes = shape.y.cells * row_bytes;
    return shape;
}

// The input index that a cell shows, when the patch starts at output `first`. Python bounds a reflection.
QS_INLINE ptrdiff_t source_of(qs_padding_mode mode, const qs_extent *extent, const qs_patch_axis *axis, ptrdiff_t first,
                              ptrdiff_t cell) {
    const ptrdiff_t within =
        axis->plain ? cell : cell / extent->kernel * extent->stride + cell % extent->kernel * extent->dilation;
    const ptrdiff_t i = first * extent->stride - extent->before + within, size = extent->input;
    if (0 <= i && i < size) return i;
    switch (mode) {
    case QS_CIRCULAR: return (i % size + size) % size;
    case QS_REFLECT: return i < 0 ? -i : 2 * (size - 1) - i;
    case QS_REPLICATE: return i < 0 ? 0 : size - 1;
    case QS_ZEROS: break;
    }
    return PADDING;
}

// Returns two bytes of padding.
static uint16_t padding_of(const qs_layer *layer, qs_conversion how) {
    const uint16_t zero = converted(how, (uint16_t)layer->zero_point);
    return how.to_words ? zero : (uint16_t)(zero * 0x101);
}

// Copies `pixels` pixels, which follow one another in memory if there are several.
static void copy_pixels(const qs_layer *layer, qs_conversion how, char *to, const char *from, ptrdiff_t pixels) {
    const qs_packed *weights = &layer->weights;
    const ptrdiff_t count = pixels * inputs_of(weights), copies = copies_of(weights), step = layer->in.channel;
    if (step == 1 && copies == 1)
        weights->backend->loops->convert(to, from, count, how);
    else
        for (ptrdiff_t copy = 0; copy < copies; copy++)
            for (ptrdiff_t i = 0; i < count; i++)
                put(how, to, i * copies + copy, converted(how, get(how, from, i * step)));
}

// Cells of a patch's row that are all padding, or that show pixels which follow one another in memory.
typedef struct {
    ptrdiff_t source, cells;
} stretch;

// The longest that is quick to find from `cell` on, short of `end`.
static stretch stretch_at(const qs_layer *layer, const qs_patch_axis *axis, qs_area area, ptrdiff_t cell,
                          ptrdiff_t end) {
    const qs_extent *x = &layer->x;
    const ptrdiff_t source = source_of(layer->padding_mode, x, axis, area.left, cell);
    const ptrdiff_t column = area.left * x->stride - x->before + cell;
    if (!axis->plain) return (stretch){source, 1};
    if (source == PADDING) return (stretch){PADDING, column < 0 ? min(-column, end - cell) : end - cell};
    const bool adjacent = source == column && layer->in.pixel == inputs_of(&layer->weights) * layer->in.channel;
    return (stretch){source, adjacent ? min(x->input - source, end - cell) : 1};
}

static void fill_plane(const qs_layer *layer, const qs_patch_shape *shape, qs_conversion how, const char *image,
                       qs_area area, char *plane) {
    const ptrdiff_t rows = cells_for(&layer->y, shape->y.output_step, shape->y.tap_step, area.rows);
    const ptrdiff_t cells = cells_for(&layer->x, shape->x.output_step, shape->x.tap_step, area.columns);
    const ptrdiff_t size = size_of(layer->input_dtype);
    for (ptrdiff_t cell = 0; cell < cells;) {
        const stretch next = stretch_at(layer, &shape->x, area, cell, cells);
        for (ptrdiff_t row = 0; row < rows; row++) {
            const ptrdiff_t source_row = source_of(layer->padding_mode, &layer->y, &shape->y, area.top, row);
            char *to = plane + row * shape->row_bytes + cell * shape->pixel_bytes;
            if (source_row == PADDING || next.source == PADDING)
                layer->weights.backend->loops->fill(to, padding_of(layer, how), next.cells * shape->pixel_bytes);
            else
                copy_pixels(layer, how, to, image + (source_row * layer->in.row + next.source * layer->in.pixel) * size,
                            next.cells);
        }
        cell += next.cells;
    }
}

// Repeats two bytes from `to` up to `end`, and up to 15 bytes beyond it.
QS_INLINE void pad_roughly(char *to, const char *end, uint16_t value) {
    typedef uint16_t words __attribute__((vector_size(16)));
    const words values = (words){0} + value;
    QS_VECTORISE
    for (; to < end; to += sizeof values) memcpy(to, &values, sizeof values);
}

// Tells whether each row of the patch is padding around one piece of memory, as in most models.
static bool has_whole_rows(const qs_layer *layer, const qs_patch_shape *shape) {
    const qs_packed *weights = &layer->weights;
    const bool adjacent = layer->in.channel == 1 && layer->in.pixel == inputs_of(weights) && copies_of(weights) == 1;
    return adjacent && shape->y.plain && shape->x.plain && layer->padding_mode == QS_ZEROS;
}

// Does the work of fill_plane with one copy for each row. It goes forward, so each copy overwrites the excess padding.
static void fill_whole_rows(const qs_layer *layer, const qs_patch_shape *shape, qs_conversion how, const char *image,
                            qs_area area, char *plane) {
    const qs_extent x = layer->x, y = layer->y;
    const ptrdiff_t top = area.top * y.stride - y.before, left = area.left * x.stride - x.before;
    const ptrdiff_t rows = cells_for(&y, y.stride, y.dilation, area.rows);
    const ptrdiff_t first = max(left, 0), end = min(left + cells_for(&x, x.stride, x.dilation, area.columns), x.input);
    const ptrdiff_t size = size_of(layer->input_dtype), row_bytes = shape->row_bytes, row_step = layer->in.row * size;
    const ptrdiff_t values = (end - first) * layer->in.pixel, bytes = (end - first) * shape->pixel_bytes;
    const ptrdiff_t indent = (first - left) * shape->pixel_bytes, skipped = first * layer->in.pixel * size;
    const bool is_plain_copy = !how.flip && !how.from_words && !how.to_words;
    const uint16_t padding = padding_of(layer, how);
    char *filled = plane;
    for (ptrdiff_t row = max(top, 0); row < min(top + rows, y.input) && first < end; row++) {
        char *to = plane + (row - top) * row_bytes + indent;
        const char *from = image + row * row_step + skipped;
        pad_roughly(filled, to, padding);
        if (is_plain_copy)
            memcpy(to, from, bytes);
        else
            layer->weights.backend->loops->convert(to, from, values, how);
        filled = to + bytes;
    }
    pad_roughly(filled, plane + rows * row_bytes, padding);
}

void qs_fill_patch(const qs_layer *layer, const qs_patch_shape *shape, const char *image, qs_area area, char *patch) {
    if (shape->pixel_bytes == 0) return;
    qs_conversion how = layer->conversion;
    for (int plane = 0; plane < layer->planes; plane++) {
        how.shift = (uint16_t)(8 * plane);
        if (has_whole_rows(layer, shape))
            fill_whole_rows(layer, shape, how, image, area, patch + plane * shape->plane_bytes);
        else
            fill_plane(layer, shape, how, image, area, patch + plane * shape->plane_bytes);
    }
}
