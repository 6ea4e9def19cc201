// The tile of a kernel that loads a vector of each row and works through its lanes. Include it after defining:
//   DEPTH                                       the input values in one lane
//   step(t, sums, rows, vectors, at, lanes)     takes 4, 2 or 1 lanes, and moves t->weights on
#pragma once

#include "sums.h"

enum { ROWS_PER_LINE = 1 };

QS_INLINE void add_all_products(qs_tile t, tile_sums *sums, int rows, int vectors) {
    const qs_product *p = t.product;
    const ptrdiff_t *tap = p->taps, *const last = tap + p->tap_count;
    do {
        ptrdiff_t at = *tap;
        for (const ptrdiff_t end = at + (p->run & -4 * DEPTH); at != end; at += 4 * DEPTH)
            step(&t, sums, rows, vectors, at, 4);
        if (p->run & 2 * DEPTH) step(&t, sums, rows, vectors, at, 2);
        if (p->run & DEPTH) step(&t, sums, rows, vectors, at + (p->run & 2 * DEPTH), 1);
    } while (++tap < last);
}

QS_INLINE void tile(qs_tile t, int rows, int panels) {
    tile_sums sums;
    clear_sums(&sums, rows, 4 * panels);
    add_all_products(t, &sums, rows, 4 * panels);
    store_sums(t, &sums, rows, 4 * panels);
}

// Each vector of `bytes` is 16 columns of one row, or 8 columns each of two rows.
QS_INLINE void store_tile(char *to, ptrdiff_t step, const int8x16_t *bytes, int rows, int columns) {
    FOR_EACH (r, rows) {
        if (columns < PANEL)
            vst1_s8((int8_t *)to + r * step, r % 2 ? vget_high_s8(bytes[r / 2]) : vget_low_s8(bytes[r / 2]));
        FOR_EACH (i, columns / PANEL) vst1q_s8((int8_t *)to + r * step + i * PANEL, bytes[r * columns / PANEL + i]);
    }
}
