// SMMLA: two rows by two columns by a depth of eight.
#include "base/target.h"

#ifdef QS_AARCH64
#include <arm_neon.h>

QS_TARGET_BEGIN("arch=armv8.2-a+i8mm")

#ifndef __clang__ // gcc's first scheduling pass hoists so many loads that it must move sums aside
#pragma GCC optimize("no-schedule-insns")
#endif

#include "sums.h"

enum { DEPTH = 8, TILE_ROWS = 6, HALF_TILE_ROWS = 8, TILE_PANELS = 1, ROW_PANELS = 2, ROWS_PER_LINE = 2 };

// As assembly, because around the intrinsic gcc copies sums to other registers and back.
QS_INLINE void add_square(int32x4_t *sum, int8x16_t x, int8x16_t w) {
    __asm__ volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(*sum) : "w"(x), "w"(w));
}

// Takes `steps` times eight input values from each row, 1 or 2. A single row is paired with itself.
QS_INLINE void step(qs_tile *t, tile_sums *sums, int rows, int vectors, ptrdiff_t at, int steps) {
    const int pairs = (rows + 1) / 2;
    int8x16_t x[2][HALF_TILE_ROWS / 2];
    FOR_EACH (r, pairs) {
        const int64x2_t upper = (int64x2_t)load_input(t->pixels[2 * r] + at, steps * DEPTH);
        const int64x2_t lower = (int64x2_t)load_input(t->pixels[2 * r + (rows > 1)] + at, steps * DEPTH);
        x[0][r] = (int8x16_t)vzip1q_s64(upper, lower);
        x[1][r] = (int8x16_t)vzip2q_s64(upper, lower);
    }
    FOR_EACH (half, steps) {
        FOR_EACH (i, vectors) {
            const int8x16_t w = weights_at(*t, i, 8);
            FOR_EACH (r, pairs) add_square(&sums->at[r][i], x[half][r], w);
        }
        t->weights += DEPTH * PANEL;
    }
}

QS_INLINE void add_all_products(qs_tile t, tile_sums *sums, int rows, int vectors) {
    const qs_product *p = t.product;
    const ptrdiff_t *tap = p->taps, *const last = tap + p->tap_count;
    do {
        ptrdiff_t at = *tap;
        for (const ptrdiff_t end = at + (p->run & -2 * DEPTH); at != end; at += 2 * DEPTH)
            step(&t, sums, rows, vectors, at, 2);
        if (p->run & DEPTH) step(&t, sums, rows, vectors, at, 1);
    } while (++tap < last);
}

QS_INLINE void tile(qs_tile t, int rows, int panels) {
    tile_sums sums;
    clear_sums(&sums, (rows + 1) / 2, 8 * panels);
    add_all_products(t, &sums, rows, 8 * panels);
    FOR_EACH (r, rows)
        FOR_EACH (i, 4 * panels) {
            const int64x2_t left = (int64x2_t)sums.at[r / 2][2 * i], right = (int64x2_t)sums.at[r / 2][2 * i + 1];
            vst1q_s32(acc_at(t, r, 4 * i), (int32x4_t)(r % 2 ? vzip2q_s64(left, right) : vzip1q_s64(left, right)));
        }
}

// Each vector of `bytes` is 8 columns of two rows, which alternate in pairs of columns. UZP parts the rows.
QS_INLINE void store_tile(char *to, ptrdiff_t step, const int8x16_t *bytes, int rows, int columns) {
    const int per_line = columns / 8;
    FOR_EACH (r, rows)
        FOR_EACH (i, (per_line + 1) / 2) {
            const int16x8_t left = (int16x8_t)bytes[r / 2 * per_line + 2 * i];
            const int16x8_t right = per_line == 1 ? left : (int16x8_t)bytes[r / 2 * per_line + 2 * i + 1];
            const int8x16_t row = (int8x16_t)(r % 2 ? vuzp2q_s16(left, right) : vuzp1q_s16(left, right));
            if (per_line == 1)
                vst1_s8((int8_t *)to + r * step, vget_low_s8(row));
            else
                vst1q_s8((int8_t *)to + r * step + i * PANEL, row);
        }
}

#include "fused-inl.h"
#include "layer/tiles-inl.h"

void qs_i8mm_matrix(const qs_product *product) { tile_loop(product); }

void qs_i8mm_fused(const qs_product *product) { fused_tile_loop(product); }

QS_TARGET_END
#endif
