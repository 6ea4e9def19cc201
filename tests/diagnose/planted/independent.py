"""Faults of firmware kernels, NPUs and their drivers.

These model-written faults were collected without knowledge of the method, after it was frozen.
"""

import numpy as np
from faulty_device import high_word, rounding_shift
from planted_layer import fault

# ---- Reading the input ----


@fault("padding", "geometry")
def bottom_padding_is_never_added(layer):
    """Only the leading padding reaches the kernel, so the last windows read past the buffer."""
    if not layer.has_taps:
        return None
    beyond = np.random.default_rng(0).integers(-128, 128, layer.x.shape)
    return layer.run(layer.patches(np.concatenate([layer.x, beyond], axis=1)))


@fault("geometry")
def input_address_is_rounded_down(layer):
    """The input lies 4 bytes past a 16-byte boundary, and the vector load ignores the low bits of its address."""
    flat = layer.x.reshape(len(layer.x), -1)
    early = np.pad(flat, [(0, 0), (4, 0)])[:, :-4]
    return layer.run(layer.patches(early.reshape(layer.x.shape)))


@fault("geometry", "memory")
def output_overwrites_the_input(layer):
    """The planner gives both tensors one buffer, so each finished row replaces input that later rows still need."""
    if layer.is_dense:
        return None
    x, y = layer.x.copy(), layer.y.copy()
    buffer, row_size = x.reshape(len(x), -1), y[0, 0].size
    for row in range(y.shape[1]):
        y[:, row] = layer.run(layer.patches(x)[:, row : row + 1])[:, 0]
        overwritten = buffer[:, row * row_size : (row + 1) * row_size]
        overwritten[:] = y[:, row].reshape(len(y), -1)[:, : overwritten.shape[1]]
    return y


@fault("geometry")
def depthwise_blocks_read_the_first_channels(layer):
    """The loop over blocks of 16 channels advances the weights and the output, but not the input pointer."""
    if not layer.is_depthwise:
        return None
    return layer.run(layer.patches(layer.x[..., np.arange(layer.x.shape[3]) % 16]))


@fault("zero-point", "accumulator")
def input_offset_saturates_in_eight_bits(layer):
    """The zero point is subtracted with a saturating 8-bit instruction, before the inputs are widened."""
    return layer.run(np.clip(layer.patches(), -128, 127))


# ---- Weights and sums ----


@fault("weights", "padding", "geometry")
def clipped_window_starts_at_the_first_weight(layer):
    """At the top and left borders the loops skip the padded cells, but the filter index still starts from 0."""
    if not any(layer.padding):
        return None
    patches = layer.patches()
    for row in range(layer.size[0]):
        skipped = max(layer.padding[0] - row * layer.stride[0], 0)
        patches[:, row] = np.roll(patches[:, row], -skipped, axis=2)
    for column in range(layer.size[1]):
        skipped = max(layer.padding[1] - column * layer.stride[1], 0)
        patches[:, :, column] = np.roll(patches[:, :, column], -skipped, axis=3)
    return layer.run(patches)


@fault("accumulator", "weights")
def depth_slices_overwrite_the_sum(layer):
    """The driver splits the input channels into passes of 32 and omits the accumulate flag, so the last pass wins."""
    if layer.depth <= 32:
        return None
    last_pass = (layer.depth - 1) // 32 * 32
    return layer.run(w=layer.weights_with(np.s_[..., :last_pass], layer.w_zero))


@fault("zero-point", "bias")
def kernel_sum_covers_one_tap(layer):
    """The sum of weights that folds the input's zero point into the bias runs over the depth, not the whole filter."""
    if not layer.has_taps:
        return None
    w = layer.w - layer.w_zero
    left_out = w.sum(axis=(1, 2, 3)) - w[:, 0, 0].sum(axis=1)
    return layer.run(bias=layer.bias + layer.x_zero * left_out)


@fault("accumulator")
def packed_products_borrow(layer):
    """Two channels share one wide multiplier, and each negative low product borrows 1 from the high one."""
    if layer.is_depthwise:
        return None
    borrows = (layer.products() < 0).sum(axis=-1)
    acc = layer.acc.copy()
    acc[..., 1::2] -= borrows[..., :-1:2]
    return layer.finish(acc)


# ---- The stage ----


@fault("parameters", "per-tensor")
def multiplier_pointer_stands_still(layer):
    """Each channel gets its own shift, but the multiplier of channel 0."""
    return layer.finish(layer.acc, m=np.full_like(layer.m, layer.m[0]))


@fault("bias", "parameters")
def odd_last_pixel_keeps_the_first_bias(layer):
    """Pixels are computed in pairs, and the loop for the one left over never advances its bias pointer."""
    if layer.size[0] * layer.size[1] % 2 == 0:
        return None
    return layer.only(np.s_[:, -1, -1], layer.run(bias=layer.bias[0]))


@fault("zero-point")
def output_offset_is_added_before_the_shift(layer):
    """The output's zero point is added between the multiplication and the right shift, which divides it too."""

    def scale(k, acc):
        return rounding_shift(high_word(k, acc) + k.y_zero, k.right) - k.y_zero

    return layer.finish(layer.acc, scale=scale)


@fault("wrap", "accumulator", "multiplier-bits")
def scaling_product_overflows_32_bits(layer):
    """The accumulator times a 16-bit multiplier is computed in int32, and widened only afterwards."""

    def scale(k, acc):
        product = (acc * (k.m >> 15)).astype(np.int32).astype(np.int64)
        return ((product >> (15 + k.shift)) + 1) >> 1

    return layer.finish(layer.acc, scale=scale)


# ---- Writing the output ----


@fault("layout", "memory")
def output_rows_have_an_aligned_pitch(layer):
    """The NPU rounds the width of its output up to 8 pixels, and the driver reads the rows as if they were dense."""
    if layer.is_dense:
        return None
    written = np.pad(layer.y, [(0, 0), (0, 0), (0, -layer.size[1] % 8), (0, 0)])
    return written.reshape(len(written), -1)[:, : layer.y[0].size].reshape(layer.y.shape)


@fault("memory")
def packed_store_spreads_the_sign(layer):
    """Four results are shifted and ORed into a word with no mask, so a negative one sets all the bytes above it."""
    if layer.channels % 4:
        return None
    words = layer.y.reshape(-1, 4).copy()
    after_a_negative = np.logical_or.accumulate(words < 0, axis=1)[:, :-1]
    words[:, 1:][after_a_negative] = -1
    return words.reshape(layer.y.shape)
