"""Times several functions in turns, and formats tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median
from timeit import Timer


def interleave(runs: Mapping[str, Callable[[], object]], rounds: int = 15, turn: float = 0.004) -> dict[str, float]:
    """Returns the median seconds per call of each function.

    The functions take turns of about `turn` seconds, so a change in the machine's speed affects all of them equally.
    """
    timers = {name: Timer(run) for name, run in runs.items()}
    calls = {name: int(turn / max(min(timer.repeat(3, 1)), 1e-7)) + 1 for name, timer in timers.items()}
    samples = [{name: timer.timeit(calls[name]) / calls[name] for name, timer in timers.items()} for _ in range(rounds)]
    return {name: median(sample[name] for sample in samples) for name in runs}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Formats the rows as a Markdown table with aligned columns."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.rjust, row, widths))} |" for row in cells)
