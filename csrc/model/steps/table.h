// out[i] = entries[x[i]]. x is read as unsigned, and has 1 or 2 bytes. An entry has 1, 2 or 4.
// From i = tail_start on, tail_entries takes the place of entries.
typedef struct {
    const void *entries, *tail_entries;
    ptrdiff_t index_size, entry_size, tail_start;
} qs_table;

void qs_table_step(const void *parameters, const qs_work *work);
