"""What a model is loaded for."""

from typing import NamedTuple, cast

import numpy as np

from ..._base.errors import ValidationError
from ..._base.values import LIMITS
from ..._runtimes.scales import activation_clamp
from ..._runtimes.table import TABLE
from ..._stage.multipliers import split_scales
from ..._stage.stages import FixedPointScale
from ..graph import Node, NotComputedError, Tensor


class Target(NamedTuple):
    like: str
    rounding: str | None  # of the layers alone
    backend: str

    @property
    def family(self) -> str:
        """The name without its version."""
        return self.like.partition("@")[0]

    def bounds(self, node: Node, output: Tensor) -> tuple[int, int]:
        """The fused activation's."""
        if node.activation is None:
            return LIMITS[output.dtype]
        output.check_quantized()
        clamp = activation_clamp(
            TABLE[self.like], node.activation, output.scales, output.zero_point, LIMITS[output.dtype]
        )
        return cast("tuple[int, int]", clamp)


def multiplier_of(scale: float) -> tuple[int, int]:
    """Splits an operator's combined scale into a multiplier and a right shift."""
    try:
        multiplier, shift = split_scales("scale", np.array(scale))
    except ValidationError:
        raise NotComputedError(f"its combined scale is {scale:.9g}; it must be under 2^30") from None
    return int(multiplier), int(shift)


def double_stage(scale: float, output: Tensor, clamp: tuple[int, int] | None = None) -> FixedPointScale:
    multiplier, shift = multiplier_of(scale)
    return FixedPointScale(
        multiplier=multiplier, right_shift=shift, zero_point=output.zero_point, dtype=output.dtype, clamp=clamp
    )


def check_same_type(output: Tensor, *inputs: Tensor) -> None:
    for tensor in inputs:
        if tensor.type_name != output.type_name:
            raise NotComputedError(f"it goes from {tensor.type_name} to {output.type_name}")


def constant_integers(name: str, tensor: Tensor, most: int) -> list[int]:
    """Such as axes or sizes, flat."""
    if tensor.type_name not in ("int32", "int64") or tensor.size > most:
        raise ValidationError(f"its {name} are {tensor.type_name} {tensor.shape}; they must be at most {most} integers")
    return list(tensor.values.ravel().tolist())


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValidationError(f"it names axis {axis}, of {rank}")
    return axis % rank
