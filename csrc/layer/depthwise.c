// Plans a fused depthwise layer, cuts it into bands, and computes the channels that whole vectors leave over.
#include "layer/depthwise.h"

#include "stage/scalar.h"

enum {
    BAND_BYTES = 16384,    // A band reads about this much input. It stays in the L1 cache from one vector to the next.
    BAND_ROW_BYTES = 8192, // A longer row is cut into several bands,
    COLUMN_GROUP = 12,     // at a multiple of this many pixels, which every loop's step divides.
    ROW_GROUP = 2,         // Likewise for rows.
    MOST_TAPS = 1024,      // These two keep a band's lists short.
    MOST_STRIDE = 8,
};

// The panels, the weights of the left-over and the row of padding follow this in memory.
typedef struct {
    qs_depthwise_plan plan;
    qs_depthwise_loops loops;
    int8_t *left_over_weights; // [channel][tap]
} prepared_layer;

// Returns a weight less its zero point. Here taps are numbered down each kernel column, unlike the packed weights.
QS_INLINE int16_t weight_at(const qs_packed *weights, ptrdiff_t output, ptrdiff_t tap) {
    const int16_t *panel = (const int16_t *)(weights->panels + output / PANEL * weights->panel_bytes);
    const ptrdiff_t y = tap % weights->height, x = tap / weights->height;
    return panel[(y * weights->width + x) * PANEL + output % PANEL];
}

// ---- The plan ----

static bool has_plain_geometry(const qs_layer *layer) {
    const qs_extent *y = &layer->y, *x = &layer->x;
    const ptrdiff_t channels = layer->weights.groups;
    const bool dense_input = layer->in.channel == 1 && (x->input == 1 || layer->in.pixel == channels);
    const bool dense_output = x->output == 1 || layer->out.pixel == channels;
    const bool plain_window = y->dilation == 1 && x->dilation == 1 && layer->padding_mode == QS_ZEROS;
    const bool small_window = taps_of(&layer->weights) <= MOST_TAPS && max(y->stride, x->stride) <= MOST_STRIDE;
    return dense_input && dense_output && plain_window && small_window && layer->weights.group_outputs == 1;
}

static bool weights_fit(const qs_depthwise_loops *loops, const qs_packed *weights) {
    for (ptrdiff_t tap = 0; tap < taps_of(weights); tap++) {
        const bool ends_pair = loops->adds_pairs_in_int16 && tap % 2;
        for (ptrdiff_t output = 0; output < weights->groups; output++) {
            const int16_t weight = weight_at(weights, output, tap);
            if (weight < INT8_MIN || weight > INT8_MAX) return false;
            if (ends_pair && weight == INT8_MIN && weight_at(weights, output, tap - 1) == INT8_MIN) return false;
        }
    }
    return true;
}

// The loops run along rows, so an image that is one dense column is taken as one row.
static bool is_one_column(const qs_layer *layer) {
    const ptrdiff_t channels = layer->weights.groups;
    const bool dense = layer->in.row == channels && (layer->y.output == 1 || layer->out.row == channels);
    return dense && layer->x.input == 1 && layer->x.output == 1 && layer->x.kernel == 1 && layer->x.before == 0;
}

// A window gains nothing from sliding along a single output column.
static bool can_slide(const qs_extent *y, const qs_extent *x) {
    const bool has_stride = (y->stride == x->stride || y->output == 1) && x->stride <= 2;
    return y->kernel == 3 && x->kernel == 3 && has_stride && x->before + x->stride <= 3 && x->output > 1;
}

// Two passes join neighbouring pixels, and so fill their vectors however few the channels are. They are quicker unless
// the scalar left-over is a small share, and unless a list of taps serves enough channels to repay its making.
static bool has_enough_channels(const qs_depthwise_loops *loops, const qs_layer *layer) {
    enum { LISTED_CHANNELS_PER_LEFT_OVER = 128, FEWEST_FOR_UNSHARED_TAPS = 32 };
    const ptrdiff_t channels = layer->weights.groups, left_over = channels % DEPTHWISE_VECTOR;
    if (can_slide(&layer->y, &layer->x)) return channels >= left_over * loops->sliding_channels_per_left_over;
    const bool neighbours_share_taps = is_one_column(layer) || min(layer->x.kernel, layer->x.output) > 1;
    if (!neighbours_share_taps && channels < FEWEST_FOR_UNSHARED_TAPS) return false;
    return channels >= max(loops->fewest_listed_channels, left_over * LISTED_CHANNELS_PER_LEFT_OVER);
}

