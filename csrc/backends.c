// Which back ends this CPU can run.
#include "backend.h"

typedef struct {
    bool (*usable)(void);
    qs_backend backend;
} candidate;

static bool always(void) { return true; }

#if defined(__x86_64__)
// These also ask whether the operating system saves the registers.
static bool has_avx2(void) { return __builtin_cpu_supports("avx2"); }
static bool has_vnni(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vnni");
}
#elif defined(__aarch64__)
#include <sys/auxv.h>
// Linux's HWCAP_ASIMDDP and HWCAP2_I8MM, which older headers lack.
static bool has_dotprod(void) { return getauxval(AT_HWCAP) >> 20 & 1; }
static bool has_i8mm(void) { return getauxval(AT_HWCAP2) >> 13 & 1; }
#endif

// clang-format off
static const candidate candidates[] = {
#if defined(__x86_64__)
    {has_vnni,    {"avx512-vnni",  qs_avx2_finish,     {QS_UNSIGNED_BYTES, 4}, qs_vnni_matrix,     qs_avx2_depthwise,     &qs_avx2_loops}},
    {has_avx2,    {"avx2",         qs_avx2_finish,     {QS_WORDS, 2},          qs_avx2_matrix,     qs_avx2_depthwise,     &qs_avx2_loops}},
#elif defined(__aarch64__)
    {has_i8mm,    {"neon-i8mm",    qs_neon_finish,     {QS_SIGNED_BYTES, 8},   qs_i8mm_matrix,     qs_neon_depthwise,     &qs_baseline_loops}},
    {has_dotprod, {"neon-dotprod", qs_neon_finish,     {QS_SIGNED_BYTES, 4},   qs_dotprod_matrix,  qs_neon_depthwise,     &qs_baseline_loops}},
    {always,      {"neon",         qs_neon_finish,     {QS_SIGNED_BYTES, 2},   qs_neon_matrix,     qs_neon_depthwise,     &qs_baseline_loops}},
#endif
    {always,      {"portable",     qs_portable_finish, {QS_SIGNED_BYTES, 1},   qs_portable_matrix, qs_portable_depthwise, &qs_baseline_loops}},
};
// clang-format on

const qs_backend *qs_backend_at(int index) {
    for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++)
        if (candidates[i].usable() && index-- == 0) return &candidates[i].backend;
    return NULL;
}

const char *qs_backend_name(const qs_backend *backend) { return backend->name; }

qs_packing qs_backend_packing(const qs_backend *backend) { return backend->packing; }
