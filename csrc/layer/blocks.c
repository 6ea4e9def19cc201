// Multiplies a patch by a slab, one block at a time. A block is small enough that its sums are still in the L1 cache
// when the output stage reads them.
#include "layer/layer.h"

// A sum of this many products of a byte and a weight minus its zero point stays under 2^30. That leaves room for the
// estimate that join_planes makes.
enum { SAFE_TERMS = 16000 };

// Multiplies the product's rows by some columns of one group. The product comes with the weights and the input of the
// first group, and is returned as the kernel saw it.
static qs_product multiply(const qs_layer *layer, qs_product product, ptrdiff_t group, qs_columns columns) {
    const qs_packed *weights = &layer->weights;
    QS_ASSERT(columns.first % PANEL == 0 && columns.end - columns.first <= product.acc_step);
    QS_ASSERT(product.rows * product.acc_step <= BLOCK_SIZE);
    product.weights += (group * weights->group_panels + columns.first / PANEL) * weights->panel_bytes;
    const ptrdiff_t first_input = weights->depthwise ? columns.first : group * weights->group_inputs;
    product.input += first_input * value_bytes(layer);
    product.columns = columns.end - columns.first;
    qs_multiply *kernel = weights->depthwise ? weights->backend->depthwise : weights->backend->matrix;
    kernel(&product);
    return product;
}

// ---- Weight zero points ----
//   sum(x * (w - zw)) = sum(x * w) - zw * sum(x)
// The kernel computes sum(x * w), and its product with the sum column gives sum(x).

// Removes the product's last column, which must be the sum column, and stores it in `row_sums`.
static void take_row_sums(qs_product *product, int32_t *row_sums) {
    product->columns--;
    for (ptrdiff_t row = 0; row < product->rows; row++)
        row_sums[row] = product->acc[row * product->acc_step + product->columns];
}

static void find_row_sums(const qs_layer *layer, const qs_product *rows, ptrdiff_t group, int32_t *row_sums) {
    const ptrdiff_t column = sum_column(&layer->weights), panel_start = column - column % PANEL;
    qs_product product = multiply(layer, *rows, group, (qs_columns){panel_start, column + 1});
    take_row_sums(&product, row_sums);
}

static void subtract_zero_points(const qs_packed *weights, const qs_product *product, const int32_t *row_sums,
                                 ptrdiff_t channel) {
    if (has_sum_column(weights)) weights->backend->loops->subtract(product, row_sums, weights->zero_points + channel);
}

// ---- Sums that may overflow int32. They are rare, so this code is simple, not fast ----

static void add_stretch(qs_worker *worker, const qs_product *stretch, ptrdiff_t group, qs_columns columns,
                        qs_place place) {
    const qs_layer *layer = worker->layer;
    int32_t row_sums[BLOCK_ROWS];
    if (has_sum_column(&layer->weights)) find_row_sums(layer, stretch, group, row_sums);
    const qs_product part = multiply(layer, *stretch, group, columns);
    subtract_zero_points(&layer->weights, &part, row_sums, place.channel);
    for (ptrdiff_t row = 0; row < part.rows; row++) {
        int64_t *exact = worker->wide_acc + row / layer->planes * part.acc_step;
        const int64_t worth = row % layer->planes ? 256 : 1; // the second plane holds the high bytes
        for (ptrdiff_t i = 0; i < part.columns; i++) exact[i] += worth * part.acc[row * part.acc_step + i];
    }
}

// Computes a block in int64. It cuts each sum into stretches that are too short to overflow the kernel's int32.
static void run_block_in_int64(qs_worker *worker, const qs_product *rows, ptrdiff_t group, qs_columns columns,
                               qs_place place) {
    const qs_packed *weights = &worker->layer->weights;
    const qs_product sums = {.acc = rows->acc,
                             .rows = rows->rows / worker->layer->planes,
                             .columns = columns.end - columns.first,
                             .acc_step = rows->acc_step};
    for (ptrdiff_t row = 0; row < sums.rows; row++)
        for (ptrdiff_t i = 0; i < sums.columns; i++)
            worker->wide_acc[row * sums.acc_step + i] =
                -extra_zero_point(worker, place.row + row) * weights->sums[place.channel + i];

    const ptrdiff_t taps_at_once = max(SAFE_TERMS / max(rows->run, 1), 1);
    for (ptrdiff_t tap = 0; tap < rows->tap_count; tap += taps_at_once)
        for (ptrdiff_t term = 0; term < rows->run; term += SAFE_TERMS) {
            qs_product stretch = *rows;
            stretch.taps += tap;
            stretch.tap_count = min(taps_at_once, rows->tap_count - tap);
            stretch.input += term * value_bytes(worker->layer);
            stretch.run = min(SAFE_TERMS, rows->run - term);
            stretch.weights += (tap * rows->run + term) * PANEL * weight_bytes(weights);
            add_stretch(worker, &stretch, group, columns, place);
        }

    for (ptrdiff_t row = 0; row < sums.rows; row++)
        for (ptrdiff_t i = row * sums.acc_step; i < row * sums.acc_step + sums.columns; i++)
            sums.acc[i] = wrap(worker->wide_acc[i]);
    qs_finish_block(worker, &sums, worker->wide_acc, place);
}

// ---- Sums in int32 ----

// Returns whether int32 is worth trying. With two planes, join_planes still checks each block.
static bool may_fit(const qs_worker *worker) {
    const qs_layer *layer = worker->layer;
    if (!layer->wide) return true;
    if (worker->rows.zero_points) return false;
    return layer->planes == 1 ? layer->always_fits : terms_of(&layer->weights) <= SAFE_TERMS;
}

