// A matrix kernel whose sums start from the bias, and become bytes while they are still in registers. Include it after
// defining:
//   TILE_ROWS, HALF_TILE_ROWS                  the rows of the largest tile of a panel, and of half a panel
//   ROW_PANELS                                 the panels that a single row takes at once
//   ROWS_PER_LINE                              the rows whose sums share a vector
//   add_all_products(t, sums, rows, vectors)   adds the tile's products to its sums
//   store_tile(to, step, bytes, rows, columns) writes the finished vectors, which come in the order of the sums
#pragma once

#include "layer/fused.h"
#include "stage/neon/lanes.h"
#include "sums.h"

enum { PANEL_VECTORS = 4 * ROWS_PER_LINE, TABLE_WIDTH = 4 * PANEL_VECTORS, MOST_WORDS = 16 };

QS_INLINE const int32_t *table_at(const int32_t *tables, qs_table_kind kind, int vector) {
    return tables + (vector / PANEL_VECTORS * TABLES_PER_PANEL + kind) * TABLE_WIDTH + vector % PANEL_VECTORS * 4;
}

// Does the steps of finish_quick, two vectors of columns at a time, so that few parameters are in registers at once.
QS_INLINE void finish_sums(qs_rule rule, const qs_stage *stage, const tile_sums *sums, const int32_t *tables, int lines,
                           int vectors, int8x16_t *bytes) {
    const qs_form form = {rule, QS_QUICK, QS_INT8, .layout = QS_PER_COLUMN};
    const int word_count = lines * vectors / 2;
    int16x8_t words[MOST_WORDS];
    FOR_EACH (pair, vectors / 2) {
        channel_lanes c;
        int32x4_t products[MOST_TILE_ROWS][2];
        FOR_EACH (i, 2) {
            c.multiplier.v[i] = vld1q_s32(table_at(tables, QS_MULTIPLIERS, 2 * pair + i));
            c.scale32.v[i] = (float32x4_t)c.multiplier.v[i];
            c.shift.v[i] = vld1q_s32(table_at(tables, QS_SHIFTS, 2 * pair + i));
            FOR_EACH (line, lines) products[line][i] = product(rule, stage, sums->at[line][2 * pair + i], &c, i);
        }
        FOR_EACH (line, lines) words[line * vectors / 2 + pair] = narrow(form, products[line], c.shift.v);
    }
    FOR_EACH (i, (word_count + 1) / 2) {
        const int16x8_t second = words[2 * i + 1 < word_count ? 2 * i + 1 : 2 * i];
        bytes[i] = (int8x16_t)to_bytes(form, stage, words[2 * i], second).bytes;
    }
}

QS_INLINE void fused_tile(qs_tile t, const qs_ending *ending, const int32_t *tables, char *out, int rows, int columns) {
    const int lines = (rows + ROWS_PER_LINE - 1) / ROWS_PER_LINE, vectors = columns * ROWS_PER_LINE / 4;
    tile_sums sums;
    FOR_EACH (i, vectors)
        FOR_EACH (line, lines) sums.at[line][i] = load_here(table_at(tables, QS_BIASES, i));
    add_all_products(t, &sums, rows, vectors);

    int8x16_t bytes[MOST_WORDS / 2];
    const qs_stage *stage = &ending->as_int8;
    __asm__("" : "+r"(tables)); // or the compiler would keep the parameters in registers through all tiles
    if (stage->rule == QS_DOUBLE_UP)
        finish_sums(QS_DOUBLE_UP, stage, &sums, tables, lines, vectors, bytes);
    else if (stage->rule == QS_DOUBLE)
        finish_sums(QS_DOUBLE, stage, &sums, tables, lines, vectors, bytes);
    else if (stage->rule == QS_F32)
        finish_sums(QS_F32, stage, &sums, tables, lines, vectors, bytes);
    else
        finish_sums(QS_SINGLE, stage, &sums, tables, lines, vectors, bytes);
    if (__builtin_expect(ending->clamps_or_flips, 0)) {
        const int8x16_t low = vdupq_n_s8((int8_t)stage->low), high = vdupq_n_s8((int8_t)stage->high);
        FOR_EACH (i, (lines * vectors + 3) / 4)
            bytes[i] = veorq_s8(vminq_s8(vmaxq_s8(bytes[i], low), high), vdupq_n_s8(ending->flip));
    }
    store_tile(out, t.product->out_step, bytes, rows, columns);
}

// Takes tiles of one size, from `column` on, down the rows from `first` up to `last`. Returns the next column.
QS_INLINE size_t fused_sweep(const qs_product *p, const qs_ending *ending, ptrdiff_t first, ptrdiff_t last, int rows,
                             size_t column, int columns) {
    for (; column + columns <= (size_t)p->columns; column += columns) {
        const int32_t *tables = p->tables + column / PANEL * TABLES_PER_PANEL * TABLE_WIDTH;
        const char *weights = p->weights + column / PANEL * p->panel_bytes;
        char *out = p->out + first * p->out_step + column;
        for (const ptrdiff_t *pixel = p->pixels + first; pixel < p->pixels + last; pixel += rows) {
            qs_tile t = {p, .weights = weights};
            FOR_EACH (r, rows) t.pixels[r] = p->input + pixel[r];
            fused_tile(t, ending, tables, out, rows, columns);
            out += rows * p->out_step;
        }
    }
    return column;
}

// Covers as many rows from `first` on as tiles of this height can. Returns the next row.
QS_INLINE ptrdiff_t fused_cover(const qs_product *p, const qs_ending *ending, ptrdiff_t first, int rows, size_t column,
                                int columns) {
    const ptrdiff_t last = p->rows - (size_t)(p->rows - first) % rows;
    if (first == last) return last;
    if (rows == 1 && columns == PANEL) column = fused_sweep(p, ending, first, last, 1, column, ROW_PANELS * PANEL);
    fused_sweep(p, ending, first, last, rows, column, columns);
    return last;
}

QS_INLINE void fused_tile_loop(const qs_product *shared) {
    const qs_product p = *shared; // no store can alias these copies
    const qs_ending ending = ending_of(p.stage);
    ptrdiff_t row = fused_cover(&p, &ending, 0, TILE_ROWS, 0, PANEL);
    row = fused_cover(&p, &ending, row, 2, 0, PANEL);
    fused_cover(&p, &ending, row, 1, 0, PANEL);
    if (p.columns % PANEL == 0) return;
    const size_t half = p.columns - PANEL / 2;
    row = fused_cover(&p, &ending, 0, HALF_TILE_ROWS, half, PANEL / 2);
    row = fused_cover(&p, &ending, row, 2, half, PANEL / 2);
    fused_cover(&p, &ending, row, 1, half, PANEL / 2);
}
