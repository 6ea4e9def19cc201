// The two softmaxes of bytes in LiteRT's default interpreter, as _operators/softmax.py specifies them. An item is a
// row of `depth` values. The output's zero point is its type's lowest value.

typedef struct {
    qs_dtype dtype, output_dtype;
    const void *exponentials; // float: exp of each distance below the row's largest byte
    ptrdiff_t depth;
    float output_scale;
    float half; // is added to a share before it is truncated
} qs_float_softmax;

typedef struct {
    qs_dtype dtype;
    const int32_t *exponentials; // from 0 to 65535
    ptrdiff_t depth;             // at most 2^15
    float output_scale;
} qs_word_softmax;

void qs_float_softmax_step(const void *parameters, const qs_work *work);
void qs_word_softmax_step(const void *parameters, const qs_work *work);
