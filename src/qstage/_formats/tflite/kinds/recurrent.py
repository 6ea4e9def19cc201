"""The operators that keep state in variable tensors."""

from ..operands import Kind

KINDS: dict[str, Kind] = {}
