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
QS_INLINE column join_pairs(int8x16_t first, int8x16_t second, sign_flip flip) {
    const int16x8_t a = (int16x8_t)signed_16(flip, first), b = (int16x8_t)signed_16(flip, second);
    return (column){{(int8x16_t)vzip1q_s16(a, b), (int8x16_t)vzip2q_s16(a, b)}};
}

QS_INLINE lanes add_taps(lanes sums, const int8_t *const *taps, ptrdiff_t offset, const int8_t *weights, int width,
                         sign_flip flip) {
    int8x16_t x[4];
    FOR_EACH (i, 4) x[i] = width == PANEL ? vld1q_s8(taps[i] + offset) : load_low(taps[i] + offset);
    const column halves[2] = {join_pairs(vzip1q_s8(x[0], x[1]), vzip1q_s8(x[2], x[3]), flip),
                              join_pairs(vzip2q_s8(x[0], x[1]), vzip2q_s8(x[2], x[3]), flip)};
    FOR_EACH (i, width / 4) sums.v[i] = vdotq_s32(sums.v[i], halves[i / 2].v[i % 2], vld1q_s8(weights + 16 * i));
    return sums;
}

// ---- The 3x3 window ----

// At stride 1, a column's four rows serve two output rows.
QS_INLINE int rows_at_once(int stride) { return stride == 1 ? 2 : 1; }

// At stride 2 the fourth row has no weight, so the third stands in for it.
QS_INLINE column load_column(const int8_t *const *rows, ptrdiff_t offset, int stride, sign_flip flip) {
    int8x16_t x[4];
    FOR_EACH (row, 3) x[row] = load_low(rows[row] + offset);
    x[3] = stride == 1 ? load_low(rows[3] + offset) : x[2];
    return join_pairs(vzip1q_s8(x[0], x[1]), vzip1q_s8(x[2], x[3]), flip);
}

QS_INLINE column uniform_column(const int8_t *value) {
    const int8x16_t values = vld1q_dup_s8(value);
    return (column){{values, values}};
}

typedef struct {
    const int32_t *bias;
    column taps[2][3]; // by output row and kernel column
} window;

// The lower output row has the same weights, one input row further down.
QS_INLINE window load_window(const qs_depthwise_panel *panel, ptrdiff_t lane) {
    window loaded = {.bias = panel->bias + lane};
    FOR_EACH (x, 3)
        FOR_EACH (i, 2) {
            const int8x16_t upper = vld1q_s8(panel->weights + (x * PANEL + lane + 4 * i) * DEPTH);
            loaded.taps[0][x].v[i] = upper;
            loaded.taps[1][x].v[i] = (int8x16_t)vshlq_n_u32((uint32x4_t)upper, 8);
        }
    return loaded;
}

// SDOT overwrites its addend. Volatile makes each pixel load its own bias, where a copy would occupy a vector unit.
QS_INLINE half_lanes window_sums(const window *weights, const column *columns, int row) {
    typedef int32_t four __attribute__((vector_size(16), aligned(4), may_alias));
    half_lanes sums;
    FOR_EACH (i, 2) sums.v[i] = (int32x4_t)((const volatile four *)weights->bias)[i];
    FOR_EACH (x, 3)
        FOR_EACH (i, 2) sums.v[i] = vdotq_s32(sums.v[i], columns[x].v[i], weights->taps[row][x].v[i]);
    return sums;
}

#include "fused_depthwise-inl.h"

static const qs_depthwise_loops loops = {.depth = DEPTH,
                                         .taps_at_once = TAPS_AT_ONCE,
                                         .channels_per_left_over = 16,
                                         .slide_3x3 = slide_3x3,
                                         .sum_taps = sum_taps};

static ptrdiff_t plan(qs_layer *layer) { return qs_plan_depthwise(&loops, layer); }
static void prepare(const qs_layer *layer, const int64_t *bias) { qs_prepare_depthwise(&loops, layer, bias); }

const qs_fused_depthwise qs_dotprod_fused_depthwise = {plan, prepare, qs_run_depthwise};

QS_TARGET_END
#endif
