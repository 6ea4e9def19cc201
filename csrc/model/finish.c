// Runs a stage on the flat accumulators of a step.
#include "model/work.h"
#include "stage/block.h"

void qs_finish_flat(const qs_backend *backend, const qs_stage *stage, const int32_t *acc, ptrdiff_t count,
                    uint8_t *out) {
    enum { WIDTH = 256 };
    static const int32_t no_bias[WIDTH];
    QS_ASSERT(stage->channels == 1 && size_of(stage->dtype) == 1);
    const qs_kernel kernel = backend->stage_kernel(stage);
    for (ptrdiff_t done = 0; done < count;) {
        const ptrdiff_t width = min(count - done, WIDTH), rows = (count - done) / width;
        kernel.run(stage, &(qs_block){acc + done, (char *)out + done, rows, width, width, width, no_bias,
                                      stage->parameters, QS_PER_TENSOR});
        done += rows * width;
    }
}
