"""Faults in how a layer adds, scales and stores. The estimates were developed on these."""

import numpy as np
from planted_layer import fault


@fault("accumulator")
def accumulator_of_16_bits(layer):
    return layer.finish(layer.acc.clip(-(2**15), 2**15 - 1))


@fault("accumulator")
def sum_wraps_at_16_bits(layer):
    return layer.finish((layer.acc - layer.bias).astype(np.int16) + layer.bias)


@fault("accumulator")
def pairs_saturate(layer):
    products = layer.products()
    if products.shape[-1] % 2:
        return None
    return layer.finish((products[..., ::2] + products[..., 1::2]).clip(-(2**13), 2**13 - 1).sum(-1) + layer.bias)


@fault("accumulator")
def saturates_after_each_product(layer):
    acc = np.zeros_like(layer.acc)
    for product in np.moveaxis(layer.products(), -1, 0):
        acc = (acc + product).clip(-(2**15), 2**15 - 1)
    return layer.finish(acc + layer.bias)


@fault("accumulator")
def products_lose_two_bits(layer):
    return layer.finish((layer.products() & ~3).sum(-1) + layer.bias)


@fault("accumulator")
def odd_channels_start_from_the_even_sum(layer):
    return layer.only(np.s_[..., 1::2], layer.finish(layer.acc + np.roll(layer.acc - layer.bias, 1, -1)))


@fault("bias")
def accumulator_starts_from_a_constant(layer):
    return layer.finish(layer.acc + 3 * int(1 / layer.kernel.real.mean()))


@fault("bias")
def bias_added_twice(layer):
    return layer.run(bias=2 * layer.bias)


@fault("bias")
def bias_of_eight_bits(layer):
    return layer.run(bias=layer.bias.astype(np.int8))


@fault("parameters", "bias")
def bias_of_the_first_block(layer):
    return layer.run(bias=layer.bias[np.arange(layer.channels) % 8])


@fault("bias")
def bias_of_another_layer(layer):
    return layer.run(bias=np.random.default_rng(0).permutation(layer.bias))


@fault("parameters")
def scales_of_the_next_channel(layer):
    return layer.finish(layer.acc, m=np.roll(layer.m, -1), shift=np.roll(layer.shift, -1))


@fault("parameters")
def scales_of_another_layer(layer):
    order = np.random.default_rng(0).permutation(layer.channels)
    return layer.finish(layer.acc, m=layer.m[order], shift=layer.shift[order])


@fault("parameters")
def shift_one_too_small(layer):
    return layer.finish(layer.acc, shift=layer.shift - 1)


@fault("parameters")
def shift_wrong_in_one_lane(layer):
    return layer.only(np.s_[..., 3::4], layer.finish(layer.acc, shift=layer.shift + 1))


@fault("parameters")
def scales_a_little_large(layer):
    return layer.finish(layer.acc, m=layer.m * 11 // 20, shift=layer.shift - 1)


@fault("rounding")
def rounds_up(layer):
    return layer.finish(layer.acc, scale=lambda k, acc: np.ceil(acc * k.real))


@fault("rounding")
def rounding_constant_halved(layer):
    return layer.finish(layer.acc, scale=lambda k, acc: np.floor(acc * k.real + 0.25))


@fault("activation")
def relu_clamps_at_raw_zero(layer):
    return np.maximum(layer.y, 0)


@fault("activation")
def upper_clamp_too_low(layer):
    return np.minimum(layer.y, int(np.percentile(layer.y, 90)))


@fault("zero-point")
def output_zero_point_off(layer):
    return layer.finish(layer.acc, y_zero=layer.kernel.y_zero + 5, narrow=lambda _, v: v.clip(*layer.kernel.bounds))


@fault("layout")
def channels_shuffled(layer):
    return layer.y[..., np.random.default_rng(0).permutation(layer.channels)]


@fault("layout", "memory")
def rows_upside_down(layer):
    return layer.y[:, ::-1]


@fault("bias")
def no_bias_in_one_tile(layer):
    return layer.only(np.s_[:, 4:8, :4], layer.run(bias=0))


@fault("truncation")
def floors_in_every_other_column(layer):
    return layer.only(np.s_[:, :, 1::2], layer.finish(layer.acc, scale=lambda k, acc: acc * k.real // 1))


@fault("geometry", "weights")
def flipped_kernel_and_one_rounding(layer):
    return (
        layer.run(w=layer.w[:, ::-1, ::-1], scale=lambda k, acc: np.floor(acc * k.real + 0.5))
        if layer.has_taps
        else None
    )


@fault("parameters", "bias")
def wrong_shift_and_no_bias(layer):
    return layer.run(bias=0, shift=layer.shift + 1)


@fault("parameters")
def wrong_shift_and_unwritten_end(layer):
    y = layer.finish(layer.acc, shift=layer.shift + 1)
    y.reshape(len(y), -1)[:, -40:] = 0
    return y if y[0].size > 80 else None
