#include "model/loops/loops.h"

void qs_combine_step(const void *parameters, const qs_work *work) {
    const qs_combine *combine = parameters;
    for (ptrdiff_t first = work->begin; first < work->end; first += STEP_ACCUMULATORS) {
        const ptrdiff_t count = min(STEP_ACCUMULATORS, work->end - first);
        const uint8_t *a = work->inputs[0] + first, *b = work->inputs[1] + first;
        work->backend->step_loops->combine(combine, a, b, count, work->scratch);
        qs_finish_flat(work->backend, combine->stage, work->scratch, count, work->out + first);
    }
}
