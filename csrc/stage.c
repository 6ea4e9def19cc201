// Cuts a tensor of any layout into blocks for a stage kernel.
#include "scalar.h"
#include "tables.h"

enum {
    FOLDED_WIDTH = 256, // a contiguous run is cut into rows about this wide, or wider
    LONG_RUN = 256,     // from this length on, a run is worth kernel calls of its own
    BUFFERED = 1024,    // scattered elements are gathered this many at a time
};

typedef struct {
    const qs_job *job;
    ptrdiff_t out_size, channels, repeat;
    qs_tables tables;
    // What was last looked up, since one block after another often needs the same.
    qs_window window;
    qs_block known;
} walker;

// Rows of one width that follow one another in memory.
static qs_block rows_at(const walker *w, qs_block run, ptrdiff_t from, ptrdiff_t rows, ptrdiff_t width) {
    return (qs_block){run.acc + from, run.out + from * w->out_size, rows, width, width, .out_step = width};
}

static void finish_block(walker *w, qs_block block, qs_layout layout, qs_window window) {
    if (window.count > w->window.count || window.start != w->window.start || layout != w->known.layout) {
        w->window = window, w->known.layout = layout;
        qs_look_up(w->job, window, &w->tables, &w->known);
    }
    block.bias = w->known.bias, block.multiplier = w->known.multiplier, block.shift = w->known.shift;
    block.layout = layout;
    w->job->backend->finish(w->job->stage, &block);
}

// Rows that all have the channels of the first, which starts at element `index`.
static void finish_alike(walker *w, ptrdiff_t index, qs_block rows) {
    const qs_layout layout = w->job->stage->channels > 1 ? QS_PER_COLUMN : QS_PER_TENSOR;
    const ptrdiff_t width = rows.width, period = w->channels * w->repeat;
    const bool fits =
        width <= TABLE_LENGTH || qs_needs_no_tables(w->job, (qs_window){w->channels, w->repeat, index % period, width});
    const ptrdiff_t piece = fits ? width : round_up(ceil_div(width, ceil_div(width, TABLE_LENGTH)), LANES);
    for (ptrdiff_t x = 0; x < width; x += piece) {
        qs_block block = rows;
        block.acc += x, block.out += x * w->out_size, block.width = min(piece, width - x);
        finish_block(w, block, layout, (qs_window){w->channels, w->repeat, (index + x) % period, block.width});
    }
}

// Cuts a run into rows that suit the kernel, whatever the tensor's own width: a whole number of periods
// and, where the table stays small, of vectors. Then only the end of the run has a left-over.
static void fold(walker *w, ptrdiff_t index, qs_block run) {
    ptrdiff_t width = w->channels * w->repeat;
    while ((width % LANES || width < FOLDED_WIDTH) && width <= 2 * FOLDED_WIDTH) width *= 2;
    // Wide rows must start with the first channel, or they would wrap and need tables, piece by piece.
    const ptrdiff_t head = width > TABLE_LENGTH ? min((width - index % width) % width, run.width) : 0;
    const ptrdiff_t rows = (run.width - head) / width, done = head + rows * width;
    if (head) finish_alike(w, index, rows_at(w, run, 0, 1, head));
    if (rows) finish_alike(w, index + head, rows_at(w, run, head, rows, width));
    if (done < run.width) finish_alike(w, index + head, rows_at(w, run, done, 1, run.width - done));
}

// Cuts a run into rows of one channel each.
static void split_channels(walker *w, ptrdiff_t index, qs_block run) {
    for (ptrdiff_t done = 0; done < run.width;) {
        const ptrdiff_t at = index + done, width = min(w->repeat - at % w->repeat, run.width - done);
        const ptrdiff_t rows = width < w->repeat ? 1 : min((run.width - done) / width, TABLE_LENGTH);
        finish_block(w, rows_at(w, run, done, rows, width), QS_PER_ROW,
                     (qs_window){w->channels, 1, at / w->repeat % w->channels, rows});
        done += rows * width;
    }
}

// `run` is one row, which starts at element `index`.
static void finish_run(walker *w, ptrdiff_t index, qs_block run) {
    // Where channels come first, a table of repeats spares short channels their left-overs, if it is reused.
    const bool reused = run.width / 8 >= w->channels * w->repeat;
    (w->repeat < (reused ? 4 * LANES : 4) ? fold : split_channels)(w, index, run);
}

