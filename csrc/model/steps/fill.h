// Sets every element, of `size` bytes, to `value`.
typedef struct {
    const void *value;
    ptrdiff_t size;
} qs_fill;

void qs_fill_step(const void *parameters, const qs_work *work);
