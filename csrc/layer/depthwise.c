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

// The panels and the row of padding follow this in memory.
typedef struct {
    qs_depthwise_plan plan;
    qs_depthwise_loops loops;
} prepared_layer;

// Returns the address of an output's first weight, less its zero point. Those of its next taps are PANEL apart.
static const int16_t *weights_of(const qs_packed *weights, ptrdiff_t output) {
    return (const int16_t *)(weights->panels + output / PANEL * weights->panel_bytes) + output % PANEL;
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
    for (ptrdiff_t output = 0; output < weights->groups; output++) {
        const int16_t *own = weights_of(weights, output);
        for (ptrdiff_t tap = 0; tap < taps_of(weights); tap++) {
            const int16_t weight = own[tap * PANEL];
            if (weight < INT8_MIN || weight > INT8_MAX) return false;
            const bool ends_pair = loops->adds_pairs_in_int16 && tap % 2;
            if (ends_pair && weight == INT8_MIN && own[(tap - 1) * PANEL] == INT8_MIN) return false;
        }
    }
    return true;
}

static bool accepts(const qs_depthwise_loops *loops, const qs_layer *layer) {
    const ptrdiff_t channels = layer->weights.groups;
    if (channels % DEPTHWISE_VECTOR * loops->channels_per_left_over > channels) return false;
    // Only the loops that write uint8 can flip their input.
    if (layer->input_dtype == QS_UINT8 && layer->stage->dtype == QS_INT8) return false;
    return !layer->stage->offset && has_plain_geometry(layer) && weights_fit(loops, &layer->weights);
}

// The loops run along rows, so an image that is one dense column is taken as one row.
static bool is_one_column(const qs_layer *layer) {
    const ptrdiff_t channels = layer->weights.groups;
    const bool dense = layer->in.row == channels && (layer->y.output == 1 || layer->out.row == channels);
    return dense && layer->x.input == 1 && layer->x.output == 1 && layer->x.kernel == 1 && layer->x.before == 0;
}

