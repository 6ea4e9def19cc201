// For each output along one axis: the two inputs that it lies between, and how far it is past the lower one.
typedef struct {
    const int32_t *lower, *upper;
    const void *fractions; // float for uint8; for int8, int32_t from 0 to 1023, in units of 2^-10
    ptrdiff_t inputs, outputs;
} qs_bilinear_axis;

// Interpolates NHWC images of uint8 or int8, as _operators/bilinear.py specifies. An item is an output row.
typedef struct {
    qs_dtype dtype;
    qs_bilinear_axis y, x;
    ptrdiff_t channels;
} qs_bilinear;

void qs_bilinear_step(const void *parameters, const qs_work *work);
