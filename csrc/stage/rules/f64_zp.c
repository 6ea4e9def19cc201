// The vector loops of the rule `f64_zp`.
#define RULE QS_F64_ZP
#include "rule-inl.h"
