"""Tells whether a file that `diff` did not use could hold an operator's output."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

_WIDTHS = (1, 2, 4, 8)  # in bytes, of the types that a device may have dumped
_LARGE, _SLACK = 256, 16  # a file may have a header of a few values, or be cut a little short
_FEWEST_LOGGED = 8  # lines that end in a number. Prose has a few of them
_ARCHIVES = (".npz", ".zip", ".gz", ".xz", ".tar")
_TOKEN = re.compile(rb"[^\s,;=\[\]{}()\"|]+")
_NUMBER = re.compile(rb"(?i)[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?f?|(?:0x|\d+'h)[0-9a-f]+|[0-9a-f]{2}|(?=.*\d)[0-9a-f]+)")


class Stray(NamedTuple):
    name: str  # the path within the dump
    could_be_output: bool


class OutputCounts:
    """The numbers of values that one or more of a model's outputs can come to."""

    def __init__(self, sizes: Sequence[int], samples: int) -> None:
        self._sizes, self._samples = [size for size in sizes if size], samples
        self._totals = {0, *accumulate(sizes)}
        self.fewest = min(self._sizes, default=1)

    def _is_exact(self, count: int) -> bool:
        """Tell whether it is one output, or several consecutive ones joined, for one sample or for all."""
        each = [count // samples for samples in (1, self._samples) if count % samples == 0]
        return any(start + length in self._totals for length in each for start in self._totals)

    def _is_close(self, count: int) -> bool:
        """Tell whether it is any batch of a large output, or nearly one. A small output would fit any file."""
        large = (size for size in self._sizes if size >= _LARGE)
        return any(
            count % size == 0 or min(abs(count - size), abs(count - size * self._samples)) <= _SLACK for size in large
        )

    def is_one(self, count: int) -> bool:
        """Tell whether it is the count of one output, for one sample or for all."""
        return count in self._sizes or (count % self._samples == 0 and count // self._samples in self._sizes)

    def fit(self, count: int) -> bool:
        """Tell whether this many bytes or numbers could be outputs, at any width of a value."""
        counts = [count // width for width in _WIDTHS if count and count % width == 0]
        return any(self._is_exact(each) or self._is_close(each) for each in counts)


def visible_files(folder: Path) -> Iterator[Path]:
    """Yield every file below the folder that is not hidden. A folder that cannot be listed is an error."""

    def refuse(error: OSError) -> None:
        raise error

    visited = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if os.path.realpath(parent) in visited:  # a link back up
            folders.clear()
            continue
        visited.add(os.path.realpath(parent))
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith((".", "~$")))


def _text_could_hold(content: bytes, counts: OutputCounts) -> bool:
    """Count the numbers on lines that are mostly numbers. Prose has no such lines."""
    numbers = digits = lines = logged = 0
    has_labels = False
    for line in content.splitlines():
        tokens = _TOKEN.findall(line)
        found = [token for token in tokens if _NUMBER.fullmatch(token)]
        logged += bool(found) and found[-1] is tokens[-1]
        if found and 2 * len(found) >= len(tokens):
            numbers += len(found)
            digits += sum(map(len, found))
            lines += 1
            has_labels |= len(found) < len(tokens)
        elif numbers and tokens:
            has_labels = True
    if logged > lines and logged >= max(counts.fewest, _FEWEST_LOGGED):
        return True
    if has_labels:  # a log may hold any number of tensors, so its count is only an upper bound
        return max(numbers, digits // 2) >= counts.fewest
    return any(map(counts.fit, (numbers, numbers - lines, digits // 2)))


def is_text(content: bytes) -> bool:
    """Tell whether bytes are printable. A buffer that is full of one printable byte is not a text."""
    text = content.decode("utf-8-sig", "surrogateescape")
    return text.translate(dict.fromkeys(b"\t\r\n\x1b")).isprintable() and bool(content.strip(content[:1]))


def could_hold(path: Path, counts: OutputCounts) -> bool:
    """Tell whether a file has the size of, or the text for, one of these numbers of values."""
    if not path.is_file() or path.suffix.lower() in _ARCHIVES:  # what cannot be looked into may be anything
        return True
    content = path.read_bytes()
    if content.startswith(np.lib.format.MAGIC_PREFIX):
        content = content[content.find(b"\n") + 1 :]
    elif content.startswith((b"\xff\xfe", b"\xfe\xff")) and _text_could_hold(content[2:].replace(b"\0", b""), counts):
        return True
    elif is_text(content):
        return _text_could_hold(content, counts)
    return counts.fit(len(content))
