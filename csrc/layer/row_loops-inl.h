// The functions of a qs_row_loops, in plain C that the compiler vectorises for the including file's target.
#pragma once

#include "layer/convert.h"

QS_INLINE void convert_piece(void *restrict to, const void *restrict from, ptrdiff_t at, int count, qs_conversion how) {
    for (int i = 0; i < count; i++) put(how, to, at + i, converted(how, get(how, from, at + i)));
}

// The last piece overlaps the one before it, so that short rows have no scalar tail.
QS_INLINE void convert_in(int piece, void *to, const void *from, ptrdiff_t count, qs_conversion how) {
    for (ptrdiff_t at = 0; at + piece < count; at += piece) convert_piece(to, from, at, piece, how);
    convert_piece(to, from, count - piece, piece, how);
}

QS_INLINE void convert_as(void *to, const void *from, ptrdiff_t count, qs_conversion how) {
    if (count >= 64)
        convert_in(64, to, from, count, how);
    else if (count >= 32)
        convert_in(32, to, from, count, how);
    else if (count >= 8)
        convert_in(8, to, from, count, how);
    else
        convert_piece(to, from, 0, (int)count, how);
}

// Each case has constants but for the flip.
static void convert(void *to, const void *from, ptrdiff_t count, qs_conversion how) {
    // clang-format off
    if (!how.from_words && !how.to_words) convert_as(to, from, count, (qs_conversion){false, false, how.flip, 0, 0xFF});
    else if (!how.from_words)             convert_as(to, from, count, (qs_conversion){false, true, how.flip, 0, 0xFF});
    else if (!how.to_words && !how.shift) convert_as(to, from, count, (qs_conversion){true, false, how.flip, 0, 0xFF});
    else if (!how.to_words)               convert_as(to, from, count, (qs_conversion){true, false, how.flip, 8, 0xFF});
    else if (!how.shift)                  convert_as(to, from, count, (qs_conversion){true, true, how.flip, 0, how.mask});
    else                                  convert_as(to, from, count, (qs_conversion){true, true, how.flip, 8, 0xFF});
    // clang-format on
}

static void fill(char *to, uint16_t value, ptrdiff_t bytes) {
    typedef uint16_t words __attribute__((vector_size(16)));
    const words values = (words){0} + value;
    if (bytes < 16) {
        for (ptrdiff_t at = 0; at < bytes; at++) to[at] = ((const char *)&value)[at % 2];
        return;
    }
    for (ptrdiff_t at = 0; at + 16 < bytes; at += 16) memcpy(to + at, &values, 16);
    memcpy(to + bytes - 16, &values, 16);
}

typedef uint32_t eight __attribute__((vector_size(32), aligned(4), may_alias));
typedef int32_t eight_signed __attribute__((vector_size(32)));

static void subtract(const qs_product *product, const int32_t *sums, const int32_t *zero_points) {
    const qs_product p = *product;
    for (ptrdiff_t column = 0; column < p.columns; column += 8) {
        const eight zero_point = *(const eight *)(zero_points + column);
        for (ptrdiff_t row = 0; row < p.rows; row++)
            *(eight *)(p.acc + row * p.acc_step + column) -= zero_point * (uint32_t)sums[row];
    }
}

// A sum with its bias is 256 * (high + (low >> 8) + high_bias), and under 512 more. It fits if that is within 2^22.
static bool join_planes(const qs_product *product, const int32_t *high_bias) {
    const qs_product p = *product;
    const eight lane = {0, 1, 2, 3, 4, 5, 6, 7};
    eight outside = {0};
    for (ptrdiff_t column = 0; column < p.columns; column += 8) {
        const eight raised_bias = *(const eight *)(high_bias + column) + (1u << 22);
        eight seen = {0};
        for (ptrdiff_t row = 0; row < p.rows; row += 2) {
            eight *low = (eight *)(p.acc + row * p.acc_step + column);
            const eight high = *(const eight *)((int32_t *)low + p.acc_step);
            seen |= high + (eight)((eight_signed)*low >> 8) + raised_bias;
            *low += high << 8;
        }
        outside |= seen & (eight)(lane < (uint32_t)(p.columns - column));
    }
    uint32_t any = 0;
    FOR_EACH (i, 8) any |= outside[i];
    return any >> 23 == 0;
}

static void add_bias(const qs_product *product, const int32_t *bias, int32_t *to, ptrdiff_t step) {
    const qs_product p = *product;
    for (ptrdiff_t row = 0; row < p.rows; row++) {
        const int32_t *acc = p.acc + row * p.acc_step;
        int32_t *out = to + row * step;
        ptrdiff_t x = 0;
        for (; x + 16 <= p.columns; x += 16)
            FOR_EACH (i, 2) ((eight *)(out + x))[i] = ((const eight *)(acc + x))[i] + ((const eight *)(bias + x))[i];
        for (; x < p.columns; x++) out[x] = wrap((int64_t)acc[x] + bias[x]);
    }
}

static bool narrow(const int64_t *restrict acc, const int64_t *restrict bias, ptrdiff_t count, int32_t *restrict to) {
    uint64_t outside = 0, huge = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        const uint64_t sum = (uint64_t)acc[i] + (uint64_t)bias[i];
        outside |= sum + ((uint64_t)1 << 31);
        huge |= (uint64_t)acc[i] + ((uint64_t)1 << 62); // only such a one can wrap the sum into int32
        to[i] = (int32_t)(uint32_t)sum;
    }
    return outside >> 32 == 0 && huge >> 63 == 0;
}

#define ROW_LOOPS {convert, fill, subtract, join_planes, add_bias, narrow}
