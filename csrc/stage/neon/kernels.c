// Chooses among the stage kernels of NEON.
#include "base/target.h"

#ifdef QS_NEON
#include "base/neon.h"

#include "kernels.h"

#include "stage/choose-inl.h"

qs_kernel qs_neon_kernel(const qs_stage *stage) { return choose_kernel(stage); }
#endif
