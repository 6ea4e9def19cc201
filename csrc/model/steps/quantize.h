// From float32 to bytes: clamp(away(x / scale) + zero_point). NaN gives `low`.
typedef struct {
    float scale;
    int32_t zero_point, low, high;
} qs_quantize;

void qs_quantize_step(const void *parameters, const qs_work *work);
