// The bias and the parameters of consecutive columns or rows, laid out for a stage kernel.
#pragma once

#include "backend.h"

enum {
    TABLE_LENGTH = 2048,
    TABLE_SLACK = 4, // repeats are written this many at a time
};

typedef int32_t qs_table[TABLE_LENGTH + LANES]; // with slack, and in whole cache lines

typedef struct {
    _Alignas(64) qs_table bias, offset, multiplier, shift, product;
} qs_tables;

// `count` entries of an endless sequence, from `start` on. Entry i has the channel (i / repeat) % channels.
typedef struct {
    ptrdiff_t channels, repeat, start, count;
} qs_window;

// True if the job's own arrays serve. Otherwise a window must be no longer than TABLE_LENGTH.
bool qs_needs_no_tables(const qs_job *job, qs_window window);

// Points `block`, whose layout is set, at the window's values: in the job's own arrays where they serve,
// and else in `tables`.
void qs_look_up(const qs_job *job, qs_window window, qs_tables *tables, qs_block *block);
