// The vector loops of the rule `f32_zp`.
#define RULE QS_F32_ZP
#include "rule-inl.h"
