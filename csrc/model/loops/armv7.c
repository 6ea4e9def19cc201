// On Armv7 the baseline has no vectors.
#include "base/target.h"

#ifdef QS_ARMV7
#include "base/neon.h"

#include "model/loops/loops-inl.h"

const qs_step_loops qs_armv7_step_loops = STEP_LOOPS;
#endif
