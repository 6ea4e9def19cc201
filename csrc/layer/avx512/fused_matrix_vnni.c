// The fused matrix kernel on VPDPBUSD.
#include "base/target.h"

#ifdef QS_X86_64
#include <immintrin.h>

QS_TARGET_BEGIN("avx512f,avx512bw,avx512vl,avx512vnni")

#include "dot.h"

enum { DEPTH = 4 };

QS_INLINE __m512i load_weights(const void *address) { return _mm512_loadu_si512(address); }
QS_INLINE __m512i accumulate(__m512i sum, __m512i x, __m512i w) { return dot(sum, x, w); }

#include "fused_matrix-inl.h"

void qs_vnni_fused(const qs_product *product) { fused_product(product); }

QS_TARGET_END
#endif
