"""Turns a block's numbers into the values of a tensor, in each way that gives the tensor's size."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import ValidationError
from .._base.values import Array
from .arrangements import padded_sizes
from .block_numbers import Form
from .blocks import Block
from .dump_files import TensorFile
from .namings import Slot

_WIDTHS = (1, 2, 4, 8)  # in bytes, of the types that a device may have dumped
_LARGEST_USUAL_SUM = 2**26  # four int8 values that are read as one int32 are nearly always larger


class Decoding(NamedTuple):
    name: str  # it continues "read as"
    values: Array  # flat. There are more than the tensor has if its channels are padded
    are_accumulators: bool = False
    widened_to: str = ""
    base: int = 10


def _narrowed(numbers: Array, dtype: np.dtype[Any]) -> Array | None:
    """Convert numbers to a type if all fit it. Negative values may be written as unsigned ones of any width."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return numbers.astype(dtype)
    if numbers.dtype.kind == "f" and not (np.isfinite(numbers) & (numbers == np.floor(numbers))).all():
        return None
    limits, low, high = np.iinfo(dtype), int(numbers.min()), int(numbers.max())
    if limits.min <= low and high <= limits.max:
        return numbers.astype(dtype, copy=False)
    for width in (each for each in _WIDTHS if each >= dtype.itemsize and dtype.kind == "i"):
        if low >= 0 and high < 256**width:
            signed = numbers.astype(f"u{width}").view(f"i{width}")
            return signed.astype(dtype) if limits.min <= signed.min() and signed.max() <= limits.max else None
    return None


def _as_values(form: Form, numbers: Array, slot: Slot, samples: int, widened_to: str) -> Iterator[Decoding]:
    assert slot.tensor
    name = f"{form.name}, {widened_to} each" if widened_to else form.name
    is_padded = numbers.size != samples * slot.tensor.size
    if (values := _narrowed(numbers, slot.tensor.dtype)) is not None:
        yield Decoding(f"{name} with padded channels" if is_padded else name, values, False, widened_to, form.base)
    elif slot.is_result and slot.operator and (dtype := slot.operator._acc_dtype) and not is_padded:
        sums = _narrowed(numbers, np.dtype(dtype))
        if sums is not None and widened_to in ("", dtype):
            usual = np.median(abs(sums.astype(np.float64)))
            if 256**slot.tensor.dtype.itemsize <= usual < _LARGEST_USUAL_SUM * slot.tensor.dtype.itemsize**14:
                yield Decoding(f"{name} that are accumulators", sums, True, base=form.base)


def _of_size(form: Form, slot: Slot, samples: int, size: int) -> Iterator[Decoding]:
    assert slot.tensor
    numbers, dtype = form.numbers, slot.tensor.dtype
    count = samples * size
    if not form.are_bytes and numbers.size == count and not (dtype.kind == "f" and form.base == 16):
        yield from _as_values(form, numbers, slot, samples, "")
    for width in _WIDTHS if dtype.kind != "f" else [dtype.itemsize]:
        if width < dtype.itemsize or not 0 <= numbers.size - count * width <= form.spare:
            continue
        content = numbers if form.are_bytes else _narrowed(numbers, np.dtype(np.int8)) if width > 1 else None
        if content is not None:
            stored = dtype if width == dtype.itemsize else np.dtype(f"i{width}")
            words = np.frombuffer(content[: count * width].tobytes(), stored.newbyteorder("<"))
            yield from _as_values(form, words, slot, samples, "" if stored == dtype else stored.name)


def _of_form(form: Form, slot: Slot, samples: int) -> list[Decoding]:
    """Take the channels as padded only if the numbers do not fit otherwise."""
    assert slot.tensor
    sizes = [slot.tensor.size, *(padded_sizes(slot.tensor) if slot.is_result else [])]
    return next(filter(None, (list(_of_size(form, slot, samples, size)) for size in sizes)), [])


def decodings(block: Block, slot: Slot, samples: int) -> list[Decoding]:
    """List the different values that a block may stand for in this slot, in the order in which operators take them."""
    if not (tensor := slot.tensor):
        return []
    return [
        each._replace(values=tensor.from_file_order(each.values).ravel())
        if each.values.size == samples * tensor.size
        else each
        for each in _as_dumped(block, slot, samples)
    ]


def _as_dumped(block: Block, slot: Slot, samples: int) -> list[Decoding]:
    assert slot.tensor
    if isinstance(block, TensorFile) and block.parsed is None and block.path.suffix.lower() != ".dat":
        try:
            values = block.plain(slot.tensor, samples, slot.operator is None).ravel()
            stored = (
                block.forms[0].numbers.dtype
                if block.path.suffix.lower() == ".npy" and values.dtype.kind != "f"
                else values.dtype
            )
            return [
                Decoding("a tensor file", values, widened_to=stored.name if stored.itemsize > values.itemsize else "")
            ]
        except ValidationError as error:
            block.refusal = block.refusal or str(error)
            if block.length == samples * (slot.tensor.nbytes if slot.operator else slot.tensor.size) and (
                slot.operator is None or block.path.suffix.lower() != ".npy"
            ):
                return []  # its size is right, so it was refused for its content or its shape
    found: list[Decoding] = []
    for each in (each for form in block.forms for each in _of_form(form, slot, samples)):
        if not any(np.array_equal(each.values, other.values) for other in found):
            found.append(each)
    return found


def samples_in(block: Block, slot: Slot) -> int | None:
    """Count the samples of a block whose size is not known otherwise."""
    assert slot.tensor
    widths: tuple[int, ...] = _WIDTHS
    if isinstance(block, TensorFile) and block.parsed is None:
        try:
            return block.plain(slot.tensor, None, slot.operator is None).size // slot.tensor.size
        except ValidationError as error:
            block.refusal = block.refusal or str(error)
            widths = _WIDTHS if block.path.suffix.lower() == ".dat" else _WIDTHS[:0:-1]
    for length in block.lengths:
        for width in widths:
            samples, rest = divmod(length, slot.tensor.size * width)
            if samples and rest < _WIDTHS[-1] and decodings(block, slot, samples):
                return samples
    return None


def why_not(block: Block, slot: Slot, samples: int) -> str:
    """Say why a block has no decoding."""
    if problem := block.problem or next((table.problem for table in block.tables[:1]), ""):
        return problem
    if not slot.tensor:
        return f"qstage has nothing to compare {slot} with"
    needed = samples * slot.tensor.size
    if needed in block.lengths:
        return f"its values do not fit {slot}, which is {slot.tensor.dtype}"
    return f"it has {block.length:,} values, but {slot} has {needed:,} in {samples} sample(s)"
