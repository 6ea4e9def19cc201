// The vector loops of the rule `f64`.
#define RULE QS_F64
#include "rule-inl.h"
