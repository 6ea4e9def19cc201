// One kernel serves every form here, since the time goes into the arithmetic of each lane.
#include "lanes.h"

#include "../stage_loop.h"

static qs_form form_of(const qs_stage *stage, const qs_block *block) {
    return (qs_form){stage->rule, stage->dtype, .layout = block->layout};
}

static void any_body(const qs_stage *stage, const qs_block *block) { body(form_of(stage, block), *stage, *block); }
static void any_edges(const qs_stage *stage, const qs_block *block) { edges(form_of(stage, block), *stage, *block); }

void qs_portable_finish(const qs_stage *stage, const qs_block *block) { run_block(any_body, any_edges, stage, *block); }
