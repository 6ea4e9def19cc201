// The bias and the parameters of consecutive columns or rows, laid out for a stage kernel.
#pragma once

#include "backend.h"

enum {
    TABLE_LENGTH = 2048,
    TABLE_SLACK = 4, // repeats are written this many at a time
};

typedef struct {
    _Alignas(64) int32_t bias[TABLE_LENGTH + 2 * TABLE_SLACK];
    int32_t multiplier[TABLE_LENGTH + 2 * TABLE_SLACK], shift[TABLE_LENGTH + 2 * TABLE_SLACK];
} qs_tables;

// `count` entries of an endless sequence, from `start` on. Entry i has the channel (i / repeat) % channels.
typedef struct {
    ptrdiff_t channels, repeat, start, count;
} qs_window;

// Points `block`, whose layout is set, at the window's values: in the job's own arrays where they serve,
// and else in `tables`.
void qs_look_up(const qs_job *job, qs_window window, qs_tables *tables, qs_block *block);
