// A multiplier and a shift for the rule `double`.
typedef struct {
    int32_t multiplier, right_shift;
} qs_lstm_scale;

// The time steps of an integer LSTM. An item is one time step of one sequence, and the items must run in order.
//
// The input has a row for each item: the input's share of the four gates, as int16. The output holds the cell state,
// then the hidden state, and then a row of outputs for each item. The step updates both states in place.
typedef struct {
    const qs_layer *recurrent;         // from one hidden state to its share of the gates
    qs_lstm_scale recurrent_scales[4]; // for each gate, if that layer has no stage
    qs_lstm_scale forget_scale, update_scale, hidden_scale;
    const void *logistic, *tanh, *cell_tanh; // int16 tables, whose index is an int16 read as unsigned
    ptrdiff_t sequences, cells;
    ptrdiff_t rows_in_turn; // so many consecutive items belong to one sequence
    ptrdiff_t gates_offset; // in bytes: where the layer's scratch memory ends
    qs_dtype dtype;         // of the hidden state
    int32_t cell_low, cell_high, hidden_zero_point;
} qs_lstm;

void qs_lstm_step(const void *parameters, const qs_work *work);
