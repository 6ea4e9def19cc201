// The stage kernels that NEON compiles: each rule at every level up to the one given. An immediate shift saves about
// a tenth on Neoverse N1 and costs 30 KB a rule.
#pragma once

#include "lanes.h"

#define INSTRUCTIONS "neon"
// clang-format off
#ifdef QS_AARCH64
#define WITH_SHIFT QS_IMMEDIATE
#define IN_AARCH64(VECTOR, SCALAR, rule) VECTOR(rule, QS_GENERAL)
#else
// Armv7's NEON has no float64 and no fused multiply-add, and flushes subnormals, which a float output would show.
#define IN_AARCH64(VECTOR, SCALAR, rule) SCALAR(rule)
#ifdef __clang__
#define WITH_SHIFT QS_QUICK // its intrinsics take only a literal
#else
#define WITH_SHIFT QS_IMMEDIATE
#endif
#endif

#define KERNELS(VECTOR, AS_NEXT, SCALAR)       \
    VECTOR(QS_FLOOR,     WITH_SHIFT)           \
    VECTOR(QS_AWAY,      QS_GENERAL)           \
    VECTOR(QS_DOUBLE,    WITH_SHIFT)           \
    VECTOR(QS_DOUBLE_UP, WITH_SHIFT)           \
    AS_NEXT(QS_SCALE16)                        \
    VECTOR(QS_SINGLE,    WITH_SHIFT)           \
    VECTOR(QS_FLOOR_UP,  QS_GENERAL)           \
    VECTOR(QS_RNDNU16,   QS_GENERAL)           \
    VECTOR(QS_F32,       QS_QUICK)             \
    VECTOR(QS_F32_ZP,    QS_GENERAL)           \
    IN_AARCH64(VECTOR, SCALAR, QS_F32_OFFSET)  \
    IN_AARCH64(VECTOR, SCALAR, QS_F64)         \
    IN_AARCH64(VECTOR, SCALAR, QS_F64_ZP)      \
    IN_AARCH64(VECTOR, SCALAR, QS_F64_AWAY)    \
    IN_AARCH64(VECTOR, SCALAR, QS_DEQUANTIZE)
// clang-format on
