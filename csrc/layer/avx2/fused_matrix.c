// A matrix kernel whose sums start from the bias, and leave the registers as bytes.
#include "base/target.h"

#ifdef QS_X86_64
#include <immintrin.h>

QS_TARGET_BEGIN("avx2,fma")

#include "layer/tile.h"
#include "madd.h"

typedef qs_product fused_work;
#include "fused-inl.h"

enum { ROW_PANELS = 4 };

// Two weights of each column in half a panel, as words.
QS_INLINE __m256i widened(const char *weights, int half) {
    return _mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)(weights + half * 2 * HALF_COLUMNS)));
}

// Computes `rows` rows from `first` on, of the product's first panel.
QS_INLINE void tile(qs_form form, const qs_ending *ending, const qs_product *p, const channel_lanes *channels,
                    ptrdiff_t first, int rows, int halves) {
    tile_sums sums = start_from_bias(p->tables, rows, halves);
    const char *pixels[MOST_ROWS], *weights = p->weights;
    FOR_EACH (row, rows) pixels[row] = p->input + p->pixels[first + row];
    const ptrdiff_t *tap = p->taps;
    do {
        ptrdiff_t at = *tap;
        const ptrdiff_t end = at + 2 * p->run;
        do {
            __m256i w[2];
            FOR_EACH (half, halves) w[half] = widened(weights, half);
            FOR_EACH (row, rows) {
                const __m256i x = _mm256_set1_epi32(lane_at(pixels[row] + at));
                FOR_EACH (half, halves) sums.v[row][half] = add_products(sums.v[row][half], x, w[half]);
            }
            weights += 2 * PANEL;
            at += 4;
        } while (at != end);
    } while (++tap != p->taps + p->tap_count);
    char *out[MOST_ROWS];
    FOR_EACH (row, rows) out[row] = p->out + (first + row) * p->out_step;
    finish_tile(form, ending, channels, &sums, out, rows, halves);
}

QS_INLINE void run_panel(qs_form form, const qs_ending *ending, const qs_product *p, int halves) {
    const channel_lanes channels = channels_of(p->tables, halves);
    ptrdiff_t row = 0;
    for (; row + MOST_ROWS <= p->rows; row += MOST_ROWS) tile(form, ending, p, &channels, row, MOST_ROWS, halves);
    if (row + 3 <= p->rows) {
        tile(form, ending, p, &channels, row, 3, halves);
        row += 3;
    }
    if (row + 2 == p->rows) tile(form, ending, p, &channels, row, 2, halves);
    if (row + 1 == p->rows) tile(form, ending, p, &channels, row, 1, halves);
}

// A single row uses each weight once, so it waits for memory. It reads several panels at once to keep more in flight.
// The last may be half a panel, whose other columns are computed and dropped.
QS_INLINE void wide_tile(qs_form form, const qs_ending *ending, const qs_product *p, int panels) {
    __m256i sums[ROW_PANELS][2];
    FOR_EACH (panel, panels)
        FOR_EACH (half, 2) sums[panel][half] = bias_of(p->tables + panel * TABLES_PER_PANEL * PANEL, half);
    const char *pixel = p->input + p->pixels[0], *weights = p->weights;
    for (ptrdiff_t tap = 0; tap < p->tap_count; tap++)
        for (ptrdiff_t i = 0; i < p->run; i += 2, weights += 2 * PANEL) {
            const __m256i x = _mm256_set1_epi32(lane_at(pixel + p->taps[tap] + 2 * i));
            FOR_EACH (panel, panels)
                FOR_EACH (half, 2)
                    sums[panel][half] =
                        add_products(sums[panel][half], x, widened(weights + panel * p->panel_bytes, half));
        }
    FOR_EACH (panel, panels) {
        const channel_lanes channels = channels_of(p->tables + panel * TABLES_PER_PANEL * PANEL, 2);
        const lanes x = {{sums[panel][0], sums[panel][1]}};
        const __m128i bytes = bytes_of(form, ending, x, &channels);
        if (panel < panels - 1 || p->columns >= panels * PANEL)
            memcpy(p->out + panel * PANEL, &bytes, PANEL);
        else
            memcpy(p->out + panel * PANEL, &bytes, HALF_COLUMNS);
    }
}

QS_INLINE void run_form(qs_form form, const qs_ending *ending, const qs_product *product) {
    qs_product p = *product;
    while (p.rows == 1 && p.columns > (ROW_PANELS - 1) * PANEL) {
        wide_tile(form, ending, &p, ROW_PANELS);
        drop_panels(&p, ROW_PANELS);
    }
    if (p.rows == 1 && p.columns > PANEL) {
        wide_tile(form, ending, &p, 2);
        drop_panels(&p, 2);
    }
    while (p.columns > 0) {
        if (p.columns >= PANEL)
            run_panel(form, ending, &p, 2);
        else
            run_panel(form, ending, &p, 1);
        drop_panels(&p, 1);
    }
}

void qs_avx2_fused(const qs_product *product) {
    QS_ASSERT(product->run > 0 && product->tap_count > 0 && product->columns % HALF_COLUMNS == 0);
    form_for(product->stage)(product->stage, product);
}

QS_TARGET_END
#endif
