// ONNX Runtime's softmax of bytes, as _operators/ort_softmax.py specifies it. An item is a row of `depth` values.
typedef struct {
    qs_dtype dtype;
    const void *exponentials; // float: for each distance below the row's largest byte
    ptrdiff_t depth;
    double steps; // of the output, in a probability of 1. It is under 2^30
    int32_t zero_point;
} qs_double_softmax;

void qs_double_softmax_step(const void *parameters, const qs_work *work);
