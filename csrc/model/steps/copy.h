// Copies elements of `size` bytes from one layout to another. `axes` are as in a qs_job, and the offsets count bytes.
typedef struct {
    const qs_axis *axes;
    int rank;
    ptrdiff_t size, from, to;
} qs_copy;

void qs_copy_step(const void *parameters, const qs_work *work);
