// A matrix kernel whose sums start from the bias, and leave the registers as bytes.
#include "base/target.h"

#ifdef QS_X86_64
#include <immintrin.h>

QS_TARGET_BEGIN("avx2,fma")

#include "layer/tile.h"
#include "madd.h"

typedef qs_product fused_work;
#include "fused-inl.h"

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
            FOR_EACH (half, halves) w[half] = _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)weights + half));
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
    for (; row + 2 <= p->rows; row += 2) tile(form, ending, p, &channels, row, 2, halves);
    if (row < p->rows) tile(form, ending, p, &channels, row, 1, halves);
}

QS_INLINE void run_form(qs_form form, const qs_ending *ending, const qs_product *product) {
    qs_product p = *product;
    for (; p.columns >= PANEL; p.columns -= PANEL) {
        run_panel(form, ending, &p, 2);
        p.weights += p.panel_bytes;
        p.tables += TABLES_PER_PANEL * PANEL;
        p.out += PANEL;
    }
    if (p.columns) run_panel(form, ending, &p, 1);
}

void qs_avx2_fused(const qs_product *product) {
    QS_ASSERT(product->run > 0 && product->tap_count > 0 && product->columns % HALF_COLUMNS == 0);
    form_for(product->stage)(product->stage, product);
}

QS_TARGET_END
#endif
