// What every C file starts from.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "api.h"

// One loop becomes many kernels when it is inlined with constant arguments.
#define QS_INLINE static inline __attribute__((always_inline))
#define QS_NOINLINE static __attribute__((noinline))

// A loop over registers, which must unroll fully or their array lands in memory.
#ifdef __clang__
#define FOR_EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)
#else
#define FOR_EACH(index, count) _Pragma("GCC unroll 16") for (int index = 0; index < (count); index++)
#endif

// For a short loop that the compiler would unroll into scalar code before it thought of vectors.
#define QS_VECTORISE _Pragma("GCC unroll 1")

enum { LANES = 16 };

QS_INLINE int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
QS_INLINE int64_t max(int64_t a, int64_t b) { return a > b ? a : b; }
QS_INLINE int64_t clamp(int64_t v, int64_t low, int64_t high) { return min(max(v, low), high); }
QS_INLINE ptrdiff_t ceil_div(ptrdiff_t a, ptrdiff_t b) { return (a + b - 1) / b; }
QS_INLINE ptrdiff_t round_up(ptrdiff_t a, ptrdiff_t b) { return ceil_div(a, b) * b; }
QS_INLINE ptrdiff_t size_of(qs_dtype dtype) { return dtype == QS_INT16 ? 2 : 1; }
QS_INLINE bool is_integer(qs_rule rule) { return rule <= QS_AWAY; }
QS_INLINE bool is_float(qs_rule rule) { return rule >= QS_F32; }
