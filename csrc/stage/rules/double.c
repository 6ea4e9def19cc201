// The vector loops of the rule `double`.
#define RULE QS_DOUBLE
#include "rule-inl.h"
