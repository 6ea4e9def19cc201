#include "model/loops/loops-inl.h"

const qs_step_loops qs_baseline_step_loops = {PLAIN_LOOPS};
