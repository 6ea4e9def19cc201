#include "lanes.h"

#include "../stage_loop.h"

void qs_portable_finish(const qs_stage *stage, const qs_block *block) { general(stage->rule, stage, block); }
