// What the fused kernels of AVX2 share: the two ends of a tile, and the choice of a form. Include it after defining the
// type `fused_work`. The including file then defines `run_form`, which is only declared here.
#pragma once

#include "layer/fused.h"
#include "stage/avx2/lanes.h"

// A vector has the sums of one row for half a panel, so a tile is one or two halves wide.
enum { HALF_COLUMNS = PANEL / 2, MOST_ROWS = 6 };

typedef struct {
    __m256i v[MOST_ROWS][2];
} tile_sums;

// `tables` are those of one panel, as backend.h lays them out.
QS_INLINE __m256i bias_of(const int32_t *tables, int half) {
    return _mm256_loadu_si256((const void *)(tables + QS_BIASES * PANEL + half * HALF_COLUMNS));
}

QS_INLINE tile_sums start_from_bias(const int32_t *tables, int rows, int halves) {
    tile_sums sums;
    FOR_EACH (row, rows)
        FOR_EACH (half, halves) sums.v[row][half] = bias_of(tables, half);
    return sums;
}

// The parameters of a whole panel, or twice those of its first half.
QS_INLINE channel_lanes channels_of(const int32_t *tables, int halves) {
    const int width = halves * HALF_COLUMNS;
    return (channel_lanes){.multiplier = load(tables + QS_MULTIPLIERS * PANEL, 0, width),
                           .scale32 = load_floats((const float *)(tables + QS_MULTIPLIERS * PANEL), width),
                           .shift = load(tables + QS_SHIFTS * PANEL, 0, width)};
}

QS_INLINE __m128i bytes_of(qs_form form, const qs_ending *ending, lanes x, const channel_lanes *channels) {
    const __m128i bytes = finish_quick(form, &ending->as_int8, x, channels).bytes;
    return form.clamped ? _mm_xor_si128(bytes, _mm_set1_epi8(ending->flip)) : bytes;
}

QS_INLINE __m256i bytes_of_two(qs_form form, const qs_ending *ending, lanes first, lanes second,
                               const channel_lanes *channels) {
    const __m256i bytes = finish_two_quick(form, &ending->as_int8, first, second, channels);
    return form.clamped ? _mm256_xor_si256(bytes, _mm256_set1_epi8(ending->flip)) : bytes;
}

QS_INLINE lanes whole_row(const tile_sums *sums, int row) { return (lanes){{sums->v[row][0], sums->v[row][1]}}; }

// Writes the bytes of each row to out[row], two rows at a time.
QS_INLINE void finish_tile(qs_form form, const qs_ending *ending, const channel_lanes *channels, const tile_sums *sums,
                           char *const *out, int rows, int halves) {
    FOR_EACH (pair, rows / 2) {
        const int first = 2 * pair, second = first + 1;
        if (halves == 2) {
            const __m256i bytes = bytes_of_two(form, ending, whole_row(sums, first), whole_row(sums, second), channels);
            _mm256_storeu2_m128i((void *)out[second], (void *)out[first], bytes);
        } else {
            const __m128i bytes = bytes_of(form, ending, (lanes){{sums->v[first][0], sums->v[second][0]}}, channels);
            memcpy(out[first], &bytes, HALF_COLUMNS);
            memcpy(out[second], (const char *)&bytes + HALF_COLUMNS, HALF_COLUMNS);
        }
    }
    if (rows % 2) {
        const __m256i *last = sums->v[rows - 1];
        const __m128i bytes = bytes_of(form, ending, (lanes){{last[0], last[halves - 1]}}, channels);
        memcpy(out[rows - 1], &bytes, halves * HALF_COLUMNS);
    }
}

QS_INLINE void run_form(qs_form form, const qs_ending *ending, const fused_work *work);

// Each form has a function of its own, because gcc spills inside the innermost loops of one that has many.
#define COMPILE_FORM(name, rule, is_clamped)                                                 \
    QS_NOINLINE void name(const qs_stage *stage, const fused_work *shared) {                 \
        const qs_ending ending = ending_of(stage);                                           \
        const fused_work work = *shared; /* no store can alias this copy */                  \
        run_form((qs_form){rule, QS_QUICK, QS_INT8, .clamped = is_clamped}, &ending, &work); \
    }

COMPILE_FORM(run_double, QS_DOUBLE, false)
COMPILE_FORM(run_double_clamped, QS_DOUBLE, true)
COMPILE_FORM(run_double_up, QS_DOUBLE_UP, false)
COMPILE_FORM(run_double_up_clamped, QS_DOUBLE_UP, true)
COMPILE_FORM(run_single, QS_SINGLE, false)
COMPILE_FORM(run_single_clamped, QS_SINGLE, true)
COMPILE_FORM(run_f32, QS_F32, false)
COMPILE_FORM(run_f32_clamped, QS_F32, true)

typedef void compiled_form(const qs_stage *stage, const fused_work *work);

static compiled_form *form_for(const qs_stage *stage) {
    const bool is_clamped = ending_of(stage).clamps_or_flips;
    switch (stage->rule) {
    case QS_DOUBLE: return is_clamped ? run_double_clamped : run_double;
    case QS_DOUBLE_UP: return is_clamped ? run_double_up_clamped : run_double_up;
    case QS_SINGLE: return is_clamped ? run_single_clamped : run_single;
    default: QS_ASSERT(stage->rule == QS_F32); return is_clamped ? run_f32_clamped : run_f32;
    }
}
