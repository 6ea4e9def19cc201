// The vector loops of the rule `rndnu16`.
#define RULE QS_RNDNU16
#include "rule-inl.h"
