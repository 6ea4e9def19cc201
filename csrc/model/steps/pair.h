// Multiplies by multiplier / 2^(31 + shift), with the rule `double`.
typedef struct {
    int32_t multiplier, shift;
} qs_factor;

typedef enum {
    QS_PAIR_SUM,        // y_factor(a_factor(a * 2^headroom) + b_factor(b * 2^headroom))
    QS_PAIR_DIFFERENCE, // the same, with a minus sign
    QS_PAIR_PRODUCT,    // y_factor(a * b)
    QS_PAIR_PRELU,      // a_factor(a) where a >= 0, and y_factor(a * b) elsewhere
    QS_PAIR_LARGER,
    QS_PAIR_SMALLER
} qs_pair_form;

// Combines two tensors of one integer type, value by value: out = clamp(form(a, b) + zero_point), where a and b are the
// inputs minus their zero points. It has more forms and types than qs_combine, and is slower.
typedef struct {
    qs_pair_form form;
    qs_dtype dtype;
    int32_t a_zero_point, b_zero_point, zero_point, low, high, headroom;
    qs_factor a_factor, b_factor, y_factor;
} qs_pair;

void qs_pair_step(const void *parameters, const qs_work *work);
