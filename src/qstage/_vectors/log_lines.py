"""Splits each line of a text into a prefix and its values.

There is one rule for every tool and logger: the values are the numbers at the end of the line, and all that stands
before them is the prefix. First, what a tool adds after its values is removed, and what it abbreviates is written out.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from .._base.errors import ValidationError

MOST_TEXT_BYTES = 2**28  # of one file, and again of the text that its repeats stand for
OPERATOR_WORDS = "operator|op|layer|node"

_BETWEEN = r"\s,;\[\]{}()\"\0"  # these separate values
_MARKS = ":=>|"  # these end a prefix
_END = rf"(?![^{_BETWEEN}])"
_NUMBER = (
    rf"[-+]?(?:\d+(?:\.\d*)?(?:e[-+]?\d+)?f?|nan|inf)|0x[0-9a-f]+|(?![a-f]{{3}}{_END})[0-9a-f]+"  # not "add" or "acc"
    r"|\*"  # od and hexdump write this for repeated lines
)
_END_OF_PREFIX = (
    rf"(?<![^{_BETWEEN}{_MARKS}])(?:(?:{OPERATOR_WORDS}|tensor) +\d+\b|(?!(?:{_NUMBER}){_END})[^{_BETWEEN}{_MARKS}]+)"
    r"|:(?<=\d:\d\d:)\d\d(?:[.,]\d+)?(?=[ \t\]])"  # the seconds of a time of day
    rf"|[{_MARKS}]"
    r"|[\])](?=[ \t]+[-+\w*])"  # a closing bracket that a value follows
    r"|^\[ *[\d.]+\](?= +[\[{])"  # a time in brackets, before a list
)
_PREFIX = re.compile(rf"(?im)^(.*(?:{_END_OF_PREFIX})|).*\n")
# In a reversed line, the plain numbers at its end, except the first two. They cannot change where its prefix ends.
_REVERSED_VALUE = r"(?:,?(?:\d+-?|[0-9a-f]{2}(?:x0)?) +)"
_LATER_VALUES = re.compile(rf"(?m)^ *{_REVERSED_VALUE}{{1,4096}}(?={_REVERSED_VALUE}{{2}})")
_SEPARATORS = str.maketrans(dict.fromkeys(',;[]{}()"\0\t\v\f\N{NO-BREAK SPACE}', " "))
_NOT_SHAPE = re.compile(r"(?i)\b(?:0x[0-9a-f]+|[0-9a-f]{2,16})\b|@\w*|\d+|[ \t+.]+")
_CHUNK = re.compile(r"(?s).{1,262144}[^\n]*\n?")  # whole lines, so that few of them are alive at once

# Each is (a text that must occur, what to find, what to write in its place). None changes the number of lines.
_DECORATIONS = [
    (hint, re.compile(pattern), plain)
    for hint, pattern, plain in [
        ("\N{MINUS SIGN}", "\N{MINUS SIGN}", "-"),
        ("/*", r"(?m)(?<=[\d,{])[ \t]*/\*.{0,200}?\*/", " "),
        ("//", r"(?m)(?<=[\da-fA-F,{])[ \t]{0,80}//.*|^// 0x\w+$", ""),
        ("dtype=", r"(?:shape=\([\d, ]{0,80}\),\s)?dtype=[\w.]+\)", lambda found: "\n" * found[0].count("\n")),
        ("'", r"(?i)(?:\b\d{1,4}|\B)'s?h(?=[0-9a-f]+\b(?!'))", "0x"),
        ("'", r"(?<=\d) '(?:\\\d{3}|\\?.)'", ""),  # a debugger shows a byte as a character too
        ("(", r"(?m)\((?<=[,;\t]\()(\d+)\)(?=[,;\t]|$)", r"-\1"),  # a spreadsheet's cell (3) is -3
        ("] = ", r", \[\d+\] = ", ", "),
        ("@", r"(?m)^(@[0-9a-fA-F]+)[ \t]*(\n+)", r"\2\1 "),
    ]
]
# Bytes may be joined as in 80:f7:04. Only a long run tells them from a time, a date or a MAC address.
_LONG_JOINED_BYTES = re.compile(r"(?i)([:-])[0-9a-f]{2}(?:\1[0-9a-f]{2}){6}")
_JOINED_BYTES = re.compile(r"(?im)(?<!\S)[0-9a-f]{2}(?:[:-][0-9a-f]{2})+[:-]?(?= *$)")
_NEXT_KEY = re.compile(r""",(?<=\],)(?= ?["'][^"'\n]{1,400}["']:)""")  # after a list, in JSON or a dict
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_MAY_HAVE_CHARACTERS = re.compile(r"(?im)[0-9a-f]{2}(?: {8}| *\|| +>|  +[^-\s\d]|  \S{8})")
_GAP = re.compile(r"(?i)(?<=[0-9a-f]{2})(?: {2,}| (?=\|)|(?<= ..)(?=\|.))(?=\S)")
_AS_CHARACTER = bytes(code if 32 <= code < 127 else ord(".") for code in range(256))
_FRAME = str.maketrans("", "", " |<>")
_WIDEST_DUMP = 400  # characters of a line that shows its bytes as text too
_GDB_STRINGS = re.compile(r"""(?m)^(\$\d+ = )(\{*["'].*)""")
_QUOTED = re.compile(r""""([^"\\]*(?:\\.[^"\\]*)*)"|'(\\\d{3}|\\?.)'""")
_REPEATS = re.compile(r"([{}]| <repeats \d{1,12} times>)")


class Lines(NamedTuple):
    """Consecutive lines whose prefixes differ only in their numbers. Either all have values, or none has."""

    first: int  # the number of the first line
    shape: str | None  # the prefix without its numbers, or None for lines with no values
    prefixes: list[str]
    values: list[str]  # with spaces between them


class Allowance:
    """Limits the text that the repeats of one file may stand for."""

    def __init__(self) -> None:
        self._left = MOST_TEXT_BYTES

    def repeat(self, text: str, times: int) -> str:
        self._left -= len(text) * times
        if self._left < 0:
            raise ValidationError(f"its repeats stand for more than {MOST_TEXT_BYTES:,} bytes of text, the limit")
        return text * times


def _shows_bytes(words: list[str], column: str, gap: int) -> bool:
    """Tell whether a column of text is these hexadecimal words as characters. The first word may be an address."""
    column = column.translate(_FRAME)
    could_be_values = bool(column) and not column.strip("0123456789abcdefABCDEF-,[]")
    for digits in "".join(words), "".join(words[1:]), "".join(words[2:]):
        if not digits or len(digits) % 2:
            continue
        if not could_be_values and len(digits) >= 16 and len(column) <= len(digits) // 2:
            return True
        shown = bytes.fromhex(digits).translate(_AS_CHARACTER).decode().translate(_FRAME)
        if sorted(shown) == sorted(column) and (not could_be_values or len(digits) >= 16 or gap >= 8):
            return True
    return False


def _without_characters(line: str) -> str:
    """Remove the column in which a hex dump shows its bytes as text."""
    for gap in reversed(list(_GAP.finditer(line))) if len(line) <= _WIDEST_DUMP else ():
        before = line[: gap.start()]
        words = before[len(before.rstrip("0123456789abcdefABCDEF ")) :].split()
        if _shows_bytes(words, line[gap.end() :], len(gap[0])):
            return before
    return line


def _string_as_numbers(quoted: re.Match[str]) -> str:
    escaped = (quoted[1] or quoted[2] or "").encode()
    try:
        content = escaped.decode("unicode_escape").encode("latin-1")
    except UnicodeError:
        return quoted[0]
    return "{" + ", ".join(map(hex, content)) + "}"


def _with_repeats(line: str, allowance: Allowance) -> str:
    """Write out `<repeats N times>`, which follows a value or a list in braces."""
    parts: list[str] = []
    opened: list[int] = []
    last_list = 0
    for part in filter(None, _REPEATS.split(line)):
        if part.startswith(" <repeats ") and _REPEATS.fullmatch(part) and parts:
            item = "".join(parts[last_list:]) if parts[-1] == "}" else parts[-1].rpartition(" ")[2]
            part = allowance.repeat(f" {item}", max(int(part.split()[1]) - 1, 1))
        elif part == "{":
            opened.append(len(parts))
        elif part == "}":
            last_list = opened.pop() if opened else len(parts)
        parts.append(part)
    return "".join(parts)


def _plain(text: str, allowance: Allowance) -> str:
    text = _COLOUR.sub("", text)
    if any(gap in text for gap in ("  ", "|", " >")) and _MAY_HAVE_CHARACTERS.search(text):
        text = "\n".join(map(_without_characters, text.split("\n")))
    if _LONG_JOINED_BYTES.search(text):
        text = _JOINED_BYTES.sub(lambda run: re.sub("[:-]", " ", run[0]), text)
    if "$" in text:
        text = _GDB_STRINGS.sub(lambda line: line[1] + _QUOTED.sub(_string_as_numbers, line[2]), text)
    for hint, pattern, plain in _DECORATIONS:
        if hint in text:
            text = pattern.sub(plain, text)  # type: ignore[call-overload]
    if "<repeats" in text:
        text = "\n".join(_with_repeats(line, allowance) if "<repeats" in line else line for line in text.split("\n"))
    return text


def _split(text: str, first: int) -> Iterator[Lines]:
    text = text.removesuffix("\n")
    shortened = _LATER_VALUES.sub("", text[::-1])[::-1]  # _PREFIX is slow on each number that it must pass
    prefixes = _PREFIX.findall(shortened + "\n")
    ends = (line[len(prefix) :] for line, prefix in zip(text.split("\n"), prefixes, strict=True))
    values = list(map(str.strip, "\n".join(ends).translate(_SEPARATORS).split("\n")))
    shapes = _NOT_SHAPE.sub("", "\n".join(prefixes)).split("\n")
    begin = 0
    for shape, group in groupby(shape if line else None for shape, line in zip(shapes, values, strict=True)):
        end = begin + len(list(group))
        yield Lines(first + begin, shape, prefixes[begin:end], values[begin:end])
        begin = end


def split_lines(text: str, allowance: Allowance) -> Iterator[Lines]:
    first = 1
    for chunk in _CHUNK.finditer(text):
        for part in _NEXT_KEY.split(_plain(chunk[0], allowance)):  # each key is read as a line of its own
            yield from _split(part, first)
            first += part.count("\n")
