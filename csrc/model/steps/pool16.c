#include "model/work.h"

#include "model/steps/pool16.h"

typedef struct {
    ptrdiff_t begin, end;
} span;

QS_INLINE span span_of(qs_extent extent, ptrdiff_t output) {
    const int64_t start = (int64_t)output * extent.stride - extent.before;
    return (span){(ptrdiff_t)max(start, 0), (ptrdiff_t)min(start + extent.kernel, extent.input)};
}

// `image` points at one channel of the first pixel. An average has its ties away from zero.
static int64_t reduced(const qs_pool16 *pool, const uint8_t *image, span rows, span columns) {
    int64_t sum = 0, largest = INT16_MIN;
    for (ptrdiff_t row = rows.begin; row < rows.end; row++)
        for (ptrdiff_t column = columns.begin; column < columns.end; column++) {
            int16_t value;
            memcpy(&value, image + 2 * (row * pool->x.input + column) * pool->channels, sizeof value);
            sum += value;
            largest = max(largest, value);
        }
    if (!pool->averages) return largest;
    const int64_t cells = (rows.end - rows.begin) * (columns.end - columns.begin);
    return (sum < 0 ? sum - cells / 2 : sum + cells / 2) / cells;
}

void qs_pool16_step(const void *parameters, const qs_work *work) {
    const qs_pool16 *pool = parameters;
    const ptrdiff_t image_bytes = 2 * pool->y.input * pool->x.input * pool->channels;
    for (ptrdiff_t pixel = work->begin; pixel < work->end; pixel++) {
        const ptrdiff_t line = pixel / pool->x.output;
        const span rows = span_of(pool->y, line % pool->y.output), columns = span_of(pool->x, pixel % pool->x.output);
        const uint8_t *image = work->inputs[0] + line / pool->y.output * image_bytes;
        for (ptrdiff_t channel = 0; channel < pool->channels; channel++) {
            const int16_t y = (int16_t)clamp(reduced(pool, image + 2 * channel, rows, columns), pool->low, pool->high);
            memcpy(work->out + 2 * (pixel * pool->channels + channel), &y, sizeof y);
        }
    }
}
