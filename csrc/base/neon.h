// NEON's intrinsics. Armv7 gets those of AArch64 that the kernels use, so that both share one source.
// It must come before any helper, as QS_TARGET_BEGIN does.
#pragma once

#include "base/target.h"

#if defined(QS_ARMV7) && !defined(__ARM_NEON)
QS_TARGET_BEGIN("arch=armv7-a+simd")
#endif

#include <arm_neon.h>

#ifdef QS_ARMV7
// A 128-bit register is two of 64 bits there, so taking or joining halves costs no instruction.
#define vqmovn_high_s64(low, v) vcombine_s32(low, vqmovn_s64(v))
#define vqmovn_high_s32(low, v) vcombine_s16(low, vqmovn_s32(v))
#define vqmovn_high_s16(low, v) vcombine_s8(low, vqmovn_s16(v))
#define vqmovun_high_s16(low, v) vcombine_u8(low, vqmovun_s16(v))
#define vqshrn_high_n_s32(low, v, n) vcombine_s16(low, vqshrn_n_s32(v, n))
#define vqrshrn_high_n_s32(low, v, n) vcombine_s16(low, vqrshrn_n_s32(v, n))
#define vqrshrn_high_n_s16(low, v, n) vcombine_s8(low, vqrshrn_n_s16(v, n))
#define vqrshrun_high_n_s16(low, v, n) vcombine_u8(low, vqrshrun_n_s16(v, n))
#define vmovl_high_s8(v) vmovl_s8(vget_high_s8(v))
#define vmull_high_s16(a, b) vmull_s16(vget_high_s16(a), vget_high_s16(b))
#define vmlal_high_s8(sum, a, b) vmlal_s8(sum, vget_high_s8(a), vget_high_s8(b))
#define vaddhn_high_s32(low, a, b) vcombine_s16(low, vaddhn_s32(a, b))
#define vmovl_high_s32(v) vmovl_s32(vget_high_s32(v))
#define vaddw_high_s32(sum, v) vaddw_s32(sum, vget_high_s32(v))
#define vmull_high_s8(a, b) vmull_s8(vget_high_s8(a), vget_high_s8(b))
#define vmull_high_s32(a, b) vmull_s32(vget_high_s32(a), vget_high_s32(b))
#define vmlal_high_s16(sum, a, b) vmlal_s16(sum, vget_high_s16(a), vget_high_s16(b))
#define vuzp1q_u8(a, b) vuzpq_u8(a, b).val[0]
#define vuzp2q_s16(a, b) vuzpq_s16(a, b).val[1]
#endif
