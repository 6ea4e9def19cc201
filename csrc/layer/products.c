// Runs matrix products whose weights are used only once. It packs one slab at a time, and multiplies by that slab while
// it is still in the cache.
#include <stdlib.h>

#include "layer/layer.h"
#include "stage/parameters.h"

// The layer of one slab, and the memory behind it.
typedef struct {
    qs_layer layer;
    qs_stage stage;
    char *packing, *prepared, *scratch;
} slab;

// The byte offsets of a product's operands.
static qs_batch_axis offsets_of(const qs_products *products, ptrdiff_t product) {
    qs_batch_axis offsets = {0};
    for (const qs_batch_axis *axis = products->axes; product; axis++) {
        QS_ASSERT(axis < products->axes + products->rank);
        offsets.a_step += product % axis->size * axis->a_step;
        offsets.b_step += product % axis->size * axis->b_step;
        offsets.out_step += product % axis->size * axis->out_step;
        product /= axis->size;
    }
    return offsets;
}

static qs_stage stage_from(qs_stage stage, ptrdiff_t first, ptrdiff_t count) {
    if (stage.channels == 1) return stage;
    stage.channels = count;
    stage.parameters = parameters_from(stage.rule, stage.parameters, first);
    if (stage.offset) stage.offset += first;
    return stage;
}

// Packs the columns from `first` on of the weights at `values`.
static void prepare(slab *part, const qs_products *products, const char *values, ptrdiff_t first) {
    qs_layer *layer = &part->layer;
    const ptrdiff_t count = min(products->slab_columns, products->layer.weights.group_outputs - first);
    if (layer->stage) part->stage = stage_from(*products->layer.stage, first, count);
    if (count != layer->weights.group_outputs) {
        layer->weights.group_outputs = count;
        qs_plan_packing(&layer->weights);
        qs_plan_layer(layer);
    }
    qs_weights b = products->b;
    b.values = values + first * b.output;
    b.zero_points += first;
    qs_place_packing(&layer->weights, part->packing);
    qs_pack(&layer->weights, &b, 0, layer->weights.panel_count);
    qs_prepare_layer(layer, products->bias ? products->bias + first : NULL, part->prepared);
}

static qs_rows rows_from(qs_rows rows, ptrdiff_t first) {
    if (rows.zero_points) rows.zero_points += first * rows.zero_point_step;
    if (rows.scales) rows.scales += first * rows.scale_step;
    return rows;
}

static void run_items(slab *part, const qs_products *products, const char *a, char *out, qs_rows rows, ptrdiff_t begin,
                      ptrdiff_t end) {
    const qs_layer *layer = &part->layer;
    const ptrdiff_t slabs = ceil_div(products->layer.weights.group_outputs, products->slab_columns);
    const ptrdiff_t height = layer->images * layer->y.output * layer->x.output;
    const char *packed_values = NULL;
    for (ptrdiff_t item = begin; item < end; item++) {
        const ptrdiff_t product = item / slabs, first = item % slabs * products->slab_columns;
        const qs_batch_axis offsets = offsets_of(products, product);
        const char *values = products->b.values + offsets.b_step;
        if (item == begin || slabs > 1 || values != packed_values) prepare(part, products, values, first);
        packed_values = values;
        const qs_rows own_rows = rows_from(rows, product * height);
        char *corner = out + offsets.out_step + first * layer->out.channel * out_size_of(layer);
        qs_run_layer_in(part->scratch, layer, a + offsets.a_step, corner, &own_rows, 0, layer->items);
    }
}

bool qs_run_products(const qs_products *products, const void *a, void *out, const qs_rows *rows, ptrdiff_t begin,
                     ptrdiff_t end) {
    slab part = {.layer = products->layer};
    if (part.layer.stage) {
        part.stage = *part.layer.stage;
        part.layer.stage = &part.stage;
    }
    part.layer.weights.group_outputs = min(products->slab_columns, part.layer.weights.group_outputs);
    const int64_t packing_bytes = qs_plan_packing(&part.layer.weights);
    const int64_t prepared_bytes = qs_plan_layer(&part.layer),
                  bytes = packing_bytes + prepared_bytes + part.layer.scratch_bytes;
    part.packing = bytes == (ptrdiff_t)bytes ? malloc(bytes) : NULL;
    if (!part.packing) return false;
    part.prepared = part.packing + packing_bytes;
    part.scratch = part.prepared + prepared_bytes;

    const unsigned rounding = qs_round_to_nearest();
    run_items(&part, products, a, out, rows ? *rows : (qs_rows){0}, begin, end);
    qs_restore_rounding(rounding);
    free(part.packing);
    return true;
}
