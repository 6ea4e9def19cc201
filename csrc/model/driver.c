// Runs a model's steps in order. It knows no step, and allocates nothing.
#include "model/work.h"

static uint8_t *address_of(qs_operand operand, char *const *buffers, ptrdiff_t sample) {
    if (operand.constant) return (uint8_t *)operand.constant;
    return (uint8_t *)buffers[operand.buffer] + operand.offset + sample * operand.sample_bytes;
}

void qs_run_steps(const qs_backend *backend, const qs_step *steps, ptrdiff_t count, char *const *buffers,
                  ptrdiff_t samples) {
    const unsigned rounding = qs_round_to_nearest();
    qs_work work = {.backend = backend, .scratch = (int32_t *)buffers[0]};
    for (ptrdiff_t sample = 0; sample < samples; sample++)
        for (const qs_step *step = steps; step < steps + count; step++) {
            QS_ASSERT(0 <= step->begin && step->begin <= step->end);
            FOR_EACH (i, QS_MOST_INPUTS) work.inputs[i] = address_of(step->inputs[i], buffers, sample);
            work.out = address_of(step->output, buffers, sample);
            work.begin = step->begin;
            work.end = step->end;
            step->run(step->parameters, &work);
        }
    qs_restore_rounding(rounding);
}
