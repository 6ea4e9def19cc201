// Cuts a tensor of any layout into blocks for a stage kernel.
#include "scalar.h"
#include "tables.h"

enum {
    FOLDED_WIDTH = 256, // a contiguous run is cut into rows about this wide, or wider
    LONG_RUN = 256,     // from this length on, a run is worth a kernel call of its own
    BUFFERED = 1024,    // scattered elements are gathered this many at a time
};

typedef struct {
    const qs_job *job;
    ptrdiff_t out_size;
    qs_pattern pattern;
    qs_tables tables;
    // What the tables hold, since one block after another often needs the same.
    qs_block known;
    ptrdiff_t known_first, known_phase;
} walker;

// Rows that all have the channels of the first, which starts at element `index`.
static void finish_rows(walker *w, qs_pattern pattern, ptrdiff_t index, qs_block rows) {
    const ptrdiff_t pieces = ceil_div(rows.width, TABLE_WIDTH);
    const ptrdiff_t piece = pieces == 1 ? rows.width : round_up(ceil_div(rows.width, pieces), LANES);
    for (ptrdiff_t x = 0; x < rows.width; x += piece) {
        const ptrdiff_t width = min(piece, rows.width - x),
                        phase = (index + x) % (pattern.channels * pattern.repeat);
        if (width > w->known.width || phase != w->known_phase || pattern.first != w->known_first) {
            w->known.width = width, w->known_phase = phase, w->known_first = pattern.first;
            qs_look_up(w->job, pattern, phase, &w->tables, &w->known);
        }
        qs_block block = w->known;
        block.acc = rows.acc + x, block.acc_step = rows.acc_step;
        block.out = rows.out + x * w->out_size, block.out_step = rows.out_step;
        block.rows = rows.rows, block.width = width;
        w->job->backend->finish(w->job->stage, &block);
    }
}

// A whole number of periods and, where the table stays small, of vectors: then no row has a left-over.
static ptrdiff_t folded_width(ptrdiff_t period) {
    ptrdiff_t width = period;
    while ((width % LANES || width < FOLDED_WIDTH) && width <= 2 * FOLDED_WIDTH) width *= 2;
    return width;
}

// Cuts a contiguous run into rows that suit the kernel, whatever the tensor's own width.
static void fold(walker *w, qs_pattern pattern, ptrdiff_t index, const int32_t *acc, char *out,
                 ptrdiff_t count) {
    const ptrdiff_t period = pattern.channels * pattern.repeat;
    const ptrdiff_t width = period == 1 ? 4 * LANES : folded_width(period), rows = count / width,
                    done = rows * width;
    if (rows)
        finish_rows(
            w, pattern, index,
            (qs_block){
                .acc = acc, .out = out, .rows = rows, .width = width, .acc_step = width, .out_step = width});
    if (done < count)
        finish_rows(
            w, pattern, index,
            (qs_block){.acc = acc + done, .out = out + done * w->out_size, .rows = 1, .width = count - done});
}

static void finish_run(walker *w, ptrdiff_t index, const int32_t *acc, char *out, ptrdiff_t count) {
    const qs_pattern pattern = w->pattern;
    if (pattern.repeat < LONG_RUN) {
        fold(w, pattern, index, acc, out, count);
        return;
    }
    // Channels come first, and each is long enough to be a per-tensor job.
    for (ptrdiff_t done = 0, length; done < count; done += length) {
        const qs_pattern one_channel = {(index + done) / pattern.repeat % pattern.channels, 1, 1};
        length = min(pattern.repeat - (index + done) % pattern.repeat, count - done);
        fold(w, one_channel, 0, acc + done, out + done * w->out_size, length);
    }
}

// The most elements from `index` on, short of `end`, that form a rectangle in the two innermost axes.
static qs_block rectangle_at(const walker *w, ptrdiff_t index, ptrdiff_t end) {
    const qs_axis *axes = w->job->axes;
    qs_block r = {
        .acc = w->job->acc, .out = w->job->out, .acc_step = axes[1].acc_step, .out_step = axes[1].out_step};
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
    while (index < end) {
        const qs_block r = rectangle_at(w, index, end);
        if (rows_alike && r.rows > 1)
            finish_rows(w, w->pattern, index, r);
        else
            for (ptrdiff_t row = 0; row < r.rows; row++)
                finish_run(w, index + row * r.width, r.acc + row * r.acc_step,
                           r.out + row * r.out_step * w->out_size, r.width);
        index += r.rows * r.width;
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
        finish_run(w, index, acc, (char *)out, next - index);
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
    w.known.width = w.known_first = w.known_phase = 0;
    const bool uniform = job->channels == 1 || (!job->bias && job->stage->channels == 1);
    w.pattern = uniform ? (qs_pattern){0, 1, 1} : (qs_pattern){0, job->channels, job->repeat};

    const qs_axis row = job->axes[0];
    const bool rows_alike = row.size % (w.pattern.channels * w.pattern.repeat) == 0;
    const unsigned rounding = qs_round_to_nearest();
    if (row.acc_step == 1 && row.out_step == 1 && (rows_alike || row.size >= LONG_RUN))
        walk_in_place(&w, begin, end, rows_alike);
    else
        walk_buffered(&w, begin, end);
    qs_restore_rounding(rounding);
}

void qs_requantize_contiguous(const qs_backend *backend, const qs_stage *stage, const void *acc,
                              const void *bias, void *out, ptrdiff_t size, ptrdiff_t channels,
                              ptrdiff_t repeat) {
    const qs_axis axes[] = {{size, 1, 1}, {1, 0, 0}};
    qs_requantize(&(qs_job){backend, stage, acc, bias, out, 1, channels, repeat, axes, 2}, 0, size);
}
