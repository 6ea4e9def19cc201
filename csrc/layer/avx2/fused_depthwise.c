// A depthwise kernel that goes from bytes to bytes, one panel of channels at a time.
//
// VPMADDWD wants two taps side by side in a lane. To pair them once for each input, and not once for each use, a patch
// holds rows 0 and 1 interleaved as words, then rows 2 and 3, and so on. An output row has a phase, which is 1 if its
// first input row is the second of a pair. A kernel of three rows then has these weights:
//
//              first pair   second pair
//   phase 0    (w0, w1)     (w2, 0)
//   phase 1    (0, w0)      (w1, w2)
#include "base/target.h"

#ifdef QS_X86_64
#include <immintrin.h>

QS_TARGET_BEGIN("avx2,fma")

#include "layer/layer.h"
#include "madd.h"

enum {
    CELL_BYTES = PANEL * 2 * sizeof(int16_t), // a pair of words for each channel of a panel: inputs, or weights
    PATCH_CELLS = 192,                        // A patch aims at this size, which leaves room in the L1 cache.
    PATCH_COLUMNS = 32,                       // It aims at this width, or more if there are few rows.
    MOST_TAPS = 128,
    PHASES = 2,
    TILE_PIXELS = 6,
};

// An output pixel: the offsets of its first cell in the patch, and of its bytes from those of the patch's first pixel.
typedef struct {
    ptrdiff_t cell, out;
} listed_pixel;

typedef struct {
    ptrdiff_t tap_count, taps[MOST_TAPS]; // the offsets of the cells that a pixel reads, from its first
    ptrdiff_t weights;                    // the offset of this phase's weights among those of a panel
} phase_plan;

// The stage's tables and the weights follow it in memory.
typedef struct {
    phase_plan phases[PHASES];
    ptrdiff_t panel_bytes;
    int32_t *tables;
    char *weights;
} prepared_depthwise;

// One panel of one patch.
typedef struct {
    const prepared_depthwise *prepared;
    const listed_pixel *pixels[PHASES];
    ptrdiff_t pixel_count[PHASES];
    const char *patch, *weights;
    const int32_t *tables;
    char *out;
    int halves;
} fused_work;

#include "fused-inl.h"

// ---- Planning ----

// Returns the input values along an axis that `outputs` outputs read.
static ptrdiff_t inputs_for(const qs_extent *axis, ptrdiff_t outputs) {
    return (outputs - 1) * axis->stride + axis->kernel;
}

static ptrdiff_t pairs_for(const qs_layer *layer, ptrdiff_t rows) { return ceil_div(inputs_for(&layer->y, rows), 2); }
static ptrdiff_t cells_across(const qs_layer *layer) { return inputs_for(&layer->x, layer->patch_columns); }
static ptrdiff_t patch_bytes(const qs_layer *layer) {
    return pairs_for(layer, layer->patch_rows) * cells_across(layer) * CELL_BYTES;
}

// With a stride of 2, every row has phase 0.
static int phase_count(const qs_layer *layer) { return layer->y.stride == 1 ? 2 : 1; }
static ptrdiff_t taps_in_phase(const qs_layer *layer, int phase) {
    return phase < phase_count(layer) ? ceil_div(phase + layer->y.kernel, 2) * layer->x.kernel : 0;
}

static ptrdiff_t panel_count(const qs_layer *layer) { return ceil_div(outputs_of(&layer->weights), PANEL); }
static ptrdiff_t panel_bytes(const qs_layer *layer) {
    return (taps_in_phase(layer, 0) + taps_in_phase(layer, 1)) * CELL_BYTES;
}

// With a larger stride or a dilation, most of a patch would never be read.
static bool is_dense(const qs_extent *axis) { return axis->stride <= 2 && (axis->dilation == 1 || axis->kernel == 1); }

static bool suits(const qs_layer *layer) {
    const qs_packed *weights = &layer->weights;
    const bool whole_vectors = weights->group_outputs == 1 && weights->groups % HALF_COLUMNS == 0;
    return whole_vectors && layer->in.channel == 1 && layer->padding_mode == QS_ZEROS && is_dense(&layer->y) &&
           is_dense(&layer->x) && terms_of(weights) <= MOST_TAPS;
}

