// Fused depthwise layers on Armv8.0. SMULL and SMLAL add two products of bytes in 16 bits, and SADDW widens that.
#include "base/target.h"

#ifdef QS_AARCH64
#include "fused_depthwise.h"

enum { DEPTH = 1, TAPS_AT_ONCE = 2 };

// These are volatile, so that they run in the order of the source. With intrinsics, gcc puts an instruction right
// behind the one that it waits for, and copies products between registers.

QS_INLINE int16x8_t multiply(int8x8_t x, int8x8_t w) {
    int16x8_t products;
    __asm__ volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(products) : "w"(x), "w"(w));
    return products;
}

QS_INLINE int16x8_t multiply_add(int16x8_t products, int8x8_t x, int8x8_t w) {
    __asm__ volatile("smlal %0.8h, %1.8b, %2.8b" : "+w"(products) : "w"(x), "w"(w));
    return products;
}

QS_INLINE int16x8_t multiply_half(int8x16_t x, int8x16_t w, int half) {
    int16x8_t products;
    if (half == 0)
        __asm__ volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(products) : "w"(x), "w"(w));
    else
        __asm__ volatile("smull2 %0.8h, %1.16b, %2.16b" : "=w"(products) : "w"(x), "w"(w));
    return products;
}

QS_INLINE int16x8_t multiply_add_half(int16x8_t products, int8x16_t x, int8x16_t w, int half) {
    if (half == 0)
        __asm__ volatile("smlal %0.8h, %1.8b, %2.8b" : "+w"(products) : "w"(x), "w"(w));
    else
        __asm__ volatile("smlal2 %0.8h, %1.16b, %2.16b" : "+w"(products) : "w"(x), "w"(w));
    return products;
}

QS_INLINE void add_widened(half_lanes *sums, int16x8_t products) {
    __asm__ volatile("saddw %0.4s, %1.4s, %2.4h" : "=w"(sums->v[0]) : "w"(sums->v[0]), "w"(products));
    __asm__ volatile("saddw2 %0.4s, %1.4s, %2.8h" : "=w"(sums->v[1]) : "w"(sums->v[1]), "w"(products));
}

QS_INLINE void add_taps(half_lanes sums[][PIXELS_AT_ONCE], int8x16_t x[][TAPS_AT_ONCE], const int8x16_t *weights,
                        int pixels, int halves) {
    int16x8_t pairs[2][PIXELS_AT_ONCE];
    FOR_EACH (n, pixels)
        FOR_EACH (half, halves) pairs[half][n] = multiply_half(x[n][0], weights[0], half);
    FOR_EACH (n, pixels)
        FOR_EACH (half, halves) pairs[half][n] = multiply_add_half(pairs[half][n], x[n][1], weights[1], half);
    FOR_EACH (n, pixels)
        FOR_EACH (half, halves) add_widened(&sums[half][n], pairs[half][n]);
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
    FOR_EACH (row, 3) loaded.rows[row] = flip_8(flip, vld1_s8(rows[row] + offset));
    return loaded;
}

QS_INLINE column uniform_column(const int8_t *value) {
    const int8x8_t values = vld1_dup_s8(value);
    return (column){{values, values, values}};
}

typedef column column_weights;

QS_INLINE column_weights load_weights(const int8_t *weights, int x) {
    column_weights loaded;
    FOR_EACH (y, 3) loaded.rows[y] = vld1_s8(weights + (3 * x + y) * PANEL);
    return loaded;
}

typedef struct {
    half_lanes at[PIXELS_AT_ONCE];
    int16x8_t pairs[PIXELS_AT_ONCE]; // the latest products, which are not yet in the sums
} window_sums;

// A pair is widened between the two multiplications of the next, so that no instruction waits for the one before.
QS_INLINE void add_column(window_sums *sums, const int32_t *bias, const column_weights *weights, int x,
                          const column *columns, int stride, int pixels) {
    if (x == 0)
        FOR_EACH (n, pixels) sums->at[n] = (half_lanes){{vld1q_s32(bias), vld1q_s32(bias + 4)}};
    FOR_EACH (y, 3) {
        const int tap = 3 * x + y;
        const int8x8_t w = weights->rows[y];
        int16x8_t next[PIXELS_AT_ONCE];
        FOR_EACH (n, pixels) {
            const int8x8_t input = columns[n * stride].rows[y];
            next[n] = tap % 2 ? multiply_add(sums->pairs[n], input, w) : multiply(input, w);
        }
        FOR_EACH (n, pixels) {
            if (tap > 0 && tap % 2 == 0) add_widened(&sums->at[n], sums->pairs[n]);
            sums->pairs[n] = next[n];
        }
    }
    if (x == 2)
        FOR_EACH (n, pixels) add_widened(&sums->at[n], sums->pairs[n]);
}

#include "fused_depthwise-inl.h"

static const qs_depthwise_loops loops = {.depth = DEPTH,
                                         .taps_at_once = TAPS_AT_ONCE,
                                         .adds_pairs_in_int16 = true,
                                         .sliding_channels_per_left_over = 64,
                                         .fewest_listed_channels = 32,
                                         .slide_3x3 = slide_3x3,
                                         .sum_taps = sum_taps};

static ptrdiff_t plan(qs_layer *layer) { return qs_plan_depthwise(&loops, layer); }
static void prepare(const qs_layer *layer, const int64_t *bias) { qs_prepare_depthwise(&loops, layer, bias); }

const qs_fused_depthwise qs_neon_fused_depthwise = {plan, prepare, qs_run_depthwise};
#endif
