"""Plots the errors of one operator. Each panel makes one group of causes stand out."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from .._base.values import Array
from .._diagnose.buffers import as_bytes
from .._diagnose.case import Case
from .._diagnose.guesses import real_scale
from .._diagnose.outcomes import Fault
from .._models.operator import stage_for
from .options import save_plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CELLS = 256  # along an axis, so that each is wider than a pixel
_MOST_POINTS = 6000  # of the right values, and of the wrong ones
_LANES, _FARTHEST_OFFSET = 16, 32
_RIGHT, _WRONG = "0.7", "tab:red"
_ERROR = "device minus qstage"


def _pooled(errors: Array) -> tuple[Array, list[int]]:
    """Return the largest error of each block, and the block sizes. Resampling would lose a single error."""
    steps = [-(-size // _MOST_CELLS) for size in errors.shape]
    low = high = errors
    for axis, step in enumerate(steps):
        starts = np.arange(0, errors.shape[axis], step)
        low, high = np.minimum.reduceat(low, starts, axis), np.maximum.reduceat(high, starts, axis)
    return np.where(high >= -low, high, low), steps


def _map(axes: "Axes", values: Array, label: str, **colours: Any) -> None:
    from matplotlib.ticker import MaxNLocator

    cells, (tall, wide) = _pooled(values)
    extent = -0.5, cells.shape[1] * wide - 0.5, cells.shape[0] * tall - 0.5, -0.5
    shown = np.ma.masked_equal(cells, 0)  # so that an error of 1 stands out beside one of 100
    image = axes.imshow(shown, extent=extent, aspect="auto", interpolation="nearest", **colours)
    axes.figure.colorbar(image, ax=axes, label=label)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def _shares(axes: "Axes", shares: Array) -> None:
    _map(axes, 100 * shares, "% wrong (white is none)", cmap="viridis_r", vmin=0)


def _points(axes: "Axes", x: Array, y: Array, wrong: Array) -> None:
    for chosen, colour, label in (~wrong, _RIGHT, "right"), (wrong, _WRONG, "wrong"):
        indices = np.flatnonzero(chosen)
        picked = np.random.default_rng(0).permutation(indices)[:_MOST_POINTS]  # even steps would hide a period
        size = 4 if len(picked) > 500 else 16
        axes.scatter(x.ravel()[picked], y.ravel()[picked], size, colour, linewidths=0, label=label, rasterized=True)
    axes.locator_params(axis="x", nbins=6)


def _by_channel(axes: "Axes", errors: Array) -> None:
    reach = float(abs(errors).max())
    _map(axes, errors.reshape(-1, errors.shape[-1]), f"{_ERROR} (white is 0)", cmap="coolwarm", vmin=-reach, vmax=reach)
    axes.set(title="Errors by channel", xlabel="channel", ylabel="position, over all samples")


def _by_pixel(axes: "Axes", errors: Array) -> None:
    _shares(axes, (errors != 0).mean((0, 3)))
    axes.set(title="Wrong values by pixel", xlabel="column", ylabel="row")


def _by_address(axes: "Axes", errors: Array, samples: int, itemsize: int | None) -> None:
    """Show the wrong range of addresses with a margin, so that a short run has visible ends."""
    errors = errors.reshape(samples, -1)
    size, hit = errors.shape[1], np.flatnonzero(errors.any(0))
    margin = max(int(hit[-1] - hit[0]), 32)
    start, stop = max(hit[0] - margin, 0), min(hit[-1] + margin + 1, size)
    shown = errors[:, start:stop]
    unit, noun = (itemsize, "byte") if itemsize else (1, "element")
    _points(axes, np.broadcast_to(np.arange(start, stop) * unit, shown.shape), shown, shown != 0)
    axes.set(title="Errors by address", xlabel=f"{noun} in the buffer of {size * unit}", ylabel=_ERROR)


def _by_bit(axes: "Axes", case: Case, samples: int) -> None:
    flipped = as_bytes(case.expected, samples) ^ as_bytes(case.seen, samples)
    lanes = [flipped[:, lane::_LANES] for lane in range(min(_LANES, flipped.shape[1]))]
    _shares(axes, np.array([[np.mean(lane >> bit & 1) for lane in lanes] for bit in range(8)]))
    axes.set(title="Wrong bits by byte lane", xlabel=f"address modulo {_LANES}", ylabel="bit")


def _by_offset(axes: "Axes", case: Case, samples: int) -> None:
    """Show where the wrong bytes come from. Bytes that were swapped or displaced make a few tall bars."""
    right, seen = as_bytes(case.expected, samples).ravel(), as_bytes(case.seen, samples).ravel()
    is_rare = seen != np.bincount(right).argmax()  # the commonest value matches at any distance
    wrong = np.flatnonzero((right != seen) & is_rare if ((right != seen) & is_rare).any() else right != seen)
    wrong = np.random.default_rng(0).permutation(wrong)[:_MOST_POINTS]
    offsets = np.arange(-_FARTHEST_OFFSET, _FARTHEST_OFFSET + 1)
    axes.bar(offsets, 100 * (right.take(wrong + offsets[:, None], mode="wrap") == seen[wrong]).mean(1), color=_WRONG)
    axes.set(
        title="Wrong bytes that belong nearby", xlabel="distance to an equal right byte", ylabel="% of wrong bytes"
    )
    axes.set_ylim(0, max(axes.get_ylim()[1], 25))


def _by_value(axes: "Axes", case: Case) -> None:
    _points(axes, case.expected, case.seen, case.expected != case.seen)
    axes.set(title="Output against the right output", xlabel="right output", ylabel="device's output")
    axes.legend(loc="upper left", markerscale=2)


def _by_accumulator(curve: "Axes", detail: "Axes | None", case: Case, errors: Array) -> None:
    """Scaling puts all channels on one curve. Errors of 1 are too small to see on it, so they get a finer view."""
    stage = stage_for(case.operator, case.operator.node.target)
    acc, wrong = case.operator._accumulate(case.inputs).reshape(errors.shape), errors != 0
    unrounded = acc * real_scale(stage) + stage.zero_point
    _points(curve, unrounded, case.seen, wrong)
    low, high = stage._bounds
    corners = np.array([unrounded.min(), low, high, unrounded.max()]).clip(unrounded.min(), unrounded.max())
    curve.plot(corners, corners.clip(low, high), "k--", linewidth=0.8, label="qstage")
    curve.set(title="Output against the right accumulator", ylabel="device's output")
    curve.set_xlabel("right accumulator * its channel's scale + zero point")
    curve.legend(loc="upper left", markerscale=2)
    if detail is None:
        return
    if abs(errors).max() > 1:
        _points(detail, acc, errors, wrong)
        for limit in (each for each in (-(2**15), 2**15) if acc.min() < each < acc.max()):
            detail.axvline(limit, color="k", linestyle=":", linewidth=0.8)
        detail.set(
            title="Errors by accumulator", xlabel="right accumulator (dotted: the range of int16)", ylabel=_ERROR
        )
        return
    inside = wrong | ((unrounded > low) & (unrounded < high))
    _points(detail, unrounded[inside] % 1, (case.seen - unrounded)[inside], wrong[inside])
    detail.set(title="Rounding", xlabel="fraction of the unrounded output", ylabel="device minus the unrounded output")


def plot_fault(fault: Fault, samples: int, title: str, path: Path) -> None:
    """Plot the first wrong operator, which is the only one that keeps its `errors` and its `case`."""
    from matplotlib.figure import Figure

    case, errors = fault.case, np.nan_to_num(cast("Array", fault.errors), nan=1, posinf=1, neginf=-1)
    is_image = errors.ndim == 4 and errors.shape[1] * errors.shape[2] > 1
    count = 2 + is_image + 3 * bool(case)
    columns = min(count, 3)
    rows = -(-count // columns)
    figure = Figure(figsize=(5 * columns, 4 * rows + 0.6), layout="constrained")
    panels = (figure.add_subplot(rows, columns, place + 1) for place in range(count))
    _by_channel(next(panels), errors)
    if is_image:
        _by_pixel(next(panels), errors)
    _by_address(next(panels), errors, samples, case.seen.itemsize if case else None)
    if case:
        curve, detail = next(panels), next(panels)
        shows_offsets = not case.operator._acc_dtype or fault.diagnosis.cause == "memory"
        if case.operator._acc_dtype:
            _by_accumulator(curve, None if shows_offsets else detail, case, errors)
        else:
            _by_value(curve, case)
        if shows_offsets:
            _by_offset(detail, case, samples)
        _by_bit(next(panels), case, samples)
    figure.suptitle(textwrap.fill(title, 45 * columns), parse_math=False, fontsize="x-large")
    save_plot(figure, path)
