"""A device's tensors, and one operator whose output is wrong among them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from .._base.file_format import Format
from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.operator import Operator
from .._runtimes.table import TABLE
from .._vectors.arrangements import Arrangement


class Source(Protocol):
    """Gives a device's tensors. Each array holds `samples` samples of its tensor, or is None if it is missing."""

    samples: int
    stream: bool  # the samples are consecutive frames of one session

    def model_input(self, position: int) -> Array | None: ...
    def output(self, operator: Operator, position: int = 0) -> Array | None: ...
    def layer_input(self, operator: Operator) -> Array | None: ...
    def accumulators(self, operator: Operator) -> Array | None: ...
    def set_aside(self, name: str, operator: Operator) -> None: ...


@runtime_checkable
class Log(Protocol):
    """A source that may say more about an operator than its values."""

    def crcs(self, operator: Operator, position: int) -> list[int]: ...
    def did_not_run(self, operator: Operator) -> bool: ...
    def was_restored(self, operator: Operator) -> bool: ...
    def padding(self, operator: Operator, position: int) -> tuple[Arrangement, Array] | None: ...


def whole_models(file_format: Format) -> list[str]:
    """Name the runtimes that compute more than the layers of such a file."""
    return [name for name, runtime in TABLE.items() if runtime.families_for(file_format)]


class Case(NamedTuple):
    operator: Operator
    inputs: Sequence[Array]
    expected: Array
    seen: Array
    origins: dict[Tensor, Array]  # the dumped tensors that its inputs were computed from,
    unseen: list[Operator]  # through these
    position: int = 0  # which of the operator's results `expected` and `seen` are

    @property
    def result(self) -> Tensor:
        return self.operator.results[self.position]

    def as_dumped(self) -> tuple[Array, Array]:
        """Give `expected` and `seen` in the order of the device's memory."""
        return self.result.to_file_order(self.expected), self.result.to_file_order(self.seen)


def flags(like: str, rounding: str | None) -> str:
    return f"--like {like}" + (f" --rounding {rounding}" if rounding else "")