static bool accepts(const qs_depthwise_loops *loops, const qs_layer *layer) {
    if (layer->stage->offset || !has_plain_geometry(layer) || !has_enough_channels(loops, layer)) return false;
    return weights_fit(loops, &layer->weights);
}

// Returns the input values along one axis that `outputs` neighbours read.
static ptrdiff_t reach(const qs_extent *extent, ptrdiff_t outputs) {
    return (outputs - 1) * extent->stride + extent->kernel;
}

// Returns the length of a band along an axis: the axis is cut evenly into parts of about `wanted`, in whole groups.
static ptrdiff_t band_length(const qs_extent *extent, ptrdiff_t wanted, ptrdiff_t group) {
    const ptrdiff_t parts = ceil_div(extent->output, max(wanted, group));
    return min(round_up(ceil_div(extent->output, parts), group), extent->output);
}

static ptrdiff_t left_over_of(const qs_depthwise_plan *plan) { return plan->channels - plan->vector_channels; }
static bool lists_pixels(const qs_depthwise_plan *plan) { return !plan->slides || left_over_of(plan); }

static bool has_column_groups(const qs_depthwise_loops *loops, const qs_depthwise_plan *plan) {
    return plan->slides && loops->depth == 4;
}

// Returns all of the plan but its addresses.
static qs_depthwise_plan plan_of(const qs_depthwise_loops *loops, const qs_layer *layer) {
    const bool turned = is_one_column(layer);
    const ptrdiff_t channels = layer->weights.groups;
    qs_depthwise_plan plan = {.ending = ending_of(layer->stage),
                              .y = turned ? layer->x : layer->y,
                              .x = turned ? layer->y : layer->x,
                              .in_row = layer->in.row,
                              .out_row = layer->out.row,
                              .channels = channels,
                              .vector_channels = channels - channels % DEPTHWISE_VECTOR,
                              .input_flip = layer->input_dtype == QS_UINT8 ? INT8_MIN : 0};
    plan.slides = can_slide(&plan.y, &plan.x);
    const ptrdiff_t list_bytes = lists_pixels(&plan) ? plan.y.kernel * sizeof(const int8_t *) : 0;
    const ptrdiff_t column_bytes = plan.x.stride * (channels + list_bytes);
    plan.band_columns = band_length(&plan.x, BAND_ROW_BYTES / column_bytes, COLUMN_GROUP);
    plan.band_rows = band_length(&plan.y, BAND_BYTES / column_bytes / plan.band_columns / plan.y.stride, ROW_GROUP);
    plan.bands_down = ceil_div(plan.y.output, plan.band_rows);
    plan.bands_across = ceil_div(plan.x.output, plan.band_columns);
    plan.tap_count = round_up(taps_of(&layer->weights), loops->taps_at_once);
    const ptrdiff_t weight_count = has_column_groups(loops, &plan) ? 2 * 3 * loops->depth : plan.tap_count;
    plan.panel_bytes = sizeof(qs_depthwise_panel) + PANEL * weight_count;
    return plan;
}

static ptrdiff_t all_panel_bytes(const qs_depthwise_plan *plan) {
    return ceil_div(plan->channels, PANEL) * plan->panel_bytes;
}

static ptrdiff_t padding_bytes(const qs_depthwise_plan *plan) {
    return reach(&plan->x, plan->band_columns) * plan->channels;
}

// One more row follows those that a band needs, for loops that take output rows in pairs.
static ptrdiff_t listed_rows(const qs_depthwise_plan *plan, ptrdiff_t rows) { return reach(&plan->y, rows) + 1; }

ptrdiff_t qs_plan_depthwise(const qs_depthwise_loops *loops, qs_layer *layer) {
    if (!accepts(loops, layer)) return 0;
    const qs_depthwise_plan plan = plan_of(loops, layer);
    layer->items = layer->images * plan.bands_down * plan.bands_across;
    layer->scratch_bytes = listed_rows(&plan, plan.band_rows) * sizeof(const int8_t *);
    if (lists_pixels(&plan)) {
        const ptrdiff_t taps = plan.band_rows * reach(&plan.x, plan.band_columns) * plan.y.kernel + loops->taps_at_once;
        layer->scratch_bytes += plan.band_rows * plan.band_columns * sizeof(qs_depthwise_pixel);
        layer->scratch_bytes += taps * sizeof(const int8_t *);
    }
    const ptrdiff_t left_over_bytes = left_over_of(&plan) * taps_of(&layer->weights);
    return sizeof(prepared_layer) + CACHE_LINE + all_panel_bytes(&plan) + left_over_bytes + padding_bytes(&plan);
}

