"""Plots the errors of one operator."""

from pathlib import Path

import numpy as np

from .._base.values import Array
from .options import save_plot

_MOST_CELLS = 256  # along an axis, so that each is wider than a pixel


def _pooled(errors: Array) -> tuple[Array, list[int]]:
    """Return the largest error of each block, and the block sizes. Resampling would lose a single error."""
    steps = [-(-size // _MOST_CELLS) for size in errors.shape]
    low = high = errors
    for axis, step in enumerate(steps):
        starts = np.arange(0, errors.shape[axis], step)
        low, high = np.minimum.reduceat(low, starts, axis), np.maximum.reduceat(high, starts, axis)
    return np.where(high >= -low, high, low), steps


def plot_errors(errors: Array, title: str, path: Path) -> None:
    """Plot the errors by position and channel. For an image, also plot them by row and column."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    errors = np.nan_to_num(errors, nan=1, posinf=1, neginf=-1)
    views = [(errors.reshape(-1, errors.shape[-1]), "position, over all samples", "channel")]
    if errors.ndim == 4:
        low, high = errors.min((0, 3)), errors.max((0, 3))
        views.append((np.where(high >= -low, high, low), "row", "column"))
    figure = Figure(figsize=(11, 5), layout="constrained")
    panels, reach = figure.subplots(1, len(views), squeeze=False)[0], float(abs(errors).max())
    for axes, (view, down, across) in zip(panels, views, strict=True):
        cells, (tall, wide) = _pooled(view)
        extent = -0.5, cells.shape[1] * wide - 0.5, cells.shape[0] * tall - 0.5, -0.5
        shown = np.ma.masked_equal(cells, 0)  # so that an error of 1 stands out beside one of 100
        image = axes.imshow(shown, "coolwarm", vmin=-reach, vmax=reach, extent=extent, aspect="auto")
        image.set_interpolation("nearest")
        axes.set(xlabel=across, ylabel=down)
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    figure.colorbar(image, ax=panels, label="device minus qstage (the largest error in each cell; white is no error)")
    figure.suptitle(title, parse_math=False)
    save_plot(figure, path)
