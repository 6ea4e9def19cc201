/* A test bench for a device's kernels. It runs a model from `qstage export --format c`, and prints a log that
 * `qstage diff` reads. docs/hardware.md shows each step.
 *
 *     cc -std=c99 -I FOLDER model_bench.c -o bench && ./bench > bench.log
 *
 * Put your own kernels in the place of those that `kernel_for` lists. The bench needs no heap and no C library.
 * In firmware, compile it with -ffreestanding or -DBENCH_NO_MAIN, define bench_put_char, and call model_bench.
 * It assumes a little-endian device, on which >> of a negative number rounds down. */

#include <stddef.h>
#include <stdint.h>

#include "model.h"

/* The log has the values of this many wrong operators, and only the CRC of later ones. */
#ifndef BENCH_MOST_PRINTED
#define BENCH_MOST_PRINTED 1
#endif

void bench_put_char(char character);
int model_bench(void);

/* A kernel computes one sample. x[i] has the values of op->inputs[i], and y[i] receives those of op->outputs[i]. */
typedef void kernel(const model_operator *op, const int8_t *const *x, int8_t *const *y);

/* ---- Requantization ---- */

static int32_t clamped(int64_t v, int32_t low, int32_t high) { return v < low ? low : v > high ? high : (int32_t)v; }

/* v / 2^n, with ties toward +infinity, and with ties away from zero. */
static int64_t up(int64_t v, int32_t n) { return (v + ((int64_t)1 << n >> 1)) >> n; }
static int64_t away(int64_t v, int32_t n) { return v < 0 ? -up(-v, n) : up(v, n); }

/* a * b / 2^31, as SQRDMULH computes it. */
static int32_t times(int32_t a, int32_t b) { return clamped(up((int64_t)a * b, 31), INT32_MIN, INT32_MAX); }

/* v * multiplier / 2^(31 + right_shift), by one of the rules in docs/rounding.md. */
static int64_t scaled(model_rounding rule, int32_t v, int32_t multiplier, int32_t right_shift) {
    if (rule == MODEL_SINGLE) return up((int64_t)v * multiplier, 31 + right_shift);
    int32_t left = right_shift < 0 ? -right_shift : 0, right = right_shift < 0 ? 0 : right_shift;
    int32_t high_half = times((int32_t)((uint32_t)v << left), multiplier);
    return rule == MODEL_DOUBLE ? away(high_half, right) : up(high_half, right);
}

static int8_t requantized(const model_operator *op, int32_t acc, int32_t multiplier, int32_t right_shift) {
    int64_t steps = scaled(op->rounding, acc, multiplier, right_shift);
    return (int8_t)clamped(steps + op->output_zero_point, op->clamp_low, op->clamp_high);
}

/* ---- Layers ----
 * Like optimized kernels, they have a main loop over whole blocks, and a second loop for what is left over. */

enum { CHANNEL_BLOCK = 4, DEPTH_BLOCK = 8 };

typedef struct {
    int32_t images, height, width, channels;
} image_shape;

typedef struct {
    int32_t image, row, column;
} pixel;

static image_shape shape_of(const model_tensor *tensor) {
    image_shape shape = {tensor->shape[0], tensor->shape[1], tensor->shape[2], tensor->shape[3]};
    return shape;
}

static pixel pixel_at(image_shape shape, int32_t index) {
    pixel at = {index / shape.width / shape.height, index / shape.width % shape.height, index % shape.width};
    return at;
}

/* Finds the channels of an input pixel. Gives NULL for the padding. */
static const int8_t *cell_at(const model_operator *op, const int8_t *x, int32_t image, int32_t row, int32_t column) {
    image_shape in = shape_of(&op->inputs[0]);
    if (row < 0 || row >= in.height) return NULL;
    if (column < 0 || column >= in.width) return NULL;
    return x + ((image * in.height + row) * in.width + column) * in.channels;
}

/* Finds the input pixel that tap (i, j) of a convolution reads for an output pixel. */
static const int8_t *cell_of_tap(const model_operator *op, const int8_t *x, pixel at, int32_t i, int32_t j) {
    int32_t row = at.row * op->stride_height + i * op->dilation_height - op->padding_top;
    int32_t column = at.column * op->stride_width + j * op->dilation_width - op->padding_left;
    return cell_at(op, x, at.image, row, column);
}

