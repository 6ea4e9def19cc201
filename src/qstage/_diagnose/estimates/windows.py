"""Proposes another window. Along each axis, cell = output * stride + tap * dilation - padding."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from ..._base.values import Array
from ..._layers.geometry import Extent
from .arrays import Operands
from .problem import Problem
from .run import Change, Edit, Run, take

Pair = tuple[int, int]
_AXES = "row", "column"
_WINDOW = "Check the stride, dilation and padding that the kernel is given, and that height and width are not swapped."
_BORDER = "Check the test for cells outside the image. Each must count as the input's zero point."
_KERNEL = (
    "Check the order of the two loops over the kernel, and whether the weights were flipped when they were packed."
)
_OUTSIDE: dict[str, Callable[[Array, int], Array]] = {
    "repeats the edge of the image": lambda i, size: i.clip(0, size - 1),
    "mirrors the image": lambda i, size: size - 1 - abs(size - 1 - abs(i)),
    "mirrors the image with its edge": lambda i, size: np.where(i < 0, -1 - i, np.minimum(i, 2 * size - 1 - i)),
    "reads the opposite side of the image": lambda i, size: i % size,
}


def _cells(axis: int, extent: Extent, taps: Array, value: Array, run: Run) -> Array:
    return run.cells(axis, extent, taps)


def _mistaken(pair: Pair) -> list[Pair]:
    """List the other strides or dilations that are likely."""
    height, width = pair
    likely = [(width, height), (height, height), (width, width), (height + 1, width + 1)]
    likely += product((height, 1, 2), (width, 1, 2))
    return [each for each in dict.fromkeys(likely) if each != pair]


def _paddings(extent: Extent, near: int) -> list[int]:
    reach = (extent.kernel - 1) * extent.dilation + 1
    same = max((extent.output - 1) * extent.stride + reach - extent.input, 0) // 2
    return list(dict.fromkeys([*range(extent.before - near, extent.before + near + 1), 0, reach // 2, same]))


def _other_windows(operands: Operands) -> Iterator[Change]:
    right = operands.rows, operands.columns
    options: list[tuple[str, Pair]] = [("stride", (right[0].stride, right[1].stride))]
    options += [("stride", each) for each in _mistaken(options[0][1])]
    if operands.weights.shape[1] > 1:
        options += [("dilation", each) for each in _mistaken((right[0].dilation, right[1].dilation))]
    for number, (field, pair) in enumerate(options):
        extents = [extent._replace(**{field: value}) for extent, value in zip(right, pair, strict=True)]
        said = [f"a {field} of {pair} in place of {tuple(getattr(each, field) for each in right)}"] if number else []
        usual = right[0].before, right[1].before
        for padding in dict.fromkeys(
            [*product(*(_paddings(each, 0 if number else 2) for each in extents)), usual[::-1]]
        ):
            moved = [f"{padding} rows and columns of padding before the image in place of {usual}"]
            parts = said + moved if padding != usual else said
            edits: dict[str, Edit] = {}
            formulas = []
            for axis, name in enumerate(_AXES):
                used = extents[axis]._replace(before=padding[axis])
                edits[name] = partial(_cells, axis, used, operands.taps[axis])
                formulas.append(f"{name} {used.stride} * {'yx'[axis]} + {used.dilation} * {'ij'[axis]} - {used.before}")
            if parts:
                evidence = f"For output (y, x), tap (i, j) reads {' and '.join(formulas)}.".replace("- -", "+ ")
                yield Change("geometry", f"uses {', and '.join(parts)}", edits, _WINDOW, len(parts) - 2, evidence)


def _turned_kernels(operands: Operands) -> Iterator[Change]:
    rows, columns = operands.rows, operands.columns
    for swapped, flips_rows, flips_columns in list(product([False, True], repeat=3))[1:]:
        i, j = operands.taps[::-1] if swapped else operands.taps
        names = ["j", "i"] if swapped else ["i", "j"]
        if flips_rows:
            i, names[0] = i.max() - i, f"{i.max()} - {names[0]}"
        if flips_columns:
            j, names[1] = j.max() - j, f"{j.max()} - {names[1]}"
        verb = "transposes" if swapped else "flips"
        edits: dict[str, Edit] = {"row": partial(_cells, 0, rows, i), "column": partial(_cells, 1, columns, j)}
        what = f"{verb} the kernel: tap (i, j) reads cell ({names[0]}, {names[1]}) of the window"
        yield Change("geometry", what, edits, _KERNEL, -1)


def _folded(fold: Callable[[Array, int], Array], size: int, sides: str, cells: Array, run: Run) -> Array:
    kept = (cells >= 0) if sides == "first" else (cells < size) & (sides == "last")
    return np.where(kept, cells, fold(cells, size))


def _window_moved_inside(size: int, cells: Array, run: Run) -> Array:
    first, last = cells.min(-1, keepdims=True), cells.max(-1, keepdims=True)
    return np.asarray(cells + np.maximum(-first, 0) - np.maximum(last - size + 1, 0))


def _window_starts_inside(cells: Array, run: Run) -> Array:
    return np.asarray(cells - np.minimum(cells.min(-1, keepdims=True), 0))


def _clipped_window(cells: Array, run: Run) -> Array:
    """Start inside the image, and stop at the right window's last cell."""
    moved = _window_starts_inside(cells, run)
    return np.where(moved <= cells.max(-1, keepdims=True), moved, -1)


