// The loops of the fused depthwise kernels, and their stage. The including file defines the arithmetic:
//   DEPTH, TAPS_AT_ONCE       as in qs_depthwise_loops
//   add_taps                  adds the products of TAPS_AT_ONCE taps to the sums of 16 or 8 channels
//   rows_at_once              the output rows that one pass of a 3x3 window computes: 1 or 2
//   column, load_column       eight channels of the input rows under that window, at one pixel
//   uniform_column            a column with one value everywhere
//   window, load_window       the bias and the weights of eight channels
//   window_sums               the sums of one output row, from three columns
#pragma once

enum { MOST_ROWS_AT_ONCE = 2, MOST_INPUT_ROWS = 4, PIXELS_AT_ONCE = 3 };

// ---- The stage ----

// Loads the parameters of `vectors` times four channels, from `lane` on.
QS_INLINE channel_lanes load_parameters(qs_rule rule, const qs_depthwise_panel *panel, ptrdiff_t lane, int vectors) {
    channel_lanes c = {0};
    FOR_EACH (i, vectors) {
        if (has_scale32(rule)) c.scale32.v[i] = vld1q_f32(panel->scale32 + lane + 4 * i);
        if (has_multiplier(rule)) c.multiplier.v[i] = vld1q_s32(panel->multiplier + lane + 4 * i);
        if (has_multiplier(rule)) c.shift.v[i] = vld1q_s32(panel->shift + lane + 4 * i);
    }
    return c;
}

// The first half of finish_quick. The compiler would not drop the second half's last instruction.
QS_INLINE uint8x8_t finish_half(qs_form form, const qs_stage *stage, half_lanes x, const channel_lanes *c) {
    FOR_EACH (i, 2) x.v[i] = product(form.rule, stage, x.v[i], c, i);
    int16x8_t words = narrow(form, x.v, c->shift.v);
    if (keeps_fraction(form)) words = vqaddq_s16(words, vdupq_n_s16((int16_t)(2 * stage->zero_point)));
    if (form.dtype == QS_INT8) {
        int8x8_t y = keeps_fraction(form) ? vqrshrn_n_s16(words, 1) : vqmovn_s16(words);
        if (form.clamped) y = vmin_s8(vmax_s8(y, vdup_n_s8((int8_t)stage->low)), vdup_n_s8((int8_t)stage->high));
        return (uint8x8_t)y;
    }
    uint8x8_t y = keeps_fraction(form) ? vqrshrun_n_s16(words, 1) : vqmovun_s16(words);
    if (form.clamped) y = vmin_u8(vmax_u8(y, vdup_n_u8((uint8_t)stage->low)), vdup_n_u8((uint8_t)stage->high));
    return y;
}

QS_INLINE sign_flip flip_for(qs_form form, const qs_depthwise_plan *plan) {
    return (sign_flip){form.dtype == QS_UINT8, (int8x16_t)vdupq_n_u8(plan->flip)};
}

// ---- A 3x3 window that slides along the rows ----

// What stays the same while the window passes over eight channels of a band.
typedef struct {
    qs_form form;
    int stride;
    const qs_stage *stage;
    sign_flip flip;
    ptrdiff_t pixel_bytes;
    size_t inside_bytes;               // an offset below this is inside the image
    const int8_t *const *padding_rows; // stand in for the input rows beyond that
    const int8_t *signed_zero_point;
    window weights;
    channel_lanes parameters;
} slide_constants;

// Where the window is.
typedef struct {
    const int8_t *const *listed_rows;
    const int8_t *rows[MOST_INPUT_ROWS]; // the same, in registers
    ptrdiff_t in_offset, out_offset;     // of the next column to load, and of the next pixel to store
    char *out[MOST_ROWS_AT_ONCE];
    column columns[3];
} slide_state;

// How a column is loaded.
typedef enum {
    INSIDE,            // it is known to be inside the image
    TESTED,            // a branch skips the load if it is padding
    TESTED_BRANCH_FREE // it is loaded from the padding then, so that the compiler can schedule across it
} column_kind;