// sum((x - z) * w) = sum(x * w) - z * sum(w), where x and z are signed, and the last term joins the bias.
static void prepare_channel(const prepared_layer *prepared, const qs_layer *layer, ptrdiff_t output, int64_t bias,
                            qs_depthwise_panel *panel) {
    const qs_depthwise_plan *plan = &prepared->plan;
    const ptrdiff_t lane = output % PANEL, depth = prepared->loops.depth;
    const int64_t zero_point = layer->zero_point + plan->input_flip;
    panel->bias[lane] = wrap(wrap(bias) - zero_point * layer->weights.sums[output]);

    const qs_stage *stage = layer->stage;
    const channel own = channel_at(stage->rule, stage->parameters, stage->channels > 1 ? output : 0);
    if (has_scale32(stage->rule))
        panel->scale32[lane] = own.scale32;
    else
        panel->multiplier[lane] = own.multiplier;
    panel->shift[lane] = own.shift;

    const ptrdiff_t taps = taps_of(&layer->weights), group_bytes = PANEL * depth;
    int8_t *cell = panel->weights + lane * depth;
    for (ptrdiff_t tap = 0; tap < taps; tap++) {
        const int8_t weight = (int8_t)weight_at(&layer->weights, output, tap);
        if (output >= plan->vector_channels) {
            prepared->left_over_weights[(output - plan->vector_channels) * taps + tap] = weight;
        } else if (has_column_groups(&prepared->loops, plan)) {
            cell[tap / 3 * group_bytes + tap % 3] = weight;
            cell[(3 + tap / 3) * group_bytes + tap % 3 + 1] = weight;
        } else {
            cell[tap / depth * group_bytes + tap % depth] = weight;
        }
    }
}

void qs_prepare_depthwise(const qs_depthwise_loops *loops, const qs_layer *layer, const int64_t *bias) {
    prepared_layer *prepared = layer->prepared;
    *prepared = (prepared_layer){.plan = plan_of(loops, layer), .loops = *loops};
    qs_depthwise_plan *plan = &prepared->plan;
    char *panels = line_start(prepared + 1);
    plan->panels = memset(panels, 0, all_panel_bytes(plan));
    prepared->left_over_weights = (int8_t *)panels + all_panel_bytes(plan);
    int8_t *padding = prepared->left_over_weights + left_over_of(plan) * taps_of(&layer->weights);
    plan->padding = memset(padding, layer->zero_point, padding_bytes(plan));
    for (ptrdiff_t output = 0; output < plan->channels; output++)
        prepare_channel(prepared, layer, output, bias ? bias[output] : 0,
                        (qs_depthwise_panel *)(panels + output / PANEL * plan->panel_bytes));
}

// ---- A call ----

// Computes the last channels of the pixels one at a time. `rule` is a constant.
QS_INLINE void finish_left_over(qs_rule rule, const qs_layer *layer, const qs_depthwise_pixel *pixels,
                                ptrdiff_t count) {
    const prepared_layer *prepared = layer->prepared;
    const qs_depthwise_plan plan = prepared->plan;
    const qs_stage stage = *layer->stage;
    const ptrdiff_t taps = taps_of(&layer->weights);
    const int8_t *weights = prepared->left_over_weights;
    for (ptrdiff_t output = plan.vector_channels; output < plan.channels; output++, weights += taps) {
        channel own = channel_at(rule, stage.parameters, stage.channels > 1 ? output : 0);
        own.bias = panel_of(&plan, output)->bias[output % PANEL];
        for (const qs_depthwise_pixel *pixel = pixels; pixel < pixels + count; pixel++) {
            int32_t sum = 0;
            for (ptrdiff_t tap = 0; tap < taps; tap++)
                sum += (pixel->taps[tap][output] ^ plan.input_flip) * weights[tap];
            store_one(QS_INT8, pixel->out, output, finish_one(rule, QS_QUICK, &stage, sum, own));
        }
    }
}

QS_NOINLINE void run_left_over(const qs_layer *layer, const qs_depthwise_pixel *pixels, ptrdiff_t count) {
    switch (layer->stage->rule) {
    case QS_DOUBLE: finish_left_over(QS_DOUBLE, layer, pixels, count); break;
    case QS_DOUBLE_UP: finish_left_over(QS_DOUBLE_UP, layer, pixels, count); break;
    case QS_SINGLE: finish_left_over(QS_SINGLE, layer, pixels, count); break;
    default: QS_ASSERT(layer->stage->rule == QS_F32); finish_left_over(QS_F32, layer, pixels, count);
    }
}

