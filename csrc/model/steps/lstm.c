#include "layer/layer.h"
#include "model/work.h"
#include "stage/scalar.h"

#include "model/steps/lstm.h"

enum { INPUT_GATE, FORGET_GATE, CELL_GATE, OUTPUT_GATE, GATES };

QS_INLINE int64_t scaled(int32_t x, qs_lstm_scale scale) {
    return away(high_product(x, scale.multiplier, scale.right_shift, HALF), right_of(scale.right_shift));
}

QS_INLINE int16_t saturated(int64_t v) { return (int16_t)clamp(v, INT16_MIN, INT16_MAX); }
QS_INLINE int32_t look_up(const int16_t *table, int16_t x) { return table[(uint16_t)x]; }

// gates = sat16(the input's share + the hidden state's share). `scratch` has room for the layer and its sums.
static void add_shares(const qs_lstm *lstm, const int16_t *from_input, const void *hidden, char *scratch,
                       int16_t *gates) {
    const qs_layer *layer = lstm->recurrent;
    const ptrdiff_t cells = lstm->cells;
    if (layer->stage) {
        qs_run_layer_in(scratch, layer, hidden, gates, NULL, 0, layer->items);
        for (ptrdiff_t i = 0; i < GATES * cells; i++) {
            const int32_t sum = from_input[i] + gates[i];
            gates[i] = (int16_t)(sum < INT16_MIN ? INT16_MIN : sum > INT16_MAX ? INT16_MAX : sum);
        }
        return;
    }
    int32_t *sums = (int32_t *)(gates + GATES * cells);
    qs_run_layer_in(scratch, layer, hidden, sums, NULL, 0, layer->items);
    for (int gate = 0; gate < GATES; gate++) {
        const qs_lstm_scale scale = lstm->recurrent_scales[gate];
        for (ptrdiff_t i = gate * cells; i < (gate + 1) * cells; i++)
            gates[i] = saturated(from_input[i] + scaled(sums[i], scale));
    }
}

// cell = clip(logistic(forget gate) * cell + logistic(input gate) * tanh(cell gate))
static void update_cells(qs_lstm lstm, const int16_t *gates, int16_t *cell) {
    for (ptrdiff_t i = 0; i < lstm.cells; i++) {
        const int32_t forget = look_up(lstm.logistic, gates[FORGET_GATE * lstm.cells + i]);
        const int32_t input = look_up(lstm.logistic, gates[INPUT_GATE * lstm.cells + i]);
        const int32_t candidate = look_up(lstm.tanh, gates[CELL_GATE * lstm.cells + i]);
        const int32_t kept = saturated(scaled(forget * cell[i], lstm.forget_scale));
        const int32_t added = saturated(scaled(input * candidate, lstm.update_scale));
        cell[i] = (int16_t)clamp(kept + added, lstm.cell_low, lstm.cell_high);
    }
}

// hidden = logistic(output gate) * tanh(cell)
static void update_hidden(qs_lstm lstm, const int16_t *gates, const int16_t *cell, void *hidden) {
    for (ptrdiff_t i = 0; i < lstm.cells; i++) {
        const int32_t output = look_up(lstm.logistic, gates[OUTPUT_GATE * lstm.cells + i]);
        const int64_t y = scaled(output * look_up(lstm.cell_tanh, cell[i]), lstm.hidden_scale) + lstm.hidden_zero_point;
        if (lstm.dtype == QS_INT8)
            ((int8_t *)hidden)[i] = (int8_t)clamp(y, INT8_MIN, INT8_MAX);
        else
            ((int16_t *)hidden)[i] = saturated(y);
    }
}

void qs_lstm_step(const void *parameters, const qs_work *work) {
    const qs_lstm *lstm = parameters;
    const ptrdiff_t cells = lstm->cells, row_bytes = cells * size_of(lstm->dtype);
    int16_t *all_cells = (int16_t *)work->out;
    uint8_t *all_hidden = (uint8_t *)(all_cells + lstm->sequences * cells);
    uint8_t *outputs = all_hidden + lstm->sequences * row_bytes;
    char *scratch = (char *)work->scratch;
    int16_t *gates = (int16_t *)(scratch + lstm->gates_offset);
    for (ptrdiff_t row = work->begin; row < work->end; row++) {
        const ptrdiff_t sequence = row / lstm->rows_in_turn % lstm->sequences;
        int16_t *cell = all_cells + sequence * cells;
        uint8_t *hidden = all_hidden + sequence * row_bytes;
        add_shares(lstm, (const int16_t *)work->inputs[0] + row * GATES * cells, hidden, scratch, gates);
        update_cells(*lstm, gates, cell);
        update_hidden(*lstm, gates, cell, hidden);
        memcpy(outputs + row * row_bytes, hidden, row_bytes);
    }
}
