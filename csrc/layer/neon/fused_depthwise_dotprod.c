// Fused depthwise layers with SDOT. ZIP puts four taps of one channel in each lane.
#include "base/target.h"

#ifdef QS_AARCH64
#include <arm_neon.h>

QS_TARGET_BEGIN("arch=armv8.2-a+dotprod")

#include "fused_depthwise.h"

enum { DEPTH = 4, TAPS_AT_ONCE = 4 };

// Four taps of eight channels. In a 3x3 window, the taps are four rows of one column.
typedef struct {
    int8x16_t v[2];
} column;

// Each argument holds two taps of eight channels.
QS_INLINE column join_pairs(int8x16_t first, int8x16_t second) {
    const int16x8_t a = (int16x8_t)first, b = (int16x8_t)second;
    return (column){{(int8x16_t)vzip1q_s16(a, b), (int8x16_t)vzip2q_s16(a, b)}};
}

QS_INLINE int8x16_t pair_up(int8x16_t a, int8x16_t b, int half) { return half ? vzip2q_s8(a, b) : vzip1q_s8(a, b); }

QS_INLINE void add_taps(half_lanes sums[][PIXELS_AT_ONCE], int8x16_t x[][TAPS_AT_ONCE], const int8x16_t *weights,
                        int pixels, int halves) {
    FOR_EACH (n, pixels) {
        int8x16_t pairs[2][2];
        column joined[2];
        FOR_EACH (half, halves)
            FOR_EACH (i, 2) pairs[half][i] = pair_up(x[n][2 * i], x[n][2 * i + 1], half);
        FOR_EACH (half, halves) joined[half] = join_pairs(pairs[half][0], pairs[half][1]);
        FOR_EACH (half, halves)
            FOR_EACH (i, 2)
                sums[half][n].v[i] = vdotq_s32(sums[half][n].v[i], joined[half].v[i], weights[2 * half + i]);
    }
}

// ---- The 3x3 window ----

// At stride 1, a column's four rows serve two output rows.
QS_INLINE int rows_at_once(int stride) { return stride == 1 ? 2 : 1; }

// At stride 2 the fourth row has no weight, so the third stands in for it.
QS_INLINE column load_column(const int8_t *const *rows, ptrdiff_t offset, int stride, sign_flip flip) {
    int8x16_t x[4];
    FOR_EACH (row, 3) x[row] = load_low(rows[row] + offset);
    x[3] = stride == 1 ? load_low(rows[3] + offset) : x[2];
    return join_pairs(flip_16(flip, vzip1q_s8(x[0], x[1])), flip_16(flip, vzip1q_s8(x[2], x[3])));
}

QS_INLINE column uniform_column(const int8_t *value) {
    const int8x16_t values = vld1q_dup_s8(value);
    return (column){{values, values}};
}

typedef struct {
    column of_row[2];
} column_weights;

QS_INLINE column_weights load_weights(const int8_t *weights, int x) {
    column_weights loaded;
    FOR_EACH (row, 2)
        FOR_EACH (i, 2) loaded.of_row[row].v[i] = vld1q_s8(weights + ((3 * row + x) * PANEL + 4 * i) * DEPTH);
    return loaded;
}

typedef struct {
    half_lanes at[2 * PIXELS_AT_ONCE];
} window_sums;

QS_INLINE void add_column(window_sums *sums, const int32_t *bias, const column_weights *weights, int x,
                          const column *columns, int stride, int pixels) {
    const int rows = rows_at_once(stride);
    if (x == 0)
        FOR_EACH (n, pixels * rows) sums->at[n] = load_bias_here(bias);
    FOR_EACH (n, pixels * rows) {
        const column input = columns[n / rows * stride], w = weights->of_row[n % rows];
        FOR_EACH (i, 2) sums->at[n].v[i] = vdotq_s32(sums->at[n].v[i], input.v[i], w.v[i]);
    }
}

#include "fused_depthwise-inl.h"

static const qs_depthwise_loops loops = {.depth = DEPTH,
                                         .taps_at_once = TAPS_AT_ONCE,
                                         .sliding_channels_per_left_over = 32,
                                         .fewest_listed_channels = 16,
                                         .slide_3x3 = slide_3x3,
                                         .sum_taps = sum_taps};

static ptrdiff_t plan(qs_layer *layer) { return qs_plan_depthwise(&loops, layer); }
static void prepare(const qs_layer *layer, const int64_t *bias) { qs_prepare_depthwise(&loops, layer, bias); }

const qs_fused_depthwise qs_dotprod_fused_depthwise = {plan, prepare, qs_run_depthwise};

QS_TARGET_END
#endif