/* In a transposed convolution, input i and tap k meet in output i * stride + k - padding. */
static const int8_t *cell_of_transposed_tap(const model_operator *op, const int8_t *x, pixel at, int32_t i, int32_t j) {
    int32_t row = at.row + op->padding_top - i, column = at.column + op->padding_left - j;
    if (row % op->stride_height != 0 || column % op->stride_width != 0) return NULL;
    return cell_at(op, x, at.image, row / op->stride_height, column / op->stride_width);
}

/* The sum of (x - zero_point) * w. */
static int32_t dot(const int8_t *x, int32_t zero_point, const int8_t *w, int32_t depth) {
    int32_t sum = 0, k = 0;
    for (; k + DEPTH_BLOCK <= depth; k += DEPTH_BLOCK)
        for (int32_t lane = 0; lane < DEPTH_BLOCK; lane++) sum += (x[k + lane] - zero_point) * w[k + lane];
    for (; k < depth; k++) sum += (x[k] - zero_point) * w[k];
    return sum;
}

/* Each of these gives the sum of the products for one output pixel, or row, and one channel. */
typedef int32_t layer_sum(const model_operator *op, const int8_t *x, int32_t index, int32_t channel);

static int32_t fully_connected_sum(const model_operator *op, const int8_t *x, int32_t index, int32_t channel) {
    const int8_t *weight = op->weight;
    return dot(x + index * op->depth, op->input_zero_point, weight + channel * op->depth, op->depth);
}

static int32_t conv_sum(const model_operator *op, const int8_t *x, int32_t index, int32_t channel) {
    const int8_t *weight = op->weight;
    pixel at = pixel_at(shape_of(&op->outputs[0]), index);
    int32_t depth = op->inputs[0].shape[3] / op->groups, group = channel / (op->channels / op->groups), sum = 0;
    for (int32_t i = 0; i < op->kernel_height; i++)
        for (int32_t j = 0; j < op->kernel_width; j++) {
            const int8_t *cell =
                op->kernel == MODEL_CONV ? cell_of_tap(op, x, at, i, j) : cell_of_transposed_tap(op, x, at, i, j);
            const int8_t *w = weight + ((channel * op->kernel_height + i) * op->kernel_width + j) * depth;
            if (cell) sum += dot(cell + group * depth, op->input_zero_point, w, depth);
        }
    return sum;
}

static int32_t depthwise_sum(const model_operator *op, const int8_t *x, int32_t index, int32_t channel) {
    const int8_t *weight = op->weight;
    pixel at = pixel_at(shape_of(&op->outputs[0]), index);
    int32_t input_channel = channel / op->depth_multiplier, sum = 0;
    for (int32_t i = 0; i < op->kernel_height; i++)
        for (int32_t j = 0; j < op->kernel_width; j++) {
            const int8_t *cell = cell_of_tap(op, x, at, i, j);
            int32_t w = weight[(i * op->kernel_width + j) * op->channels + channel];
            if (cell) sum += (cell[input_channel] - op->input_zero_point) * w;
        }
    return sum;
}

static void layer(const model_operator *op, layer_sum *sum_of, const int8_t *x, int8_t *y) {
    const int32_t *bias = op->bias;
    for (int32_t index = 0; index < op->outputs[0].size / op->channels; index++) {
        int8_t *out = y + index * op->channels;
        int32_t c = 0;
        for (; c + CHANNEL_BLOCK <= op->channels; c += CHANNEL_BLOCK) {
            int32_t acc[CHANNEL_BLOCK];
            for (int32_t lane = 0; lane < CHANNEL_BLOCK; lane++)
                acc[lane] = bias[c + lane] + sum_of(op, x, index, c + lane);
            for (int32_t lane = 0; lane < CHANNEL_BLOCK; lane++)
                out[c + lane] = requantized(op, acc[lane], op->multiplier[c + lane], op->right_shift[c + lane]);
        }
        for (; c < op->channels; c++) {
            int32_t acc = bias[c] + sum_of(op, x, index, c);
            out[c] = requantized(op, acc, op->multiplier[c], op->right_shift[c]);
        }
    }
}

static void fully_connected(const model_operator *op, const int8_t *const *x, int8_t *const *y) {
    layer(op, fully_connected_sum, x[0], y[0]);
}

static void conv(const model_operator *op, const int8_t *const *x, int8_t *const *y) {
    layer(op, conv_sum, x[0], y[0]);
}

static void depthwise(const model_operator *op, const int8_t *const *x, int8_t *const *y) {
    layer(op, depthwise_sum, x[0], y[0]);
}

