#include "base/target.h"

#ifdef QS_X86_64
QS_TARGET_BEGIN("avx512f,avx512bw")

#include "model/loops/loops-inl.h"

const qs_step_loops qs_avx512_step_loops = STEP_LOOPS;

QS_TARGET_END
#endif
