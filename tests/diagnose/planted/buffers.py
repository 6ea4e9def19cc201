"""Faults of buffers, tiles and packed parameters. The estimates were developed on these."""

import numpy as np
from planted_layer import fault


@fault("geometry", "weights")
def tiles_lack_their_shared_rows(layer):
    patches = layer.patches()
    patches[:, 4::4, :, 0] = patches[:, 3::4, :, -1] = 0
    return layer.run(patches) if layer.has_taps else None


@fault("padding", "geometry")
def im2col_keeps_old_cells(layer):
    patches, inside = layer.patches(), layer.patches(layer.x * 0 + layer.x_zero + 1) != 0
    buffer = np.zeros_like(patches[:, 0, 0]) - layer.x_zero
    for row, column in np.ndindex(*layer.size):
        buffer = patches[:, row, column] = np.where(inside[:, row, column], patches[:, row, column], buffer)
    return layer.run(patches)


@fault("geometry", "weights", "parameters")
def two_edges_are_wrong_in_two_ways(layer):
    y = layer.only(np.s_[:, :, 0], layer.run(w=layer.w[:, ::-1]))
    y[:, :, -1] = layer.finish(layer.acc, shift=layer.shift + 1)[:, :, -1]
    return y if layer.has_taps else None


@fault("memory")
def input_copy_too_short(layer):
    x = layer.x.copy()
    x.reshape(len(x), -1)[:, x[0].size * 9 // 10 :] = 0
    return None if layer.is_dense else layer.run(layer.patches(x))


@fault("memory")
def input_line_holds_other_data(layer):
    x = layer.x.copy()
    line = x.reshape(-1)[x.size // 2 :][:16]
    line[:] = np.random.default_rng(0).integers(-128, 0, len(line)) + 128 * (x.min() >= 0)
    return layer.run(layer.patches(x)) if layer.has_taps else None


@fault("weights")
def weights_pass_through_a_codebook(layer):
    return layer.run(w=np.rint(layer.w / 11).astype(int) * 11)


@fault("accumulator")
def raw_zeros_are_skipped(layer):
    return layer.run(layer.patches(np.where(layer.x == layer.x_zero + 20, layer.x_zero, layer.x)))


@fault("weights")
def weight_bit_stuck_in_one_lane(layer):
    return layer.run(w=layer.weights_with(np.s_[..., 2::4], layer.w[..., 2::4] | 8))


@fault("parameters")
def all_parameters_of_another_layer(layer):
    order = np.random.default_rng(0).permutation(layer.channels)
    return layer.run(bias=layer.bias[order], m=layer.m[order], shift=layer.shift[order])


@fault("zero-point", "bias")
def folded_offset_wraps(layer):
    folded = -layer.x_zero * (layer.w - layer.w_zero).sum((1, 2, 3))
    return layer.run(bias=layer.bias - folded + folded.astype(np.int16))


@fault("accumulator")
def halves_are_scaled_apart(layer):
    first = layer.products()[..., : -(-layer.w[0].size // 2)].sum(-1) + layer.bias
    return layer.finish(layer.acc, scale=lambda k, acc: sum(layer.kernel.scale(k, a) for a in (first, acc - first)))
