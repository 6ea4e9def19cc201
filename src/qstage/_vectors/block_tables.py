"""Tells a block's values from its columns of addresses or times, and puts its lines in the order of their addresses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat

import numpy as np

from .._base.values import Array
from .log_lines import Allowance

_MOST_COLUMNS = 3
_SAMPLED_LINES, _SAMPLED_TEXT = 64, 2**14
_FEWEST_RISING = 6  # fewer values rise by chance
_FIRST_WORD = re.compile(r"(?m)^(?:([^\s*]+) *)?")
# What is certainly an address, and then the last number of any prefix, which may be a time instead.
_CERTAIN = [
    re.compile(rf"(?im)^(?:{each})?.*") for each in (r"@(\w+)", r".*?\b0x([0-9a-f]+)", r".*\w\[ *(\d+)\] *[=:]")
]
_LAST_NUMBER = re.compile(r"(?im)^(?:.*\b([0-9a-f]{1,16})\b)?.*")


def line_ends(text: str) -> Array:
    return np.flatnonzero(np.frombuffer(f"{text}\n".encode("ascii", "replace"), np.uint8) == ord("\n"))


@dataclass(eq=False)
class Table:
    text: str  # the values, with spaces and line ends between them
    mark: str  # the last character before the values of a line, which tells one tool's dump from another's
    problem: str = ""

    @cached_property
    def _measures(self) -> tuple[Array, int, int, int]:
        is_word = np.frombuffer(f" {self.text} ".encode("ascii", "replace"), np.uint8) > ord("*")
        starts = np.flatnonzero(is_word[1:] > is_word[:-1]).astype(np.int32)
        widths = np.flatnonzero(is_word[1:] < is_word[:-1]).astype(np.int32) - starts
        counts = np.diff(np.searchsorted(starts, line_ends(self.text).astype(np.int32)), prepend=0).astype(np.int32)
        widest = int(widths.max(initial=0))
        return counts, widest, int(widths[:-1].min(initial=widest)), int(widths.sum())

    @property
    def counts(self) -> Array:
        """The number of words on each line."""
        return self._measures[0]

    @cached_property
    def has_0x(self) -> bool:
        return "x" in self.text or "X" in self.text

    @cached_property
    def has_sign(self) -> bool:
        return any(each in self.text for each in "-+.nN")

    @property
    def digits(self) -> int:
        """The number of digits of the widest word."""
        return self._measures[1] - 2 * self.has_0x

    @property
    def is_regular(self) -> bool:
        """Tell whether all words have the same width. The last may be shorter."""
        return self._measures[1] == self._measures[2]

    @cached_property
    def word_bytes(self) -> int:
        """The bytes that each word packs if it is hexadecimal, or else 1."""
        if self.has_sign or self.digits % 2 or not (self.is_regular or self.has_0x):
            return 1
        is_one_number = self.counts.sum() == 1 and self.text.strip().isdecimal()
        return 1 if is_one_number else max(self.digits // 2, 1)

    @cached_property
    def lengths(self) -> list[int]:
        """The number of bytes if the words pack several, and the number of words."""
        words = int(self.counts.sum())
        if self.word_bytes == 1:
            return [words]
        return [words * self.word_bytes if self.has_0x else self._measures[3] // 2, words]


def _numbers(words: list[str], base: int) -> Array | None:
    try:
        return np.fromiter(map(int, words, repeat(base)), np.int64)
    except (ValueError, OverflowError):
        return None


def _spans(table: Table, counts: Array) -> Iterator[Array]:
    """Yield how far the address may move over each line: in bytes, in values of some width, or in rows."""
    for step in dict.fromkeys([table.word_bytes, 1, 2, 4, 8]):
        yield counts.astype(np.int64) * step
    yield np.ones_like(counts)


def _in_order(table: Table, addresses: list[str]) -> Table | None:
    """Sort the lines, if their addresses leave no gap and do not overlap. A line with no address continues the last."""
    firsts = np.flatnonzero([True, *map(bool, addresses[1:])])
    words, counts = [addresses[line] or "0" for line in firsts], np.add.reduceat(table.counts, firsts)
    for starts in (each for base in (16, 10, 8) if (each := _numbers(words, base)) is not None):
        order = np.argsort(starts, kind="stable")
        for spans in _spans(table, counts):
            if ((np.diff(starts) == spans[:-1]) | (starts[1:] == starts[0])).all() and np.ptp(starts):
                return table  # it may start again, for another sample or row
            if (np.diff(starts[order]) == spans[order][:-1]).all():
                borders = np.append(0, line_ends(table.text) + 1)[np.append(firsts, len(addresses))]
                parts = (table.text[borders[each] : borders[each + 1] - 1] for each in order)
                return replace(table, text="\n".join(parts))
    return None


def _with_stars(table: Table, addresses: list[str], allowance: Allowance) -> Iterator[Table]:
    """Write out each line of *, which repeats the line before it up to the next address."""
    lines = table.text.split("\n")
    kept = [place for place, line in enumerate(lines) if line != "*"]
    is_repeated = np.diff(kept) > 1
    for base in (16, 10, 8) if len(kept) > 1 and lines[-1] != "*" else ():
        if (starts := _numbers([addresses[place] for place in kept], base)) is None:
            continue
        for spans in _spans(table, table.counts[kept][:-1]):
            times = -(-np.diff(starts) // np.maximum(spans, 1))  # the last word may be only partly used
            if (
                (times >= 1).all()
                and (times[~is_repeated] == 1).all()
                and (np.diff(starts) == times * spans)[:-1].all()
            ):
                parts = [
                    allowance.repeat(f"{lines[at]} ", int(n) - 1) + lines[at]
                    for at, n in zip(kept, [*times, 1], strict=True)
                ]
                yield replace(table, text="\n".join(parts))
                break


def _addressed(table: Table, addresses: list[str], are_certain: bool, allowance: Allowance) -> list[Table]:
    if "*" in table.text:
        problem = "a line of * stands for repeated lines, but no addresses say how many; dump it with -v"
        return list(_with_stars(table, addresses, allowance)) or [replace(table, problem=problem)]
    if ordered := _in_order(table, addresses):
        return [ordered]
    return [replace(table, problem="its addresses leave a gap, or overlap") if are_certain else table]


def _prefix_addresses(prefixes: str) -> tuple[list[str], bool]:
    """Find each line's address, and tell whether they are certainly addresses. The list is empty if there are none."""
    for pattern, hint in zip(_CERTAIN, ["@", "0x", "["], strict=True):
        if hint in prefixes and len(set(found := pattern.findall(prefixes))) > 1 and (hint == "@" or all(found)):
            return found, True
    return (_LAST_NUMBER.findall(prefixes) if prefixes.strip() else []), False


