// TFLite's integer softmax of bytes. An item is a row of `depth` values.
typedef struct {
    qs_dtype dtype;
    const int32_t *exponentials; // exp of each distance below the row's largest byte, in Q0.31
    ptrdiff_t depth;
} qs_softmax;

void qs_softmax_step(const void *parameters, const qs_work *work);
