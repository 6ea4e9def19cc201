// The functions of buffered.c and wide.c that other files call.
#pragma once

#include "stage/runs.h"

// Requantizes the job's elements from `begin` up to `end`. Returns false if there was no memory.
bool qs_walk_buffered(qs_runner *runner, const qs_job *job, ptrdiff_t begin, ptrdiff_t end);

// Computes again, in 64 bits, each output of the window whose accumulator plus bias does not fit int32.
void qs_mend(const qs_stage *stage, const int64_t *acc, const int64_t *bias, qs_window window, void *out);
