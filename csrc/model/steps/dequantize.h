// From bytes to float32: (x - zero_point) * scale.
typedef struct {
    qs_dtype dtype;
    float scale;
    int32_t zero_point;
} qs_dequantize;

void qs_dequantize_step(const void *parameters, const qs_work *work);
