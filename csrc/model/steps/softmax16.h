// TFLite's integer softmax from int8 to int16. An item is a row of `depth` values.
typedef struct {
    const int32_t *exponentials; // exp of each distance below the row's largest value, in Q0.31
    ptrdiff_t depth;
} qs_softmax16;

void qs_softmax16_step(const void *parameters, const qs_work *work);
