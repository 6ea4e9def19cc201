"""Writes the report of `qstage compare`, as text, as JSON or as a plot."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._base.tally import Tally
from .._diagnose.report import wrap
from .._diagnose.two_runtimes import Drift, OperatorDrift, OutputDrift
from .._models.operator import rule_of
from .options import save_plot
from .timing import table


def _names(drift: Drift) -> tuple[str, str]:
    return drift.first.target.like, drift.second.target.like


def _percent(tally: Tally) -> float:
    return 100 * tally.mismatches / max(tally.outputs, 1)


def _share(tally: Tally) -> str:
    """Format the share that differs. Rounding never turns it into none or all."""
    if tally.mismatches in (0, tally.outputs):
        return f"{_percent(tally):.0f}%"
    percent = min(_percent(tally), 99.99)
    return f"{percent:.2f}%" if percent >= 0.01 else "<0.01%"


def _first_difference(drift: Drift, found: OperatorDrift) -> Iterator[str]:
    rules = rule_of(found.first), rule_of(found.second)
    yield f"The first difference is in {found.first}."
    yield from (f"  {name} uses: {rule}" for name, rule in zip(_names(drift), rules, strict=True))
    if rules[0] == rules[1]:
        yield "  The rule is the same, but the runtimes round its floating-point steps or its constants differently."


def _output_sentences(place: int, output: OutputDrift, samples: int) -> list[str]:
    tally, scale = output.tally, output.tensor.scale
    if not tally.mismatches:
        return [f"Output {place} is the same in every sample."]
    largest = f"{tally.max_error:g}" + (f" ({tally.max_error * scale:.3g} as a real value)" if scale else "")
    text = f"Output {place}: {tally.mismatches:,} of {tally.outputs:,} values differ, by up to {largest}."
    if output.holds_scores:
        text += f" The top class changes in {output.top_class_changes} of {samples} sample(s)."
    return wrap(text)


def as_text(drift: Drift, source: str) -> str:
    found = drift.first_difference
    if found is None:
        return f"Every byte of all {len(drift.operators)} operators is the same for these inputs."
    header = ["operator", "kind", "differ alone", "by up to", "differ in the model", "by up to"]
    rows = [
        [each.first.index, each.first.kind]
        + [cell for tally in (each.own, each.accumulated) for cell in (_share(tally), f"{tally.max_error:g}")]
        for each in drift.operators
    ]
    lines = [*_first_difference(drift, found), "", table(header, rows), ""]
    for place, output in enumerate(drift.outputs):
        lines += _output_sentences(place, output, drift.samples)
    if source == "seeded":
        lines.append("These inputs are noise. To learn how the outputs differ on your own data, pass --input.")
    return "\n".join(lines)


def _counts(tally: Tally) -> dict[str, float]:
    return {"values": tally.outputs, "mismatches": tally.mismatches, "max_error": tally.max_error}


def as_json(drift: Drift, source: str) -> dict[str, Any]:
    found = drift.first_difference
    operators = [
        {
            "index": each.first.index,
            "kind": each.first.kind,
            "rules": [rule_of(each.first), rule_of(each.second)],
            "own": _counts(each.own),
            "accumulated": _counts(each.accumulated),
        }
        for each in drift.operators
    ]
    outputs = [
        {
            "name": each.tensor.name,
            **_counts(each.tally),
            "top_class_changes": each.top_class_changes if each.holds_scores else None,
        }
        for each in drift.outputs
    ]
    about = {"format": 1, "runtimes": _names(drift), "input": source, "samples": drift.samples}
    return {**about, "first": found and found.first.index, "operators": operators, "outputs": outputs}


def plot_drift(drift: Drift, path: Path) -> None:
    """Plot the share of values that differ, and the largest difference, against the operator."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(10, 6), layout="constrained")
    shares, sizes = figure.subplots(2, sharex=True)
    indices = [each.first.index for each in drift.operators]
    for axes, measure in (shares, _percent), (sizes, lambda tally: tally.max_error):
        alone = [measure(each.own) for each in drift.operators]
        accumulated = [measure(each.accumulated) for each in drift.operators]
        axes.bar(indices, alone, color="tab:orange", label="the operator alone, on equal inputs")
        axes.plot(indices, accumulated, marker=".", label="in the model, after all earlier differences")
    # One operator changes few values, and a model many, so a linear axis would hide the bars.
    shares.set_yscale("symlog", linthresh=0.01)
    shares.yaxis.set_major_formatter("{x:g}%")
    shares.set(ylabel="values that differ", ylim=(0, 150))
    sizes.set(xlabel="operator", ylabel="largest difference", ylim=(0, None))
    for axis in sizes.xaxis, sizes.yaxis:
        axis.set_major_locator(MaxNLocator("auto", integer=True))
    sizes.legend()
    figure.suptitle(f"{' and '.join(_names(drift))}, on {drift.samples} input(s)")
    save_plot(figure, path)
