"""Turns the words of a block into numbers, in each way that their spelling allows."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from .._base.values import Array
from .block_tables import Table

_CHUNK = re.compile(r"(?s).{1,262144}\S*")  # so that few words are alive at once
_LETTER = re.compile(r"[a-fA-FxX]")
_WIDEST_WORD = 16  # bytes. A longer one is a string of bytes
_OCTAL_BYTES = {3: "u1", 6: "<u2"}  # by the digits of a word, as od writes them


class Form(NamedTuple):
    """One way to read a block or a file."""

    name: str  # it continues "read as"
    numbers: Array
    are_bytes: bool = False  # they are memory, and not one number for each value
    spare: int = 0  # this many bytes at the end may only fill the last word
    base: int = 10


def _compact(numbers: Array) -> Array:
    for dtype in (np.int8, np.int16, np.int32) if numbers.size else ():
        if np.iinfo(dtype).min <= numbers.min() and numbers.max() <= np.iinfo(dtype).max:
            narrow = numbers.astype(dtype)
            return narrow if np.array_equal(narrow, numbers) else numbers
    return numbers


def _parsed(text: str, convert: Callable[[str], float]) -> Array:
    parts = (_compact(np.fromiter(map(convert, chunk[0].split()), np.float64)) for chunk in _CHUNK.finditer(text))
    return np.concatenate([np.zeros(0, np.int8), *parts])


def _c_number(word: str) -> float:
    if "x" in word or "X" in word:
        return int(word, 16)
    return float(word.removesuffix("f") if "." in word else word)


def _packed(table: Table) -> Iterator[Form]:
    width, text = table.word_bytes, table.text.lower().replace("0x", "")
    if table.is_regular and width > _WIDEST_WORD:
        yield Form("a string of bytes", np.frombuffer(bytes.fromhex(text), np.uint8), True, base=16)
        return
    if width > _WIDEST_WORD:
        return
    filled = ("".join(word.zfill(2 * width) for word in chunk[0].split()) for chunk in _CHUNK.finditer(text))
    words = np.frombuffer(b"".join(map(bytes.fromhex, filled)), np.uint8).reshape(-1, width)
    yield Form(
        f"words of {width} bytes with the lowest byte first in memory", words[:, ::-1].ravel(), True, width - 1, 16
    )
    written = np.frombuffer(bytes.fromhex(text), np.uint8) if table.is_regular else words.ravel()
    yield Form(f"words of {width} bytes in the order of their digits", written, True, width - 1, 16)


def _each_form(table: Table) -> Iterator[Form]:
    text, has_letters = table.text, bool(_LETTER.search(table.text))
    is_partly_0x = table.has_0x and text.count("x") + text.count("X") < table.counts.sum()
    if table.has_sign or is_partly_0x:
        yield Form("decimal numbers", _parsed(text, _c_number if has_letters else float))
        return
    if not has_letters and table.digits <= 20:
        yield Form("decimal numbers", _parsed(text, float))
    if table.digits <= 8 and (has_letters or table.digits <= 2 or table.word_bytes > 1):
        yield Form("hexadecimal numbers", _parsed(text, partial(int, base=16)), base=16)
    if table.is_regular and table.digits in _OCTAL_BYTES and not has_letters and "8" not in text and "9" not in text:
        words = _parsed(text, partial(int, base=8))
        if words.max() <= np.iinfo(dtype := _OCTAL_BYTES[table.digits]).max:
            yield Form("octal words", words.astype(dtype).view(np.uint8), True, words.astype(dtype).itemsize - 1, 8)
    elif table.word_bytes > 1:
        yield from _packed(table)


def forms_of(table: Table) -> list[Form]:
    forms = []
    try:
        for form in _each_form(table):
            forms.append(form)
    except (ValueError, OverflowError):  # the forms found so far are still valid
        table.problem = "" if forms else "its words are not all decimal, and not all hexadecimal"
    return forms