static bool can_slide(const qs_extent *y, const qs_extent *x) {
    return y->kernel == 3 && x->kernel == 3 && y->stride == x->stride && x->stride <= 2 && x->before + x->stride <= 3;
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

// Returns all of the plan but its addresses.
static qs_depthwise_plan plan_of(const qs_depthwise_loops *loops, const qs_layer *layer) {
    const bool turned = is_one_column(layer);
    const ptrdiff_t channels = layer->weights.groups;
    qs_depthwise_plan plan = {.stage = *layer->stage,
                              .y = turned ? layer->x : layer->y,
                              .x = turned ? layer->y : layer->x,
                              .in_row = layer->in.row,
                              .out_row = layer->out.row,
                              .channels = channels,
                              .vector_channels = channels - channels % DEPTHWISE_VECTOR,
                              .flip = layer->input_dtype == QS_UINT8 ? 0x80 : 0};
    const ptrdiff_t column_bytes = plan.x.stride * channels;
    plan.band_columns = band_length(&plan.x, BAND_ROW_BYTES / column_bytes, COLUMN_GROUP);
    plan.band_rows = band_length(&plan.y, BAND_BYTES / column_bytes / plan.band_columns / plan.y.stride, ROW_GROUP);
    plan.bands_down = ceil_div(plan.y.output, plan.band_rows);
    plan.bands_across = ceil_div(plan.x.output, plan.band_columns);
    plan.slides = loops->slide_3x3 && can_slide(&plan.y, &plan.x);
    plan.tap_count = round_up(taps_of(&layer->weights), loops->taps_at_once);
    plan.panel_bytes = sizeof(qs_depthwise_panel) + PANEL * plan.tap_count;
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
    layer->scratch_bytes = (plan.tap_count + listed_rows(&plan, plan.band_rows)) * sizeof(const int8_t *);
    return sizeof(prepared_layer) + CACHE_LINE + all_panel_bytes(&plan) + padding_bytes(&plan);
}

// sum((x - z) * w) = sum(x * w) - z * sum(w), where x and z are signed, and the last term joins the bias.
static void prepare_channel(const prepared_layer *prepared, const qs_layer *layer, ptrdiff_t output, int64_t bias,
                            qs_depthwise_panel *panel) {
    const qs_depthwise_plan *plan = &prepared->plan;
    const ptrdiff_t lane = output % PANEL, depth = prepared->loops.depth;
    const int64_t zero_point = layer->zero_point - plan->flip;
    panel->bias[lane] = wrap(wrap(bias) - zero_point * layer->weights.sums[output]);

    const channel own = channel_at(plan->stage.rule, plan->stage.parameters, plan->stage.channels > 1 ? output : 0);
    if (has_scale32(plan->stage.rule))
        panel->scale32[lane] = own.scale32;
    else
        panel->multiplier[lane] = own.multiplier;
    panel->shift[lane] = own.shift;

    const int16_t *weights = weights_of(&layer->weights, output);
    const bool by_columns = plan->slides && depth == 4;
    for (ptrdiff_t tap = 0; tap < taps_of(&layer->weights); tap++) {
        const ptrdiff_t group = by_columns ? tap % 3 : tap / depth, place = by_columns ? tap / 3 : tap % depth;
        panel->weights[(group * PANEL + lane) * depth + place] = (int8_t)weights[tap * PANEL];
    }
}

void qs_prepare_depthwise(const qs_depthwise_loops *loops, const qs_layer *layer, const int64_t *bias) {
    prepared_layer *prepared = layer->prepared;
    *prepared = (prepared_layer){plan_of(loops, layer), *loops};
    qs_depthwise_plan *plan = &prepared->plan;
    char *panels = line_start(prepared + 1);
    plan->panels = memset(panels, 0, all_panel_bytes(plan));
    plan->padding = memset(panels + all_panel_bytes(plan), layer->zero_point, padding_bytes(plan));
    for (ptrdiff_t output = 0; output < plan->channels; output++)
        prepare_channel(prepared, layer, output, bias ? bias[output] : 0,
                        (qs_depthwise_panel *)(panels + output / PANEL * plan->panel_bytes));
}

// ---- A call ----

// Computes the last channels of a line one at a time. `rule` is a constant.
QS_INLINE void finish_left_over(qs_rule rule, const qs_layer *layer, qs_depthwise_line line) {
    const qs_depthwise_plan plan = *(const qs_depthwise_plan *)layer->prepared;
    const ptrdiff_t tap_count = taps_of(&layer->weights);
    for (ptrdiff_t output = plan.vector_channels; output < plan.channels; output++) {
        const int16_t *weights = weights_of(&layer->weights, output);
        channel own = channel_at(rule, plan.stage.parameters, plan.stage.channels > 1 ? output : 0);
        own.bias = panel_of(&plan, output)->bias[output % PANEL];
        for (ptrdiff_t pixel = 0; pixel < line.pixels; pixel++) {
            const ptrdiff_t at = pixel * plan.x.stride * plan.channels + output;
            int32_t sum = 0;
            QS_VECTORISE
            for (ptrdiff_t tap = 0; tap < tap_count; tap++)
                sum += (int8_t)(line.taps[tap][at] ^ plan.flip) * weights[tap * PANEL];
            const result y = finish_one(rule, QS_QUICK, &plan.stage, sum, own);
            store_one(QS_INT8, line.out, pixel * plan.channels + output, y);
        }
    }
}

QS_NOINLINE void run_left_over(const qs_layer *layer, const qs_depthwise_line *line) {
    switch (layer->stage->rule) {
    case QS_DOUBLE: finish_left_over(QS_DOUBLE, layer, *line); break;
    case QS_DOUBLE_UP: finish_left_over(QS_DOUBLE_UP, layer, *line); break;
    case QS_SINGLE: finish_left_over(QS_SINGLE, layer, *line); break;
    default: QS_ASSERT(layer->stage->rule == QS_F32); finish_left_over(QS_F32, layer, *line);
    }
}

// Lists the taps of the window whose top row is rows[0], and whose first column is `left`.
QS_INLINE void list_taps(const qs_depthwise_plan *plan, const int8_t *const *rows, ptrdiff_t left, ptrdiff_t inside,
                         const int8_t **taps) {
    const ptrdiff_t height = plan->y.kernel, width = plan->x.kernel, channels = plan->channels;
    const int8_t *padding = plan->padding;
    for (ptrdiff_t y = 0; y < height; y++) {
        const int8_t *row = rows[y];
        for (ptrdiff_t x = left; x < left + width; x++)
            *taps++ = (size_t)x < (size_t)inside ? row + x * channels : padding;
    }
}

// The windows of a row that lie between its left and its right padding make one line. Each other window is a line.
QS_INLINE void run_lines(const qs_layer *layer, const qs_depthwise_band *band, const int8_t **taps) {
    const prepared_layer *prepared = layer->prepared;
    const qs_depthwise_plan *plan = &prepared->plan;
    for (ptrdiff_t tap = taps_of(&layer->weights); tap < plan->tap_count; tap++) taps[tap] = plan->padding;
    for (ptrdiff_t row = 0; row < band->rows; row++)
        for (ptrdiff_t column = 0; column < band->columns;) {
            const ptrdiff_t left = column * plan->x.stride - band->before;
            const ptrdiff_t room = band->inside - left - plan->x.kernel;
            const qs_depthwise_line line = {taps, left >= 0 && room > 0 ? room / plan->x.stride + 1 : 1,
                                            band->out + row * plan->out_row + column * plan->channels};
            list_taps(plan, band->input_rows + row * plan->y.stride, left, band->inside, taps);
            if (!plan->slides) prepared->loops.sum_taps(plan, &line);
            if (plan->vector_channels < plan->channels) run_left_over(layer, &line);
            column += line.pixels;
        }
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
    const int8_t **taps = scratch, **input_rows = taps + plan->tap_count;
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
        if (!plan->slides || plan->vector_channels < plan->channels) run_lines(layer, &band, taps);
    }
}