// Returns the length of a part, if an axis is cut into equal parts that read about `inputs` values at most. A part is
// no shorter than the kernel, or its neighbours would copy most of its input again.
static ptrdiff_t part_length(const qs_extent *axis, ptrdiff_t inputs) {
    const ptrdiff_t most = max((inputs - axis->kernel) / axis->stride + 1, axis->kernel);
    return ceil_div(axis->output, ceil_div(axis->output, most));
}

// An item is one patch, with all channels.
static ptrdiff_t plan(qs_layer *layer) {
    if (!suits(layer)) return 0;
    const ptrdiff_t widest = max(PATCH_COLUMNS, PATCH_CELLS / pairs_for(layer, layer->y.output));
    layer->patch_columns = part_length(&layer->x, widest);
    layer->patch_rows = part_length(&layer->y, PATCH_CELLS / cells_across(layer) * 2);
    layer->patches_down = ceil_div(layer->y.output, layer->patch_rows);
    layer->patches_across = ceil_div(layer->x.output, layer->patch_columns);
    layer->items = layer->images * layer->patches_down * layer->patches_across;
    const ptrdiff_t list_bytes = layer->patch_rows * layer->patch_columns * sizeof(listed_pixel);
    layer->scratch_bytes = CACHE_LINE + patch_bytes(layer) + list_bytes;
    // The patch holds bytes as unsigned words, as that of the plain kernel does.
    qs_choose_input_form(layer);
    return sizeof(prepared_depthwise) + bias_bytes(layer) + CACHE_LINE + qs_fused_table_bytes(layer) +
           panel_count(layer) * panel_bytes(layer);
}

// Writes the cells of one panel's weights in one phase.
static void pair_weights(const qs_layer *layer, ptrdiff_t panel, int phase, int16_t *cells) {
    const qs_packed *packed = &layer->weights;
    const int16_t *weights = (const int16_t *)(packed->panels + panel * packed->panel_bytes);
    memset(cells, 0, taps_in_phase(layer, phase) * CELL_BYTES);
    for (ptrdiff_t y = 0; y < packed->height; y++)
        for (ptrdiff_t x = 0; x < packed->width; x++) {
            const ptrdiff_t tap = (phase + y) / 2 * packed->width + x, side = (phase + y) % 2;
            for (int lane = 0; lane < PANEL; lane++)
                cells[(tap * PANEL + lane) * 2 + side] = weights[(y * packed->width + x) * PANEL + lane];
        }
}

static void prepare(const qs_layer *planned, const int64_t *bias) {
    qs_layer layer = *planned; // the folded bias is needed only to fill the tables
    prepared_depthwise *prepared = layer.prepared;
    char *biases = (char *)(prepared + 1);
    prepared->tables = line_start(biases + bias_bytes(&layer));
    prepared->weights = (char *)prepared->tables + qs_fused_table_bytes(&layer);
    prepared->panel_bytes = panel_bytes(&layer);
    qs_fold_layer_bias(&layer, bias, biases);
    qs_fill_fused_tables(&layer, prepared->tables);
    for (int phase = 0; phase < phase_count(&layer); phase++) {
        phase_plan *own = &prepared->phases[phase];
        own->tap_count = taps_in_phase(&layer, phase);
        own->weights = phase * taps_in_phase(&layer, 0) * CELL_BYTES;
        for (ptrdiff_t tap = 0; tap < own->tap_count; tap++)
            own->taps[tap] = (tap / layer.x.kernel * cells_across(&layer) + tap % layer.x.kernel) * CELL_BYTES;
        for (ptrdiff_t panel = 0; panel < panel_count(&layer); panel++)
            pair_weights(&layer, panel, phase,
                         (int16_t *)(prepared->weights + panel * prepared->panel_bytes + own->weights));
    }
}

// ---- The patch ----

// The input that a patch shows. Its cells from `first` up to `end` in each row lie within the image's width.
typedef struct {
    ptrdiff_t top, left, pairs, cells, first, end;
} window;

static window window_of(const qs_layer *layer, qs_area area) {
    const ptrdiff_t left = area.left * layer->x.stride - layer->x.before, cells = inputs_for(&layer->x, area.columns);
    return (window){.top = area.top * layer->y.stride - layer->y.before,
                    .left = left,
                    .pairs = pairs_for(layer, area.rows),
                    .cells = cells,
                    .first = clamp(-left, 0, cells),
                    .end = clamp(layer->x.input - left, 0, cells)};
}

