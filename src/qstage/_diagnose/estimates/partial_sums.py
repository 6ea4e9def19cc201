"""Proposes that the right products are added up wrongly: in partial sums that are too narrow, or onto an old sum."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import product

import numpy as np

from ..._base.values import Array
from .maps import FLOATS, saturate, wrap
from .problem import Problem
from .run import Change, Run, take

_NARROW = "Check the width of each partial sum. Instructions such as PMADDUBSW, VMLAL.S8 and QADD16 keep only 16 bits."
_CLEARED = "Check that the accumulator is set to the bias, or to 0, before each output."


def _in_groups(values: Array, size: int) -> Array:
    """Split the last axis into groups, and fill the last group with zeros."""
    missing = np.zeros((*values.shape[:-1], -values.shape[-1] % size), values.dtype)
    return np.concatenate([values, missing], -1).reshape(*values.shape[:-1], -1, size)


def saturating_sum(bits: int, terms: Array) -> Array:
    """Add along the last axis, and saturate after each term.

    One step is v -> clip(v + a, low, high). Two such steps are again one, so neighbours are merged until one is left.
    """
    add, low, high = terms, np.full_like(terms, -(1 << bits - 1)), np.full_like(terms, (1 << bits - 1) - 1)
    while add.shape[-1] > 1:
        paired = add.shape[-1] // 2 * 2
        first, second = np.s_[..., 0:paired:2], np.s_[..., 1:paired:2]
        merged = [add[first] + add[second]]
        merged += [np.minimum(np.maximum(end[first] + add[second], low[second]), high[second]) for end in (low, high)]
        add, low, high = (
            np.concatenate([new, old[..., paired:]], -1) for new, old in zip(merged, (add, low, high), strict=True)
        )
    return np.asarray(add.clip(low, high)[..., 0])


def _terms(offset: int, run: Run) -> Array:
    """List the products of each output, with `offset` added to each input after its zero point is subtracted."""
    products = (run["centered_input"] + offset) * run["centered_weight"] if offset else run["product"]
    return products.reshape(*products.shape[:-2], -1)


def _narrow_groups(offset: int, size: int, narrow: Callable[[Array], Array], total: Array, run: Run) -> Array:
    sums = _in_groups(_terms(offset, run), size).sum(-1)
    return np.asarray(total + (narrow(sums) - sums).sum(-1), np.int64)


def _narrow_lanes(offset: int, lanes: int, narrow: Callable[[Array], Array], total: Array, run: Run) -> Array:
    sums = _in_groups(_terms(offset, run), lanes).sum(-2)
    return np.asarray(total + (narrow(sums) - sums).sum(-1), np.int64)


def _running(offset: int, size: int, bits: int, from_bias: bool, total: Array, run: Run) -> Array:
    terms = _in_groups(_terms(offset, run), size).sum(-1)
    if from_bias:
        terms = np.concatenate([np.broadcast_to(run["bias"], terms.shape[:-1])[..., None], terms], -1)
    return np.asarray(total + saturating_sum(bits, terms) - terms.sum(-1))


def _narrowings(sums: Array) -> Iterator[tuple[str, Callable[[Array], Array], float]]:
    used = int(abs(sums).max()).bit_length() + 1
    for bits in range(max(used - 6, 8), used):
        yield f"saturates {{}} to {bits} bits", partial(saturate, bits), float(bits != 16)
        yield f"wraps {{}} at {bits} bits", partial(wrap, bits), float(bits != 16)
    for name in "float16", "bfloat16":
        yield f"converts {{}} to {name}", FLOATS[name], 2
    for n in 1, 2, 4, 8:
        yield f"clears the low {n} bits of {{}}", partial(np.bitwise_and, -(1 << n)), 3


def narrow_sums(problem: Problem) -> Iterator[Change]:
    if not (operands := problem.layer.operands):
        return
    depth, channels = problem.layer.depth, operands.weights.shape[2]
    sizes = {size: f"each {size} products" for size in (2, 3, 4, 8, 16, 32, 64, 128, 256)}
    sizes |= {channels * operands.columns.kernel: "each kernel row", channels: "each tap", 1: "each product"}
    sizes = {size: words for size, words in sizes.items() if size < depth} | {depth: "all products"}
    # A kernel that folds the zero point into the bias multiplies other numbers.
    offsets = {operands.zero_point: ", with the zero point left in the inputs"}
    if operands.x.dtype == np.int8:
        offsets[operands.zero_point + 128] = ", with the inputs made unsigned by adding 128"
    for offset, form in (offsets | {0: ""}).items():
        terms, rare = _terms(offset, problem.probe.run), 2 + bool(offset)
        for size, words in sizes.items():
            sums = _in_groups(terms, size).sum(-1)
            for verb, narrow, bits in _narrowings(sums):
                what = verb.format(f"the sum of {words}" if size > 1 else words) + form
                edit = partial(_narrow_groups, offset, size, narrow)
                yield Change("accumulator", what, {"sum": edit}, _NARROW, rare + bits)
            used = int(abs(sums.cumsum(-1)).max() + abs(problem.layer.bias).max()).bit_length() + 1
            widths = {16, *range(max(used - 5, 8), used)} if "products" not in words else {16}
            for width, from_bias in product(sorted(widths), [True, False]):
                start = "starts from the bias" if from_bias else "gets the bias last"
                what = f"saturates the accumulator to {width} bits after {words}{form}. The accumulator {start}"
                edit = partial(_running, offset, size, width, from_bias)
                yield Change("accumulator", what, {"sum": edit}, _NARROW, rare + 1 + (width != 16))
        for lanes in (each for each in (2, 4, 8, 16) if each < depth):
            for verb, narrow, bits in _narrowings(_in_groups(terms, lanes).sum(-2)):
                what = verb.format(f"the sum in each of {lanes} lanes") + form
                edit = partial(_narrow_lanes, offset, lanes, narrow)
                yield Change("accumulator", what, {"sum": edit}, _NARROW, rare + 1 + bits)


def _lost_carries(bits: int, total: Array, run: Run) -> Array:
    return np.asarray(total - ((_terms(0, run) & (1 << bits) - 1).sum(-1) >> bits << bits))


def _scaled_apart(before: Sequence[Change], size: int, bias_at: int, narrow: bool, value: Array, run: Run) -> Array:
    sums = np.moveaxis(_in_groups(_terms(0, run), size).sum(-1), -1, 0)
    sums[bias_at] += run["bias"]
    parts = Run(run.layer, run["pixel"], run["channel"], before).with_edits(acc=lambda *_: sums)["scaled"]
    return np.asarray((saturate(8 * run.layer.stage.dtype.itemsize, parts) if narrow else parts).sum(0))


def _overrun(count: int, each_tap: bool, total: Array, run: Run) -> Array:
    """Add the products of the inputs and the weights that follow in memory."""
    operands, beyond = run.operands, np.arange(1, count + 1)
    taps = np.s_[..., :, -1:] if each_tap else np.s_[..., -1:, -1:]
    start = run.position()[0][..., None, None] * operands.x[0].size
    inputs = take(operands.x, start + run["input_address"][taps] + beyond, operands.zero_point) - operands.zero_point
    zero_point = int(operands.weight_zero_points[0])
    weights = take(operands.stored_weights, run["weight_address"][taps] + beyond, zero_point) - zero_point
    return np.asarray(total + (inputs * run["inside"][..., None][taps] * weights).sum((-2, -1)))


def split_sums(problem: Problem) -> Iterator[Change]:
    if not (operands := problem.layer.operands):
        return
    depth, channels = problem.layer.depth, operands.weights.shape[2]
    for bits in 8, 12, 16, 20, 24:
        what = f"loses the carry from bit {bits - 1} to bit {bits} of the accumulator"
        yield Change("accumulator", what, {"sum": partial(_lost_carries, bits)}, _NARROW, 3)
    sizes = {-(-depth // parts) for parts in (2, 3, 4)} | {channels, 16, 32, 64, 128, 256}
    for size, bias_at, narrow in product(sorted(each for each in sizes if each < depth), [0, -1], [False, True]):
        what = f"scales {'and saturates ' if narrow else ''}the sum of each {size} products, and then adds the results"
        edit = partial(_scaled_apart, problem.changes, size, bias_at, narrow)
        yield Change("accumulator", what, {"scaled": edit}, "Keep the partial sums in 32 bits, and scale once.", 4)
    for count, each_tap in product(range(1, 16), [True, False]) if not operands.is_depthwise else ():
        what = f"runs {count} product(s) past the end of {'each tap' if each_tap else 'the window'}"
        look_at = "Check the bound of the inner loop. It may be rounded up to whole vectors."
        yield Change("geometry", what, {"sum": partial(_overrun, count, each_tap)}, look_at, 4)


def old_sums(problem: Problem) -> Iterator[Change]:
    layer = problem.layer
    _, height, width, channels = layer.shape

    @cache
    def sums(with_bias: bool) -> Array:
        return layer.sums + layer.bias if with_bias else layer.sums

    @cache
    def totals(with_bias: bool, distance: int) -> Array:
        return _in_groups(sums(with_bias).ravel(), distance).cumsum(0).ravel()

    def carried(with_bias: bool, distance: int, span: int, piles_up: bool, acc: Array, run: Run) -> Array:
        """Add the sum `distance` outputs earlier, or all such sums. The accumulator is cleared every `span` outputs."""
        place = run["pixel"] * channels + run["channel"]
        earlier = place % span // distance
        if not piles_up:
            return np.asarray(acc + take(sums(with_bias), place - distance) * (earlier > 0))
        total = totals(with_bias, distance)
        return np.asarray(acc + take(total, place - distance) - take(total, place - (earlier + 1) * distance))

    distances = {n: f"{n} channel(s)" for n in (1, 2, 4, 8, 16, 32) if n < channels}
    distances |= {n * channels: f"{n} pixel(s)" for n in (1, 2, 4) if n < len(layer.sums)}
    if height > 1:
        distances[width * channels] = "one row"
    for distance, words in distances.items():
        spans = {channels, width * channels, layer.image_size * channels, layer.sums.size}
        for span in sorted(each for each in spans | {n * distance for n in (2, 4, 8, 16)} if each > distance):
            for with_bias, piles_up in product([False, True], repeat=2):
                what = f"does not clear the accumulator, which still holds the sum from {words} before"
                evidence = f"The old sum {'includes' if with_bias else 'lacks'} its bias"
                evidence += f", and {'includes' if piles_up else 'lacks'} the sums before it."
                evidence += f" The accumulator starts clean every {span} outputs."
                edit = partial(carried, with_bias, distance, span, piles_up)
                yield Change("accumulator", what, {"acc": edit}, _CLEARED, 3, evidence)
