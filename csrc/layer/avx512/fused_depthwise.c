// Fused 3x3 depthwise layers with VNNI. A lane holds four input rows of one channel, and each step gives 2 x 2 pixels.
#include "base/target.h"

#ifdef QS_X86_64
#include <immintrin.h>

QS_TARGET_BEGIN("avx512f,avx512bw,avx512vl,avx512vnni")

#include <limits.h>

#include "dot.h"
#include "layer/depthwise.h"
#include "stage/avx512/lanes.h"

enum { DEPTH = 4, SIDE = 2 }; // SIDE is the height and the width of a step

// What stays the same while the window passes over one panel of a band.
typedef struct {
    lanes weights[SIDE][3], bias; // by output row and kernel column
    channel_lanes parameters;
    lanes to_unsigned, padding;
    size_t inside_bytes; // an offset below this is inside the image
} slide_constants;

// Interleaves 16 channels of `count` rows. Each quarter of the vector loads all 16, and picks its own four.
QS_INLINE lanes load_column(const slide_constants *k, const int8_t *const *rows, int count, ptrdiff_t offset) {
    if ((size_t)offset >= k->inside_bytes) return k->padding;
    const lanes channel_of_lane = _mm512_mullo_epi32(
        _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15), _mm512_set1_epi32(0x01010101));
    lanes column;
    FOR_EACH (row, count) {
        const lanes x = _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)(rows[row] + offset)));
        column = row ? _mm512_mask_shuffle_epi8(column, 0x1111111111111111 << row, x, channel_of_lane)
                     : _mm512_shuffle_epi8(x, channel_of_lane);
    }
    return _mm512_xor_si512(column, k->to_unsigned);
}

// At stride 1, one column of four rows serves both output rows. At stride 2 each has its own, of three rows.
QS_INLINE int column_height(int stride) { return stride == 1 ? 4 : 3; }

QS_INLINE void load_columns(const slide_constants *k, const int8_t *rows[SIDE][DEPTH], int stride, ptrdiff_t offset,
                            lanes *columns) {
    columns[0] = load_column(k, rows[0], column_height(stride), offset);
    columns[1] = stride == 1 ? columns[0] : load_column(k, rows[1], 3, offset);
}

QS_INLINE slide_constants constants_of(const qs_depthwise_plan *plan, const qs_depthwise_panel *panel, int stride,
                                       ptrdiff_t inside) {
    const lanes to_unsigned = _mm512_set1_epi8((char)(plan->input_flip ^ INT8_MIN));
    const lanes multiplier = _mm512_load_si512(panel->multiplier);
    slide_constants k = {.parameters = {.multiplier = multiplier,
                                        .scale32 = _mm512_castsi512_ps(multiplier),
                                        .shift = _mm512_load_si512(panel->shift)},
                         .to_unsigned = to_unsigned,
                         .padding = _mm512_xor_si512(_mm512_set1_epi8(*plan->padding), to_unsigned),
                         .inside_bytes = inside * plan->channels};
    FOR_EACH (row, SIDE)
        FOR_EACH (x, 3)
            k.weights[row][x] = _mm512_load_si512(panel->weights + (3 * row * (stride == 1) + x) * PANEL * DEPTH);
    // The panel's bias suits signed input, and unsigned input is 128 higher.
    lanes excess = _mm512_setzero_si512();
    FOR_EACH (x, 3) excess = dot(excess, _mm512_set1_epi8(INT8_MIN), k.weights[0][x]);
    k.bias = _mm512_sub_epi32(_mm512_load_si512(panel->bias), excess);
    return k;
}

