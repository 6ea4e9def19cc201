// A kernel is two loops, a body and its edges, which run in turns.
#pragma once

#include "stage/row-inl.h"

typedef void loop(const qs_stage *stage, const qs_block *block);

// Runs the body and the edges in turns, so that the edges of narrow rows are still in the cache.
QS_NOINLINE void run_in_turns(loop *body, loop *edges, const qs_stage *stage, const qs_block *block) {
    enum { CACHED_ROWS = 256 };
    QS_ASSERT(block->rows > 0 && block->width > 0);
    const qs_form form = {.rule = stage->rule, .dtype = stage->dtype, .layout = block->layout};
    const bool ragged = block->width % LANES, has_body = block->width >= LANES;
    const ptrdiff_t most_rows = ragged && has_body ? CACHED_ROWS : block->rows;
    qs_block turn = *block;
    for (ptrdiff_t done = 0; done < block->rows; done += most_rows) {
        if (done) drop_rows(form, &turn, most_rows);
        turn.rows = min(block->rows - done, most_rows);
        if (has_body && turn.rows >= BAND) body(stage, &turn);
        if (ragged || turn.rows % BAND) edges(stage, &turn);
    }
}
