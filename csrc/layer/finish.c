// Turns a block of sums into outputs: adds the bias, runs the stage if there is one, and writes the output's layout.
#include "layer/layer.h"

#include "base/strided.h"
#include "stage/stage.h"

// Each row's scale times the stage's makes that row's parameters. Rows with one scale share them.
static void run_scaled(qs_worker *worker, qs_block block, ptrdiff_t first_row) {
    const qs_rows *rows = &worker->rows;
    const float *scales = block.parameters.scale32;
    const ptrdiff_t count = block.layout == QS_PER_COLUMN ? block.width : 1, end = first_row + block.rows;
    block.parameters.scale32 = worker->scales;
    if (rows->scale_step) block.rows = 1;
    for (ptrdiff_t row = first_row; row < end; row += block.rows) {
        const float row_scale = rows->scales[row * rows->scale_step];
        for (ptrdiff_t i = 0; i < count; i++) worker->scales[i] = row_scale * scales[i];
        qs_block part = block;
        part.acc += (row - first_row) * block.acc_step;
        part.out += (row - first_row) * block.out_step * (ptrdiff_t)sizeof(float);
        worker->stage_kernel.run(worker->layer->stage, &part);
    }
}

static void mend(const qs_layer *layer, const qs_block *block, const int64_t *exact, ptrdiff_t first_channel) {
    const qs_window window = {first_channel + block->width, 1, first_channel, block->width};
    for (ptrdiff_t row = 0; row < block->rows; row++)
        qs_mend(layer->stage, exact + row * block->acc_step, layer->wide_bias + first_channel, window,
                block->out + row * block->out_step * out_size_of(layer));
}

static void run_stage(qs_worker *worker, qs_block block, const int64_t *exact, qs_place place) {
    const qs_stage *stage = worker->layer->stage;
    const bool per_channel = stage->channels > 1;
    block.parameters = parameters_from(stage->rule, stage->parameters, per_channel ? place.channel : 0);
    block.layout = per_channel ? QS_PER_COLUMN : QS_PER_TENSOR;
    if (worker->rows.scales)
        run_scaled(worker, block, place.row);
    else
        worker->stage_kernel.run(stage, &block);
    if (exact) mend(worker->layer, &block, exact, place.channel);
}

static void write_wide_sums(const qs_layer *layer, qs_block block, const int64_t *exact, ptrdiff_t first_channel) {
    const int64_t *wide_bias = layer->wide_bias + first_channel;
    for (ptrdiff_t row = 0; row < block.rows; row++) {
        const ptrdiff_t start = row * block.acc_step;
        const uint32_t *acc = (const uint32_t *)block.acc + start, *bias = (const uint32_t *)block.bias;
        uint64_t *restrict to = (uint64_t *)block.out + row * block.out_step;
        if (exact)
            for (ptrdiff_t i = 0; i < block.width; i++) to[i] = (uint64_t)exact[start + i] + wide_bias[i];
        else
            for (ptrdiff_t i = 0; i < block.width; i++) to[i] = (int64_t)wrap(acc[i] + bias[i]);
    }
}

void qs_finish_block(qs_worker *worker, const qs_product *sums, const int64_t *exact, qs_place place) {
    const qs_layer *layer = worker->layer;
    const qs_strides steps = {layer->out.pixel * layer->joined_pixels, layer->out.channel};
    const ptrdiff_t size = out_size_of(layer);
    char *out = place.out + place.channel * steps.across * size;
    qs_block block = {
        sums->acc, out, sums->rows, sums->columns, sums->acc_step, steps.down, .bias = layer->bias + place.channel};
    if (steps.across != 1) {
        block.out = (char *)worker->results;
        block.out_step = block.width;
    }
    if (layer->stage)
        run_stage(worker, block, exact, place);
    else if (layer->wide)
        write_wide_sums(layer, block, exact, place.channel);
    else
        layer->weights.backend->loops->add_bias(sums, block.bias, (int32_t *)block.out, block.out_step);
    if (steps.across != 1)
        qs_copy_strided(out, block.out, (qs_move){block.rows, block.width, {block.width, 1}, steps}, size);
}
