// A matrix kernel whose sums start from the bias, and leave the registers as bytes. Define these before including it:
//   DEPTH                  the number of inputs in one 32-bit lane
//   load_weights(address)  loads DEPTH weights for each column of a panel
//   accumulate(sum, x, w)  adds each lane's products to its sum
#include "layer/fused.h"
#include "layer/tile.h"
#include "stage/avx512/lanes.h"

enum { MOST_PANELS = STRIP_VECTORS, SHORT_TILE = 4, LANE_BYTES = 4 };

typedef struct {
    lanes v[MOST_TILE_ROWS][MOST_PANELS];
} tile_sums;

QS_INLINE lanes table_of(const qs_product *p, int panel, qs_table_kind kind) {
    return _mm512_load_si512(p->tables + (panel * TABLES_PER_PANEL + kind) * PANEL);
}

// Writes one row of a strip. The mask drops half a panel, if the product ends there.
QS_INLINE void store_row(char *to, __mmask64 columns, __m512i strip, int row, int panels) {
    union {
        __m512i whole;
        __m256i halves[2];
        __m128i quarters[4];
    } bytes = {strip};
    if (panels == 4) _mm512_mask_storeu_epi8(to, columns, bytes.whole);
    if (panels == 2) _mm256_mask_storeu_epi8(to, (__mmask32)columns, bytes.halves[row]);
    if (panels == 1) _mm_mask_storeu_epi8(to, (__mmask16)columns, bytes.quarters[row]);
}

// A short tile may reach past the last row. It then computes that row again.
QS_INLINE ptrdiff_t row_of(const qs_product *p, ptrdiff_t first, int row, int rows) {
    return rows <= SHORT_TILE ? min(first + row, p->rows - 1) : first + row;
}

QS_INLINE void finish_tile(qs_rule rule, const qs_product *p, const tile_sums *sums, ptrdiff_t first, int rows,
                           int panels) {
    const int strip_rows = STRIP_VECTORS / panels;
    const __mmask64 columns = ~0ull >> (64 - min(p->columns, panels * PANEL));
    const qs_stage stage = *p->stage;
    channel_lanes channels[MOST_PANELS];
    FOR_EACH (j, panels) {
        const lanes multiplier = table_of(p, j, QS_MULTIPLIERS);
        channels[j] = (channel_lanes){
            .multiplier = multiplier, .scale32 = _mm512_castsi512_ps(multiplier), .shift = table_of(p, j, QS_SHIFTS)};
    }
    FOR_EACH (strip, rows / strip_rows) {
        const int top = strip * strip_rows;
        lanes y[STRIP_VECTORS];
        FOR_EACH (i, STRIP_VECTORS)
            y[i] = scale_quick(rule, sums->v[top + i / panels][i % panels], &channels[i % panels]);
        const __m512i bytes = strip_bytes(&stage, true, y);
        FOR_EACH (r, strip_rows)
            store_row(p->out + row_of(p, first, top + r, rows) * p->out_step, columns, bytes, r, panels);
    }
}

// Computes `rows` rows from `first` on, of the product's first panels.
QS_INLINE void tile(const qs_product *p, ptrdiff_t first, int rows, int panels) {
    tile_sums sums;
    const char *pixels[MOST_TILE_ROWS], *weights = p->weights;
    FOR_EACH (r, rows) {
        pixels[r] = p->input + p->pixels[row_of(p, first, r, rows)];
        FOR_EACH (j, panels) sums.v[r][j] = table_of(p, j, QS_BIASES);
    }
    const ptrdiff_t *tap = p->taps;
    do {
        ptrdiff_t at = *tap;
        const ptrdiff_t end = at + LANE_BYTES / DEPTH * p->run;
        do {
            lanes w[MOST_PANELS];
            FOR_EACH (j, panels) w[j] = load_weights(weights + j * p->panel_bytes);
            if (panels > 1)
                FOR_EACH (j, panels) prefetch(weights, j * p->panel_bytes + 512);
            FOR_EACH (r, rows) {
                const lanes x = _mm512_set1_epi32(lane_at(pixels[r] + at));
                FOR_EACH (j, panels) sums.v[r][j] = accumulate(sums.v[r][j], x, w[j]);
            }
            weights += DEPTH * PANEL;
            at += LANE_BYTES;
        } while (at != end);
    } while (++tap != p->taps + p->tap_count);
    switch (p->stage->rule) {
    case QS_DOUBLE: finish_tile(QS_DOUBLE, p, &sums, first, rows, panels); break;
    case QS_DOUBLE_UP: finish_tile(QS_DOUBLE_UP, p, &sums, first, rows, panels); break;
    case QS_SINGLE: finish_tile(QS_SINGLE, p, &sums, first, rows, panels); break;
    default: QS_ASSERT(p->stage->rule == QS_F32); finish_tile(QS_F32, p, &sums, first, rows, panels);
    }
}

// Each shape has a function of its own, because gcc spills inside the innermost loops of one that has many. It covers
// the rows from `first` on while at least `fewest` are left, and returns the next row.
#define COMPILE_SHAPE(name, height, panels, fewest)                                        \
    QS_NOINLINE ptrdiff_t name(const qs_product *shared, ptrdiff_t first) {                \
        const qs_product p = *shared; /* no store can alias this copy */                   \
        for (; first + fewest <= p.rows; first += height) tile(&p, first, height, panels); \
        return first;                                                                      \
    }

COMPILE_SHAPE(cover_6x4, 6, 4, 6)
COMPILE_SHAPE(cover_2x4, 2, 4, 2)
COMPILE_SHAPE(cover_1x4, 1, 4, 1)
COMPILE_SHAPE(cover_8x2, 8, 2, 8)
COMPILE_SHAPE(cover_4x2, SHORT_TILE, 2, 1)
COMPILE_SHAPE(cover_8x1, 8, 1, 8)
COMPILE_SHAPE(cover_4x1, SHORT_TILE, 1, 1)

QS_INLINE void fused_product(const qs_product *product) {
    QS_ASSERT(product->run > 0 && product->tap_count > 0 && product->columns % (PANEL / 2) == 0);
    qs_product p = *product;
    while (p.columns > 0) {
        const int panels = p.columns > 3 * PANEL ? 4 : p.columns > PANEL ? 2 : 1;
        if (panels == 4) cover_1x4(&p, cover_2x4(&p, cover_6x4(&p, 0)));
        if (panels == 2) cover_4x2(&p, cover_8x2(&p, 0));
        if (panels == 1) cover_4x1(&p, cover_8x1(&p, 0));
        drop_panels(&p, panels);
    }
}
