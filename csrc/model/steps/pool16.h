// Takes the average or the largest of each window of an int16 NHWC image, and clamps it. Padding is not part of a
// window. An item is a pixel of the output.
typedef struct {
    bool averages;
    qs_extent y, x;
    ptrdiff_t channels;
    int32_t low, high;
} qs_pool16;

void qs_pool16_step(const void *parameters, const qs_work *work);
