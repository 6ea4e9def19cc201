// The sums of a tile on NEON: a line of vectors for each row, or for each pair of rows.
#pragma once

#include "layer/tile.h"

typedef struct {
    int32x4_t at[MOST_TILE_ROWS][32];
} tile_sums;

QS_INLINE void clear_sums(tile_sums *sums, int rows, int vectors) {
    FOR_EACH (r, rows)
        FOR_EACH (i, vectors) sums->at[r][i] = vdupq_n_s32(0);
}

QS_INLINE void store_sums(qs_tile t, const tile_sums *sums, int rows, int vectors) {
    FOR_EACH (r, rows)
        FOR_EACH (i, vectors) vst1q_s32(acc_at(t, r, 4 * i), sums->at[r][i]);
}

// Vector i of the tile's current weights, where each panel has `per_panel` vectors to a step.
QS_INLINE int8x16_t weights_at(qs_tile t, int i, int per_panel) {
    return vld1q_s8((const int8_t *)t.weights + i / per_panel * t.product->panel_bytes + i % per_panel * 16);
}

// Loads `count` bytes, 2, 4, 8 or 16, into the low lanes. On AArch64 it reads no more, so the input may be read in
// place.
QS_INLINE int8x16_t load_input(const char *from, int count) {
#ifdef QS_AARCH64
    typedef uint16_t two __attribute__((aligned(1), may_alias));
    typedef uint32_t four __attribute__((aligned(1), may_alias));
    typedef uint64_t eight __attribute__((aligned(1), may_alias));
    int8x16_t x;
    switch (count) {
    case 2: __asm__("ldr %h0, %1" : "=w"(x) : "m"(*(const two *)from)); return x;
    case 4: __asm__("ldr %s0, %1" : "=w"(x) : "m"(*(const four *)from)); return x;
    case 8: __asm__("ldr %d0, %1" : "=w"(x) : "m"(*(const eight *)from)); return x;
    }
#else
    (void)count;
#endif
    return vld1q_s8((const int8_t *)from);
}

// Loads a vector where the source says so, and each time. The compiler would share one load by copies, which take
// turns from the multiplications.
QS_INLINE int32x4_t load_here(const void *from) {
    typedef int32_t four __attribute__((vector_size(16), aligned(4), may_alias));
    return (int32x4_t) * (const volatile four *)from;
}
