// out[i] = entries[x[i]]. x is read as unsigned, and has 1 or 2 bytes. An entry has 1, 2 or 4.
typedef struct {
    const void *entries;
    ptrdiff_t index_size, entry_size;
} qs_table;

void qs_table_step(const void *parameters, const qs_work *work);
