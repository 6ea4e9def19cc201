#include "base/target.h"

#ifdef QS_X86_64
#include <immintrin.h>

QS_TARGET_BEGIN("avx512f,avx512bw")

#include "model/loops/loops-inl.h"

typedef __m512i vector;
#define SIMD(name) _mm512_##name
#include "model/loops/x86-inl.h"

// Looks up the low byte of each word. The table is 128 words in four vectors, and each word holds two entries.
QS_INLINE vector look_up_low_bytes(const vector *table, vector words) {
    const vector pair = _mm512_srli_epi16(words, 1); // VPERMI2W reads only its six lowest bits
    const __mmask32 in_upper_half = _mm512_test_epi16_mask(words, _mm512_set1_epi16(0x80));
    const vector entries = _mm512_mask_blend_epi16(in_upper_half, _mm512_permutex2var_epi16(table[0], pair, table[1]),
                                                   _mm512_permutex2var_epi16(table[2], pair, table[3]));
    return _mm512_mask_srli_epi16(entries, _mm512_test_epi16_mask(words, _mm512_set1_epi16(1)), entries, 8);
}

static ptrdiff_t look_up(const uint8_t *entries, const uint8_t *x, ptrdiff_t count, uint8_t *out) {
    vector table[4];
    FOR_EACH (i, 4) table[i] = load(entries + i * sizeof(vector));
    ptrdiff_t at = 0;
    for (; at + (ptrdiff_t)sizeof(vector) <= count; at += sizeof(vector)) {
        const vector words = load(x + at);
        const vector even = look_up_low_bytes(table, words),
                     odd = look_up_low_bytes(table, _mm512_srli_epi16(words, 8));
        _mm512_storeu_si512(out + at, _mm512_mask_blend_epi8(0xAAAAAAAAAAAAAAAA, even, _mm512_slli_epi16(odd, 8)));
    }
    return at;
}

const qs_step_loops qs_avx512_step_loops = {PLAIN_LOOPS, .weighted_sum = weighted_sum, .look_up = look_up,
                                            .quantize = qs_avx2_quantize, .svdf_sum = qs_avx2_svdf_sum};

QS_TARGET_END
#endif
