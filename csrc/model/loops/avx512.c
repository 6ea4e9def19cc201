#include "base/target.h"

#ifdef QS_X86_64
QS_TARGET_BEGIN("avx512f,avx512bw")

#include "model/loops/loops-inl.h"

const qs_step_loops qs_avx512_step_loops = {PLAIN_LOOPS, .weighted_sum = qs_avx2_weighted_sum,
                                            .quantize = qs_avx2_quantize, .svdf_sum = qs_avx2_svdf_sum};

QS_TARGET_END
#endif
