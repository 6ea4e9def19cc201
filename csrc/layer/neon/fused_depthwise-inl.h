// The loops of the fused depthwise kernels, and their stage. The including file defines the arithmetic:
//   DEPTH, TAPS_AT_ONCE       as in qs_depthwise_loops
//   add_taps                  adds the products of TAPS_AT_ONCE taps to the sums of a few pixels, of 16 or 8 channels
//   rows_at_once              the output rows that one pass of a 3x3 window computes: 1 or 2
//   column, load_column       eight channels of the input rows under that window, at one pixel
//   uniform_column            a column with one value everywhere
//   column_weights            the weights of kernel column 0, 1 or 2, from load_weights
//   window_sums               has `at`: the sums of a few pixels, by pixel and then by output row
//   add_column                adds kernel column 0, 1 or 2 to those sums. The first starts them from the bias
#pragma once

enum { MOST_ROWS_AT_ONCE = 2, MOST_INPUT_ROWS = 4, MOST_HALVES = PIXELS_AT_ONCE * MOST_ROWS_AT_ONCE };

// ---- The stage ----

// Loads the parameters of eight channels, from `lane` on.
QS_INLINE channel_lanes load_parameters(qs_rule rule, const qs_depthwise_panel *panel, ptrdiff_t lane) {
    channel_lanes c = {0};
    FOR_EACH (i, 2) {
        if (has_scale32(rule)) c.scale32.v[i] = vld1q_f32(panel->scale32 + lane + 4 * i);
        if (has_multiplier(rule)) c.multiplier.v[i] = vld1q_s32(panel->multiplier + lane + 4 * i);
        if (has_multiplier(rule)) c.shift.v[i] = vld1q_s32(panel->shift + lane + 4 * i);
    }
    return c;
}

// A form that clamps also flips the signs of its input and its output, where they are uint8.
QS_INLINE sign_flip flip_for(qs_form form, int8_t bits) { return (sign_flip){form.clamped, vdupq_n_s8(bits)}; }

// Does the steps of finish_quick on `count` sets of eight sums, which have the same parameters. Given to_bytes, the
// compiler would keep the instruction that narrows the other eight lanes.
QS_INLINE void finish_halves(qs_form form, const qs_ending *ending, half_lanes *sums, int count, const channel_lanes *c,
                             int8x8_t *bytes) {
    const qs_stage *stage = &ending->as_int8;
    const int8x8_t low = vdup_n_s8((int8_t)stage->low), high = vdup_n_s8((int8_t)stage->high);
    int16x8_t words[MOST_HALVES];
    FOR_EACH (n, count)
        FOR_EACH (i, 2) sums[n].v[i] = product(form.rule, stage, sums[n].v[i], c, i);
    FOR_EACH (n, count) words[n] = narrow(form, sums[n].v, c->shift.v);
    if (keeps_fraction(form))
        FOR_EACH (n, count) words[n] = vqaddq_s16(words[n], vdupq_n_s16((int16_t)(2 * stage->zero_point)));
    FOR_EACH (n, count) bytes[n] = keeps_fraction(form) ? vqrshrn_n_s16(words[n], 1) : vqmovn_s16(words[n]);
    if (form.clamped)
        FOR_EACH (n, count) bytes[n] = flip_8(flip_for(form, ending->flip), vmin_s8(vmax_s8(bytes[n], low), high));
}

// ---- A 3x3 window that slides along the rows ----

// What stays the same while the window passes over eight channels of a band.
typedef struct {
    qs_form form;
    int stride;
    const qs_ending *ending;
    sign_flip flip;
    ptrdiff_t pixel_bytes;
    size_t inside_bytes;               // an offset below this is inside the image
    const int8_t *const *padding_rows; // stand in for the input rows beyond that
    const int8_t *signed_zero_point;
    const int32_t *bias;
    const int8_t *weights;
    channel_lanes parameters;
} slide_constants;

// Where the window is.
typedef struct {
    const int8_t *const *listed_rows;
    const int8_t *rows[MOST_INPUT_ROWS]; // the same, in registers
    ptrdiff_t in_offset, out_offset;     // of the next pixel's first column, and of its output
    char *out[MOST_ROWS_AT_ONCE];
    column columns[2 * PIXELS_AT_ONCE + 1]; // from there on. The first 3 - stride are already loaded
} slide_state;

// How a column is loaded.
typedef enum {
    INSIDE,            // it is known to be inside the image
    TESTED,            // a branch skips the load if it is padding
    TESTED_BRANCH_FREE // it is loaded from the padding then, so that the compiler can schedule across it
} column_kind;

