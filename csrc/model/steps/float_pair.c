#include "model/loops/loops.h"

void qs_float_pair_step(const void *parameters, const qs_work *work) {
    const uint8_t *a = work->inputs[0] + work->begin, *b = work->inputs[1] + work->begin;
    work->backend->step_loops->float_pair(parameters, a, b, work->end - work->begin, work->out + work->begin);
}
