// SDOT: four columns by a depth of four.
#include "base/target.h"

#ifdef QS_AARCH64
#include <arm_neon.h>

QS_TARGET_BEGIN("arch=armv8.2-a+dotprod")

#ifndef __clang__ // gcc's first scheduling pass hoists so many loads that it must move sums aside
#pragma GCC optimize("no-schedule-insns")
#endif

#include "sums.h"

enum { DEPTH = 4, TILE_ROWS = 4, HALF_TILE_ROWS = 8, TILE_PANELS = 1, ROW_PANELS = 4 };

// This is volatile assembly to keep its order among the loads, which an in-order core depends on.
QS_INLINE void add_dot(int32x4_t *sum, int8x16_t w, int8x16_t x, int lane) {
    // clang-format off
    switch (lane) {
    case 0: __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(*sum) : "w"(w), "w"(x)); break;
    case 1: __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[1]" : "+w"(*sum) : "w"(w), "w"(x)); break;
    case 2: __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[2]" : "+w"(*sum) : "w"(w), "w"(x)); break;
    default: __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[3]" : "+w"(*sum) : "w"(w), "w"(x));
    }
    // clang-format on
}

// Loads the weights for turn `turn` of a step. A turn is one lane by one vector of columns.
QS_INLINE int8x16_t weights_of_turn(const qs_tile *t, int turn, int vectors) {
    const int lane = turn / vectors, i = turn % vectors;
    return (int8x16_t)load_here(t->weights + i / 4 * t->product->panel_bytes + lane * DEPTH * PANEL + i % 4 * 16);
}

// Takes `lanes` groups of four input values from each row. Weights are loaded a few turns ahead, for in-order cores.
QS_INLINE void step(qs_tile *t, tile_sums *sums, int rows, int vectors, ptrdiff_t at, int lanes) {
    enum { RING = 4 };
    const int turns = lanes * vectors, ahead = rows == 1 ? 3 : 1;
    int8x16_t x[HALF_TILE_ROWS], w[RING];
    FOR_EACH (turn, ahead)
        if (turn < turns) w[turn] = weights_of_turn(t, turn, vectors);
    FOR_EACH (r, rows) x[r] = load_input(t->pixels[r] + at, lanes * DEPTH);
    FOR_EACH (lane, lanes)
        FOR_EACH (i, vectors) {
            const int turn = lane * vectors + i;
            if (turn + ahead < turns) w[(turn + ahead) % RING] = weights_of_turn(t, turn + ahead, vectors);
            FOR_EACH (r, rows) add_dot(&sums->at[r][i], w[turn % RING], x[r], lane);
        }
    t->weights += lanes * DEPTH * PANEL;
}

#include "depth-inl.h"

#include "fused-inl.h"
#include "layer/tiles-inl.h"

void qs_dotprod_matrix(const qs_product *product) { tile_loop(product); }

void qs_dotprod_fused(const qs_product *product) { fused_tile_loop(product); }

QS_TARGET_END
#endif