// Lists a band's output pixels, and after them their taps. For each output row, the input under it is listed column by
// column, so that the taps of neighbouring pixels overlap in the list. The structs are copies, which no store can
// alias.
QS_INLINE void list_pixels(qs_depthwise_plan plan, qs_depthwise_band band, qs_depthwise_pixel *pixels) {
    const int8_t **taps = (const int8_t **)(pixels + band.rows * band.columns);
    const ptrdiff_t height = plan.y.kernel, width = reach(&plan.x, band.columns);
    const ptrdiff_t before = min(band.before, width);
    for (ptrdiff_t row = 0; row < band.rows; row++, taps += width * height) {
        for (ptrdiff_t y = 0; y < height; y++) {
            const int8_t *input_row = band.input_rows[row * plan.y.stride + y];
            ptrdiff_t tap = y;
            for (; tap < before * height; tap += height) taps[tap] = plan.padding;
            for (ptrdiff_t x = 0; x < band.inside; x++, tap += height) taps[tap] = input_row + x * plan.channels;
            for (; tap < width * height; tap += height) taps[tap] = plan.padding;
        }
        for (ptrdiff_t x = 0; x < band.columns; x++)
            *pixels++ = (qs_depthwise_pixel){taps + x * plan.x.stride * height,
                                             band.out + row * plan.out_row + x * plan.channels};
    }
    // The taps that fill the last pixel's last group have no weight, but are read.
    for (ptrdiff_t tap = height * plan.x.kernel; tap < plan.tap_count; tap++) *taps++ = plan.padding;
}

// Describes the band whose first output pixel is at `top` and `left`, and lists its input in `input_rows`.
QS_INLINE qs_depthwise_band band_at(const qs_depthwise_plan *plan, const char *image, char *out, ptrdiff_t top,
                                    ptrdiff_t left, const int8_t **input_rows) {
    qs_depthwise_band band = {.input_rows = input_rows,
                              .rows = min(plan->band_rows, plan->y.output - top),
                              .columns = min(plan->band_columns, plan->x.output - left),
                              .out = out + top * plan->out_row + left * plan->channels};
    const ptrdiff_t first_column = left * plan->x.stride - plan->x.before, first_inside = max(first_column, 0);
    const ptrdiff_t end_column = min(first_column + reach(&plan->x, band.columns), plan->x.input);
    band.before = first_inside - first_column;
    band.inside = max(end_column - first_inside, 0);

    const ptrdiff_t first_row = top * plan->y.stride - plan->y.before, count = listed_rows(plan, band.rows);
    const size_t height = band.inside ? plan->y.input : 0;
    const ptrdiff_t step = plan->in_row, start = first_inside * plan->channels;
    const int8_t *padding = plan->padding;
    for (ptrdiff_t y = first_row; y < first_row + count; y++)
        *input_rows++ = (size_t)y < height ? (const int8_t *)image + (y * step + start) : padding;
    return band;
}

void qs_run_depthwise(const qs_layer *layer, void *scratch, const char *input, char *out, ptrdiff_t begin,
                      ptrdiff_t end) {
    const prepared_layer *prepared = layer->prepared;
    const qs_depthwise_plan *plan = &prepared->plan;
    const int8_t **input_rows = scratch;
    qs_depthwise_pixel *pixels = (qs_depthwise_pixel *)(input_rows + listed_rows(plan, plan->band_rows));
    for (ptrdiff_t item = begin; item < end; item++) {
        ptrdiff_t image = 0, down = 0, across = 0;
        if (item) { // a small layer would notice the divisions
            image = item / plan->bands_across / plan->bands_down;
            down = item / plan->bands_across % plan->bands_down;
            across = item % plan->bands_across;
        }
        const qs_depthwise_band band = band_at(plan, input + image * layer->in.image, out + image * layer->out.image,
                                               down * plan->band_rows, across * plan->band_columns, input_rows);
        if (plan->slides) prepared->loops.slide_3x3(plan, &band);
        if (lists_pixels(plan)) list_pixels(*plan, band, pixels);
        if (!plan->slides) prepared->loops.sum_taps(plan, pixels, band.rows * band.columns);
        if (left_over_of(plan)) run_left_over(layer, pixels, band.rows * band.columns);
    }
}