// Computes two output rows of one panel. Where the band has no second row or column, the first is written over it.
QS_INLINE void slide_rows(qs_rule rule, int stride, const qs_depthwise_plan *plan, const qs_depthwise_band *band,
                          const slide_constants *k, ptrdiff_t first_channel, ptrdiff_t top) {
    const ptrdiff_t step = plan->channels, bottom = min(top + 1, band->rows - 1);
    const int kept = 3 - stride, added = SIDE * stride;
    const int8_t *rows[SIDE][DEPTH];
    FOR_EACH (i, column_height(stride)) {
        rows[0][i] = band->input_rows[top * stride + i];
        if (stride == 2) rows[1][i] = band->input_rows[bottom * stride + i];
    }
    char *upper = band->out + top * plan->out_row + first_channel,
         *lower = band->out + bottom * plan->out_row + first_channel;
    ptrdiff_t offset = first_channel - band->before * step;
    lanes columns[5][SIDE];
    FOR_EACH (i, kept) load_columns(k, rows, stride, offset + i * step, columns[i]);
    for (ptrdiff_t left = 0; left < band->columns; left += SIDE, offset += added * step) {
        FOR_EACH (i, added) load_columns(k, rows, stride, offset + (kept + i) * step, columns[kept + i]);
        lanes y[STRIP_VECTORS];
        FOR_EACH (n, STRIP_VECTORS) {
            const int row = n / SIDE, pixel = n % SIDE;
            lanes sum = k->bias;
            FOR_EACH (x, 3) sum = dot(sum, columns[pixel * stride + x][row], k->weights[row][x]);
            y[n] = scale_quick(rule, sum, &k->parameters);
        }
        FOR_EACH (i, kept)
            FOR_EACH (row, SIDE) columns[i][row] = columns[added + i][row];
        const __m512i bytes =
            _mm512_xor_si512(strip_bytes(&plan->ending.as_int8, true, y), _mm512_set1_epi8(plan->ending.flip));
        const ptrdiff_t first = left * step, second = min(left + 1, band->columns - 1) * step;
        _mm_storeu_si128((void *)(lower + second), _mm512_extracti32x4_epi32(bytes, 3));
        _mm_storeu_si128((void *)(lower + first), _mm512_extracti32x4_epi32(bytes, 2));
        _mm_storeu_si128((void *)(upper + second), _mm512_extracti32x4_epi32(bytes, 1));
        _mm_storeu_si128((void *)(upper + first), _mm512_castsi512_si128(bytes));
    }
}

// The structs come by value, because no store can alias a copy.
QS_INLINE void slide_band(qs_rule rule, int stride, qs_depthwise_plan plan, qs_depthwise_band band) {
    for (ptrdiff_t first_channel = 0; first_channel < plan.channels; first_channel += PANEL) {
        const slide_constants k = constants_of(&plan, panel_of(&plan, first_channel), stride, band.inside);
        for (ptrdiff_t top = 0; top < band.rows; top += SIDE)
            slide_rows(rule, stride, &plan, &band, &k, first_channel, top);
    }
}

QS_INLINE void slide_by_stride(qs_rule rule, const qs_depthwise_plan *plan, const qs_depthwise_band *band) {
    if (plan->x.stride == 1)
        slide_band(rule, 1, *plan, *band);
    else
        slide_band(rule, 2, *plan, *band);
}

static void slide_3x3(const qs_depthwise_plan *plan, const qs_depthwise_band *band) {
    switch (plan->ending.as_int8.rule) {
    case QS_DOUBLE: slide_by_stride(QS_DOUBLE, plan, band); break;
    case QS_DOUBLE_UP: slide_by_stride(QS_DOUBLE_UP, plan, band); break;
    case QS_SINGLE: slide_by_stride(QS_SINGLE, plan, band); break;
    default: QS_ASSERT(plan->ending.as_int8.rule == QS_F32); slide_by_stride(QS_F32, plan, band);
    }
}

// It takes no list of taps. Other kernels, and channels that do not fill whole panels, take two passes.
static const qs_depthwise_loops loops = {
    .depth = DEPTH, .taps_at_once = DEPTH, .fewest_listed_channels = INT_MAX, .slide_3x3 = slide_3x3};

static ptrdiff_t plan(qs_layer *layer) { return layer->weights.groups % PANEL ? 0 : qs_plan_depthwise(&loops, layer); }
static void prepare(const qs_layer *layer, const int64_t *bias) { qs_prepare_depthwise(&loops, layer, bias); }

const qs_fused_depthwise qs_vnni_fused_depthwise = {plan, prepare, qs_run_depthwise};

QS_TARGET_END
#endif
