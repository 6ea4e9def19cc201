// Compiles the loops of row-inl.h once for each form. A form is a set of constants: see qs_form in block.h.
//
// Each BY_ macro tests one value at run time, and repeats its statement in every branch with that value as a constant.
// For example, IMMEDIATE_BODY(QS_DOUBLE) expands to 2 * 2 * 16 copies of the loop, of which this is the first:
//
//   if (stage->dtype == QS_INT8) {                                         BY_BYTE
//       const qs_dtype dtype = QS_INT8;
//       if (needs_clamp(stage)) {                                          BY_CLAMP
//           const bool clamped = true;
//           switch (*block->parameters.shift) {                            BY_SHIFT
//           case 1: {
//               const int shift = 1;
//               requantize_body((qs_form){.rule = QS_DOUBLE, .level = QS_IMMEDIATE, .dtype = dtype,
//                                         .layout = QS_PER_TENSOR, .clamped = clamped, .immediate = shift},
//                               *stage, *block);
//
// These are macros so that the compiler drops the forms that a kernel lacks before it inlines their loops. With inline
// functions, the build takes three times as long.
#pragma once

#include "stage/row-inl.h"

// Defines a function that runs `statement`. If `wanted` is false, the function is empty.
#define LOOP(name, wanted, statement)                         \
    void name(const qs_stage *stage, const qs_block *block) { \
        if (wanted) {                                         \
            statement                                         \
        }                                                     \
    }

// Calls a loop with a form that has the given fields. The other fields are 0.
#define RUN(loop, ...) loop((qs_form){__VA_ARGS__}, *stage, *block);

#define WITH(constant, ...) \
    {                       \
        const constant;     \
        __VA_ARGS__         \
    }

// Narrowing saturates, so a quick body needs no clamp if the bounds are those of the output type.
QS_INLINE bool needs_clamp(const qs_stage *stage) {
    if (stage->dtype == QS_FLOAT32) return stage->real_low > -INFINITY || stage->real_high < INFINITY;
    return stage->high - stage->low != UINT8_MAX;
}

// clang-format off
#define BY_BYTE(...)                                                         \
    if (stage->dtype == QS_INT8) WITH(qs_dtype dtype = QS_INT8, __VA_ARGS__) \
    else WITH(qs_dtype dtype = QS_UINT8, __VA_ARGS__)

#define BY_CLAMP(...)                                              \
    if (needs_clamp(stage)) WITH(bool clamped = true, __VA_ARGS__) \
    else WITH(bool clamped = false, __VA_ARGS__)

#define BY_LAYOUT(...)                                                             \
    switch (block->layout) {                                                       \
    case QS_PER_TENSOR: WITH(qs_layout layout = QS_PER_TENSOR, __VA_ARGS__) break; \
    case QS_PER_COLUMN: WITH(qs_layout layout = QS_PER_COLUMN, __VA_ARGS__) break; \
    case QS_PER_ROW: WITH(qs_layout layout = QS_PER_ROW, __VA_ARGS__) break;       \
    }

#define SHIFT(n, ...) case n: WITH(int shift = n, __VA_ARGS__) break;
#define BY_SHIFT(...)                                                                               \
    switch (*block->parameters.shift) {                                                             \
        SHIFT(1, __VA_ARGS__)  SHIFT(2, __VA_ARGS__)  SHIFT(3, __VA_ARGS__)  SHIFT(4, __VA_ARGS__)  \
        SHIFT(5, __VA_ARGS__)  SHIFT(6, __VA_ARGS__)  SHIFT(7, __VA_ARGS__)  SHIFT(8, __VA_ARGS__)  \
        SHIFT(9, __VA_ARGS__)  SHIFT(10, __VA_ARGS__) SHIFT(11, __VA_ARGS__) SHIFT(12, __VA_ARGS__) \
        SHIFT(13, __VA_ARGS__) SHIFT(14, __VA_ARGS__) SHIFT(15, __VA_ARGS__) SHIFT(16, __VA_ARGS__) \
    }

// The general level clamps in 16 bits. After that, int8 and uint8 are stored in the same way, so one form serves both.
#define GENERAL(loop, its_rule, its_dtype, is_clamped)                                               \
    BY_LAYOUT(RUN(loop, .rule = its_rule, .level = QS_GENERAL, .dtype = its_dtype, .layout = layout, \
                  .clamped = is_clamped))

#define GENERAL_BODY(rule)                                            \
    if (rule == QS_DEQUANTIZE) {                                      \
        BY_CLAMP(GENERAL(requantize_body, rule, QS_FLOAT32, clamped)) \
    } else if (stage->dtype == QS_INT16) {                            \
        GENERAL(requantize_body, rule, QS_INT16, true)                \
    } else {                                                          \
        GENERAL(requantize_body, rule, QS_UINT8, true)                \
    }

// Little time goes into the edges, so they always clamp, and the general ones test the output type at each store.
#define GENERAL_DTYPE(rule) (rule == QS_DEQUANTIZE ? QS_FLOAT32 : stage->dtype == QS_INT16 ? QS_INT16 : QS_UINT8)
#define GENERAL_EDGES(rule) GENERAL(requantize_edges, rule, GENERAL_DTYPE(rule), true)

// The quick and immediate levels write only bytes.
#define QUICK_BODY(its_rule)                                                                             \
    BY_BYTE(BY_CLAMP(BY_LAYOUT(RUN(requantize_body, .rule = its_rule, .level = QS_QUICK, .dtype = dtype, \
                                   .layout = layout, .clamped = clamped))))

#define QUICK_EDGES(its_rule)                                                                    \
    BY_BYTE(BY_LAYOUT(RUN(requantize_edges, .rule = its_rule, .level = QS_QUICK, .dtype = dtype, \
                          .layout = layout, .clamped = true)))

#define IMMEDIATE_BODY(its_rule)                                                                            \
    BY_BYTE(BY_CLAMP(BY_SHIFT(RUN(requantize_body, .rule = its_rule, .level = QS_IMMEDIATE, .dtype = dtype, \
                                  .layout = QS_PER_TENSOR, .clamped = clamped, .immediate = shift))))
// clang-format on

// Defines the five loops of a rule. Those above its highest level are empty, and are never chosen.
#define COMPILE_LOOPS(rule, highest)                                          \
    LOOP(qs_general_body_##rule, highest >= QS_GENERAL, GENERAL_BODY(rule))   \
    LOOP(qs_general_edges_##rule, highest >= QS_GENERAL, GENERAL_EDGES(rule)) \
    LOOP(qs_quick_body_##rule, highest >= QS_QUICK, QUICK_BODY(rule))         \
    LOOP(qs_quick_edges_##rule, highest >= QS_QUICK, QUICK_EDGES(rule))       \
    LOOP(qs_immediate_body_##rule, highest >= QS_IMMEDIATE, IMMEDIATE_BODY(rule))

// Skips a row of a KERNELS table.
#define NOTHING(rule)
