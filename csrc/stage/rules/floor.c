// The vector loops of the rule `floor`.
#define RULE QS_FLOOR
#include "rule-inl.h"