def _tested(margins: tuple[float, ...], value: Array, run: Run) -> Array:
    """Test the cells against bounds that lie further out by these margins: top, bottom, left and right."""
    row, column, (height, width) = run["row"], run["column"], run.operands.x.shape[1:3]
    top, bottom, left, right = margins
    return np.asarray((row >= -top) & (row < height + bottom) & (column >= -left) & (column < width + right))


def _other_borders(operands: Operands) -> Iterator[Change]:
    sizes = dict(zip(_AXES, operands.x.shape[1:3], strict=True))
    for axes in _AXES, _AXES[:1], _AXES[1:]:
        padding, rare = f"the {' and '.join(f'{axis}s' for axis in axes)} of padding", 2 - len(axes)
        for (words, fold), sides in product(_OUTSIDE.items(), ["both", "first", "last"]):
            edits: dict[str, Edit] = {axis: partial(_folded, fold, sizes[axis], sides) for axis in axes}
            which = {"both": "", "first": " before it", "last": " after it"}[sides]
            yield Change("geometry", f"{words} in place of {padding}{which}", edits, _BORDER, rare + bool(which))
        edits = {axis: partial(_window_moved_inside, sizes[axis]) for axis in axes}
        yield Change("geometry", f"moves the window into the image in place of {padding}", edits, _BORDER, 2)
        for skip in _window_starts_inside, _clipped_window:
            edits = dict.fromkeys(axes, skip)
            yield Change("geometry", f"skips {padding} before the image, but not their weights", edits, _BORDER, 2)
    for margins in list(product([0, -1, np.inf], repeat=4))[1:]:
        edges = list(zip(["top", "bottom", "left", "right"], margins, strict=True))
        said = []
        if lost := [side for side, margin in edges if margin < 0]:
            said.append(f"treats the image's own {' and '.join(lost)} edge as padding")
        if unchecked := [side for side, margin in edges if margin > 0]:
            said.append(f"reads the neighbouring row's memory in place of the padding at the {' and '.join(unchecked)}")
        bits = np.count_nonzero(margins) / 2
        yield Change("geometry", ", and ".join(said), {"inside": partial(_tested, margins)}, _BORDER, bits)
    size = operands.x[0].size
    edits = {"inside": lambda inside, _: np.ones_like(inside), "input_address": lambda address, _: address % size}
    yield Change("geometry", "does not pad, and reads on in memory around the ends of the input", edits, _BORDER, 2)


def _same_tile(axes: tuple[str, ...], tile: int, inside: Array, run: Run) -> Array:
    for axis in axes:
        extent = getattr(run.operands, f"{axis}s")
        own = run.position()[1 + _AXES.index(axis)][..., None] // tile
        inside = inside & (run[axis] // (tile * extent.stride) == own)
    return inside


def _old_buffer(rows: int, first: int, inputs: Array, run: Run) -> Array:
    """Fill the padding with what an earlier pixel left in a buffer of so many rows. It starts as `first`."""
    size = run.layer.image_size
    pixels = np.arange(size + -size % rows)
    written = np.where(Run(run.layer, pixels, pixels[:1])["inside"], pixels[:, None], -1)
    latest = np.maximum.accumulate(written.reshape(-1, rows, written.shape[1])).reshape(written.shape)
    sample, pixel = np.divmod(run["pixel"], size)
    source, (width, channels) = latest[pixel], run.operands.x.shape[2:]
    cells = Run(run.layer, pixels, pixels[:1])
    cell = np.take_along_axis(cells["row"] * width + cells["column"], latest.clip(0), 0)[pixel]
    address = (sample[..., None] * run.operands.x[0].size + cell * channels)[..., None] + run["input_channel"]
    return np.where(source[..., None] < 0, first, take(run.operands.x, address))


def _buffers(operands: Operands) -> Iterator[Change]:
    for axes in _AXES[:1], _AXES[1:], _AXES:
        size = getattr(operands, f"{axes[0]}s").output
        for tile in sorted({2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 32, 64, size // 2, -(-size // 2), size // 4} - {0}):
            what = (
                f"pads each tile of {tile} output {' and '.join(f'{axis}s' for axis in axes)} as if it were the image"
            )
            look_at = "Check that each tile is loaded with the rows and columns that it shares with its neighbours."
            yield Change("geometry", what, {"inside": partial(_same_tile, axes, tile)}, look_at, 3)
    for rows, first in product([1, 2, 4], {0, operands.zero_point}):
        what = f"leaves in the padding what the window of {rows} pixel(s) before put there"
        look_at = "Check that the im2col step writes the input's zero point for each cell outside the image."
        yield Change("padding", what, {"input": partial(_old_buffer, rows, first)}, look_at, 3)


def wrong_windows(problem: Problem) -> Iterator[Change]:
    operands = problem.layer.operands
    if operands and operands.x[0, ..., 0].size > 1:
        yield from _other_windows(operands)
        if operands.weights.shape[1] > 1:
            yield from _turned_kernels(operands)
            yield from _buffers(operands)
        yield from _other_borders(operands)
