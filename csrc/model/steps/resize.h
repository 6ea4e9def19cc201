// Output pixel (y, x) is input pixel (rows[y], columns[x]). An item is an output row.
typedef struct {
    const int32_t *rows, *columns;
    ptrdiff_t input_height, input_width, height, width, pixel_bytes;
} qs_resize;

void qs_resize_step(const void *parameters, const qs_work *work);
