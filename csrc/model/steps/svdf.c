#include "model/work.h"
#include "stage/scalar.h"

#include "model/steps/svdf.h"

QS_INLINE int32_t value_at(const void *values, ptrdiff_t index, ptrdiff_t size) {
    return size == 1 ? ((const int8_t *)values)[index] : ((const int16_t *)values)[index];
}

// One copy moves all rows. That puts each row's oldest value at the end of the row before, where the newest goes.
QS_INLINE void shift_rows(qs_svdf_shift shift, ptrdiff_t size, qs_work work) {
    const ptrdiff_t row_bytes = shift.memory * size, start = work.begin * row_bytes;
    memcpy(work.out + start, work.inputs[0] + start + size, (work.end - work.begin) * row_bytes - size);
    for (ptrdiff_t row = work.begin; row < work.end; row++) {
        const int32_t newest = value_at(work.inputs[1], row, size) + shift.zero_point;
        store_one(size == 1 ? QS_INT8 : QS_INT16, work.out, (row + 1) * shift.memory - 1, (result){.integer = newest});
    }
}

void qs_svdf_shift_step(const void *parameters, const qs_work *work) {
    const qs_svdf_shift *shift = parameters;
    QS_ASSERT(work->begin < work->end);
    if (shift->value_size == 1)
        shift_rows(*shift, 1, *work);
    else
        shift_rows(*shift, 2, *work);
}

QS_INLINE void sum_units(qs_svdf_sum svdf, ptrdiff_t size, qs_work work) {
    ptrdiff_t unit = work.begin % svdf.units;
    for (ptrdiff_t i = work.begin; i < work.end; i++) {
        const uint8_t *state = work.inputs[0] + i * svdf.terms * size;
        const uint8_t *weights = (const uint8_t *)svdf.weights + unit * svdf.terms * size;
        uint32_t sum = (uint32_t)svdf.bias[unit];
        for (ptrdiff_t j = 0; j < svdf.terms; j++)
            sum += (uint32_t)(value_at(state, j, size) * value_at(weights, j, size));
        const int64_t high = high_product(wrap(sum), svdf.multiplier, svdf.right_shift, HALF);
        work.out[i] = (uint8_t)clamp(away(high, right_of(svdf.right_shift)) + svdf.zero_point, INT8_MIN, INT8_MAX);
        unit = unit + 1 < svdf.units ? unit + 1 : 0;
    }
}

void qs_svdf_sum_step(const void *parameters, const qs_work *work) {
    const qs_svdf_sum *svdf = parameters;
    if (svdf->value_size == 1)
        sum_units(*svdf, 1, *work);
    else
        sum_units(*svdf, 2, *work);
}
