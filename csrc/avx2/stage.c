#include <immintrin.h>

#include "../target.h"
QS_TARGET_BEGIN("avx2")

#include "lanes.h"

#include "../vector_rules.h"

void qs_avx2_finish(const qs_stage *stage, const qs_block *block) { kernel_for(stage)(stage, block); }

QS_TARGET_END