// The most elements from `index` on, short of `end`, that form a rectangle in the two innermost axes.
static qs_block rectangle_at(const walker *w, ptrdiff_t index, ptrdiff_t end) {
    const qs_axis *axes = w->job->axes;
    qs_block r = {.acc = w->job->acc, .out = w->job->out, .acc_step = axes[1].acc_step, .out_step = axes[1].out_step};
    ptrdiff_t rest = index;
    for (const qs_axis *axis = axes; rest; rest /= axis++->size) {
        r.acc += rest % axis->size * axis->acc_step;
        r.out += rest % axis->size * axis->out_step * w->out_size;
    }
    const ptrdiff_t width = axes[0].size;
    r.width = min(width - index % width, end - index);
    r.rows = r.width < width ? 1 : min(axes[1].size - index / width % axes[1].size, (end - index) / width);
    return r;
}

static void walk_in_place(walker *w, ptrdiff_t index, ptrdiff_t end, bool rows_alike) {
    for (qs_block r; index < end; index += r.rows * r.width) {
        r = rectangle_at(w, index, end);
        if (rows_alike && r.rows > 1)
            finish_alike(w, index, r);
        else
            for (ptrdiff_t row = 0; row < r.rows; row++, r.acc += r.acc_step, r.out += r.out_step * w->out_size)
                finish_run(w, index + row * r.width, r);
    }
}

static void gather(const walker *w, ptrdiff_t index, ptrdiff_t end, int32_t *to) {
    const ptrdiff_t step = w->job->axes[0].acc_step;
    for (qs_block r; index < end; index += r.rows * r.width) {
        r = rectangle_at(w, index, end);
        for (ptrdiff_t row = 0; row < r.rows; row++)
            for (ptrdiff_t x = 0; x < r.width; x++) *to++ = r.acc[row * r.acc_step + x * step];
    }
}

QS_INLINE void scatter(const walker *w, ptrdiff_t index, ptrdiff_t end, const char *from, ptrdiff_t size) {
    const ptrdiff_t step = w->job->axes[0].out_step;
    for (qs_block r; index < end; index += r.rows * r.width) {
        r = rectangle_at(w, index, end);
        for (ptrdiff_t row = 0; row < r.rows; row++)
            for (ptrdiff_t x = 0; x < r.width; x++, from += size)
                memcpy(r.out + (row * r.out_step + x * step) * size, from, size);
    }
}

// Makes any layout contiguous, a little at a time.
static void walk_buffered(walker *w, ptrdiff_t index, ptrdiff_t end) {
    int32_t acc[BUFFERED];
    int16_t out[BUFFERED];
    for (ptrdiff_t next; index < end; index = next) {
        next = min(index + BUFFERED, end);
        gather(w, index, next, acc);
        finish_run(w, index, (qs_block){acc, (char *)out, .width = next - index});
        if (w->out_size == 1)
            scatter(w, index, next, (char *)out, 1);
        else
            scatter(w, index, next, (char *)out, 2);
    }
}

void qs_requantize(const qs_job *job, ptrdiff_t begin, ptrdiff_t end) {
    if (begin == end) return;
    walker w; // no initializer, which would clear the tables
    w.job = job;
    w.out_size = size_of(job->stage->dtype);
    w.window.count = 0;
    const bool uniform = job->channels == 1 || (!job->bias && job->stage->channels == 1);
    w.channels = uniform ? 1 : job->channels, w.repeat = uniform ? 1 : job->repeat;

    const qs_axis row = job->axes[0];
    const bool rows_alike = row.size % (w.channels * w.repeat) == 0;
    const unsigned rounding = qs_round_to_nearest();
    if (row.acc_step == 1 && row.out_step == 1 && (rows_alike || row.size >= LONG_RUN))
        walk_in_place(&w, begin, end, rows_alike);
    else
        walk_buffered(&w, begin, end);
    qs_restore_rounding(rounding);
}

void qs_requantize_contiguous(const qs_backend *backend, const qs_stage *stage, const void *acc, const void *bias,
                              void *out, ptrdiff_t size, ptrdiff_t channels, ptrdiff_t repeat) {
    const qs_axis axes[] = {{size, 1, 1}, {1, 0, 0}};
    qs_requantize(&(qs_job){backend, stage, acc, bias, out, 1, channels, repeat, axes, 2}, 0, size);
}
