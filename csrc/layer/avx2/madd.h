#pragma once

#include "base/common.h"

// sum + x0 * w0 + x1 * w1 for pairs of words. VPMADDUBSW on bytes would be faster, but it saturates.
QS_INLINE __m256i add_products(__m256i sum, __m256i x, __m256i w) {
    // Given an intrinsic, gcc does all the multiplications first and runs out of registers, or copies every sum.
    __asm__("vpaddd %1, %0, %0" : "+x"(sum) : "x"(_mm256_madd_epi16(x, w)));
    return sum;
}
