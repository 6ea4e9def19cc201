// The vector loops of the rule `f64_away`.
#define RULE QS_F64_AWAY
#include "rule-inl.h"
