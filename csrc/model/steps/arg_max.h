// Gives the index of the first largest byte in each row of `depth`. An index has 4 or 8 bytes. An item is a row.
typedef struct {
    qs_dtype dtype;
    ptrdiff_t depth, index_size;
} qs_arg_max;

void qs_arg_max_step(const void *parameters, const qs_work *work);
