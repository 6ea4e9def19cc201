// Which back ends this CPU can run.
#include "backend.h"
#include "base/target.h"

static bool always(void) { return true; }

#if defined(QS_X86_64)
// These also ask whether the operating system saves the registers.
static bool has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
static bool has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vl");
}
static bool has_vnni(void) { return has_avx512() && __builtin_cpu_supports("avx512vnni"); }
#elif defined(QS_AARCH64) && defined(__APPLE__)
#include <sys/sysctl.h>
static bool has(const char *name) {
    int value = 0;
    size_t size = sizeof value;
    return sysctlbyname(name, &value, &size, NULL, 0) == 0 && value;
}
static bool has_dotprod(void) { return has("hw.optional.arm.FEAT_DotProd"); }
static bool has_i8mm(void) { return has("hw.optional.arm.FEAT_I8MM"); }
#elif defined(QS_AARCH64)
#include <sys/auxv.h>
// Linux's HWCAP_ASIMDDP and HWCAP2_I8MM, which older headers lack.
static bool has_dotprod(void) { return getauxval(AT_HWCAP) >> 20 & 1; }
static bool has_i8mm(void) { return getauxval(AT_HWCAP2) >> 13 & 1; }
#elif defined(QS_ARMV7)
#include <sys/auxv.h>
// Linux's HWCAP_NEON, which glibc and musl name differently.
static bool has_neon(void) { return getauxval(AT_HWCAP) >> 12 & 1; }
#endif

#define LOOPS(rows, steps) .loops = &qs_##rows##_loops, .step_loops = &qs_##steps##_step_loops

// clang-format off
static const qs_backend backends[] = {
#if defined(QS_X86_64)
    {"avx512-vnni", "avx512_vnni", has_vnni, qs_avx512_kernel, {.input = QS_UNSIGNED_BYTES, .depth = 4},
     qs_vnni_matrix, qs_vnni_depthwise, LOOPS(avx512, avx512),
     .fused_matrix = qs_vnni_fused, .fused_depthwise = &qs_vnni_fused_depthwise},

    {"avx512", "avx512f avx512bw avx512vl", has_avx512, qs_avx512_kernel, {.input = QS_WORDS, .depth = 2},
     qs_avx512_matrix, qs_avx512_depthwise, LOOPS(avx512, avx512), .fused_matrix = qs_avx512_fused},

    {"avx2", "avx2 fma", has_avx2, qs_avx2_kernel, {.input = QS_WORDS, .depth = 2},
     qs_avx2_matrix, qs_avx2_depthwise, LOOPS(avx2, avx2),
     .fused_matrix = qs_avx2_fused, .fused_depthwise = &qs_avx2_fused_depthwise},

#elif defined(QS_AARCH64)
    {"neon-i8mm", "i8mm", has_i8mm, qs_neon_kernel, {.input = QS_SIGNED_BYTES, .depth = 8, .pairs_rows = true},
     qs_i8mm_matrix, qs_neon_depthwise, LOOPS(baseline, neon),
     .fused_matrix = qs_i8mm_fused, .fused_depthwise = &qs_dotprod_fused_depthwise},

    {"neon-dotprod", "asimddp", has_dotprod, qs_neon_kernel, {.input = QS_SIGNED_BYTES, .depth = 4},
     qs_dotprod_matrix, qs_neon_depthwise, LOOPS(baseline, neon),
     .fused_matrix = qs_dotprod_fused, .fused_depthwise = &qs_dotprod_fused_depthwise},

    {"neon", "asimd", always, qs_neon_kernel, {.input = QS_SIGNED_BYTES, .depth = 2, .spares_least = true},
     qs_neon_matrix, qs_neon_depthwise, LOOPS(baseline, neon),
     .fused_matrix = qs_neon_fused, .fused_depthwise = &qs_neon_fused_depthwise},

#elif defined(QS_ARMV7)
    {"neon", "neon", has_neon, qs_neon_kernel, {.input = QS_SIGNED_BYTES, .depth = 2},
     qs_neon_matrix, qs_neon_depthwise, LOOPS(armv7, neon)},

#endif
    {"portable", "", always, qs_portable_kernel, {.input = QS_SIGNED_BYTES, .depth = 1},
     qs_portable_matrix, qs_portable_depthwise, LOOPS(baseline, baseline)},
};
// clang-format on

const qs_backend *qs_backend_at(int index) {
    int found = 0;
    for (size_t i = 0; i < sizeof backends / sizeof *backends; i++) {
        if (!backends[i].usable()) continue;
        if (found == index) return &backends[i];
        found++;
    }
    return NULL;
}

const char *qs_backend_name(const qs_backend *backend) { return backend->name; }

const char *qs_backend_features(const qs_backend *backend) { return backend->features; }

qs_kernel qs_kernel_for(const qs_backend *backend, const qs_stage *stage) { return backend->stage_kernel(stage); }