// The padding to the left and to the right is the same for every panel.
static void pad_sides(const qs_layer *layer, window view, char *patch) {
    const __m256i zero = each16((uint8_t)layer->zero_point ^ layer->conversion.flip);
    const ptrdiff_t row_bytes = cells_across(layer) * CELL_BYTES;
    for (ptrdiff_t cell = 0; cell < view.cells; cell++) {
        if (view.first <= cell && cell < view.end) continue;
        for (ptrdiff_t pair = 0; pair < view.pairs; pair++)
            FOR_EACH (half, 2)
                _mm256_store_si256((__m256i *)(patch + pair * row_bytes + cell * CELL_BYTES) + half, zero);
    }
}

// Pixel i of a row is at start + i * step.
typedef struct {
    const char *start;
    ptrdiff_t step;
} input_row;

// Interleaves one pixel of two rows. A vector's 128-bit halves cannot trade bytes cheaply, so both load all of them.
QS_INLINE void fill_cell(const char *upper, const char *lower, __m256i flip, char *cell, int halves) {
    FOR_EACH (half, halves) {
        int64_t above, below;
        memcpy(&above, upper + half * HALF_COLUMNS, sizeof above);
        memcpy(&below, lower + half * HALF_COLUMNS, sizeof below);
        const __m256i both = _mm256_blend_epi32(_mm256_set1_epi64x(above), _mm256_set1_epi64x(below), 0xCC);
        const __m256i as_pairs = _mm256_setr_epi8(0, -1, 8, -1, 1, -1, 9, -1, 2, -1, 10, -1, 3, -1, 11, -1, //
                                                  4, -1, 12, -1, 5, -1, 13, -1, 6, -1, 14, -1, 7, -1, 15, -1);
        _mm256_store_si256((__m256i *)cell + half, _mm256_shuffle_epi8(_mm256_xor_si256(both, flip), as_pairs));
    }
}

// `channels` points to the panel's first channel in the image's first pixel.
QS_INLINE void fill_patch(const qs_layer *layer, window view, const char *channels, char *patch, int halves) {
    const __m256i flip = _mm256_set1_epi8((char)layer->conversion.flip);
    const ptrdiff_t row_bytes = cells_across(layer) * CELL_BYTES, count = view.end - view.first;
    const ptrdiff_t height = layer->y.input;
    const qs_steps steps = layer->in;
    char padding[PANEL];
    memset(padding, layer->zero_point, sizeof padding);
    if (count <= 0) return;
    for (ptrdiff_t pair = 0; pair < view.pairs; pair++) {
        input_row rows[2];
        FOR_EACH (side, 2) {
            const ptrdiff_t y = view.top + 2 * pair + side;
            rows[side] = (input_row){padding, 0};
            if (0 <= y && y < height)
                rows[side] =
                    (input_row){channels + y * steps.row + (view.left + view.first) * steps.pixel, steps.pixel};
        }
        char *cells = patch + pair * row_bytes + view.first * CELL_BYTES;
        for (ptrdiff_t i = 0; i < count; i++)
            fill_cell(rows[0].start + i * rows[0].step, rows[1].start + i * rows[1].step, flip, cells + i * CELL_BYTES,
                      halves);
    }
}

// Lists the area's pixels of one phase, and returns their number.
static ptrdiff_t list_pixels(const qs_layer *layer, qs_area area, int phase, listed_pixel *pixels) {
    const ptrdiff_t row_bytes = cells_across(layer) * CELL_BYTES, cell_step = layer->x.stride * CELL_BYTES;
    const qs_steps out = layer->out;
    const int phases = phase_count(layer);
    ptrdiff_t count = 0;
    for (ptrdiff_t y = phase, pair = 0; y < area.rows; y += phases, pair++)
        for (ptrdiff_t x = 0; x < area.columns; x++)
            pixels[count++] = (listed_pixel){pair * row_bytes + x * cell_step, y * out.row + x * out.pixel};
    return count;
}

// ---- The sums ----

