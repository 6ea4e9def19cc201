// The float rules round to nearest whatever mode the calling thread is in.
#include "common.h"

#ifdef __x86_64__
// Only MXCSR governs SSE and AVX arithmetic, and glibc's fegetround reads the x87 unit instead.
#include <xmmintrin.h>
enum { NEAREST = _MM_ROUND_NEAREST };
static unsigned get_mode(void) { return _MM_GET_ROUNDING_MODE(); }
static void set_mode(unsigned mode) { _MM_SET_ROUNDING_MODE(mode); }
#else
#include <fenv.h>
enum { NEAREST = FE_TONEAREST };
static unsigned get_mode(void) { return (unsigned)fegetround(); }
static void set_mode(unsigned mode) { fesetround((int)mode); }
#endif

unsigned qs_round_to_nearest(void) {
    const unsigned saved = get_mode();
    if (saved != NEAREST) set_mode(NEAREST);
    return saved;
}

void qs_restore_rounding(unsigned saved) {
    if (saved != NEAREST) set_mode(saved);
}