/* ---- ADD, SUB and MUL ---- */

/* Finds the value of input `which` that is broadcast to this index of the output. */
static int32_t broadcast(const model_operator *op, const int8_t *const *x, int32_t which, int32_t index) {
    const model_tensor *in = &op->inputs[which], *out = &op->outputs[0];
    if (in->size == out->size) return x[which][index];
    int32_t place = 0, step = 1;
    for (int32_t back = 1; back <= in->rank; back++) {
        int32_t in_length = in->shape[in->rank - back], out_length = out->shape[out->rank - back];
        if (in_length > 1) place += index % out_length * step;
        index /= out_length;
        step *= in_length;
    }
    return x[which][place];
}

/* Both inputs get left_shift more bits, and are brought to one scale. */
static void add_or_sub(const model_operator *op, const int8_t *const *x, int8_t *const *y) {
    for (int32_t i = 0; i < op->outputs[0].size; i++) {
        int32_t a = (broadcast(op, x, 0, i) - op->a_zero_point) * ((int32_t)1 << op->left_shift);
        int32_t b = (broadcast(op, x, 1, i) - op->b_zero_point) * ((int32_t)1 << op->left_shift);
        a = (int32_t)scaled(op->rounding, a, op->a_multiplier, op->a_right_shift);
        b = (int32_t)scaled(op->rounding, b, op->b_multiplier, op->b_right_shift);
        y[0][i] =
            requantized(op, op->kernel == MODEL_ADD ? a + b : a - b, op->output_multiplier, op->output_right_shift);
    }
}

static void mul(const model_operator *op, const int8_t *const *x, int8_t *const *y) {
    for (int32_t i = 0; i < op->outputs[0].size; i++) {
        int32_t product = (broadcast(op, x, 0, i) - op->a_zero_point) * (broadcast(op, x, 1, i) - op->b_zero_point);
        y[0][i] = requantized(op, product, op->output_multiplier, op->output_right_shift);
    }
}

/* ---- Pools and MEAN ---- */

/* The padding is not part of a window. An average has its ties away from zero. */
static void pool(const model_operator *op, const int8_t *const *x, int8_t *const *y) {
    image_shape out = shape_of(&op->outputs[0]);
    for (int32_t index = 0; index < op->outputs[0].size; index++) {
        pixel at = pixel_at(out, index / out.channels);
        int32_t top = at.row * op->stride_height - op->padding_top;
        int32_t left = at.column * op->stride_width - op->padding_left;
        int32_t channel = index % out.channels, total = 0, cells = 0, largest = INT8_MIN;
        for (int32_t i = 0; i < op->kernel_height; i++)
            for (int32_t j = 0; j < op->kernel_width; j++) {
                const int8_t *cell = cell_at(op, x[0], at.image, top + i, left + j);
                if (!cell) continue;
                if (cell[channel] > largest) largest = cell[channel];
                total += cell[channel];
                cells++;
            }
        int32_t average = (total < 0 ? total - cells / 2 : total + cells / 2) / cells;
        y[0][index] = (int8_t)clamped(op->kernel == MODEL_MAX_POOL ? largest : average, op->clamp_low, op->clamp_high);
    }
}

/* Finds the input that is number `cell` among those of an output. Bit i of axis_mask is set if axis i is reduced. */
static int32_t place_in_mean(const model_operator *op, int32_t output, int32_t cell) {
    const model_tensor *in = &op->inputs[0];
    int32_t place = 0, step = 1;
    for (int32_t axis = in->rank - 1; axis >= 0; axis--) {
        int32_t *counter = op->axis_mask >> axis & 1 ? &cell : &output;
        place += *counter % in->shape[axis] * step;
        *counter /= in->shape[axis];
        step *= in->shape[axis];
    }
    return place;
}

/* The multiplier includes the division by the number of cells. */
static void mean(const model_operator *op, const int8_t *const *x, int8_t *const *y) {
    int32_t outputs = op->outputs[0].size, cells = op->inputs[0].size / outputs;
    for (int32_t i = 0; i < outputs; i++) {
        int32_t total = 0;
        for (int32_t cell = 0; cell < cells; cell++) total += x[0][place_in_mean(op, i, cell)] - op->input_zero_point;
        y[0][i] = requantized(op, total, op->output_multiplier, op->output_right_shift);
    }
}

/* ---- SOFTMAX ----
 * Qm.n is a signed number with m integer bits and n fraction bits. */

