// The matrix kernel for NEON without dot products. SMULL multiplies bytes into 16 bits, and SADALP adds neighbouring
// products to the int32 sums. Between the two, SMLAL can add a second product in 16 bits. That saves half of the
// SADALPs, but only if no weight is -128, because 2 * (-128 * -128) overflows int16.
#include "base/target.h"

#ifdef QS_NEON
#include "base/neon.h"

#include "sums.h"

// The products need registers too, and Armv7 has half as many.
#ifdef QS_AARCH64
enum { DEPTH = 2, TILE_ROWS = 3, HALF_TILE_ROWS = 6, TILE_PANELS = 1, ROW_PANELS = 4 };
#else
enum { DEPTH = 2, TILE_ROWS = 2, TILE_PANELS = 1, ROW_PANELS = 2 };
#endif

// Takes `pairs` pairs of input values from each row, with one product in each 16-bit lane.
QS_INLINE void step_singly(qs_tile *t, tile_sums *sums, int rows, int vectors, ptrdiff_t at, int pairs) {
    int16x8_t loaded[MOST_TILE_ROWS];
    FOR_EACH (r, rows) loaded[r] = (int16x8_t)load_input(t->pixels[r] + at, pairs * DEPTH);
    FOR_EACH (pair, pairs) {
        FOR_EACH (r, rows) {
            const int8x16_t x = (int8x16_t)vdupq_n_s16(loaded[r][pair]);
            FOR_EACH (i, vectors / 2) {
                const int8x16_t w = weights_at(*t, i, 2);
                int32x4_t *sum = sums->at[r] + 2 * i;
                sum[0] = vpadalq_s16(sum[0], vmull_s8(vget_low_s8(x), vget_low_s8(w)));
                sum[1] = vpadalq_s16(sum[1], vmull_high_s8(x, w));
            }
        }
        t->weights += DEPTH * PANEL;
    }
}

#ifdef QS_AARCH64
// These are volatile assembly to keep their order. gcc's own either runs out of registers or stalls an in-order core.

QS_INLINE int8x16_t pair_in_all_lanes(int16x8_t values, int pair) {
    int8x16_t x;
    // clang-format off
    switch (pair) {
    case 0: __asm__ volatile("dup %0.8h, %1.h[0]" : "=w"(x) : "w"(values)); break;
    case 1: __asm__ volatile("dup %0.8h, %1.h[1]" : "=w"(x) : "w"(values)); break;
    case 2: __asm__ volatile("dup %0.8h, %1.h[2]" : "=w"(x) : "w"(values)); break;
    default: __asm__ volatile("dup %0.8h, %1.h[3]" : "=w"(x) : "w"(values));
    }
    // clang-format on
    return x;
}

// gcc would otherwise repeat the load just before each use, where an in-order core must wait for it.
QS_INLINE int8x16_t loaded_here(int8x16_t weights) {
    __asm__ volatile("" : "+w"(weights));
    return weights;
}

QS_INLINE void start_products(int16x8_t *products, int8x16_t x, int8x16_t w) {
    __asm__ volatile("smull %0.8h, %2.8b, %3.8b\nsmull2 %1.8h, %2.16b, %3.16b"
                     : "=&w"(products[0]), "=w"(products[1])
                     : "w"(x), "w"(w));
}

QS_INLINE void add_products(int16x8_t *products, int8x16_t x, int8x16_t w) {
    __asm__ volatile("smlal %0.8h, %2.8b, %3.8b\nsmlal2 %1.8h, %2.16b, %3.16b"
                     : "+w"(products[0]), "+w"(products[1])
                     : "w"(x), "w"(w));
}

// A turn multiplies two pairs of one row's input values by one panel. The row changes fastest, so that all rows share
// one load of the weights.
typedef struct {
    int row, panel, first_pair;
} turn;

QS_INLINE turn turn_at(int index, int rows, int panels) {
    return (turn){.row = index % rows, .panel = index / rows % panels, .first_pair = index / (rows * panels) * 2};
}