QS_INLINE void tile(qs_form form, const qs_ending *ending, const fused_work *work, const phase_plan *phase,
                    const channel_lanes *channels, const listed_pixel *pixels, int count, int halves) {
    tile_sums sums = start_from_bias(work->tables, count, halves);
    const __m256i *weights = (const __m256i *)(work->weights + phase->weights);
    const char *cells[TILE_PIXELS];
    FOR_EACH (i, count) cells[i] = work->patch + pixels[i].cell;
    const ptrdiff_t *tap = phase->taps;
    do {
        FOR_EACH (half, halves)
            FOR_EACH (i, count) {
                const __m256i x = _mm256_load_si256((const __m256i *)(cells[i] + *tap) + half);
                sums.v[i][half] = add_products(sums.v[i][half], x, weights[half]);
            }
        weights += CELL_BYTES / sizeof *weights;
    } while (++tap != phase->taps + phase->tap_count);
    char *out[TILE_PIXELS];
    FOR_EACH (i, count) out[i] = work->out + pixels[i].out;
    finish_tile(form, ending, channels, &sums, out, count, halves);
}

QS_INLINE void run_panel(qs_form form, const qs_ending *ending, const fused_work *work, int halves) {
    const channel_lanes channels = channels_of(work->tables, halves);
    QS_VECTORISE
    for (int index = 0; index < PHASES; index++) {
        const phase_plan *phase = &work->prepared->phases[index];
        const listed_pixel *next = work->pixels[index], *end = next + work->pixel_count[index];
        for (; end - next >= TILE_PIXELS; next += TILE_PIXELS)
            tile(form, ending, work, phase, &channels, next, TILE_PIXELS, halves);
        QS_VECTORISE
        for (; next < end; next++) tile(form, ending, work, phase, &channels, next, 1, halves);
    }
}

QS_INLINE void run_form(qs_form form, const qs_ending *ending, const fused_work *work) {
    if (work->halves == 2)
        run_panel(form, ending, work, 2);
    else
        run_panel(form, ending, work, 1);
}

// ---- A call ----

static void run_area(const qs_layer *layer, char *patch, const char *image, qs_area area, char *out) {
    const prepared_depthwise *prepared = layer->prepared;
    const window view = window_of(layer, area);
    fused_work work = {prepared, .patch = patch};
    listed_pixel *list = (listed_pixel *)(patch + patch_bytes(layer));
    for (int phase = 0; phase < PHASES; phase++) {
        work.pixels[phase] = list;
        if (phase < phase_count(layer)) work.pixel_count[phase] = list_pixels(layer, area, phase, list);
        list += work.pixel_count[phase];
    }
    pad_sides(layer, view, patch);
    compiled_form *const run_panel_of_patch = form_for(layer->stage);
    const ptrdiff_t channels = outputs_of(&layer->weights);
    for (ptrdiff_t panel = 0; panel * PANEL < channels; panel++) {
        const ptrdiff_t first = panel * PANEL;
        work.halves = first + PANEL <= channels ? 2 : 1;
        work.weights = prepared->weights + panel * prepared->panel_bytes;
        work.tables = prepared->tables + TABLES_PER_PANEL * first;
        work.out = out + first;
        if (work.halves == 2)
            fill_patch(layer, view, image + first, patch, 2);
        else
            fill_patch(layer, view, image + first, patch, 1);
        run_panel_of_patch(layer->stage, &work);
    }
}

static void run(const qs_layer *layer, void *scratch, const char *input, char *out, ptrdiff_t begin, ptrdiff_t end) {
    for (ptrdiff_t item = begin; item < end; item++) {
        const ptrdiff_t band = item / layer->patches_across, image = band / layer->patches_down;
        const ptrdiff_t top = band % layer->patches_down * layer->patch_rows;
        const ptrdiff_t left = item % layer->patches_across * layer->patch_columns;
        const qs_area area = {top, left, min(layer->patch_rows, layer->y.output - top),
                              min(layer->patch_columns, layer->x.output - left)};
        char *first_out = out + image * layer->out.image + top * layer->out.row + left * layer->out.pixel;
        run_area(layer, line_start(scratch), input + image * layer->in.image, area, first_out);
    }
}

const qs_fused_depthwise qs_avx2_fused_depthwise = {plan, prepare, run};

QS_TARGET_END
#endif
