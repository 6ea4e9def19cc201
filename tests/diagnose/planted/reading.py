"""Faults in which inputs and weights a layer reads. The estimates were developed on these."""

import numpy as np
from planted_layer import fault


@fault("geometry", "padding")
def extra_left_padding(layer):
    return None if layer.is_dense else layer.run(layer.patches(padding=(layer.padding[0], layer.padding[1] + 1)))


@fault("geometry", "padding")
def extra_top_padding(layer):
    return None if layer.is_dense else layer.run(layer.patches(padding=(layer.padding[0] + 1, layer.padding[1])))


@fault("geometry")
def horizontal_stride_ignored(layer):
    return layer.run(layer.patches(stride=(layer.stride[0], 1)))


@fault("geometry")
def dilation_of_two(layer):
    return layer.run(layer.patches(dilation=(2, 2)))


@fault("geometry", "weights")
def kernel_flipped(layer):
    return layer.run(w=layer.w[:, ::-1, ::-1])


@fault("geometry")
def edge_repeated(layer):
    return layer.run(layer.patches(mode="edge"))


@fault("padding")
def padding_holds_another_value(layer):
    return layer.run(layer.patches(fill=layer.x_zero + 37))


@fault("geometry")
def last_tap_repeats_a_cell(layer):
    patches = layer.patches()
    patches[..., -1, -1, :] = patches[..., 0, patches.shape[-2] // 2, :]
    return layer.run(patches)


@fault("geometry", "layout")
def last_column_reads_one_cell_early(layer):
    return (
        None
        if layer.is_dense
        else layer.only(np.s_[:, :, -1], layer.run(layer.patches(padding=(layer.padding[0], layer.padding[1] + 1))))
    )


@fault("geometry")
def input_read_channels_first(layer):
    return layer.run(layer.patches(layer.x.transpose(0, 3, 1, 2).reshape(layer.x.shape)))


@fault("geometry", "weights")
def input_pairs_swapped(layer):
    return None if layer.x.shape[3] % 2 else layer.run(layer.patches(layer.x[..., np.arange(layer.x.shape[3]) ^ 1]))


@fault("accumulator")
def input_read_unsigned(layer):
    return layer.run(layer.patches(layer.x & 255))


@fault("zero-point")
def input_zero_point_off(layer):
    return layer.run(layer.patches(layer.x + 11))


@fault("zero-point", "weights")
def weight_zero_point_off(layer):
    return layer.run(w=layer.w - 5)


@fault("weights")
def weights_in_another_order(layer):
    return layer.run(w=layer.w.transpose(3, 1, 2, 0).reshape(layer.w.shape)) if not layer.is_depthwise else None


@fault("weights")
def weights_of_seven_bits(layer):
    return layer.run(w=layer.w & ~1)


@fault("weights")
def weights_unsigned_in_odd_lanes(layer):
    return layer.run(w=layer.weights_with(np.s_[..., 1::2], layer.w[..., 1::2] & 255))


@fault("weights")
def middle_tap_skipped(layer):
    return (
        layer.run(w=layer.weights_with(np.s_[:, layer.w.shape[1] // 2, layer.w.shape[2] // 2], layer.w_zero))
        if layer.has_taps
        else None
    )


@fault("weights")
def left_over_inputs_skipped(layer):
    return layer.run(w=layer.weights_with(np.s_[..., -3:], layer.w_zero)) if layer.depth > 3 else None


@fault("weights")
def scattered_inputs_skipped(layer):
    return layer.run(w=layer.weights_with(np.s_[..., [1, 2, 7, 11]], layer.w_zero)) if layer.depth > 11 else None


@fault("zero-point")
def zero_point_missing_in_the_left_over(layer):
    x = layer.x.copy()
    x[..., -2:] += layer.x_zero
    return layer.run(layer.patches(x)) if layer.depth > 2 else None


@fault("weights")
def one_weight_bit_flipped(layer):
    place = np.argmax((layer.y > layer.y.min()).sum((0, 1, 2))), 0, 0, np.argmax(layer.x.sum((0, 1, 2))) % layer.depth
    return layer.run(w=layer.weights_with(place, layer.w[place] ^ 32))


@fault("weights")
def one_filter_holds_other_data(layer):
    channel = np.argmax((layer.y > layer.y.min()).sum((0, 1, 2)))
    return layer.run(
        w=layer.weights_with(
            channel, np.random.default_rng(0).permutation(layer.w[channel].ravel()).reshape(layer.w.shape[1:])
        )
    )


@fault("weights")
def weights_pruned_two_of_four(layer):
    fours = layer.w.reshape(-1, 4) if layer.w.size % 4 == 0 else None
    return None if fours is None else layer.run(w=(fours * (abs(fours).argsort().argsort() > 1)).reshape(layer.w.shape))


@fault("weights")
def weight_copy_too_short(layer):
    w = layer.w.flatten()
    w[len(w) * 7 // 10 // 8 * 8 :] = 0
    return None if layer.is_depthwise else layer.run(w=w.reshape(layer.w.shape))


@fault("weights")
def second_block_reuses_the_first_weights(layer):
    return layer.run(w=layer.w[np.arange(layer.channels) % 8])


@fault("bias", "zero-point")
def bias_and_input_zero_point_dropped(layer):
    return layer.run(layer.patches(layer.x + layer.x_zero), bias=0)
