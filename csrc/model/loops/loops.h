// The loops of steps that are compiled once for each instruction set.
#pragma once

#include "model/work.h"

#include "model/steps/combine.h"

struct qs_step_loops {
    void (*combine)(const qs_combine *step, const uint8_t *a, const uint8_t *b, ptrdiff_t count, int32_t *acc);
};