// Returns false, and writes no output, if a sum may have overflowed.
static bool finish_wrapped(qs_worker *worker, qs_product sums, qs_place place) {
    const qs_layer *layer = worker->layer;
    const qs_row_loops *loops = layer->weights.backend->loops;
    subtract_zero_points(&layer->weights, &sums, worker->row_sums, place.channel);
    if (layer->planes == 2) {
        if (!loops->join_planes(&sums, layer->high_bias + place.channel) && layer->wide) return false;
        sums.rows /= 2;
        sums.acc_step *= 2;
    }
    if (worker->rows.zero_points) {
        int32_t extra[BLOCK_ROWS];
        for (ptrdiff_t row = 0; row < sums.rows; row++) extra[row] = extra_zero_point(worker, place.row + row);
        loops->subtract(&sums, extra, layer->weights.wrapped_sums + place.channel);
    }
    qs_finish_block(worker, &sums, NULL, place);
    return true;
}

// Prefetches the block's outputs before it is multiplied. Otherwise the stage would wait for each cache line.
static void fetch_outputs(const qs_layer *layer, ptrdiff_t rows, ptrdiff_t columns, qs_place place) {
    const ptrdiff_t size = out_size_of(layer), step = layer->joined_pixels * layer->out.pixel * size;
    if (layer->out.channel != 1 || step < CACHE_LINE) return;
    for (ptrdiff_t at = place.channel * size; at < (place.channel + columns) * size; at += CACHE_LINE)
        for (ptrdiff_t row = 0; row < rows; row++) prefetch(place.out, row * step + at);
}

// Computes a block in int32, and returns false if it must be computed again in int64. With `with_sum_column`, the same
// call of the kernel also finds the worker's row sums.
static bool run_block_in_int32(qs_worker *worker, const qs_product *rows, ptrdiff_t group, qs_columns columns,
                               qs_place place, bool with_sum_column) {
    const qs_layer *layer = worker->layer;
    fetch_outputs(layer, rows->rows / layer->planes, columns.end - columns.first, place);
    if (with_sum_column) columns.end++;
    qs_product sums = multiply(layer, *rows, group, columns);
    if (with_sum_column) take_row_sums(&sums, worker->row_sums);
    return finish_wrapped(worker, sums, place);
}

// ---- From rows and a slab to blocks ----

static ptrdiff_t last_block_start(qs_columns slab, ptrdiff_t width) {
    return slab.first + (slab.end - slab.first - 1) / width * width;
}

// The sum column costs nothing if it lies in the unused lanes of the slab's last panel.
static bool last_panel_has_sum_column(const qs_packed *weights, qs_columns slab) {
    return slab.end == sum_column(weights) && slab.end % PANEL != 0;
}

// Every block needs the row sums, and the slab's last block may give them for free. So the blocks run from last to
// first.
static void run_blocks(qs_worker *worker, const qs_product *rows, ptrdiff_t group, qs_columns slab, qs_place place) {
    const qs_packed *weights = &worker->layer->weights;
    const ptrdiff_t width = rows->acc_step;
    const bool try_int32 = may_fit(worker);
    bool lacks_row_sums = try_int32 && has_sum_column(weights);
    if (lacks_row_sums && !last_panel_has_sum_column(weights, slab)) {
        find_row_sums(worker->layer, rows, group, worker->row_sums);
        lacks_row_sums = false;
    }
    for (ptrdiff_t first = last_block_start(slab, width); first >= slab.first; first -= width) {
        const qs_columns columns = {first, min(first + width, slab.end)};
        place.channel = group * weights->group_outputs + first;
        const bool done = try_int32 && run_block_in_int32(worker, rows, group, columns, place, lacks_row_sums);
        if (!done) run_block_in_int64(worker, rows, group, columns, place);
        lacks_row_sums = false;
    }
}

// A block is BLOCK_COLUMNS wide, or wider if there are too few rows to fill it.
static ptrdiff_t block_width(qs_columns slab, ptrdiff_t rows) {
    const ptrdiff_t widest = max(BLOCK_SIZE / BLOCK_COLUMNS / rows, 1) * BLOCK_COLUMNS;
    return min(round_up(slab.end - slab.first, PANEL), widest);
}

// A block takes all `count` pixels if they fit. Otherwise it takes whole tiles, since smaller tiles are slower.
static ptrdiff_t block_pixels(ptrdiff_t width, ptrdiff_t count, ptrdiff_t planes) {
    const ptrdiff_t most_rows = BLOCK_SIZE / width;
    return count * planes <= most_rows ? count : (most_rows - most_rows % WHOLE_TILES) / planes;
}

void qs_run_line(qs_worker *worker, ptrdiff_t pixel, ptrdiff_t count, qs_columns slab, qs_place place) {
    QS_ASSERT(count > 0 && slab.first < slab.end);
    const qs_layer *layer = worker->layer;
    const ptrdiff_t planes = layer->planes;
    qs_product rows = worker->whole;
    rows.acc_step = block_width(slab, count * planes);
    const ptrdiff_t most = block_pixels(rows.acc_step, count, planes);
    for (ptrdiff_t done = 0; done < count; done += most) {
        rows.pixels = worker->whole.pixels + (pixel + done) * planes;
        rows.rows = min(most, count - done) * planes;
        const ptrdiff_t out_offset = done * layer->joined_pixels * layer->out.pixel * out_size_of(layer);
        const qs_place first = {.row = place.row + done, .out = place.out + out_offset};
        for (ptrdiff_t group = 0; group < groups_of(&layer->weights); group++)
            run_blocks(worker, &rows, group, slab, first);
    }
}
