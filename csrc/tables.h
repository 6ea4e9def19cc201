// The bias and the parameters of consecutive elements, laid out one per column for a stage kernel.
#pragma once

#include "backend.h"

enum {
    TABLE_WIDTH = 2048,
    TABLE_SLACK = 8, // repeats are written this many at a time
};

// Element i has the channel first + (i / repeat) % channels.
typedef struct {
    ptrdiff_t first, channels, repeat;
} qs_pattern;

typedef struct {
    _Alignas(64) int32_t bias[TABLE_WIDTH + TABLE_SLACK];
    int32_t multiplier[TABLE_WIDTH + TABLE_SLACK], shift[TABLE_WIDTH + TABLE_SLACK];
} qs_tables;

// Points `block` at the values of the block->width elements from `index` on: at the job's own arrays
// where they serve, and else at `tables`.
void qs_look_up(const qs_job *job, qs_pattern pattern, ptrdiff_t index, qs_tables *tables, qs_block *block);
