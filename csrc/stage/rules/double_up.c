// The vector loops of the rule `double_up`.
#define RULE QS_DOUBLE_UP
#include "rule-inl.h"
