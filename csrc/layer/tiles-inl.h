// The loop of every matrix and depthwise kernel. Include it after defining:
//   TILE_ROWS, TILE_PANELS   the largest tile that fits the registers
//   ROW_PANELS               the panels, at most 4, that a single row takes at once to hide latency
//   tile(t, rows, panels)    computes one tile; both counts are constants
#pragma once

#include "layer/tile.h"

// Takes groups of `panels` panels, from `panel` on, down the rows from `first` up to `last`.
QS_INLINE ptrdiff_t sweep(const qs_product *p, ptrdiff_t first, ptrdiff_t last, int rows, ptrdiff_t panel, int panels) {
    for (; (panel + panels - 1) * PANEL < p->columns; panel += panels)
        for (ptrdiff_t row = first; row < last; row += rows) {
            qs_tile t = {p, .weights = p->weights + panel * p->panel_bytes, .column = panel * PANEL};
            t.acc = p->acc + row * p->acc_step + t.column;
            FOR_EACH (r, rows) t.pixels[r] = p->input + p->pixels[row + r];
            tile(t, rows, panels);
        }
    return panel;
}

// Covers as many rows from `first` on as tiles of this height can, widest tiles first. Returns the next row.
QS_INLINE ptrdiff_t cover(const qs_product *p, ptrdiff_t first, int rows, int most_panels) {
    const ptrdiff_t last = p->rows - (p->rows - first) % rows;
    ptrdiff_t panel = 0;
    if (first == last) return last;
    if (most_panels >= 4) panel = sweep(p, first, last, rows, panel, 4);
    if (most_panels >= 3) panel = sweep(p, first, last, rows, panel, 3);
    if (most_panels >= 2) panel = sweep(p, first, last, rows, panel, 2);
    sweep(p, first, last, rows, panel, 1);
    return last;
}

QS_INLINE void tiles_from(const qs_product *p, ptrdiff_t row) {
    row = cover(p, row, TILE_ROWS, TILE_PANELS);
    if (TILE_ROWS > 2) row = cover(p, row, 2, TILE_PANELS);
    cover(p, row, 1, ROW_PANELS);
}

QS_INLINE void tile_loop(const qs_product *shared) {
    const qs_product p = *shared; // no store can alias this copy
    tiles_from(&p, 0);
}
