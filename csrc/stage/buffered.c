// Copies elements that are not adjacent into small buffers, so that the kernels can read and write whole vectors.
#include <stdlib.h>

#include "base/strided.h"
#include "stage/rectangles.h"
#include "stage/stage.h"

enum {
    BUFFERED = 8192,      // elements
    TRANSPOSED_ROWS = 64, // a transposed rectangle then fills whole cache lines of bytes
    TRANSPOSED_WIDTH = BUFFERED / TRANSPOSED_ROWS,
};

typedef struct {
    _Alignas(CACHE_LINE) int32_t acc[BUFFERED];
    char out[BUFFERED * sizeof(int32_t)];
    int64_t wide_acc[BUFFERED / 2], wide_bias_table[BUFFERED / 2 + TABLE_SLACK];
    const int64_t *wide_bias; // that of `wide_window`
    qs_window wide_window;
    const qs_job *job;
    qs_runner *runner;
} buffers;

static qs_strides acc_strides(const qs_job *job) { return (qs_strides){job->axes[1].acc_step, job->axes[0].acc_step}; }
static qs_strides out_strides(const qs_job *job) { return (qs_strides){job->axes[1].out_step, job->axes[0].out_step}; }

static void gather(const qs_job *job, rectangle part, char *to, ptrdiff_t size) {
    const qs_move move = {part.rows, part.width, acc_strides(job), {part.width, 1}};
    qs_copy_strided(to, (const char *)job->acc + part.acc * size, move, size);
}

static void scatter(const qs_job *job, rectangle part, const char *from, ptrdiff_t size) {
    const qs_move move = {part.rows, part.width, {part.width, 1}, out_strides(job)};
    qs_copy_strided((char *)job->out + part.out * size, from, move, size);
}

// ---- In runs: elements that follow one another in the job's order ----

// Whether a run of `count` elements that starts with this rectangle is contiguous.
static bool is_contiguous(rectangle first, ptrdiff_t count, qs_strides strides) {
    return first.rows * first.width == count && strides.across == 1 && (first.rows == 1 || strides.down == first.width);
}

// The run's accumulators: where they lie, if they are contiguous, and else in `buffer`.
static const void *contiguous_acc(const qs_job *job, ptrdiff_t begin, ptrdiff_t end, char *buffer, ptrdiff_t size) {
    rectangle part = rectangle_at(job, begin, end);
    if (is_contiguous(part, end - begin, acc_strides(job))) return (const char *)job->acc + part.acc * size;
    for (ptrdiff_t index = begin; index < end; index += part.rows * part.width) {
        part = rectangle_at(job, index, end);
        gather(job, part, buffer + (index - begin) * size, size);
    }
    return buffer;
}

static void finish_narrow(buffers *memory, ptrdiff_t begin, ptrdiff_t end, char *out) {
    const int32_t *acc = contiguous_acc(memory->job, begin, end, (char *)memory->acc, sizeof(int32_t));
    qs_finish_run(memory->runner, begin, (qs_block){acc, out, .width = end - begin});
}

static void finish_wide(buffers *memory, ptrdiff_t begin, ptrdiff_t end, char *out) {
    const qs_job *job = memory->job;
    const qs_window window = {job->channels, job->repeat, begin % (job->channels * job->repeat), end - begin};
    if (!covers(memory->wide_window, window)) {
        memory->wide_window = window;
        memory->wide_bias = qs_look_up_wide_bias(job, window, memory->wide_bias_table);
    }
    const int64_t *acc = contiguous_acc(job, begin, end, (char *)memory->wide_acc, sizeof(int64_t));
    const bool all_fit = job->backend->loops->narrow(acc, memory->wide_bias, window.count, memory->acc);
    qs_finish_run(memory->runner, begin, (qs_block){memory->acc, out, .width = window.count});
    if (!all_fit) qs_mend(job->stage, acc, memory->wide_bias, window, out);
}