// Moves the window one column to the right.
QS_INLINE void take_column(const slide_constants *k, slide_state *at, column_kind kind) {
    const bool inside = kind == INSIDE || (size_t)at->in_offset < k->inside_bytes;
    at->columns[0] = at->columns[1];
    at->columns[1] = at->columns[2];
    if (kind == TESTED_BRANCH_FREE)
        at->columns[2] = load_column(inside ? at->listed_rows : k->padding_rows, at->in_offset, k->stride, k->flip);
    else if (inside)
        at->columns[2] = load_column(at->rows, at->in_offset, k->stride, k->flip);
    else
        at->columns[2] = uniform_column(k->signed_zero_point);
    at->in_offset += k->pixel_bytes;
}

// Computes the next `pixels` of each output row. If there are several, only their last column may be padding.
QS_INLINE void slide_by(const slide_constants *k, slide_state *at, int pixels) {
    const int rows = rows_at_once(k->stride);
    uint8x8_t bytes[PIXELS_AT_ONCE][MOST_ROWS_AT_ONCE];
    FOR_EACH (pixel, pixels) {
        FOR_EACH (step, k->stride) {
            const bool is_last = pixel == pixels - 1 && step == k->stride - 1;
            take_column(k, at, pixels == 1 ? TESTED : is_last ? TESTED_BRANCH_FREE : INSIDE);
        }
        FOR_EACH (row, rows)
            bytes[pixel][row] =
                finish_half(k->form, k->stage, window_sums(&k->weights, at->columns, row), &k->parameters);
    }
    // The stores come last, since no load can move above one. The upper row overwrites a lower one that is not wanted.
    FOR_EACH (pixel, pixels) {
        if (rows == 2) vst1_u8((uint8_t *)at->out[1] + at->out_offset, bytes[pixel][1]);
        vst1_u8((uint8_t *)at->out[0] + at->out_offset, bytes[pixel][0]);
        at->out_offset += k->pixel_bytes;
    }
}

// The structs come by value, because no store can alias a copy.
QS_INLINE void slide_band(qs_form form, int stride, qs_depthwise_plan plan, qs_depthwise_band band) {
    const int8_t *const padding_rows[MOST_INPUT_ROWS] = {plan.padding, plan.padding, plan.padding, plan.padding};
    const int8_t signed_zero_point = (int8_t)(*plan.padding ^ plan.flip);
    slide_constants k = {.form = form,
                         .stride = stride,
                         .stage = &plan.stage,
                         .flip = flip_for(form, &plan),
                         .pixel_bytes = plan.channels,
                         .inside_bytes = band.inside * plan.channels,
                         .padding_rows = padding_rows,
                         .signed_zero_point = &signed_zero_point};
    // Pixel i ends at column i * stride + 2 - before, and the last pixel of a group may end at column `inside`.
    const ptrdiff_t nearly_inside = (band.inside + band.before - 2 + stride) / stride;
    const ptrdiff_t grouped_bytes = min(nearly_inside, band.columns) / PIXELS_AT_ONCE * PIXELS_AT_ONCE * plan.channels;
    const ptrdiff_t row_bytes = band.columns * plan.channels;

    for (ptrdiff_t first = 0; first < plan.vector_channels; first += DEPTHWISE_VECTOR) {
        k.weights = load_window(panel_of(&plan, first), first % PANEL);
        k.parameters = load_parameters(form.rule, panel_of(&plan, first), first % PANEL, 2);
        for (ptrdiff_t row = 0; row < band.rows; row += rows_at_once(stride)) {
            slide_state at = {.listed_rows = band.input_rows + row * stride,
                              .in_offset = first - band.before * plan.channels,
                              .out_offset = first};
            FOR_EACH (i, 2 + rows_at_once(stride)) at.rows[i] = at.listed_rows[i];
            at.out[0] = band.out + row * plan.out_row;
            at.out[1] = row + 1 < band.rows ? at.out[0] + plan.out_row : at.out[0];
            FOR_EACH (i, 3 - stride) take_column(&k, &at, TESTED);
            while (at.out_offset < grouped_bytes) slide_by(&k, &at, PIXELS_AT_ONCE);
            while (at.out_offset < row_bytes) slide_by(&k, &at, 1);
        }
    }
}

