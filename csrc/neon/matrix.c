// Armv8.0: SMULL, then SADALP. A second product added in 16 bits would overflow at -128 x -128.
#include <arm_neon.h>

#include "sums.h"

enum { TILE_ROWS = 4, TILE_PANELS = 1, ROW_PANELS = 4 };

QS_INLINE void tile(qs_tile t, int rows, int panels) {
    const qs_product *p = t.product;
    tile_sums sums;
    clear_sums(&sums, rows, 4 * panels);
    for (ptrdiff_t tap = 0; tap < p->tap_count; tap++)
        for (ptrdiff_t at = p->taps[tap], end = at + p->run; at < end; at += 2, t.weights += 2 * LANES)
            FOR_EACH (r, rows) {
                int16_t pair;
                memcpy(&pair, t.pixels[r] + at, sizeof pair);
                const int8x16_t x = (int8x16_t)vdupq_n_s16(pair);
                FOR_EACH (i, 2 * panels) {
                    const int8x16_t w = weights_at(t, i, 2);
                    sums.at[r][2 * i] =
                        vpadalq_s16(sums.at[r][2 * i], vmull_s8(vget_low_s8(x), vget_low_s8(w)));
                    sums.at[r][2 * i + 1] = vpadalq_s16(sums.at[r][2 * i + 1], vmull_high_s8(x, w));
                }
            }
    store_sums(t, &sums, rows, 4 * panels);
}

#include "../tile_loop.h"

void qs_neon_matrix(const qs_product *product) { tile_loop(product); }
