typedef enum {
    QS_DIVIDE_AWAY,     // away(x / scale). NaN gives `low`
    QS_DIVIDE_TO_EVEN,  // rint(x / scale). NaN gives `low`
    QS_MULTIPLY_TO_EVEN // rint(x * reciprocal). NaN gives `for_nan`
} qs_quantize_form;

// From float32 to bytes: clamp(form(x) + zero_point).
typedef struct {
    qs_quantize_form form;
    float scale, reciprocal;
    int32_t zero_point, low, high, for_nan;
} qs_quantize;

void qs_quantize_step(const void *parameters, const qs_work *work);
