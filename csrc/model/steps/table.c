#include "model/loops/loops.h"

#include "model/steps/table.h"

QS_INLINE void look_up(const uint8_t *entries, ptrdiff_t index_size, ptrdiff_t entry_size, qs_work work) {
#pragma GCC unroll 4
    for (ptrdiff_t i = work.begin; i < work.end; i++) {
        uint16_t index = work.inputs[0][i];
        if (index_size == 2) memcpy(&index, work.inputs[0] + 2 * i, 2);
        memcpy(work.out + i * entry_size, entries + index * entry_size, entry_size);
    }
}

QS_INLINE void look_up_by(const qs_table *table, ptrdiff_t index_size, const qs_work *work) {
    switch (table->entry_size) {
    case 1: look_up(table->entries, index_size, 1, *work); break;
    case 2: look_up(table->entries, index_size, 2, *work); break;
    default: look_up(table->entries, index_size, 4, *work); break;
    }
}

void qs_look_up_bytes(const qs_backend *backend, const uint8_t *entries, const uint8_t *x, ptrdiff_t count,
                      uint8_t *out) {
    qs_look_up_vectors *const vectors = backend->step_loops->look_up;
    const ptrdiff_t done = vectors ? vectors(entries, x, count, out) : 0;
    look_up(entries, 1, 1, (qs_work){.inputs = {x}, .out = out, .begin = done, .end = count});
}

static void look_up_all(const qs_table *table, const qs_work *work) {
    if (table->index_size == 1 && table->entry_size == 1)
        qs_look_up_bytes(work->backend, table->entries, work->inputs[0] + work->begin, work->end - work->begin,
                         work->out + work->begin);
    else if (table->index_size == 1)
        look_up_by(table, 1, work);
    else
        look_up_by(table, 2, work);
}

void qs_table_step(const void *parameters, const qs_work *work) {
    qs_table table = *(const qs_table *)parameters;
    qs_work body = *work, tail = *work;
    body.end = tail.begin = max(work->begin, min(table.tail_start, work->end));
    look_up_all(&table, &body);
    table.entries = table.tail_entries;
    if (tail.begin < tail.end) look_up_all(&table, &tail);
}
