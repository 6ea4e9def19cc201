// Cuts contiguous elements into blocks that suit a kernel, and finds the bias and the parameters of each.
#pragma once

#include "stage/tables.h"

// One thread's state in a job. It is too large for a small stack.
typedef struct {
    const qs_job *job;
    qs_kernel kernel;
    ptrdiff_t out_size;
    ptrdiff_t channels, repeat; // the job's, or both 1 if all its channels are alike
    // What was last looked up, since one block after another often needs the same.
    qs_window window;
    qs_block known;
    qs_tables tables;
} qs_runner;

void qs_start_runner(qs_runner *runner, const qs_job *job);

// Returns the period: the number of elements after which the channels start again.
QS_INLINE ptrdiff_t period_of(const qs_runner *runner) { return runner->channels * runner->repeat; }

// Whether all rows of the job's innermost axis have the same channels. If not, each row has only one.
QS_INLINE bool rows_are_alike(const qs_runner *runner) { return runner->job->axes[0].size % period_of(runner) == 0; }

// Requantizes rows that all have the channels of the first, which starts at the job's element `index`.
void qs_finish_rows(qs_runner *runner, ptrdiff_t index, qs_block rows);

// Requantizes the same columns of consecutive rows of the job, from its element `index` on.
void qs_finish_rectangle(qs_runner *runner, ptrdiff_t index, qs_block block);

// Requantizes a run, given as a block of one row, which starts at the job's element `index`.
void qs_finish_run(qs_runner *runner, ptrdiff_t index, qs_block run);