enum { SUM_BITS = 12 }; /* the integer bits of the sum of the exponentials */

static int32_t saturated(int64_t v) { return clamped(v, INT32_MIN, INT32_MAX); }

/* In Q0.31, for a in [-1/4, 0) and x = a + 1/8: exp(a) = exp(-1/8) * (1 + x + x^2 / 2 + x^3 / 6 + x^4 / 24). */
static int32_t exp_within_a_quarter(int32_t a) {
    const int32_t exp_of_minus_an_eighth = 1895147668, a_third = 715827883;
    int32_t x = a + ((int32_t)1 << 28), x2 = times(x, x), x3 = times(x2, x), x4 = times(x2, x2);
    int32_t series = x + (int32_t)away(times((int32_t)away(x4, 2) + x3, a_third) + x2, 1);
    return saturated((int64_t)exp_of_minus_an_eighth + times(series, exp_of_minus_an_eighth));
}

/* From Q5.26 to Q0.31, for x <= 0: exp of the part within a quarter, times a constant for each bit of the rest. */
static int32_t exp_of_negative(int32_t x) {
    /* exp(-1/4), exp(-1/2), exp(-1), ... exp(-16) */
    static const int32_t factors[] = {1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242};
    const int32_t quarter = (int32_t)1 << 24;
    if (x == 0) return INT32_MAX;
    int32_t rest = (x & (quarter - 1)) - quarter, quarters = (rest - x) / quarter;
    int32_t y = exp_within_a_quarter(rest * 32);
    for (int32_t bit = 0; bit < 7; bit++)
        if (quarters >> bit & 1) y = times(y, factors[bit]);
    return y;
}

/* 1 / (1 + x) in Q0.31. With d = (1 + x) / 2, three Newton steps from 48/17 - 32/17 * d give 1 / d in Q2.29. */
static int32_t reciprocal_of_one_plus(int32_t x) {
    int32_t d = (int32_t)up((int64_t)x + INT32_MAX, 1), y = 1515870810 + times(d, -1010580540);
    for (int step = 0; step < 3; step++) y += saturated((int64_t)4 * times(y, ((int32_t)1 << 29) - times(d, y)));
    return saturated((int64_t)2 * y);
}

static int32_t exponential(const model_operator *op, int32_t below_largest) {
    if (below_largest < op->diff_min) return 0;
    return exp_of_negative((int32_t)scaled(MODEL_DOUBLE, below_largest, op->input_multiplier, -op->left_shift));
}

/* With the sum of the exponentials as (1 + f) * 2^n, an output is exp / (1 + f) / 2^n, in steps of 1/256. */
static void softmax_of_row(const model_operator *op, const int8_t *x, int8_t *y) {
    int32_t largest = INT8_MIN, headroom = 0;
    for (int32_t i = 0; i < op->depth; i++)
        if (x[i] > largest) largest = x[i];
    int64_t sum = 0;
    for (int32_t i = 0; i < op->depth; i++) sum += away(exponential(op, x[i] - largest), SUM_BITS);
    uint32_t total = (uint32_t)saturated(sum);
    while (total << headroom >> 31 == 0) headroom++;
    int32_t reciprocal = reciprocal_of_one_plus((int32_t)(total << headroom & INT32_MAX));
    for (int32_t i = 0; i < op->depth; i++) {
        int64_t steps = away(times(exponential(op, x[i] - largest), reciprocal), SUM_BITS - headroom + 31 - 8);
        y[i] = (int8_t)clamped(steps + INT8_MIN, INT8_MIN, INT8_MAX);
    }
}

static void softmax(const model_operator *op, const int8_t *const *x, int8_t *const *y) {
    for (int32_t row = 0; row < op->rows; row++) softmax_of_row(op, x[0] + row * op->depth, y[0] + row * op->depth);
}

/* ---- Tables and copies, for tensors of any type ---- */

static void copy_bytes(int8_t *to, const int8_t *from, int32_t count) {
    for (int32_t i = 0; i < count; i++) to[i] = from[i];
}

static void table(const model_operator *op, const int8_t *const *x, int8_t *const *y) {
    const int8_t *entries = op->table;
    int32_t width = op->outputs[0].value_bytes;
    for (int32_t i = 0; i < op->outputs[0].size; i++)
        copy_bytes(y[0] + i * width, entries + (uint8_t)x[op->table_input][i] * width, width);
}

