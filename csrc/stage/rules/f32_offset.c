// The vector loops of the rule `f32_offset`.
#define RULE QS_F32_OFFSET
#include "rule-inl.h"
