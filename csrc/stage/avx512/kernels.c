// The stage kernels that AVX-512 compiles: the forms that models use. All else is AVX2's.
#include "base/target.h"

#ifdef QS_X86_64
#include <immintrin.h>

QS_TARGET_BEGIN("avx512f,avx512bw")

#include "lanes.h"
#include "stage/forms-inl.h"
#include "stage/turns-inl.h"

// Goes down the block in strips of `across` vectors, from column x on. Returns the first column that is left.
QS_INLINE ptrdiff_t requantize_strips(qs_form form, const qs_stage *stage, const qs_block *block, ptrdiff_t x,
                                      int across) {
    const channel shared = channel_at(form.rule, block->parameters, 0);
    const int down = STRIP_VECTORS / across;
    for (; x + across * LANES <= block->width; x += across * LANES) {
        channel_lanes channels[STRIP_VECTORS];
        FOR_EACH (i, across) channels[i] = lanes_of_channels(form, block, &shared, x + i * LANES, LANES);
        const int32_t *acc = block->acc + x;
        char *out = block->out + x;
        for (ptrdiff_t rows = block->rows & -BAND; rows; rows -= down) {
            lanes y[STRIP_VECTORS];
            FOR_EACH (i, STRIP_VECTORS) {
                const lanes sums = load(acc + i / across * block->acc_step + i % across * LANES, 0, LANES);
                y[i] = scale_quick(form.rule, add_bias(form.rule, sums, &channels[i % across]), &channels[i % across]);
            }
            store_strip(stage, form.clamped, y, out, block->out_step, down);
            acc += down * block->acc_step;
            out += down * block->out_step;
        }
    }
    return x;
}

// A block that is in L1, as a layer's is, goes strip by strip. A strip's parameters and all that follows from them
// then stay in registers. The widest takes the fewest stores.
QS_INLINE void requantize_columns(qs_form form, qs_stage stage, qs_block block) {
    ptrdiff_t x = requantize_strips(form, &stage, &block, 0, 4);
    x = requantize_strips(form, &stage, &block, x, 2);
    requantize_strips(form, &stage, &block, x, 1);
}

QS_INLINE void requantize_any_body(qs_form form, qs_stage stage, qs_block block) {
    enum { IN_L1 = 4096 }; // accumulators
    qs_form clamped = form;
    clamped.clamped = true;
    if (form.level != QS_QUICK || form.layout == QS_PER_ROW || block.acc_step < 0 ||
        block.rows * block.acc_step > IN_L1)
        requantize_body(form, stage, block);
    else if (stage.low == INT8_MIN && stage.high == INT8_MAX)
        requantize_columns(form, stage, block);
    else
        requantize_columns(clamped, stage, block);
}

// clang-format off
#define KERNELS(VECTOR)                          \
    VECTOR(QS_DOUBLE,    QS_QUICK,   QS_UINT8)   \
    VECTOR(QS_DOUBLE_UP, QS_QUICK,   QS_UINT8)   \
    VECTOR(QS_SINGLE,    QS_QUICK,   QS_UINT8)   \
    VECTOR(QS_SINGLE,    QS_GENERAL, QS_INT16)   \
    VECTOR(QS_F32,       QS_QUICK,   QS_UINT8)
// clang-format on

#define EACH_LAYOUT(loop, its_rule, its_level, its_dtype) \
    BY_LAYOUT(RUN(loop, .rule = its_rule, .level = its_level, .dtype = its_dtype, .layout = layout))

#define COMPILE(rule, level, dtype)                                                      \
    static loop body_##rule##level, edges_##rule##level;                                 \
    LOOP(body_##rule##level, true, EACH_LAYOUT(requantize_any_body, rule, level, dtype)) \
    LOOP(edges_##rule##level, true, EACH_LAYOUT(requantize_edges, rule, level, dtype))   \
    static void run_##rule##level(const qs_stage *stage, const qs_block *block) {        \
        run_in_turns(body_##rule##level, edges_##rule##level, stage, block);             \
    }
KERNELS(COMPILE)

#define CHOOSE(its_rule, its_level, its_dtype)                                                                   \
    if (narrower.rule == its_rule && narrower.level == its_level && size_of(stage->dtype) == size_of(its_dtype)) \
        return (qs_kernel){"avx512", its_rule, its_level, run_##its_rule##its_level};

qs_kernel qs_avx512_kernel(const qs_stage *stage) {
    const qs_kernel narrower = qs_avx2_kernel(stage);
    KERNELS(CHOOSE)
    return narrower;
}

QS_TARGET_END
#endif
