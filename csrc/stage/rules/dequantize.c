// The vector loops of the rule `dequantize`.
#define RULE QS_DEQUANTIZE
#include "rule-inl.h"
