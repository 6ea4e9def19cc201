#include "layer/layer.h"
#include "model/work.h"

#include "model/steps/layer.h"

void qs_layer_step(const void *parameters, const qs_work *work) {
    qs_run_layer_in(work->scratch, parameters, work->inputs[0], work->out, NULL, work->begin, work->end);
}