static void finish_run(buffers *memory, ptrdiff_t begin, ptrdiff_t end) {
    const qs_job *job = memory->job;
    const ptrdiff_t size = memory->runner->out_size;
    rectangle part = rectangle_at(job, begin, end);
    const bool in_place = is_contiguous(part, end - begin, out_strides(job));
    char *out = in_place ? (char *)job->out + part.out * size : memory->out;
    (job->stage->wide ? finish_wide : finish_narrow)(memory, begin, end, out);
    if (in_place) return;
    for (ptrdiff_t index = begin; index < end; index += part.rows * part.width) {
        part = rectangle_at(job, index, end);
        scatter(job, part, out + (index - begin) * size, size);
    }
}

// A run is a whole number of rows, or else of periods, so that all runs share their tables. That number is a power of
// two, which gives the kernel whole bands.
static ptrdiff_t run_length(const qs_job *job) {
    const ptrdiff_t most = job->stage->wide ? BUFFERED / 2 : BUFFERED;
    const ptrdiff_t row = job->axes[0].size, period = job->channels * job->repeat;
    ptrdiff_t length = row <= most ? row : period <= most ? period : 1;
    while (2 * length <= most) length *= 2;
    return length;
}

static void walk_runs(buffers *memory, ptrdiff_t begin, ptrdiff_t end) {
    const ptrdiff_t length = run_length(memory->job);
    for (ptrdiff_t start = begin - begin % length; start < end; start += length)
        finish_run(memory, max(start, begin), min(start + length, end));
}

// ---- In rectangles: where one side is transposed, and a run would hold too few of its wide rows ----

static bool needs_transposing(const qs_job *job) {
    const qs_strides acc = acc_strides(job), out = out_strides(job);
    const bool transposed = (acc.down == 1 && acc.across != 1) || (out.down == 1 && out.across != 1);
    return transposed && job->axes[0].size > TRANSPOSED_WIDTH && job->axes[1].size > 1 && !job->stage->wide;
}

static void finish_rectangle(buffers *memory, ptrdiff_t index, rectangle part) {
    const qs_job *job = memory->job;
    const qs_strides acc = acc_strides(job), out = out_strides(job);
    const ptrdiff_t size = memory->runner->out_size;
    qs_block block = {memory->acc, memory->out, part.rows, part.width, part.width, .out_step = part.width};
    if (acc.across == 1) {
        block.acc = (const int32_t *)job->acc + part.acc;
        block.acc_step = acc.down;
    } else {
        gather(job, part, (char *)memory->acc, sizeof(int32_t));
    }
    if (out.across == 1) {
        block.out = (char *)job->out + part.out * size;
        block.out_step = out.down;
    }
    qs_finish_rectangle(memory->runner, index, block);
    if (out.across != 1) scatter(job, part, memory->out, size);
}

static void walk_transposed(buffers *memory, ptrdiff_t index, ptrdiff_t end) {
    const qs_axis across = memory->job->axes[0];
    while (index < end) {
        const rectangle strip =
            rectangle_at(memory->job, index, min(end, index + (int64_t)TRANSPOSED_ROWS * across.size));
        for (ptrdiff_t x = 0; x < strip.width; x += TRANSPOSED_WIDTH) {
            const rectangle part = {strip.acc + x * across.acc_step, strip.out + x * across.out_step, strip.rows,
                                    min(TRANSPOSED_WIDTH, strip.width - x)};
            finish_rectangle(memory, index + x, part);
        }
        index += strip.rows * strip.width;
    }
}

bool qs_walk_buffered(qs_runner *runner, const qs_job *job, ptrdiff_t begin, ptrdiff_t end) {
    void *allocation = malloc(sizeof(buffers) + CACHE_LINE);
    if (!allocation) return false;
    buffers *memory = line_start(allocation);
    memory->job = job;
    memory->runner = runner;
    memory->wide_window = (qs_window){0};
    (needs_transposing(job) ? walk_transposed : walk_runs)(memory, begin, end);
    free(allocation);
    return true;
}