def _first_column_may_be_other(table: Table) -> tuple[bool, bool]:
    """Tell whether the first column looks like times or addresses, and whether it could be addresses in any order."""
    rows = [line.split() for line in table.text[:_SAMPLED_TEXT].split("\n")[:_SAMPLED_LINES] if line.strip("*")]
    firsts, others = [row[0] for row in rows], [word for row in rows for word in row[1:]]
    if not others or any(word[0] == "-" for word in firsts):
        return False, False
    is_wide = min(map(len, firsts)) > max(3, *map(len, others))
    keys = [(len(word), word.lower()) for word in firsts]
    rises = len(keys) >= _FEWEST_RISING and keys == sorted(keys) and (keys[0] != keys[-1] or keys[0][0] > 3)
    return is_wide or rises, len(set(keys)) == len(keys) > 1


def tables_of(prefixes: str, values: str, allowance: Allowance) -> list[Table]:
    """List the ways to read a block. Those that leave out more columns come first."""
    table = Table(values, prefixes[:_SAMPLED_TEXT].partition("\n")[0][-1:].strip("0123456789"))
    if len(table.counts) == 1 and table.counts[0] == 1:
        return [table]
    addresses, are_certain = _prefix_addresses(prefixes)
    if addresses and len(table.counts) > 1:
        tables = _addressed(table, addresses, are_certain, allowance)
    else:
        tables = _addressed(table, [""] * len(table.counts), False, allowance) if "*" in values else [table]
    for _ in range(_MOST_COLUMNS):
        is_other, is_distinct = _first_column_may_be_other(table)
        if not is_other and not is_distinct:
            break
        column, table = _FIRST_WORD.findall(table.text), replace(table, text=_FIRST_WORD.sub("", table.text))
        found = _addressed(table, column, not is_other, allowance)
        if is_other or not found[0].problem:
            tables[:0] = found
        else:
            break
    return tables
