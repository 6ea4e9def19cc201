// The vector loops of the rule `floor_up`.
#define RULE QS_FLOOR_UP
#include "rule-inl.h"
