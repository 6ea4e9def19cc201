// Chooses among the stage kernels of AVX2.
#include "base/target.h"

#ifdef QS_X86_64
#include <immintrin.h>

QS_TARGET_BEGIN("avx2,fma")

#include "kernels.h"

#include "stage/choose-inl.h"

qs_kernel qs_avx2_kernel(const qs_stage *stage) { return choose_kernel(stage); }

QS_TARGET_END
#endif
