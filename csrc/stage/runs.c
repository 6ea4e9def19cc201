// A run is a range of adjacent elements. This one has 3 channels, and each channel repeats twice:
//
//   channel   0 0 1 1 2 2 0 0 1 1 2 2 0 0 1 1 2 2 0 0 1 1 2 2 0 0 1
//   repeat    |-|
//   period    |---------|
//   window        |-------------|                                     the channels of any range of elements
//
// A kernel takes a block of rows, so the run is cut into rows in one of two ways:
//
//   join_rows, if repeats are short                  split_channels, if they are long
//   0 0 1 1 2 2 0 0 1 1 2 2    a block, with a       0 0    a block, with one
//   0 0 1 1 2 2 0 0 1 1 2 2    channel per column    1 1    channel per row
//   0 0 1                      a last, short row     2 2
#include "stage/runs.h"

enum { JOINED_WIDTH = 256 }; // join_rows makes rows at least this wide

void qs_start_runner(qs_runner *runner, const qs_job *job) {
    QS_ASSERT(job->stage->channels == 1 || job->stage->channels == job->channels);
    const bool uniform = job->channels == 1 || (!job->bias && job->stage->channels == 1);
    runner->job = job;
    runner->kernel = job->backend->stage_kernel(job->stage);
    runner->out_size = size_of(job->stage->dtype);
    runner->channels = uniform ? 1 : job->channels;
    runner->repeat = uniform ? 1 : job->repeat;
    runner->window = (qs_window){0};
}

QS_INLINE void finish_block(qs_runner *runner, qs_block block, qs_layout layout, qs_window window) {
    qs_block *known = &runner->known;
    if (!covers(runner->window, window) || layout != known->layout) {
        runner->window = window;
        known->layout = layout;
        qs_look_up(runner->job, window, &runner->tables, known);
    }
    block.bias = known->bias;
    block.parameters = known->parameters;
    block.layout = layout;
    runner->kernel.run(runner->job->stage, &block);
}

// The channels of `count` elements from `index` on.
static qs_window window_at(const qs_runner *runner, ptrdiff_t index, ptrdiff_t count) {
    return (qs_window){runner->channels, runner->repeat, index % period_of(runner), count};
}

void qs_finish_rows(qs_runner *runner, ptrdiff_t index, qs_block rows) {
    QS_ASSERT(rows.rows == 1 || rows.width % period_of(runner) == 0 || rows_are_alike(runner));
    const qs_layout layout = runner->job->stage->channels > 1 ? QS_PER_COLUMN : QS_PER_TENSOR;
    const ptrdiff_t width = rows.width;
    const bool fits = width <= TABLE_LENGTH || qs_needs_no_tables(runner->job, window_at(runner, index, width));
    const ptrdiff_t piece = fits ? width : round_up(ceil_div(width, ceil_div(width, TABLE_LENGTH)), LANES);
    for (ptrdiff_t x = 0; x < width; x += piece) {
        qs_block block = rows;
        block.acc += x;
        block.out += x * runner->out_size;
        block.width = min(piece, width - x);
        finish_block(runner, block, layout, window_at(runner, index + x, block.width));
    }
}

void qs_finish_rectangle(qs_runner *runner, ptrdiff_t index, qs_block block) {
    if (rows_are_alike(runner)) {
        qs_finish_rows(runner, index, block);
        return;
    }
    const ptrdiff_t row = runner->job->axes[0].size;
    const qs_window window = {runner->channels, runner->repeat / row, index % period_of(runner) / row, block.rows};
    finish_block(runner, block, QS_PER_ROW, window);
}

// Rows of one width that follow one another in a run.
static qs_block rows_at(const qs_runner *runner, const qs_block *run, ptrdiff_t from, ptrdiff_t rows, ptrdiff_t width) {
    return (qs_block){run->acc + from, run->out + from * runner->out_size, rows, width, width, .out_step = width};
}

// A joined row is a whole number of periods, so all rows have the same channels. It is also a whole number of vectors,
// so it has no left-over, unless that would make its tables too long.
static ptrdiff_t joined_width(ptrdiff_t period) {
    ptrdiff_t width = period;
    while (width < JOINED_WIDTH) width *= 2;
    while (width % LANES != 0 && width <= 2 * JOINED_WIDTH) width *= 2;
    return width;
}

// Cuts a run into rows that suit the kernel, however narrow the tensor's own rows are.
static void join_rows(qs_runner *runner, ptrdiff_t index, const qs_block *run) {
    const ptrdiff_t width = joined_width(period_of(runner));
    // A row that is longer than a table must start at the first channel, so that it can use the job's own arrays. The
    // elements before that point are the head.
    const ptrdiff_t head = width > TABLE_LENGTH ? min((width - index % width) % width, run->width) : 0;
    const ptrdiff_t rows = (run->width - head) / width, done = head + rows * width;
    if (head) qs_finish_rows(runner, index, rows_at(runner, run, 0, 1, head));
    if (rows) qs_finish_rows(runner, index + head, rows_at(runner, run, head, rows, width));
    if (done < run->width) qs_finish_rows(runner, index + head, rows_at(runner, run, done, 1, run->width - done));
}

// Cuts a run into rows of one channel each.
static void split_channels(qs_runner *runner, ptrdiff_t index, const qs_block *run) {
    const ptrdiff_t repeat = runner->repeat;
    for (ptrdiff_t done = 0; done < run->width;) {
        const ptrdiff_t at = index + done, left = run->width - done;
        const ptrdiff_t width = min(repeat - at % repeat, left);
        const ptrdiff_t rows = width < repeat ? 1 : min(left / width, TABLE_LENGTH);
        const qs_window window = {runner->channels, 1, at / repeat % runner->channels, rows};
        finish_block(runner, rows_at(runner, run, done, rows, width), QS_PER_ROW, window);
        done += rows * width;
    }
}

void qs_finish_run(qs_runner *runner, ptrdiff_t index, qs_block run) {
    QS_ASSERT(run.width > 0);
    // A short repeat would be mostly left-over as a row of its own. Joining avoids that, but must first write the
    // parameters into tables, which pays only if the run uses them several times.
    const bool reuses_tables = run.width / 8 >= period_of(runner);
    const ptrdiff_t shortest_row = reuses_tables ? 4 * LANES : 4;
    if (runner->repeat < shortest_row)
        join_rows(runner, index, &run);
    else
        split_channels(runner, index, &run);
}
