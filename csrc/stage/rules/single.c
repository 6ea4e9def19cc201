// The vector loops of the rule `single`.
#define RULE QS_SINGLE
#include "rule-inl.h"