QS_INLINE void add_to_sums(tile_sums *sums, turn done, const int16x8_t *products, int count) {
    int32x4_t *own = sums->at[done.row] + 4 * done.panel;
    FOR_EACH (i, count) __asm__ volatile("sadalp %0.4s, %1.8h" : "+w"(own[i]) : "w"(products[i]));
}

// Takes two or four pairs from each row, with two products in each 16-bit lane. Three turns overlap, so that no
// instruction waits for the one before it. Time runs down this table, which shows pass n of the loop:
//
//   turn n - 1            turn n                turn n + 1
//                         SMULL, first pair
//                                               load w[0] and w[1] if they change, DUP the first pair
//   SADALP to the sums
//                         SMLAL, second pair
//                                               load w[2] and w[3] if they change, DUP the second pair
QS_INLINE void step_doubly(qs_tile *t, tile_sums *sums, int rows, int vectors, ptrdiff_t at, int pairs) {
    const int panels = (vectors + 3) / 4, halves = vectors == 2 ? 1 : 2, turns = pairs / 2 * panels * rows;
    int16x8_t loaded[MOST_TILE_ROWS], products[2][4];
    int8x16_t w[4];
    FOR_EACH (r, rows) loaded[r] = (int16x8_t)load_input(t->pixels[r] + at, pairs * DEPTH);
    FOR_EACH (i, 4) w[i] = weights_at(*t, i, 4);
    int8x16_t first = pair_in_all_lanes(loaded[0], 0), second = pair_in_all_lanes(loaded[0], 1);
    FOR_EACH (n, turns) {
        const turn next = turn_at(n + 1, rows, panels);
        const bool has_next = n + 1 < turns, weights_change = has_next && next.row == 0;
        int16x8_t *current = products[n % 2], *previous = products[(n + 1) % 2];
        if (next.row == 0 && next.panel == 0) t->weights += 2 * DEPTH * PANEL;

        FOR_EACH (i, halves) start_products(current + 2 * i, first, w[i]);
        FOR_EACH (i, halves)
            if (weights_change) w[i] = loaded_here(weights_at(*t, 4 * next.panel + i, 4));
        if (has_next) first = pair_in_all_lanes(loaded[next.row], next.first_pair);

        if (n > 0) add_to_sums(sums, turn_at(n - 1, rows, panels), previous, 2 * halves);

        FOR_EACH (i, halves) add_products(current + 2 * i, second, w[2 + i]);
        FOR_EACH (i, halves)
            if (weights_change) w[2 + i] = loaded_here(weights_at(*t, 4 * next.panel + 2 + i, 4));
        if (has_next) second = pair_in_all_lanes(loaded[next.row], next.first_pair + 1);
    }
    add_to_sums(sums, turn_at(turns - 1, rows, panels), products[(turns - 1) % 2], 2 * halves);
}

QS_INLINE void step(qs_tile *t, tile_sums *sums, int rows, int vectors, ptrdiff_t at, int pairs) {
    if (pairs > 1 && rows > 1 && !t->product->holds_least)
        step_doubly(t, sums, rows, vectors, at, pairs);
    else
        step_singly(t, sums, rows, vectors, at, pairs);
}
#else
#define step step_singly
#endif

#include "depth-inl.h"

#include "layer/tiles-inl.h"

#ifdef QS_AARCH64
#include "fused-inl.h"

// Returns a copy in which `holds_least` is a constant to the compiler.
QS_INLINE qs_product knowing(qs_product product, bool holds_least) {
    product.holds_least = holds_least;
    return product;
}

void qs_neon_matrix(const qs_product *product) {
    const qs_product with_least = knowing(*product, true), without = knowing(*product, false);
    if (product->holds_least)
        tile_loop(&with_least);
    else
        tile_loop(&without);
}

void qs_neon_fused(const qs_product *product) {
    const qs_product with_least = knowing(*product, true), without = knowing(*product, false);
    if (product->holds_least)
        fused_tile_loop(&with_least);
    else
        fused_tile_loop(&without);
}
#else
void qs_neon_matrix(const qs_product *product) { tile_loop(product); }
#endif
#endif