static void copy_from_axis(const model_copy *part, int32_t axis, int32_t width, const int8_t *from, int8_t *to) {
    if (axis == part->rank) {
        copy_bytes(to, from, width);
        return;
    }
    int32_t from_step = part->input_steps[axis] * width, to_step = part->output_steps[axis] * width;
    for (int32_t i = 0; i < part->lengths[axis]; i++)
        copy_from_axis(part, axis + 1, width, from + i * from_step, to + i * to_step);
}

/* RESHAPE, PAD, CONCATENATION, TRANSPOSE, the slices and the splits are all a few strided copies. */
static void copy(const model_operator *op, const int8_t *const *x, int8_t *const *y) {
    int32_t width = op->output_count ? op->outputs[0].value_bytes : 0;
    for (int32_t i = 0; op->fill && i < op->outputs[0].size; i++) copy_bytes(y[0] + i * width, op->fill, width);
    for (int32_t i = 0; i < op->copy_count; i++) {
        const model_copy *part = &op->copies[i];
        const int8_t *from = x[part->input] + part->input_start * width;
        copy_from_axis(part, 0, width, from, y[part->output] + part->output_start * width);
    }
}

/* ---- The choice of a kernel ---- */

/* Gives NULL if the device has no kernel for the operator. */
static kernel *kernel_for(const model_operator *op) {
    if (op->kernel == MODEL_COPY) return copy;
    if (op->kernel == MODEL_TABLE) return table;
    if (op->kernel == MODEL_NO_KERNEL || op->rounding == MODEL_OTHER_RULE || op->weight_zero_point != 0) return NULL;
    if (op->inputs[0].type != MODEL_INT8 || op->outputs[0].type != MODEL_INT8) return NULL;
    switch (op->kernel) {
    case MODEL_FULLY_CONNECTED: return fully_connected;
    case MODEL_CONV: return conv;
    case MODEL_TRANSPOSE_CONV: return conv;
    case MODEL_DEPTHWISE: return depthwise;
    case MODEL_ADD: return add_or_sub;
    case MODEL_SUB: return add_or_sub;
    case MODEL_MUL: return mul;
    case MODEL_AVERAGE_POOL: return pool;
    case MODEL_MAX_POOL: return pool;
    case MODEL_MEAN: return mean;
    case MODEL_SOFTMAX: return softmax;
    default: return NULL;
    }
}

/* ---- The arena ---- */

static int64_t arena[MODEL_ARENA_BYTES / sizeof(int64_t) + 1];

static int32_t sample_bytes(const model_tensor *tensor) { return tensor->size * tensor->value_bytes; }
static int32_t all_bytes(const model_tensor *tensor) { return tensor->samples * sample_bytes(tensor); }

static int8_t *in_arena(const model_tensor *tensor, int32_t sample) {
    return (int8_t *)arena + tensor->arena_offset + sample * sample_bytes(tensor);
}

/* A tensor that no operator writes is read from the export. A constant has one sample, which serves for all. */
static const int8_t *values_of(const model_tensor *tensor, int32_t sample) {
    if (tensor->arena_offset >= 0) return in_arena(tensor, sample);
    return (const int8_t *)tensor->exported + sample % tensor->samples * sample_bytes(tensor);
}

