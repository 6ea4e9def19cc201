#include "model/loops/loops.h"
#include "stage/scalar.h"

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

static void sum_units(const qs_svdf_sum *svdf, const qs_work *work, ptrdiff_t first, ptrdiff_t count) {
    const ptrdiff_t terms = svdf->terms, size = svdf->value_size, first_unit = first % svdf->units;
    const uint8_t *state = work->inputs[0] + first * terms * size;
    const int16_t *weights = svdf->weights + first_unit * terms;
    int32_t *sums = work->scratch;
    qs_svdf_sum_vectors *vectors = work->backend->step_loops->svdf_sum;
    memcpy(sums, svdf->bias + first_unit, count * sizeof *sums);
    const ptrdiff_t vector_units = vectors ? vectors(svdf, state, weights, count, sums) : 0;
    const ptrdiff_t vector_terms = terms - terms % QS_SVDF_TERMS;
    for (ptrdiff_t unit = vector_terms == terms ? vector_units : 0; unit < count; unit++) { // the scalar left-over
        const ptrdiff_t done = unit < vector_units ? vector_terms : 0;
        uint32_t sum = (uint32_t)sums[unit];
        for (ptrdiff_t i = unit * terms + done; i < (unit + 1) * terms; i++)
            sum += (uint32_t)(value_at(state, i, size) * weights[i]);
        sums[unit] = wrap(sum);
    }
}

void qs_svdf_sum_step(const void *parameters, const qs_work *work) {
    const qs_svdf_sum *svdf = parameters;
    for (ptrdiff_t first = work->begin; first < work->end;) {
        const ptrdiff_t count = min(min(STEP_ACCUMULATORS, work->end - first), svdf->units - first % svdf->units);
        sum_units(svdf, work, first, count);
        qs_finish_flat(work->backend, svdf->stage, work->scratch, count, work->out + first);
        first += count;
    }
}
