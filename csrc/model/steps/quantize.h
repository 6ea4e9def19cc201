// From float32 to bytes: clamp(away(x / scale) + zero_point). NaN gives `low`.
// If `reciprocal` is not 0: clamp(rint(x * reciprocal) + zero_point). NaN then gives `for_nan`.
typedef struct {
    float scale, reciprocal;
    int32_t zero_point, low, high, for_nan;
} qs_quantize;

void qs_quantize_step(const void *parameters, const qs_work *work);
