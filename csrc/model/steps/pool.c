#include "model/loops/loops.h"

void qs_pool_step(const void *parameters, const qs_work *work) { work->backend->step_loops->pool(parameters, work); }
