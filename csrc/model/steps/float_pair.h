typedef enum {
    QS_FUSED_SUM,    // fma(a, a_scale, fma(b, b_scale, offset)), of the stored values
    QS_FUSED_PRODUCT // fma((a - a_zero_point) * (b - b_zero_point), a_scale, offset)
} qs_float_pair_form;

// Combines two byte tensors of one type in float32, rounds with ties to even, and saturates.
typedef struct {
    qs_float_pair_form form;
    qs_dtype dtype;
    int32_t a_zero_point, b_zero_point;
    float a_scale, b_scale, offset;
} qs_float_pair;

void qs_float_pair_step(const void *parameters, const qs_work *work);
