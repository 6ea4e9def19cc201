/* A test bench for an output stage, on one layer of `qstage export --format c`. docs/export.md runs it.
 *
 *     cc -I vectors/002_conv_2d -DINDEX=002 stage_bench.c -o bench && ./bench double
 *
 * Put your own kernel in the place of output_stage. */

#include <stdio.h>
#include <string.h>

#include "vectors.h"

#define PASTE(prefix, index, name) prefix##index##_##name
#define NAMED(prefix, index, name) PASTE(prefix, index, name)
#define ARRAY(name) NAMED(op, INDEX, name)
#define FACT(name) NAMED(OP, INDEX, name)
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The rules of docs/rounding.md. */
enum { DOUBLE, DOUBLE_UP, SINGLE, RULES };
static const char *const rule_names[RULES] = {"double", "double_up", "single"};

/* v / 2^n, with ties toward +infinity, and with ties away from zero. */
static int64_t up(int64_t v, int n) { return (v + ((int64_t)1 << n >> 1)) >> n; }
static int64_t away(int64_t v, int n) { return v < 0 ? -up(-v, n) : up(v, n); }

static int64_t scaled(int rule, int32_t acc, int64_t multiplier, int right_shift) {
    if (rule == SINGLE) return up(acc * multiplier, 31 + right_shift);
    int left = right_shift < 0 ? -right_shift : 0, right = right_shift < 0 ? 0 : right_shift;
    int64_t high_half = up((int32_t)((uint32_t)acc << left) * multiplier, 31);
    return rule == DOUBLE ? away(high_half, right) : up(high_half, right);
}

/* clamp(round(acc * multiplier / 2^(31 + right_shift)) + zero_point), for element i of an array with channels last. */
static int64_t output_stage(int rule, const int32_t *acc, size_t i) {
    size_t channel = i % FACT(CHANNELS);
    int64_t y = scaled(rule, acc[i], ARRAY(multiplier)[channel], ARRAY(right_shift)[channel]) + FACT(OUTPUT_ZERO_POINT);
    return y < FACT(CLAMP_LOW) ? FACT(CLAMP_LOW) : y > FACT(CLAMP_HIGH) ? FACT(CLAMP_HIGH) : y;
}

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : FACT(ROUNDING);
    int rule = 0;
    while (rule < RULES && strcmp(name, rule_names[rule]) != 0) rule++;
    if (rule == RULES) {
        fputs("the rule must be double, double_up or single\n", stderr);
        return 2;
    }

    size_t wrong = 0, wrong_at_boundaries = 0;
    for (size_t i = 0; i < COUNT(ARRAY(acc)); i++) wrong += output_stage(rule, ARRAY(acc), i) != ARRAY(output)[i];
    for (size_t i = 0; i < COUNT(ARRAY(boundary_acc)); i++)
        wrong_at_boundaries += output_stage(rule, ARRAY(boundary_acc), i) != ARRAY(boundary_output)[i];

    printf("acc: %zu of %zu wrong\n", wrong, COUNT(ARRAY(acc)));
    printf("boundary_acc: %zu of %zu wrong\n", wrong_at_boundaries, COUNT(ARRAY(boundary_acc)));
    puts(wrong || wrong_at_boundaries ? "FAIL" : "PASS");
    return wrong || wrong_at_boundaries;
}
