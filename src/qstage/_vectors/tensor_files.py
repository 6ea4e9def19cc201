"""Reads a tensor's values from a file. The model gives the shape and the type."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from tokenize import TokenError

import numpy as np

from .._base.errors import ValidationError, blaming
from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.inputs import check_values, how_to_quantize
from .tensor_text import TensorText
from .wider_types import are_bytes_of_values, wider_type

_RAW, _DECIMAL, _HEXADECIMAL = (".bin", ".raw"), (".txt", ".csv"), (".memh", ".hex", ".mem")
_TEXT_OF_NUMBERS = re.compile(rb"(?=[^\n]*\d[ ,\r\n])[-+.e\d ,\t\r\n]+\n")
ENDINGS = (".npy", *_RAW, *_DECIMAL, *_HEXADECIMAL)


def _long_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def _has_shape_of(array: Array, tensor: Tensor) -> bool:
    """Tell whether an array is flat, one sample, or a batch along its first axis. Axes of size 1 do not count."""
    axes, wanted = _long_axes(array.shape), _long_axes(tensor.shape)
    is_one_sample = array.ndim == len(tensor.shape) and array.shape[:1] == (1,)
    return len(axes) <= 1 or axes == wanted or (not is_one_sample and axes[1:] in (wanted, (tensor.size,)))


def _map_npy(path: Path) -> Array:
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")  # so a false header allocates nothing
    except (ValueError, EOFError, OverflowError, SyntaxError, TokenError) as error:
        raise ValidationError(f"it is not a .npy file of numbers: {error}") from None
    if extra := path.stat().st_size - mapped.offset - mapped.nbytes:
        raise ValidationError(f"it has {extra:,} more bytes after its array; a .npy file must hold one array")
    return np.asarray(mapped)


def read_npy_numbers(path: Path) -> Array:
    """Read the integers of a .npy file, whatever their shape and type."""
    array = _map_npy(path)
    if array.dtype.kind not in "iu":
        raise ValidationError(f"it has dtype {array.dtype}; it must hold integers")
    return array


def _read_npy(path: Path, tensor: Tensor, any_shape: bool) -> Array:
    array = _map_npy(path)
    if not any_shape and not _has_shape_of(array, tensor.in_file_order):
        advice = ". For channels last, export and diff take --layout nhwc" if _has_shape_of(array, tensor) else ""
        raise ValidationError(f"it has shape {array.shape}; it must be {tensor.in_file_order.shape}, or flat{advice}")
    return check_values("it", array, tensor).astype(tensor.dtype, order="C")


def _two_readings(tensor: Tensor, values: int, other: str, other_samples: int, advice: str) -> ValidationError:
    samples = values // tensor.size
    return ValidationError(
        f"it can be read as {samples} samples of {tensor.dtype}, or as {other_samples} sample(s) of {other}; "
        f"pass --samples {samples} for the first, or {advice}"
    )


def _are_all_subnormal(reals: Array) -> bool:
    with np.errstate(invalid="ignore"):  # any bytes may come, and so a signalling NaN
        return bool(reals.any() and (abs(reals) < np.finfo(reals.dtype).tiny).all())


def _read_raw(path: Path, tensor: Tensor, any_batch: bool) -> Array:
    content = path.read_bytes()
    if content.startswith(np.lib.format.MAGIC_PREFIX):
        raise ValidationError("it is a NumPy file; its name must end in .npy")
    if len(content) % tensor.dtype.itemsize:
        raise ValidationError(f"it has {len(content):,} bytes; {tensor.dtype} {tensor.shape} needs {tensor.nbytes:,}")
    array = np.frombuffer(content, tensor.dtype.newbyteorder("<"))
    if any_batch and array.size > tensor.size and _TEXT_OF_NUMBERS.fullmatch(content):
        raise ValidationError("it is text; its name must end in .txt, or pass --samples if it is a batch of raw values")
    if array.dtype.kind == "f" and _are_all_subnormal(array):
        raise ValidationError(
            f"its values are all too small for {tensor.dtype}, so they are probably integers; convert them"
        )
    if any_batch and (wider := wider_type(content, tensor)):
        is_real = wider.kind == "f" and tensor.scale
        advice = f"quantize it: {how_to_quantize(tensor)}" if is_real else f"convert it to {tensor.dtype}"
        raise _two_readings(tensor, array.size, wider.name, len(content) // (tensor.size * wider.itemsize), advice)
    return array


def _read_text(path: Path) -> str:
    text = path.read_text("utf-8-sig", errors="replace")  # a title's letters do not matter
    if "\0" in text:
        raise ValidationError(
            "it is UTF-16 or binary; a text file must be UTF-8, and a binary file's name must end in .bin"
        )
    return text


def c_array_names(path: Path) -> list[str]:
    return re.findall(r"\s(\w+)\[\d*\]\s*=", _read_text(path))


def _c_array(text: str, name: str) -> str:
    """Extract one array from a C header. Keep its line numbers, and remove the suffix of its floats."""
    found = re.search(rf"{name}\[\d*\]\s*=\s*(\{{[^}}]*\}})", text)
    if not found:
        raise ValidationError(f"it has no array {name}")
    body = re.sub(r"(?<=e[-+]\d\d)f", "", found[1]) if "f" in found[1] else found[1]
    return "\n" * text.count("\n", 0, found.start(1)) + body


def _read(
    path: Path, tensor: Tensor, fits: Callable[[int], bool], any_batch: bool, any_shape: bool, c_array: str | None
) -> Array:
    if c_array:
        return TensorText(_c_array(_read_text(path), c_array), tensor, fits, False, any_batch).values()
    ending = path.suffix.lower()
    if ending not in ENDINGS:
        raise ValidationError(f"its name must end in one of {', '.join(ENDINGS)}")
    if tensor.dtype.kind not in "iuf" or not tensor.size:
        raise ValidationError(f"the tensor is {tensor.type_name} {tensor.shape}; it must hold at least one number")
    if ending == ".npy":
        return _read_npy(path, tensor, any_shape)
    tensor = tensor.in_file_order
    if ending in _RAW:
        return _read_raw(path, tensor, any_batch)
    array = TensorText(_read_text(path), tensor, fits, ending in _HEXADECIMAL, any_batch).values()
    words = array.view(f"u{array.itemsize}") if ending in _HEXADECIMAL else array
    if any_batch and array.size and are_bytes_of_values(words, tensor):
        other = f"{tensor.dtype} written byte by byte"
        raise _two_readings(tensor, array.size, other, array.size // tensor.nbytes, "write one number for each value")
    return array


def read_tensor(
    path: str | os.PathLike[str],
    tensor: Tensor,
    samples: int | None = None,
    *,
    any_shape: bool = False,
    c_array: str | None = None,
) -> Array:
    """Read a file as an array of the tensor's type, and of the shape that the model's file gives it.

    If the tensor's batch is 1, the file may hold any number of samples, unless `samples` gives the number.
    With `any_shape`, the shape of a .npy file is ignored. With `c_array`, the file is a C header with that array.
    """
    path, batched = Path(path).expanduser(), tensor.shape[:1] == (1,)
    if not batched and samples not in (None, 1):
        raise ValidationError(f"{path}: the tensor has shape {tensor.shape}, so the number of samples must be 1")
    needed = tensor.size * (samples if batched and samples else 1)
    any_batch = batched and samples is None

    def fits(count: int) -> bool:
        return count > 0 and count % needed == 0 if any_batch else count == needed

    with blaming(str(path)):
        array = _read(path, tensor, fits, any_batch, any_shape, c_array)
        tensor = tensor.in_file_order
        if not fits(array.size):
            must = f"{needed:,}, or a multiple of that for a batch" if any_batch else f"{needed:,}"
            batch = f"{samples:,} samples of " if needed > tensor.size else ""
            raise ValidationError(
                f"it has {array.size:,} values; for {batch}{tensor.dtype} {tensor.shape} it must have {must}"
            )
    return array.reshape((-1, *tensor.shape[1:]) if batched else tensor.shape)
