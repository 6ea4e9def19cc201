"""Tells a device how to compute a node: which kind of kernel it needs, and with which integers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from .._base.values import Array
from .._layers.geometry import Extent
from .._program.steps import CStep, Step
from .._stage.stages import FixedPointScale
from .bound import BoundNode
from .registry import arithmetic_of


class Kernel(NamedTuple):
    """Its name and its parameters are a stored format, which docs/export.md lists."""

    name: str
    parameters: dict[str, Any]
    table: Array | None = None


Describer = TypeVar("Describer", bound=Callable[..., Kernel | None])
_DESCRIBERS: dict[Callable[..., Any], Callable[..., Kernel | None]] = {}


def describes(*specifications: Callable[..., Any]) -> Callable[[Describer], Describer]:
    """Register a function that gives the kernel of these specifications, or None. It must share their derivations."""

    def register(describer: Describer) -> Describer:
        _DESCRIBERS.update(dict.fromkeys(specifications, describer))
        return describer

    return register


def factor_parameters(role: str, multiplier: Any, right_shift: Any) -> dict[str, int]:
    return {f"{role}_multiplier": int(multiplier), f"{role}_right_shift": int(right_shift)}


def stage_parameters(stage: FixedPointScale) -> dict[str, Any]:
    """Describe a stage that has one multiplier for all channels."""
    factor = factor_parameters("output", stage.multiplier, stage.right_shift)
    return {"rounding": stage.rounding, **factor, "output_zero_point": stage.zero_point, "clamp": list(stage._bounds)}


def pair_parameters(node: BoundNode[Any]) -> dict[str, int]:
    a, b = node.inputs
    return {"a_zero_point": a.zero_point, "b_zero_point": b.zero_point}


def window_parameters(extents: Sequence[Extent]) -> dict[str, Any]:
    sizes = {name: [getattr(extent, name) for extent in extents] for name in ("kernel", "stride", "dilation")}
    return sizes | {"padding": [[extent.before, extent.after] for extent in extents]}


def _strided_copy(node: BoundNode[Any], step: CStep) -> dict[str, Any]:
    """Describe a copy step in values, with its outermost axis first."""
    copy = step.parameters
    axes = [copy.axes[axis] for axis in reversed(range(copy.rank)) if copy.axes[axis].size != 1]
    return {
        "input": node.inputs.index(step.inputs[0]),
        "output": node.outputs.index(step.output),
        "input_start": getattr(copy, "from") // copy.size,
        "output_start": copy.to // copy.size,
        "lengths": [axis.size for axis in axes],
        "input_steps": [axis.acc_step for axis in axes],
        "output_steps": [axis.out_step for axis in axes],
    }


def _table(node: BoundNode[Any], step: CStep) -> Kernel | None:
    if step.fields["index_size"] != 1 or "tail_entries" in step.fields:
        return None
    return Kernel("table", {"table_input": node.inputs.index(step.inputs[0])}, step.fields["entries"])


def _kernel_of_steps(node: BoundNode[Any], steps: Sequence[Step]) -> Kernel | None:
    """Describe any node that qstage itself computes with one table of 256 entries, or with a fill and copies."""
    own = {*node.inputs, *node.outputs}
    plain = [step for step in steps if isinstance(step, CStep) and own.issuperset([*step.inputs, step.output])]
    if len(plain) < len(steps):
        return None
    names = [step.name for step in plain]
    if names == ["table"]:
        return _table(node, plain[0])
    starts_with_integer_fill = names[:1] == ["fill"] and node.output.dtype.kind != "f"
    fill = {"fill": plain.pop(0).fields["value"].item()} if starts_with_integer_fill else {}
    if all(step.name == "copy" for step in plain):
        return Kernel("copy", fill | {"copies": [_strided_copy(node, step) for step in plain]})
    return None


def kernel_of(node: BoundNode[Any], steps: Sequence[Step]) -> Kernel | None:
    """Give the kernel of a node that these steps compute, or None if its arithmetic describes none."""
    describer = _DESCRIBERS.get(arithmetic_of(node).specification)
    return describer(node) if describer else _kernel_of_steps(node, steps)
