#include "model/work.h"

#include "model/steps/bilinear.h"

enum { LANES = 16 };

// The two input rows that an output row lies between, and that row. Each points at the same channel.
typedef struct {
    const uint8_t *top, *bottom;
    uint8_t *out;
} rows;

QS_INLINE bool has_new_neighbours(qs_bilinear_axis axis, ptrdiff_t i) {
    return i == 0 || axis.lower[i] != axis.lower[i - 1] || axis.upper[i] != axis.upper[i - 1];
}

// Each of these two computes `lanes` channels of a row. Outputs between the same inputs share the vertical products.

QS_INLINE void blend_in_float(rows at, qs_bilinear_axis across, ptrdiff_t channels, float down, ptrdiff_t lanes) {
    float top_left[LANES] = {0}, bottom_left[LANES] = {0}, top_right[LANES] = {0}, bottom_right[LANES] = {0};
    for (ptrdiff_t x = 0; x < across.outputs; x++) {
        if (has_new_neighbours(across, x)) {
            const ptrdiff_t left = across.lower[x] * channels, right = across.upper[x] * channels;
            QS_VECTORISE
            for (ptrdiff_t c = 0; c < lanes; c++) {
                top_left[c] = at.top[left + c] * (1 - down);
                bottom_left[c] = at.bottom[left + c] * down;
                top_right[c] = at.top[right + c] * (1 - down);
                bottom_right[c] = at.bottom[right + c] * down;
            }
        }
        const float past = ((const float *)across.fractions)[x], rest = 1 - past;
        QS_VECTORISE
        for (ptrdiff_t c = 0; c < lanes; c++) {
            const float sum = top_left[c] * rest + bottom_left[c] * rest + top_right[c] * past + bottom_right[c] * past;
            at.out[x * channels + c] = (uint8_t)(int32_t)(sum + 0.5f);
        }
    }
}

QS_INLINE int32_t value_of(uint8_t byte, bool is_signed) { return is_signed ? (int8_t)byte : byte; }

QS_INLINE void blend_in_integers(rows at, qs_bilinear_axis across, ptrdiff_t channels, int32_t down, ptrdiff_t lanes,
                                 qs_blend form, bool is_signed) {
    const int bits = form == QS_BLEND_10_BITS ? 10 : 11;
    const int32_t one = 1 << bits;
    int32_t on_left[LANES] = {0}, on_right[LANES] = {0};
    for (ptrdiff_t x = 0; x < across.outputs; x++) {
        if (has_new_neighbours(across, x)) {
            const ptrdiff_t left = across.lower[x] * channels, right = across.upper[x] * channels;
            QS_VECTORISE
            for (ptrdiff_t c = 0; c < lanes; c++) {
                on_left[c] = value_of(at.top[left + c], is_signed) * (one - down) +
                             value_of(at.bottom[left + c], is_signed) * down;
                on_right[c] = value_of(at.top[right + c], is_signed) * (one - down) +
                              value_of(at.bottom[right + c], is_signed) * down;
            }
        }
        const int32_t past = ((const int32_t *)across.fractions)[x];
        QS_VECTORISE
        for (ptrdiff_t c = 0; c < lanes; c++) {
            const int32_t sum = on_left[c] * one + (on_right[c] - on_left[c]) * past;
            at.out[x * channels + c] =
                (uint8_t)((sum + one * one / 2 - (form == QS_BLEND_10_BITS && sum < 0)) >> 2 * bits);
        }
    }
}

// The last group of channels overlaps the one before it.
QS_INLINE void blend_row(const qs_bilinear *resize, rows whole, ptrdiff_t y, ptrdiff_t lanes) {
    const ptrdiff_t channels = resize->channels;
    for (ptrdiff_t group = 0; group < channels; group += lanes) {
        const ptrdiff_t first = min(group, channels - lanes);
        const rows at = {whole.top + first, whole.bottom + first, whole.out + first};
        const int32_t *downs = resize->y.fractions;
        if (resize->form == QS_BLEND_IN_FLOAT)
            blend_in_float(at, resize->x, channels, ((const float *)resize->y.fractions)[y], lanes);
        else if (resize->form == QS_BLEND_10_BITS)
            blend_in_integers(at, resize->x, channels, downs[y], lanes, QS_BLEND_10_BITS, true);
        else if (resize->dtype == QS_INT8)
            blend_in_integers(at, resize->x, channels, downs[y], lanes, QS_BLEND_11_BITS, true);
        else
            blend_in_integers(at, resize->x, channels, downs[y], lanes, QS_BLEND_11_BITS, false);
    }
}

void qs_bilinear_step(const void *parameters, const qs_work *work) {
    const qs_bilinear *resize = parameters;
    const ptrdiff_t row_bytes = resize->x.inputs * resize->channels;
    for (ptrdiff_t row = work->begin; row < work->end; row++) {
        const ptrdiff_t y = row % resize->y.outputs;
        const uint8_t *image = work->inputs[0] + row / resize->y.outputs * resize->y.inputs * row_bytes;
        const rows whole = {image + resize->y.lower[y] * row_bytes, image + resize->y.upper[y] * row_bytes,
                            work->out + row * resize->x.outputs * resize->channels};
        if (resize->channels >= LANES)
            blend_row(resize, whole, y, LANES);
        else
            blend_row(resize, whole, y, resize->channels);
    }
}
