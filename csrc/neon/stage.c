#include "lanes.h"

#include "../vector_rules.h"

void qs_neon_finish(const qs_stage *stage, const qs_block *block) { kernel_for(stage)(stage, block); }
