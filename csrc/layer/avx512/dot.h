// VPDPBUSD: four unsigned bytes times four signed ones, added to 32 bits without saturation.
#pragma once

#include "base/common.h"

// As assembly, because around the intrinsic gcc copies every sum to another register and back.
QS_INLINE __m512i dot(__m512i sum, __m512i x, __m512i w) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w));
    return sum;
}
