#include "model/work.h"

#include "model/steps/pool.h"

// The input cells of one output's window, along one axis.
typedef struct {
    ptrdiff_t first, end;
} span;

static span span_of(qs_extent extent, ptrdiff_t output) {
    const ptrdiff_t first = output * extent.stride - extent.before;
    return (span){max(first, 0), min(first + extent.kernel, extent.input)};
}

// `count` channels from `image` on, as unsigned bytes. Python bounds a window, so that its sum fits.
static void reduce(const qs_pool *pool, const uint8_t *image, span rows, span columns, ptrdiff_t count,
                   int32_t *restrict acc) {
    const uint8_t flip = flip_of(pool->dtype);
    memset(acc, 0, count * sizeof *acc);
    for (ptrdiff_t y = rows.first; y < rows.end; y++)
        for (ptrdiff_t x = columns.first; x < columns.end; x++) {
            const uint8_t *restrict pixel = image + (y * pool->x.input + x) * pool->channels;
            if (pool->reduction == QS_LARGEST)
                for (ptrdiff_t i = 0; i < count; i++) acc[i] = acc[i] > (pixel[i] ^ flip) ? acc[i] : pixel[i] ^ flip;
            else
                for (ptrdiff_t i = 0; i < count; i++) acc[i] += pixel[i] ^ flip;
        }
}

// sum / cells, with ties away from zero
QS_INLINE int32_t average(int32_t sum, int32_t cells) { return (sum > 0 ? sum + cells / 2 : sum - cells / 2) / cells; }

static void finish(const qs_pool *pool, qs_work work, int32_t cells, ptrdiff_t count, uint8_t *restrict out) {
    const int32_t flip = flip_of(pool->dtype), low = pool->low, high = pool->high;
    int32_t *acc = work.scratch;
    switch (pool->reduction) {
    case QS_LARGEST:
        for (ptrdiff_t i = 0; i < count; i++) out[i] = (uint8_t)clamp(acc[i] - flip, low, high);
        break;
    case QS_AVERAGE:
        for (ptrdiff_t i = 0; i < count; i++) out[i] = (uint8_t)clamp(average(acc[i] - flip * cells, cells), low, high);
        break;
    case QS_STAGED_SUM:
        for (ptrdiff_t i = 0; i < count; i++) acc[i] = acc[i] - flip * cells + pool->bias;
        qs_finish_flat(work.backend, pool->stage, acc, count, out);
        break;
    }
}

void qs_pool_step(const void *parameters, const qs_work *shared) {
    const qs_pool *pool = parameters;
    const qs_work work = *shared;
    const ptrdiff_t channels = pool->channels, image_bytes = pool->y.input * pool->x.input * channels;
    for (ptrdiff_t pixel = work.begin; pixel < work.end; pixel++) {
        const ptrdiff_t row = pixel / pool->x.output;
        const span rows = span_of(pool->y, row % pool->y.output), columns = span_of(pool->x, pixel % pool->x.output);
        const ptrdiff_t cells = (rows.end - rows.first) * (columns.end - columns.first);
        QS_ASSERT(cells > 0 && cells <= 1 << 23);
        for (ptrdiff_t first = 0; first < channels; first += STEP_ACCUMULATORS) {
            const ptrdiff_t count = min(STEP_ACCUMULATORS, channels - first);
            reduce(pool, work.inputs[0] + row / pool->y.output * image_bytes + first, rows, columns, count,
                   work.scratch);
            finish(pool, work, (int32_t)cells, count, work.out + pixel * channels + first);
        }
    }
}
