#include "base/strided.h"
#include "model/work.h"
#include "stage/rectangles.h"

#include "model/steps/copy.h"

void qs_copy_step(const void *parameters, const qs_work *work) {
    const qs_copy *copy = parameters;
    const qs_job layout = {.axes = copy->axes, .rank = copy->rank};
    const qs_axis across = copy->axes[0], down = copy->axes[1];
    for (ptrdiff_t index = work->begin; index < work->end;) {
        const rectangle part = rectangle_at(&layout, index, work->end);
        const qs_move move = {
            part.rows, part.width, {down.acc_step, across.acc_step}, {down.out_step, across.out_step}};
        qs_copy_strided(work->out + copy->to + part.out * copy->size,
                        work->inputs[0] + copy->from + part.acc * copy->size, move, copy->size);
        index += part.rows * part.width;
    }
}
