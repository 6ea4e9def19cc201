// The vector loops of the rule `away`.
#define RULE QS_AWAY
#include "rule-inl.h"
