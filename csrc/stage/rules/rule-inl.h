// Compiles the loops of one rule for NEON or AVX2, whichever the target has. The including file defines RULE.
// These loops are most of the build, so each rule has a file of its own, and the files compile side by side.
#pragma once

#include "base/target.h"

// choose-inl.h compiles the loops of the sanitized build.
#if (defined(QS_NEON) || defined(QS_X86_64)) && !defined(QS_ASSERTIONS)

#ifdef QS_NEON
#include "base/neon.h"
#include "stage/neon/kernels.h"
#else
#include <immintrin.h>
QS_TARGET_BEGIN("avx2,fma")
#include "stage/avx2/kernels.h"
#endif

#include "stage/forms-inl.h"

// Looks up the rule's highest level in the table. It is NO_LEVEL if the rule has no vector kernel here.
#define LEVEL_IF_OURS(rule, highest) rule == RULE ? (int)highest:
enum { NO_LEVEL = -1, HIGHEST = KERNELS(LEVEL_IF_OURS, NOTHING, NOTHING) NO_LEVEL };

// The extra macro turns RULE into the rule's name, before that becomes part of the names of its loops.
#define COMPILE_RULE(rule) COMPILE_LOOPS(rule, (int)HIGHEST)
COMPILE_RULE(RULE)

#ifdef QS_X86_64
QS_TARGET_END
#endif

#endif
