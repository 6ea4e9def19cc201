// The VNNI matrix kernel that writes its sums to memory.
#include "base/target.h"

#ifdef QS_X86_64
#include <immintrin.h>

QS_TARGET_BEGIN("avx512f,avx512vnni")

#include "dot.h"
#include "layer/tile.h"

enum { TILE_ROWS = 6, TILE_PANELS = 4, ROW_PANELS = 4 };

QS_INLINE void tile(qs_tile t, int rows, int panels) {
    const qs_product *p = t.product;
    __m512i sums[MOST_TILE_ROWS][TILE_PANELS], w[TILE_PANELS];
    FOR_EACH (r, rows)
        FOR_EACH (j, panels) sums[r][j] = _mm512_setzero_si512();
    for (ptrdiff_t tap = 0; tap < p->tap_count; tap++)
        for (ptrdiff_t at = p->taps[tap], end = at + p->run; at < end; at += 4, t.weights += 4 * PANEL) {
            FOR_EACH (j, panels) w[j] = _mm512_loadu_si512(t.weights + j * p->panel_bytes);
            if (panels > 1)
                FOR_EACH (j, panels) prefetch(t.weights, j * p->panel_bytes + 512);
            FOR_EACH (r, rows) {
                const __m512i x = _mm512_set1_epi32(lane_at(t.pixels[r] + at));
                FOR_EACH (j, panels) sums[r][j] = dot(sums[r][j], x, w[j]);
            }
        }
    FOR_EACH (r, rows)
        FOR_EACH (j, panels) _mm512_storeu_si512(acc_at(t, r, j * PANEL), sums[r][j]);
}

#include "layer/tiles-inl.h"

// One or two panels leave registers for more rows, which hide the instruction's latency.
void qs_vnni_matrix(const qs_product *product) {
    const qs_product p = *product;
    tiles_from(&p, p.columns <= 2 * PANEL ? cover(&p, 0, MOST_TILE_ROWS, 2) : 0);
}

QS_TARGET_END
#endif