PER_FORM void slide_form(qs_form form, const qs_depthwise_plan *plan, const qs_depthwise_band *band) {
    if (plan->x.stride == 1)
        slide_band(form, 1, *plan, *band);
    else
        slide_band(form, 2, *plan, *band);
}

// ---- Any window, as a list of taps ----

// Computes `width` channels, 16 or 8, from `first` on, along the whole line.
QS_INLINE void sum_channels(qs_form form, const qs_depthwise_plan *plan, qs_depthwise_line line, ptrdiff_t first,
                            int width) {
    const qs_depthwise_panel *panel = panel_of(plan, first);
    const channel_lanes parameters = load_parameters(form.rule, panel, 0, width / 4);
    const sign_flip flip = flip_for(form, plan);
    ptrdiff_t in_offset = first, out_offset = first;
    do {
        lanes sums = load(panel->bias, 0, PANEL);
        const int8_t *weights = panel->weights, *const *taps = line.taps;
        do {
            sums = add_taps(sums, taps, in_offset, weights, width, flip);
            taps += TAPS_AT_ONCE;
            weights += TAPS_AT_ONCE * PANEL;
        } while (taps != line.taps + plan->tap_count);
        uint8_t *to = (uint8_t *)line.out + out_offset;
        if (width == PANEL)
            vst1q_u8(to, finish_quick(form, &plan->stage, sums, &parameters).bytes);
        else
            vst1_u8(to, finish_half(form, &plan->stage, (half_lanes){{sums.v[0], sums.v[1]}}, &parameters));
        in_offset += plan->x.stride * plan->channels;
        out_offset += plan->channels;
    } while (--line.pixels);
}

PER_FORM void sum_taps_form(qs_form form, const qs_depthwise_plan *shared, const qs_depthwise_line *shared_line) {
    const qs_depthwise_plan plan = *shared; // no store can alias a copy
    const qs_depthwise_line line = *shared_line;
    ptrdiff_t first = 0;
    for (; first + PANEL <= plan.vector_channels; first += PANEL) sum_channels(form, &plan, line, first, PANEL);
    if (first < plan.vector_channels) sum_channels(form, &plan, line, first, DEPTHWISE_VECTOR);
}

// ---- The forms ----

// Each rule has three forms: int8 with and without a clamp, and uint8, which is rarer and always clamps.
// clang-format off
#define RUN_FORM(loop, work, its_rule, its_dtype, is_clamped) \
    loop((qs_form){.rule = its_rule, .level = QS_QUICK, .dtype = its_dtype, .clamped = is_clamped}, plan, work)

#define BY_OUTPUT(loop, work, rule)                                                                    \
    if (plan->stage.dtype == QS_UINT8) RUN_FORM(loop, work, rule, QS_UINT8, true);                     \
    else if (plan->stage.high - plan->stage.low != UINT8_MAX) RUN_FORM(loop, work, rule, QS_INT8, true); \
    else RUN_FORM(loop, work, rule, QS_INT8, false)

#define BY_FORM(loop, work)                                        \
    switch (plan->stage.rule) {                                    \
    case QS_DOUBLE: BY_OUTPUT(loop, work, QS_DOUBLE); break;       \
    case QS_DOUBLE_UP: BY_OUTPUT(loop, work, QS_DOUBLE_UP); break; \
    case QS_SINGLE: BY_OUTPUT(loop, work, QS_SINGLE); break;       \
    default: BY_OUTPUT(loop, work, QS_F32);                        \
    }
// clang-format on

static void slide_3x3(const qs_depthwise_plan *plan, const qs_depthwise_band *band) { BY_FORM(slide_form, band) }
static void sum_taps(const qs_depthwise_plan *plan, const qs_depthwise_line *line) { BY_FORM(sum_taps_form, line) }
