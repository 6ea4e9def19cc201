typedef enum {
    QS_BLEND_IN_FLOAT, // uint8, with float fractions
    QS_BLEND_10_BITS,  // int8, with int32_t fractions in units of 2^-10. Ties go away from zero
    QS_BLEND_11_BITS,  // either type, with int32_t fractions in units of 2^-11. Ties go up
} qs_blend;

// For each output along one axis: the two inputs that it lies between, and how far it is past the lower one.
typedef struct {
    const int32_t *lower, *upper;
    const void *fractions; // from 0 to 1
    ptrdiff_t inputs, outputs;
} qs_bilinear_axis;

// Interpolates NHWC images of uint8 or int8, as _operators/bilinear.py specifies. An item is an output row.
typedef struct {
    qs_blend form;
    qs_dtype dtype;
    qs_bilinear_axis y, x;
    ptrdiff_t channels;
} qs_bilinear;

void qs_bilinear_step(const void *parameters, const qs_work *work);
