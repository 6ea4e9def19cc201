// Walks a tensor of any layout. Rows of adjacent elements go to runs.c as they lie, and all else to buffered.c.
#include <stdlib.h>

#include "stage/rectangles.h"
#include "stage/stage.h"

enum { LONG_RUN = 256 }; // from this length on, a run is worth kernel calls of its own

// The rows of a rectangle from `first` on.
static qs_block block_of(const qs_runner *runner, rectangle whole, ptrdiff_t first) {
    const qs_job *job = runner->job;
    const qs_axis down = job->axes[1];
    const int32_t *acc = (const int32_t *)job->acc + whole.acc + first * down.acc_step;
    char *out = (char *)job->out + (whole.out + first * down.out_step) * runner->out_size;
    return (qs_block){acc, out, whole.rows - first, whole.width, down.acc_step, .out_step = down.out_step};
}

static void walk_in_place(qs_runner *runner, ptrdiff_t index, ptrdiff_t end) {
    while (index < end) {
        const rectangle next = rectangle_at(runner->job, index, end);
        if (next.rows > 1 && rows_are_alike(runner))
            qs_finish_rows(runner, index, block_of(runner, next, 0));
        else
            for (ptrdiff_t row = 0; row < next.rows; row++)
                qs_finish_run(runner, index + row * next.width, block_of(runner, next, row));
        index += next.rows * next.width;
    }
}

static bool runs_in_place(const qs_runner *runner) {
    const qs_job *job = runner->job;
    const qs_axis row = job->axes[0];
    if (row.acc_step != 1 || row.out_step != 1 || job->stage->wide) return false;
    if (row.size >= LONG_RUN || job->axes[1].size == 1) return true;
    // Joining short rows in a buffer costs less than their left-overs.
    return rows_are_alike(runner) && (row.size >= LANES || row.size % 4 == 0);
}

bool qs_requantize(const qs_job *job, ptrdiff_t begin, ptrdiff_t end) {
    QS_ASSERT(0 <= begin && begin <= end && job->rank >= 2);
    if (begin == end) return true;
    void *allocation = malloc(sizeof(qs_runner) + CACHE_LINE);
    if (!allocation) return false;
    qs_runner *runner = line_start(allocation);
    qs_job narrowed = *job;
    if (job->stage->wide) narrowed.bias = NULL; // narrowing has added it
    qs_start_runner(runner, &narrowed);

    bool done = true;
    const unsigned rounding = qs_round_to_nearest();
    if (runs_in_place(runner))
        walk_in_place(runner, begin, end);
    else
        done = qs_walk_buffered(runner, job, begin, end);
    qs_restore_rounding(rounding);
    free(allocation);
    return done;
}

bool qs_requantize_contiguous(const qs_backend *backend, const qs_stage *stage, const void *acc, const void *bias,
                              void *out, ptrdiff_t size, ptrdiff_t channels, ptrdiff_t repeat) {
    const qs_axis axes[] = {{size, 1, 1}, {1, 0, 0}};
    return qs_requantize(&(qs_job){backend, stage, acc, bias, out, 1, channels, repeat, axes, 2}, 0, size);
}