/* The CRC-32 of zlib, for all samples. */
static uint32_t crc32_of(const model_tensor *tensor) {
    const int8_t *bytes = values_of(tensor, 0);
    uint32_t crc = UINT32_MAX;
    for (int32_t i = 0; i < all_bytes(tensor); i++) {
        crc ^= (uint8_t)bytes[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    return ~crc;
}

/* ---- The log ---- */

enum { VALUES_PER_LINE = 16 };

static void put_text(const char *text) {
    while (*text) bench_put_char(*text++);
}

static void put_decimal(int32_t number) {
    uint32_t magnitude = number < 0 ? 0 - (uint32_t)number : (uint32_t)number, unit = 1;
    if (number < 0) bench_put_char('-');
    while (magnitude / unit >= 10) unit *= 10;
    for (; unit > 0; unit /= 10) bench_put_char((char)('0' + magnitude / unit % 10));
}

static void put_hex(const void *word, int32_t bytes) {
    put_text("0x");
    for (int32_t digit = 2 * bytes - 1; digit >= 0; digit--)
        bench_put_char("0123456789abcdef"[((const uint8_t *)word)[digit / 2] >> digit % 2 * 4 & 15]);
}

static void put_value(const model_tensor *tensor, const void *value) {
    switch (tensor->type) {
    case MODEL_INT8: put_decimal(*(const int8_t *)value); break;
    case MODEL_UINT8: put_decimal(*(const uint8_t *)value); break;
    case MODEL_INT16: put_decimal(*(const int16_t *)value); break;
    case MODEL_INT32: put_decimal(*(const int32_t *)value); break;
    default: put_hex(value, tensor->value_bytes);
    }
}

static void put_values(const char *label, const model_tensor *tensor) {
    int32_t count = tensor->samples * tensor->size;
    put_text(label);
    put_text(":\n");
    for (int32_t i = 0; i < count; i++) {
        put_value(tensor, values_of(tensor, 0) + i * tensor->value_bytes);
        bench_put_char((i + 1) % VALUES_PER_LINE == 0 || i + 1 == count ? '\n' : ' ');
    }
}

static void put_operator(const model_operator *op, const char *text) {
    put_text("op ");
    put_decimal(op->index);
    bench_put_char(' ');
    put_text(text);
}

static void put_crc(const model_operator *op, const model_tensor *tensor, uint32_t crc) {
    put_operator(op, "");
    if (op->output_count > 1 || tensor->is_state) {
        put_text(tensor->label);
        put_text(": ");
    }
    put_text("crc32 ");
    put_hex(&crc, sizeof crc);
    bench_put_char('\n');
}

/* ---- The bench ---- */

enum { UNWRITTEN = 0x55 }; /* fills an output first, so that old bytes cannot hide a missing store */

static void run(const model_operator *op, kernel *compute) {
    const int8_t *x[MODEL_MOST_INPUTS];
    int8_t *y[MODEL_MOST_OUTPUTS];
    for (int32_t i = 0; i < op->output_count; i++)
        for (int32_t k = 0; k < all_bytes(&op->outputs[i]); k++) in_arena(&op->outputs[i], 0)[k] = UNWRITTEN;
    for (int32_t sample = 0; sample < MODEL_SAMPLES; sample++) {
        for (int32_t i = 0; i < op->input_count; i++) x[i] = values_of(&op->inputs[i], sample);
        for (int32_t i = 0; i < op->output_count; i++) y[i] = in_arena(&op->outputs[i], sample);
        compute(op, x, y);
    }
}

/* Logs the outputs' CRCs, and returns whether all are right. */
static int check(const model_operator *op, int prints_wrong_values) {
    int is_right = 1;
    for (int32_t i = 0; i < op->output_count; i++) {
        const model_tensor *output = &op->outputs[i];
        uint32_t crc = crc32_of(output);
        put_crc(op, output, crc);
        if (crc == output->crc32) continue;
        is_right = 0;
        if (!prints_wrong_values) continue;
        put_operator(op, "");
        put_values(output->label, output);
    }
    return is_right;
}

static void take_exported_outputs(const model_operator *op) {
    for (int32_t i = 0; i < op->output_count; i++)
        copy_bytes(in_arena(&op->outputs[i], 0), op->outputs[i].exported, all_bytes(&op->outputs[i]));
}

/* Returns 1 if an operator was wrong, or else 2 if one was not run, or else 0. */
int model_bench(void) {
    int32_t wrong = 0, skipped = 0;
    for (int32_t i = 0; i < MODEL_INPUT_COUNT; i++) put_values(model_inputs[i].label, &model_inputs[i]);
    for (int32_t i = 0; i < MODEL_OPERATOR_COUNT; i++) {
        const model_operator *op = &model_operators[i];
        kernel *compute = kernel_for(op);
        if (!compute) {
            put_operator(op, "not run\n");
            take_exported_outputs(op);
            skipped++;
            continue;
        }
        if (!MODEL_RUNS_WHOLE) { /* each layer has an input of its own */
            put_operator(op, "");
            put_values("input", &op->inputs[0]);
        }
        run(op, compute);
        if (check(op, wrong < BENCH_MOST_PRINTED)) continue;
        /* Later operators get the right values, so that each is tested on its own. */
        put_operator(op, "restored from export\n");
        take_exported_outputs(op);
        wrong++;
    }
    put_text("finished with ");
    put_decimal(wrong);
    put_text(" wrong and ");
    put_decimal(skipped);
    put_text(" skipped\n");
    return wrong ? 1 : skipped ? 2 : 0;
}

#if __STDC_HOSTED__ && !defined(BENCH_NO_MAIN)
#include <stdio.h>

void bench_put_char(char character) { putchar(character); }

int main(void) { return model_bench(); }
#endif
