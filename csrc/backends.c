// Which back ends this CPU can run.
#include "backend.h"

#if defined(__x86_64__)
static const qs_backend avx2 = {"avx2", qs_avx2_finish};
#elif defined(__aarch64__)
static const qs_backend neon = {"neon", qs_neon_finish};
#endif
static const qs_backend portable = {"portable", qs_portable_finish};

const qs_backend *qs_backend_at(int index) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && index-- == 0) return &avx2;
#elif defined(__aarch64__)
    if (index-- == 0) return &neon;
#endif
    return index == 0 ? &portable : NULL;
}

const char *qs_backend_name(const qs_backend *backend) { return backend->name; }
