// Walks a model's steps. It allocates nothing.
#include "layer/layer.h"
#include "model/steps.h"

static uint8_t *address_of(qs_operand operand, char *const *buffers, ptrdiff_t sample) {
    if (operand.constant) return (uint8_t *)operand.constant;
    return (uint8_t *)buffers[operand.buffer] + operand.offset + sample * operand.sample_bytes;
}

static void run_step(const qs_step *step, qs_work work) {
    QS_ASSERT(0 <= work.begin && work.begin <= work.end);
    switch (step->kind) {
    case QS_LAYER: qs_run_layer_in(work.scratch, step->layer, work.a, work.out, NULL, work.begin, work.end); break;
    case QS_COPY: qs_run_copy(step->copy, work); break;
    case QS_FILL: memset(work.out + work.begin, *step->fill, work.end - work.begin); break;
    case QS_TABLE: qs_run_table(step->table, work); break;
    case QS_COMBINE: qs_run_combine(step->combine, work); break;
    case QS_POOL: qs_run_pool(step->pool, work); break;
    case QS_RESIZE: qs_run_resize(step->resize, work); break;
    case QS_SOFTMAX: qs_run_softmax(step->softmax, work); break;
    case QS_QUANTIZE: qs_run_quantize(step->quantize, work); break;
    }
}

void qs_run_steps(const qs_backend *backend, const qs_step *steps, ptrdiff_t count, char *const *buffers,
                  ptrdiff_t samples) {
    const unsigned rounding = qs_round_to_nearest();
    for (ptrdiff_t sample = 0; sample < samples; sample++)
        for (const qs_step *step = steps; step < steps + count; step++) {
            const qs_work work = {backend,
                                  address_of(step->a, buffers, sample),
                                  address_of(step->b, buffers, sample),
                                  address_of(step->out, buffers, sample),
                                  (int32_t *)buffers[0],
                                  step->begin,
                                  step->end};
            run_step(step, work);
        }
    qs_restore_rounding(rounding);
}
