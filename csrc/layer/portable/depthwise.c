#include "layer/tile.h"

void qs_portable_depthwise(const qs_product *p) {
    for (ptrdiff_t row = 0; row < p->rows; row++)
        for (ptrdiff_t column = 0; column < p->columns; column += PANEL) {
            const int16_t *w = (const int16_t *)(p->weights + column / PANEL * p->panel_bytes);
            uint32_t sums[PANEL] = {0};
            for (ptrdiff_t tap = 0; tap < p->tap_count; tap++, w += PANEL) {
                const int16_t *x = (const int16_t *)(p->input + p->pixels[row] + p->taps[tap]) + column;
                QS_VECTORISE
                for (int i = 0; i < PANEL; i++) sums[i] += (uint32_t)(x[i] * w[i]);
            }
            memcpy(p->acc + row * p->acc_step + column, sums, sizeof sums);
        }
}
