// The vector loops of the rule `f32`.
#define RULE QS_F32
#include "rule-inl.h"