QS_INLINE column column_at(const slide_constants *k, const slide_state *at, int index, column_kind kind) {
    ptrdiff_t offset = at->in_offset + index * k->pixel_bytes;
    __asm__("" : "+r"(offset)); // or the compiler would keep a pointer for each row of each column, and spill them
    const bool inside = kind == INSIDE || (size_t)offset < k->inside_bytes;
    if (kind == TESTED_BRANCH_FREE) {
        const int8_t *const *rows = inside ? at->listed_rows : k->padding_rows;
        __asm__("" : "+r"(rows)); // or the compiler would branch after all
        return load_column(rows, offset, k->stride, k->flip);
    }
    return inside ? load_column(at->rows, offset, k->stride, k->flip) : uniform_column(k->signed_zero_point);
}

// Computes the next `pixels` of each output row. If there are several, only their very last column may be padding.
// A column is loaded when it is first needed, so it can take the registers of one that is done with.
QS_INLINE void slide_by(const slide_constants *k, slide_state *at, int pixels) {
    const int stride = k->stride, rows = rows_at_once(stride), kept = 3 - stride, last = (pixels - 1) * stride + 2;
    window_sums sums;
    FOR_EACH (x, 3) {
        const column_weights weights = load_weights(k->weights, x);
        FOR_EACH (pixel, pixels) {
            const int index = pixel * stride + x;
            const bool is_loaded = index < kept || (x >= stride && pixel + 1 < pixels);
            const column_kind kind = pixels == 1 ? TESTED : index == last ? TESTED_BRANCH_FREE : INSIDE;
            if (!is_loaded) at->columns[index] = column_at(k, at, index, kind);
        }
        add_column(&sums, k->bias, &weights, x, at->columns + x, stride, pixels);
    }
    FOR_EACH (i, kept) at->columns[i] = at->columns[pixels * stride + i];
    at->in_offset += pixels * stride * k->pixel_bytes;

    int8x8_t bytes[MOST_HALVES];
    finish_halves(k->form, k->ending, sums.at, pixels * rows, &k->parameters, bytes);
    FOR_EACH (pixel, pixels) {
        // The upper row comes last, to overwrite a lower one that is not wanted.
        if (rows == 2) vst1_s8((int8_t *)at->out[1] + at->out_offset, bytes[pixel * rows + 1]);
        vst1_s8((int8_t *)at->out[0] + at->out_offset, bytes[pixel * rows]);
        at->out_offset += k->pixel_bytes;
    }
}

