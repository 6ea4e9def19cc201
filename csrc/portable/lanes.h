// The arithmetic of 16 lanes in plain C.
#pragma once

#include "../backend.h"
#include "../scalar.h"

typedef struct {
    int32_t v[LANES];
} lanes;

typedef struct {
    int16_t v[LANES];
} results;

QS_INLINE lanes load(const int32_t *from, ptrdiff_t step, int width) {
    lanes x;
    for (int row = 0; row < LANES / width; row++) memcpy(x.v + row * width, from + row * step, width * sizeof *from);
    return x;
}

QS_INLINE lanes splat(const int32_t *from, int width) {
    lanes x;
    for (int i = 0; i < LANES; i++) x.v[i] = from[i / width];
    return x;
}

QS_INLINE void read_ahead(const int32_t *from) { (void)from; }

QS_INLINE lanes load_bias(qs_rule rule, const int32_t *from, int width) {
    (void)rule;
    return load(from, 0, width);
}

QS_INLINE lanes add_bias(qs_rule rule, lanes x, lanes bias, lanes m) {
    for (int i = 0; i < LANES; i++) x.v[i] = biased(rule, x.v[i], bias.v[i], m.v[i]);
    return x;
}

QS_INLINE void finish_as(qs_rule rule, const qs_stage *stage, const lanes *x, const lanes *m, const lanes *s,
                         results *restrict y) {
    for (int i = 0; i < LANES; i++) y->v[i] = finish_one(rule, stage, x->v[i], m->v[i], s->v[i]);
}

// The rule is chosen once per 16 lanes, so that one small kernel serves all eleven.
QS_NOINLINE results finish_lanes(const qs_stage *stage, const lanes *x, const lanes *m, const lanes *s) {
    results y;
    switch (stage->rule) {
    case QS_FLOOR: finish_as(QS_FLOOR, stage, x, m, s, &y); break;
    case QS_AWAY: finish_as(QS_AWAY, stage, x, m, s, &y); break;
    case QS_DOUBLE: finish_as(QS_DOUBLE, stage, x, m, s, &y); break;
    case QS_DOUBLE_UP: finish_as(QS_DOUBLE_UP, stage, x, m, s, &y); break;
    case QS_SINGLE: finish_as(QS_SINGLE, stage, x, m, s, &y); break;
    case QS_RNDNU16: finish_as(QS_RNDNU16, stage, x, m, s, &y); break;
    case QS_F32: finish_as(QS_F32, stage, x, m, s, &y); break;
    case QS_F32_ZP: finish_as(QS_F32_ZP, stage, x, m, s, &y); break;
    case QS_F64: finish_as(QS_F64, stage, x, m, s, &y); break;
    case QS_F64_ZP: finish_as(QS_F64_ZP, stage, x, m, s, &y); break;
    case QS_F64_AWAY: finish_as(QS_F64_AWAY, stage, x, m, s, &y); break;
    }
    return y;
}

QS_INLINE results finish(qs_form form, const qs_stage *stage, lanes x, lanes m, lanes s) {
    (void)form;
    return finish_lanes(stage, &x, &m, &s);
}

QS_INLINE void store(qs_dtype dtype, char *to, ptrdiff_t step, int width, results y) {
    for (int row = 0; row < LANES / width; row++)
        for (int i = 0; i < width; i++) store_one(dtype, to, row * step + i, y.v[row * width + i]);
}
