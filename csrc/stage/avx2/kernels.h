// The stage kernels that AVX2 compiles: each rule at every level up to the one given.
// Include it after QS_TARGET_BEGIN.
#pragma once

#include "lanes.h"

#define INSTRUCTIONS "avx2"
// clang-format off
#define KERNELS(VECTOR, AS_NEXT, SCALAR) \
    VECTOR(QS_FLOOR,      QS_QUICK)     \
    VECTOR(QS_AWAY,       QS_GENERAL)   \
    VECTOR(QS_DOUBLE,     QS_QUICK)     \
    VECTOR(QS_DOUBLE_UP,  QS_QUICK)     \
    AS_NEXT(QS_SCALE16)                 \
    VECTOR(QS_SINGLE,     QS_QUICK)     \
    VECTOR(QS_FLOOR_UP,   QS_GENERAL)   \
    VECTOR(QS_RNDNU16,    QS_GENERAL)   \
    VECTOR(QS_F32,        QS_QUICK)     \
    VECTOR(QS_F32_ZP,     QS_GENERAL)   \
    VECTOR(QS_F32_OFFSET, QS_GENERAL)   \
    VECTOR(QS_F64,        QS_GENERAL)   \
    VECTOR(QS_F64_ZP,     QS_GENERAL)   \
    VECTOR(QS_F64_AWAY,   QS_GENERAL)   \
    VECTOR(QS_DEQUANTIZE, QS_GENERAL)
// clang-format on
