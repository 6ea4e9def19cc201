// Gives a fused matrix kernel the whole vectors of a layer's columns. The left-over columns take two passes, so the
// stage's own loop finishes them, down to its scalar left-over.
#include "layer/layer.h"

#include "stage/parameters.h"

enum { HALF_PANEL = PANEL / 2 };

bool qs_can_fuse(const qs_layer *layer) {
    const qs_stage *stage = layer->stage;
    if (!stage || stage->level == QS_GENERAL || layer->wide) return false;
    const qs_rule rule = stage->rule;
    const bool has_rule = rule == QS_DOUBLE || rule == QS_DOUBLE_UP || rule == QS_SINGLE || rule == QS_F32;
    // The quick form must also be proved for the zero point minus 128, as which uint8 is finished.
    const bool has_room = -UINT8_MAX <= stage->zero_point && stage->zero_point <= UINT8_MAX;
    return has_rule && has_room && size_of(layer->input_dtype) == 1 && layer->out.channel == 1;
}

// Returns the length of each of a panel's tables.
static ptrdiff_t table_width(const qs_packed *weights) {
    return weights->backend->packing.pairs_rows ? 2 * PANEL : PANEL;
}

ptrdiff_t qs_fused_table_bytes(const qs_layer *layer) {
    return layer->weights.panel_count * TABLES_PER_PANEL * table_width(&layer->weights) * (ptrdiff_t)sizeof(int32_t);
}

void qs_fill_fused_tables(const qs_layer *layer, int32_t *tables) {
    const qs_stage *stage = layer->stage;
    const ptrdiff_t width = table_width(&layer->weights), last = outputs_of(&layer->weights) - 1;
    for (ptrdiff_t panel = 0; panel < layer->weights.panel_count; panel++, tables += TABLES_PER_PANEL * width)
        for (ptrdiff_t lane = 0; lane < width; lane++) {
            const ptrdiff_t column = min(panel * PANEL + (width == PANEL ? lane : lane / 4 * 2 + lane % 2), last);
            channel own = channel_at(stage->rule, stage->parameters, stage->channels > 1 ? column : 0);
            if (has_scale32(stage->rule)) memcpy(&own.multiplier, &own.scale32, sizeof own.scale32);
            tables[QS_BIASES * width + lane] = layer->bias[column];
            tables[QS_MULTIPLIERS * width + lane] = own.multiplier;
            tables[QS_SHIFTS * width + lane] = own.shift;
        }
}

void qs_run_fused_line(qs_worker *worker, ptrdiff_t pixel, ptrdiff_t count, qs_columns slab, qs_place place) {
    const qs_packed *weights = &worker->layer->weights;
    const size_t columns = slab.end - slab.first, first_panel = (size_t)slab.first / PANEL;
    const size_t left_over = columns % PANEL == HALF_PANEL ? 0 : columns % PANEL;
    if (left_over < columns) {
        qs_product product = worker->whole;
        product.pixels += pixel;
        product.rows = count;
        product.columns = columns - left_over;
        product.weights += first_panel * weights->panel_bytes;
        product.tables += first_panel * TABLES_PER_PANEL * table_width(weights);
        product.out = place.out + slab.first;
        weights->backend->fused_matrix(&product);
    }
    if (left_over) qs_run_line(worker, pixel, count, (qs_columns){slab.end - left_over, slab.end}, place);
}
