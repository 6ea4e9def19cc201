// Joins the loops that stage/rules/ compiles into the kernels of one instruction set, and chooses among them.
// The including file defines:
//   INSTRUCTIONS   its name
//   KERNELS        its table, with one row for every rule: VECTOR(rule, highest level), AS_NEXT(rule) if the next
//                  row's kernels compute it too, or SCALAR(rule) to leave it to portable C
#pragma once

#include "stage/forms-inl.h"
#include "stage/turns-inl.h"

#ifdef QS_ASSERTIONS
// In the sanitized build all rules share one body and one loop for the edges, so they are compiled together.
KERNELS(COMPILE_LOOPS, NOTHING, NOTHING)
#endif

#define JOIN_LOOPS(rule, highest)                                                                      \
    loop qs_general_body_##rule, qs_general_edges_##rule, qs_quick_body_##rule, qs_quick_edges_##rule, \
        qs_immediate_body_##rule;                                                                      \
    static void general_##rule(const qs_stage *stage, const qs_block *block) {                         \
        run_in_turns(qs_general_body_##rule, qs_general_edges_##rule, stage, block);                   \
    }                                                                                                  \
    static void quick_##rule(const qs_stage *stage, const qs_block *block) {                           \
        run_in_turns(qs_quick_body_##rule, qs_quick_edges_##rule, stage, block);                       \
    }                                                                                                  \
    static void immediate_##rule(const qs_stage *stage, const qs_block *block) {                       \
        loop *body = block->layout == QS_PER_TENSOR ? qs_immediate_body_##rule : qs_quick_body_##rule; \
        run_in_turns(body, qs_quick_edges_##rule, stage, block);                                       \
    }
KERNELS(JOIN_LOOPS, NOTHING, NOTHING)

QS_INLINE qs_kernel at_level(const qs_stage *stage, qs_rule rule, qs_level highest, loop *general, loop *quick,
                             loop *immediate) {
    const qs_level level = (qs_level)min(stage->level, highest);
    loop *const kernels[] = {[QS_GENERAL] = general, [QS_QUICK] = quick, [QS_IMMEDIATE] = immediate};
    return (qs_kernel){INSTRUCTIONS, rule, level, kernels[level]};
}

#define CHOOSE_VECTOR(rule, highest) \
    case rule: return at_level(stage, rule, highest, general_##rule, quick_##rule, immediate_##rule);
#define CHOOSE_NEXT(rule) case rule:
#define CHOOSE_SCALAR(rule) \
    case rule: return qs_portable_kernel(stage);

QS_INLINE qs_kernel choose_kernel(const qs_stage *stage) {
    switch (stage->rule) { KERNELS(CHOOSE_VECTOR, CHOOSE_NEXT, CHOOSE_SCALAR) }
    __builtin_unreachable();
}