// The structs come by value, because no store can alias a copy.
QS_INLINE void slide_band(qs_form form, int stride, qs_depthwise_plan plan, qs_depthwise_band band) {
    const int8_t *const padding_rows[MOST_INPUT_ROWS] = {plan.padding, plan.padding, plan.padding, plan.padding};
    const int8_t signed_zero_point = (int8_t)(*plan.padding ^ plan.input_flip);
    slide_constants k = {.form = form,
                         .stride = stride,
                         .ending = &plan.ending,
                         .flip = flip_for(form, plan.input_flip),
                         .pixel_bytes = plan.channels,
                         .inside_bytes = band.inside * plan.channels,
                         .padding_rows = padding_rows,
                         .signed_zero_point = &signed_zero_point};
    // Pixel i ends at column i * stride + 2 - before, and the last pixel of a group may end at column `inside`.
    const ptrdiff_t nearly_inside = (band.inside + band.before - 2 + stride) / stride;
    const ptrdiff_t grouped = min(nearly_inside, band.columns);
    const ptrdiff_t grouped_bytes = grouped / PIXELS_AT_ONCE * PIXELS_AT_ONCE * plan.channels;
    // Only the commonest loops are worth the code for a group of two.
    const bool has_pair = stride == 1 && !form.clamped && grouped % PIXELS_AT_ONCE == 2;
    const ptrdiff_t row_bytes = band.columns * plan.channels;

    for (ptrdiff_t first = 0; first < plan.vector_channels; first += DEPTHWISE_VECTOR) {
        const qs_depthwise_panel *panel = panel_of(&plan, first);
        k.bias = panel->bias + first % PANEL;
        k.weights = panel->weights + first % PANEL * DEPTH;
        k.parameters = load_parameters(form.rule, panel, first % PANEL);
        for (ptrdiff_t row = 0; row < band.rows; row += rows_at_once(stride)) {
            slide_state at = {.listed_rows = band.input_rows + row * stride,
                              .in_offset = first - band.before * plan.channels,
                              .out_offset = first};
            FOR_EACH (i, 2 + rows_at_once(stride)) at.rows[i] = at.listed_rows[i];
            at.out[0] = band.out + row * plan.out_row;
            at.out[1] = row + 1 < band.rows ? at.out[0] + plan.out_row : at.out[0];
            FOR_EACH (i, 3 - stride) at.columns[i] = column_at(&k, &at, i, TESTED);
            while (at.out_offset < grouped_bytes) slide_by(&k, &at, PIXELS_AT_ONCE);
            if (has_pair) slide_by(&k, &at, 2);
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

// Computes `width` channels, 16 or 8, of `count` pixels, from channel `first` on.
QS_INLINE void sum_tile(qs_form form, const qs_depthwise_plan *plan, const qs_depthwise_pixel *pixels, int count,
                        ptrdiff_t first, int width) {
    const qs_depthwise_panel *panel = panel_of(plan, first);
    half_lanes sums[2][PIXELS_AT_ONCE];
    FOR_EACH (half, width / 8)
        FOR_EACH (n, count) sums[half][n] = load_bias_here(panel->bias + 8 * half);
    const int8_t *const *taps[PIXELS_AT_ONCE];
    FOR_EACH (n, count) taps[n] = pixels[n].taps;
    const int8_t *weights = panel->weights, *end = weights + plan->tap_count * PANEL;
    do {
        int8x16_t x[PIXELS_AT_ONCE][TAPS_AT_ONCE];
        const int8_t *from[PIXELS_AT_ONCE][TAPS_AT_ONCE];
        FOR_EACH (n, count) {
            FOR_EACH (i, TAPS_AT_ONCE) from[n][i] = taps[n][i];
            taps[n] += TAPS_AT_ONCE;
            __asm__("" : "+r"(taps[n])); // or the compiler would index the lists, which LDP cannot
        }
        int8x16_t w[TAPS_AT_ONCE];
        FOR_EACH (i, TAPS_AT_ONCE) w[i] = vld1q_s8(weights + i * PANEL);
        FOR_EACH (i, TAPS_AT_ONCE)
            FOR_EACH (n, count) x[n][i] = width == PANEL ? vld1q_s8(from[n][i] + first) : load_low(from[n][i] + first);
        FOR_EACH (i, TAPS_AT_ONCE)
            FOR_EACH (n, count) x[n][i] = flip_16(flip_for(form, plan->input_flip), x[n][i]);
        add_taps(sums, x, w, count, width / 8);
        weights += TAPS_AT_ONCE * PANEL;
    } while (weights != end);

    int8x8_t bytes[2][PIXELS_AT_ONCE];
    FOR_EACH (half, width / 8) {
        const channel_lanes parameters = load_parameters(form.rule, panel, 8 * half);
        finish_halves(form, &plan->ending, sums[half], count, &parameters, bytes[half]);
    }
    FOR_EACH (n, count) {
        int8_t *to = (int8_t *)pixels[n].out + first;
        FOR_EACH (half, width / 8) vst1_s8(to + 8 * half, bytes[half][n]);
    }
}

QS_INLINE void sum_pixels(qs_form form, const qs_depthwise_plan *plan, const qs_depthwise_pixel *pixels, int count) {
    ptrdiff_t first = 0;
    for (; first + PANEL <= plan->vector_channels; first += PANEL) sum_tile(form, plan, pixels, count, first, PANEL);
    if (first < plan->vector_channels) sum_tile(form, plan, pixels, count, first, DEPTHWISE_VECTOR);
}

PER_FORM void sum_taps_form(qs_form form, const qs_depthwise_plan *shared, const qs_depthwise_pixel *pixels,
                            ptrdiff_t count) {
    const qs_depthwise_plan plan = *shared; // no store can alias a copy
    ptrdiff_t done = 0;
    for (; done + PIXELS_AT_ONCE <= count; done += PIXELS_AT_ONCE)
        sum_pixels(form, &plan, pixels + done, PIXELS_AT_ONCE);
    for (; done < count; done++) sum_pixels(form, &plan, pixels + done, 1);
}

// ---- The forms ----

// Each rule has a plain form, and one that clamps and flips.
// clang-format off
#define BY_CLAMP(loop, rule, ...)                                                \
    if (plan->ending.clamps_or_flips || plan->input_flip)                        \
        loop((qs_form){rule, QS_QUICK, QS_INT8, .clamped = true}, __VA_ARGS__);  \
    else                                                                         \
        loop((qs_form){rule, QS_QUICK, QS_INT8, .clamped = false}, __VA_ARGS__)

#define BY_FORM(loop, ...)                                               \
    switch (plan->ending.as_int8.rule) {                                 \
    case QS_DOUBLE: BY_CLAMP(loop, QS_DOUBLE, __VA_ARGS__); break;       \
    case QS_DOUBLE_UP: BY_CLAMP(loop, QS_DOUBLE_UP, __VA_ARGS__); break; \
    case QS_SINGLE: BY_CLAMP(loop, QS_SINGLE, __VA_ARGS__); break;       \
    default: BY_CLAMP(loop, QS_F32, __VA_ARGS__);                        \
    }
// clang-format on

static void slide_3x3(const qs_depthwise_plan *plan, const qs_depthwise_band *band) { BY_FORM(slide_form, plan, band) }

static void sum_taps(const qs_depthwise_plan *plan, const qs_depthwise_pixel *pixels, ptrdiff_t count) {
    BY_FORM(sum_taps_form, plan, pixels, count)
}
