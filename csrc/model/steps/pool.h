typedef enum { QS_LARGEST, QS_AVERAGE, QS_STAGED_SUM, QS_SCALED_SUM, QS_REAL_AVERAGE } qs_reduction;

// Reduces each window of an NHWC image of bytes. Padding is not part of a window. An item is an output pixel.
typedef struct {
    qs_reduction reduction;
    qs_dtype dtype;
    qs_extent y, x;
    ptrdiff_t channels;
    int32_t low, high;     // the clamp of all but QS_STAGED_SUM
    int32_t bias;          // QS_STAGED_SUM adds this, which is otherwise 0,
    const qs_stage *stage; // and then requantizes
    float scale, offset;   // QS_SCALED_SUM rounds sum * scale + offset
    bool fused;            // whether that is one fused multiply-add
    // QS_REAL_AVERAGE adds up (x - zero_point) * scale in float32, row by row. It then rounds
    // sum / divisor / output_scale + offset. A divisor of 0 stands for the number of cells.
    int32_t zero_point;
    float divisor, output_scale;
} qs_pool;

void qs_pool_step(const void *parameters, const qs_work *work);
