// The fused matrix kernel on VPMADDWD, for CPUs without VNNI.
#include "base/target.h"

#ifdef QS_X86_64
#include <immintrin.h>

QS_TARGET_BEGIN("avx512f,avx512bw,avx512vl")

#include "madd.h"

enum { DEPTH = 2 };

QS_INLINE __m512i load_weights(const void *address) { return _mm512_cvtepi8_epi16(_mm256_loadu_si256(address)); }
QS_INLINE __m512i accumulate(__m512i sum, __m512i x, __m512i w) { return add_products(sum, x, w); }

#include "fused_matrix-inl.h"

void qs_avx512_fused(const qs_product *product) { fused_product(product); }

QS_TARGET_END
#endif
