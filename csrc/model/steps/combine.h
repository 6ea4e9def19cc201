typedef enum {
    QS_PRODUCT,         // a * b
    QS_RESCALED_SUM,    // b * 2^19, plus the rule `double` of a * 2^20 with the multiplier and a shift in 0..31
    QS_SUM_OF_PRODUCTS, // a * a_weight + b * b_weight, with weights under 2^22 in magnitude
} qs_combination;

// Combines two byte tensors, each minus its zero point, and requantizes the result by a stage of their type.
typedef struct {
    qs_combination form;
    int32_t a_zero_point, b_zero_point, multiplier, shift, a_weight, b_weight;
    const qs_stage *stage;
} qs_combine;

void qs_combine_step(const void *parameters, const qs_work *work);
