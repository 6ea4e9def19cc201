// Fused depthwise layers on Armv8.0. SMULL and SMLAL add two products of bytes in 16 bits, and SADDW widens that.
#include "base/target.h"

#ifdef QS_AARCH64
#include "fused_depthwise.h"

enum { DEPTH = 1, TAPS_AT_ONCE = 2 };

QS_INLINE void add_widened(int32x4_t *sums, int16x8_t products) {
    sums[0] = vaddw_s16(sums[0], vget_low_s16(products));
    sums[1] = vaddw_high_s16(sums[1], products);
}

QS_INLINE lanes add_taps(lanes sums, const int8_t *const *taps, ptrdiff_t offset, const int8_t *weights, int width,
                         sign_flip flip) {
    int8x16_t x[2], w[2];
    FOR_EACH (i, 2) {
        x[i] = signed_16(flip, width == PANEL ? vld1q_s8(taps[i] + offset) : load_low(taps[i] + offset));
        w[i] = vld1q_s8(weights + i * PANEL);
    }
    const int16x8_t low = vmull_s8(vget_low_s8(x[0]), vget_low_s8(w[0]));
    add_widened(sums.v, vmlal_s8(low, vget_low_s8(x[1]), vget_low_s8(w[1])));
    if (width == PANEL) add_widened(sums.v + 2, vmlal_high_s8(vmull_high_s8(x[0], w[0]), x[1], w[1]));
    return sums;
}

// ---- The 3x3 window ----

// The registers do not hold the columns of two output rows.
QS_INLINE int rows_at_once(int stride) {
    (void)stride;
    return 1;
}

typedef struct {
    int8x8_t rows[3];
} column;

QS_INLINE column load_column(const int8_t *const *rows, ptrdiff_t offset, int stride, sign_flip flip) {
    (void)stride;
    column loaded;
    FOR_EACH (row, 3) loaded.rows[row] = signed_8(flip, vld1_s8(rows[row] + offset));
    return loaded;
}

QS_INLINE column uniform_column(const int8_t *value) {
    const int8x8_t values = vld1_dup_s8(value);
    return (column){{values, values, values}};
}

typedef struct {
    half_lanes bias;
    int8x8_t taps[9];
} window;

QS_INLINE window load_window(const qs_depthwise_panel *panel, ptrdiff_t lane) {
    window loaded;
    FOR_EACH (i, 2) loaded.bias.v[i] = vld1q_s32(panel->bias + lane + 4 * i);
    FOR_EACH (tap, 9) loaded.taps[tap] = vld1_s8(panel->weights + tap * PANEL + lane);
    return loaded;
}

QS_INLINE half_lanes window_sums(const window *weights, const column *columns, int row) {
    (void)row;
    int16x8_t pairs[5];
    FOR_EACH (tap, 9) {
        const int8x8_t x = columns[tap % 3].rows[tap / 3], w = weights->taps[tap];
        pairs[tap / 2] = tap % 2 ? vmlal_s8(pairs[tap / 2], x, w) : vmull_s8(x, w);
    }
    half_lanes sums = weights->bias;
    FOR_EACH (i, 5) add_widened(sums.v, pairs[4 - i]); // the last tap has no pair, and so is ready first
    return sums;
}

#include "fused_depthwise-inl.h"

static const qs_depthwise_loops loops = {.depth = DEPTH,
                                         .taps_at_once = TAPS_AT_ONCE,
                                         .adds_pairs_in_int16 = true,
                                         .channels_per_left_over = 32,
                                         .slide_3x3 = slide_3x3,
                                         .sum_taps = sum_taps};

static ptrdiff_t plan(qs_layer *layer) { return qs_plan_depthwise(&loops, layer); }
static void prepare(const qs_layer *layer, const int64_t *bias) { qs_prepare_depthwise(&loops, layer, bias); }

const qs_fused_depthwise qs_neon_fused_depthwise = {plan, prepare, qs_run_depthwise};
#endif
