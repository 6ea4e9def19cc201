// Macros that compile the loops of row-inl.h, once for each form that a kernel has.
#pragma once

#include "stage/row-inl.h"

#define LOOP(name, wanted, forms)                             \
    void name(const qs_stage *stage, const qs_block *block) { \
        if (wanted) {                                         \
            forms                                             \
        }                                                     \
    }

// A BY_ step turns a run-time value into a constant of the form.
// They are macros, so that the compiler drops the forms that a kernel lacks before it inlines their loops. As inline
// functions they take it three times as long.

#define RUN(loops, ...) loops((qs_form){__VA_ARGS__}, *stage, *block)

#define BY_LAYOUT(loops, ...)                                                    \
    switch (block->layout) {                                                     \
    case QS_PER_TENSOR: RUN(loops, __VA_ARGS__, .layout = QS_PER_TENSOR); break; \
    case QS_PER_COLUMN: RUN(loops, __VA_ARGS__, .layout = QS_PER_COLUMN); break; \
    case QS_PER_ROW: RUN(loops, __VA_ARGS__, .layout = QS_PER_ROW); break;       \
    }

#define SHIFT(n, loops, ...) \
    case n: RUN(loops, __VA_ARGS__, .layout = QS_PER_TENSOR, .immediate = n); break;
#define FOUR_SHIFTS(n, ...) \
    SHIFT(n, __VA_ARGS__) SHIFT(n + 1, __VA_ARGS__) SHIFT(n + 2, __VA_ARGS__) SHIFT(n + 3, __VA_ARGS__)
#define BY_SHIFT(...)                                                                        \
    switch (*block->parameters.shift) {                                                      \
        FOUR_SHIFTS(1, __VA_ARGS__)                                                          \
        FOUR_SHIFTS(5, __VA_ARGS__) FOUR_SHIFTS(9, __VA_ARGS__) FOUR_SHIFTS(13, __VA_ARGS__) \
    }

// Narrowing saturates, so a quick body needs no clamp where the bounds are those of the byte.
QS_INLINE bool needs_clamp(const qs_stage *stage) {
    if (stage->dtype == QS_FLOAT32) return stage->real_low > -INFINITY || stage->real_high < INFINITY;
    return stage->high - stage->low != UINT8_MAX;
}

#define BY_CLAMP(NEXT, ...)                 \
    if (needs_clamp(stage)) {               \
        NEXT(__VA_ARGS__, .clamped = true)  \
    } else {                                \
        NEXT(__VA_ARGS__, .clamped = false) \
    }
#define CLAMPED(NEXT, ...) NEXT(__VA_ARGS__, .clamped = true)

// Only bytes have quick forms.
#define BY_BYTE(NEXT, ...)          \
    if (stage->dtype == QS_INT8) {  \
        NEXT(__VA_ARGS__, QS_INT8)  \
    } else {                        \
        NEXT(__VA_ARGS__, QS_UINT8) \
    }

// The general form clamps in words, after which both byte types store alike. Its edges choose at each store.
#define GENERAL_BODY(rule)                                                 \
    if (rule == QS_DEQUANTIZE) {                                           \
        BY_CLAMP(BY_LAYOUT, requantize_body, rule, QS_GENERAL, QS_FLOAT32) \
    } else if (stage->dtype == QS_INT16) {                                 \
        CLAMPED(BY_LAYOUT, requantize_body, rule, QS_GENERAL, QS_INT16)    \
    } else {                                                               \
        CLAMPED(BY_LAYOUT, requantize_body, rule, QS_GENERAL, QS_UINT8)    \
    }
#define GENERAL_DTYPE(rule) (rule == QS_DEQUANTIZE ? QS_FLOAT32 : stage->dtype == QS_INT16 ? QS_INT16 : QS_UINT8)
#define GENERAL_EDGES(rule) CLAMPED(BY_LAYOUT, requantize_edges, rule, QS_GENERAL, GENERAL_DTYPE(rule))
#define QUICK_BODY(rule) BY_BYTE(BY_CLAMP, BY_LAYOUT, requantize_body, rule, QS_QUICK)
#define QUICK_EDGES(rule) BY_BYTE(CLAMPED, BY_LAYOUT, requantize_edges, rule, QS_QUICK)
#define IMMEDIATE_BODY(rule) BY_BYTE(BY_CLAMP, BY_SHIFT, requantize_body, rule, QS_IMMEDIATE)

// The five loops of a rule. Those above its highest level are empty, and are never chosen.
#define COMPILE_LOOPS(rule, highest)                                          \
    LOOP(qs_general_body_##rule, highest >= QS_GENERAL, GENERAL_BODY(rule))   \
    LOOP(qs_general_edges_##rule, highest >= QS_GENERAL, GENERAL_EDGES(rule)) \
    LOOP(qs_quick_body_##rule, highest >= QS_QUICK, QUICK_BODY(rule))         \
    LOOP(qs_quick_edges_##rule, highest >= QS_QUICK, QUICK_EDGES(rule))       \
    LOOP(qs_immediate_body_##rule, highest >= QS_IMMEDIATE, IMMEDIATE_BODY(rule))

// Passes over a row of a KERNELS table.
#define NOTHING(rule)
