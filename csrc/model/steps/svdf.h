// The two steps of SVDF that follow its matrix product. The state has one row of `memory` values for each filter.

// Drops the oldest value of each row, and appends the newest. The inputs are the state and the newest values. An item
// is a row.
typedef struct {
    ptrdiff_t memory, value_size;
    int32_t zero_point; // is added to the newest values, and the sum wraps
} qs_svdf_shift;

void qs_svdf_shift_step(const void *parameters, const qs_work *work);

// out = stage(bias + sum(state * weights)), over the `terms` values of one unit.
typedef struct {
    const int16_t *weights;
    const int32_t *bias; // with the state's zero point folded in
    ptrdiff_t units, terms, value_size;
    const qs_stage *stage;
} qs_svdf_sum;

void qs_svdf_sum_step(const void *parameters, const qs_work *work);
