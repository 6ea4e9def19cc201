// Chooses the form in which the input reaches the kernel, and folds the zero point of that form into the bias.
#include "layer/layer.h"

// The largest sum of products of a weight less its zero point, and an input of that magnitude.
static int64_t largest_sum(const qs_layer *layer, int64_t magnitude) {
    return (int64_t)terms_of(&layer->weights) * (layer->weights.asymmetric ? UINT8_MAX : 128) * magnitude;
}

static bool takes_signed_bytes(const qs_packed *weights) {
    return !weights->depthwise && weights->backend->packing.input == QS_SIGNED_BYTES;
}

void qs_choose_input_form(qs_layer *layer) {
    const qs_packed *weights = &layer->weights;
    const bool to_words = weights->depthwise || weights->backend->packing.input == QS_WORDS;
    const bool to_signed = takes_signed_bytes(weights);
    layer->planes = 1;
    if (layer->input_dtype != QS_INT16) {
        const uint16_t flip = (layer->input_dtype == QS_INT8) == to_signed ? 0 : 0x80;
        layer->conversion = (qs_conversion){false, to_words, flip, 0, 0xFF};
    } else if (to_words && (!layer->wide || largest_sum(layer, 1 << 15) <= 1 << 30)) {
        layer->conversion = (qs_conversion){true, true, 0, 0, 0xFFFF};
    } else {
        layer->planes = 2; // the high byte is signed, and the low one is not
        layer->conversion = (qs_conversion){true, to_words, to_signed ? 0x0080 : 0x8000, 0, 0xFF};
    }
}

// Flipping a top bit moves a value up into an unsigned type, or down into a signed one.
static int32_t kernel_zero_point(const qs_layer *layer) {
    const int32_t flip = layer->conversion.flip;
    return layer->zero_point + (takes_signed_bytes(&layer->weights) ? -flip : flip);
}

// Sets `high_bias` and `always_fits`, which tell a layer with 64-bit sums when the quicker int32 sums are enough.
static void find_headroom(qs_layer *layer, ptrdiff_t columns) {
    const int64_t room = INT32_MAX - largest_sum(layer, layer->conversion.mask == 0xFF ? UINT8_MAX : 1 << 15);
    layer->always_fits = true;
    for (ptrdiff_t i = 0; i < columns; i++) {
        const int64_t bias = layer->wide_bias[i];
        layer->high_bias[i] = (int32_t)clamp(bias >> 8, -(1 << 30), 1 << 30);
        layer->always_fits &= -room <= bias && bias <= room;
    }
}

// sum((x - zx) * (w - zw)) = sum(x * (w - zw)) - zx * sum(w - zw), and the last term joins the bias.
void qs_fold_layer_bias(qs_layer *layer, const int64_t *bias, void *memory) {
    const ptrdiff_t length = table_length(&layer->weights), outputs = outputs_of(&layer->weights);
    layer->wide_bias = line_start(memory);
    layer->bias = (int32_t *)(layer->wide_bias + length);
    layer->high_bias = layer->bias + length;
    memset(layer->wide_bias, 0, bias_bytes(layer) - CACHE_LINE);

    const int64_t zero_point = kernel_zero_point(layer);
    const int64_t most = layer->stage ? (int64_t)1 << 62 : INT64_MAX; // a stage saturates long before
    const ptrdiff_t columns = outputs * layer->weights.joined_pixels;
    for (ptrdiff_t start = 0; start < columns; start += outputs)
        for (ptrdiff_t i = 0; i < outputs; i++) {
            const uint64_t given = bias ? clamp(bias[i], -most - 1, most) : 0;
            const int64_t folded = (int64_t)(given - zero_point * layer->weights.sums[i]);
            layer->wide_bias[start + i] = folded;
            layer->bias[start + i] = wrap(folded);
        }
    if (layer->wide) find_headroom(layer, columns);
    if (layer->stage) qs_fold_bias(layer->stage, layer->bias, columns);
}
