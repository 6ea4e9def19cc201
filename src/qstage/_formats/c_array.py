"""Finds a model's bytes in a C array, as `xxd -i` writes it."""

import re
from collections.abc import Callable, Iterator

from .._base.errors import ValidationError

ENDINGS = (".c", ".cc", ".cpp", ".h")

_COMMENT = re.compile(r"//.*|/\*[\s\S]*?(?:\*/|\Z)")
_ARRAY = re.compile(r"(?<!\w)(\w+)\s*\[[^\[\]=;]{0,200}\][^=;{\[]{0,200}=\s*\{([^{}]*)\}")
_ELEMENT = re.compile(r"[^\s,]+")
_INTEGER = re.compile(r"([-+]?)(?:0[xX]([0-9a-fA-F]+)|(0[0-7]*)|([1-9][0-9]{0,9}))[uU]?")
_HEADER_BYTES = 8


def _bytes_of(elements: str) -> Iterator[int]:
    known: dict[str, int] = {}  # an array has millions of elements, but few spellings
    for match in _ELEMENT.finditer(elements):
        if (element := match[0]) not in known:
            known[element] = _byte(element)
        yield known[element]


def _byte(element: str) -> int:
    if match := _INTEGER.fullmatch(element):
        sign, hexadecimal, octal, decimal = match.groups()
        value = int(hexadecimal, 16) if hexadecimal else int(octal, 8) if octal else int(decimal)
        value = -value if sign == "-" else value
        if -128 <= value <= 255:
            return value % 256
    raise ValidationError(f"its array has the element {element[:40]!r}; each must be a byte, such as 0x1c")


def _starts_as_model(elements: str, is_model: Callable[[bytes], bool]) -> bool:
    try:
        return is_model(bytes(byte for _, byte in zip(range(_HEADER_BYTES), _bytes_of(elements), strict=False)))
    except ValidationError:
        return False


def model_in_c(text: str, is_model: Callable[[bytes], bool]) -> bytes:
    """Give the bytes of the one array whose first bytes satisfy `is_model`."""
    arrays = _ARRAY.finditer(_COMMENT.sub(" ", text))
    models = [array for array in arrays if _starts_as_model(array[2], is_model)]
    if not models:
        raise ValidationError(
            "it defines no array that holds a .tflite model; if it only declares one, give the file that defines it"
        )
    if len(models) > 1:
        names = ", ".join(array[1][:40] for array in models[:8])
        raise ValidationError(f"it holds {len(models)} models ({names}); it must hold one")
    return bytes(_bytes_of(models[0][2]))
