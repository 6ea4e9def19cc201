enum { QS_LARGEST_WEIGHT = 0x7F7FFF }; // the high part of a weight must fit int8
enum { QS_LEAST_SHIFT = 16 };

// clamp((a * a_weight + b * b_weight + addend) >> shift) on bytes of one type. The sum fits int32.
// uint8 is computed as int8: 128 is subtracted from the inputs, and added to the output after the clamp.
typedef struct {
    qs_dtype dtype;
    int32_t a_weight, b_weight; // at most QS_LARGEST_WEIGHT in magnitude
    int32_t addend, shift;      // the shift is from QS_LEAST_SHIFT to 31
    int32_t low, high;
} qs_weighted_sum;

void qs_weighted_sum_step(const void *parameters, const qs_work *work);
