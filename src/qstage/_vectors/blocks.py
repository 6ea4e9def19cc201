"""The first step of reading a dump: from a text to blocks of values.

A label starts a new block. Under one label, the lines whose prefixes have the same shape are one block, whatever other
lines stand between them. This step does not know the sizes of the model's tensors.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from .._base.errors import ValidationError
from .block_numbers import Form, forms_of
from .block_tables import Table, tables_of
from .labels import Label, Labeller
from .log_lines import MOST_TEXT_BYTES, Allowance, Lines, split_lines

MOST_BLOCKS = 2**17
FEW = 4  # a line of this many numbers or fewer may be a shape or a time
NO_VALUES = "no values follow its label"

_RECORDS = [
    ("Intel HEX", "ihex", re.compile(r"\s*:[0-9A-Fa-f]{10,}\s")),
    ("Motorola S-record", "srec", re.compile(r"\s*S[0-3][0-9A-Fa-f]{8,}\s")),
]
_STATEMENT = re.compile(r"(?i)(?<![a-z])(?:crc(?:[-_]?32)?(?![a-z\d])|(not run)\b|(restored from export)\b)")
_CRC = re.compile(r"(?i)[\s:=]*(0x[0-9a-f]{1,8}|[0-9a-f]{1,8}|\d{9,10})\b")
_NAMED_NUMBER = re.compile(r"(?i)[a-z][ _#]{0,2}\d+|(?:op|layer|node)\W{1,3}\d+")
_VALUES_IN_TEXT = re.compile(r"(?i)(?<![\w-])(?:-?(?:0x)?[0-9a-f]{1,8}[ ,\t]{1,8}){8}")


class Run(NamedTuple):
    """Consecutive lines of a block. Its texts have one line for each."""

    first: int
    lines: int
    prefixes: str
    values: str


@dataclass(eq=False)
class Block:
    """The values under one label, or a line that gives an operator's CRC or says what the device did with it."""

    path: Path
    line: int  # 0 if it is a whole file
    label: Label | None
    heading: int = 0  # the line of its label, or 0 if that is the file's name
    shape: str = ""
    runs: list[Run] = field(default_factory=list)
    allowance: Allowance = field(default_factory=Allowance)
    crc: int | None = None
    not_run: bool = False
    restored: bool = False  # the device replaced the operator's output with the right one
    problem: str = ""  # why it cannot be read
    is_prose: bool = False  # its lines stand apart, and each ends in one number, such as "free heap: 5120"
    ends_text: bool = False  # nothing follows its last digit, not even a line end
    is_rest: bool = False  # it was cut from the end of another block
    is_required: bool = False  # its file is named as a tensor, so it is an error if it does not fit
    refusal: str = ""  # why its file is not a plain tensor file

    @cached_property
    def tables(self) -> list[Table]:
        """The ways to tell its values from columns of addresses or times, the most likely first."""
        if not self.runs:
            return []
        prefixes, values = "\n".join(run.prefixes for run in self.runs), "\n".join(run.values for run in self.runs)
        return tables_of(prefixes, values, self.allowance)

    @cached_property
    def forms(self) -> list[Form]:
        return [form for table in self.tables if not table.problem for form in forms_of(table)]

    @cached_property
    def lengths(self) -> list[int]:
        """The numbers of values or bytes that it may hold, the most likely first."""
        return [length for table in self.tables for length in table.lengths]

    @cached_property
    def length(self) -> int:
        return next(iter(self.lengths), 0)

    @property
    def values_at_risk(self) -> int:
        """The number of values in its last word, if the end of the text may have cut that word short."""
        if not self.ends_text:
            return 0
        table = self.tables[0]
        last_word = "".join(table.text[-64:].split()[-1:])
        is_full = len(last_word) >= table.digits + 2 * table.has_0x and table.is_regular and not table.has_sign
        return 0 if is_full else table.word_bytes

    @property
    def has_values(self) -> bool:
        return self.crc is None and not self.is_remark

    @property
    def is_remark(self) -> bool:
        return self.not_run or self.restored


def check_block_count(count: int) -> None:
    if count > MOST_BLOCKS:
        raise ValidationError(f"it has more than {MOST_BLOCKS:,} blocks and CRC lines, the limit; split the log")


class _Scanner:
    def __init__(self, path: Path, labeller: Labeller) -> None:
        self.path, self.labeller, self.allowance = path, labeller, Allowance()
        self.blocks: list[Block] = []
        self.crcs: list[tuple[Block, str]] = []
        self.label: Label | None = None
        self.heading, self.shape = 0, ""
        self.open: dict[str, Block] = {}  # the blocks under the label, by their shape
        self.is_empty = False  # no block worth the name follows the label yet
        self.lends = False  # "input:" or "output:" would now mean that of the label's operator
        self.is_lent = False  # the label is such a one
        self.in_prefix: object = None  # the last label, if it stood in the prefix of values
        self.previous: Block | None = None  # the block of the last line that was not blank
        self.has_label: dict[str, bool] = {}  # for each shape of prefix

    def add(self, line: int, label: Label | None, shape: str = "") -> Block:
        check_block_count(len(self.blocks) + 1)
        self.blocks.append(Block(self.path, line, label, self.heading, shape, allowance=self.allowance))
        return self.blocks[-1]

    def close(self) -> None:
        label = self.label
        if label and label.operator is not None and label.role == "output" and not self.open:
            self.add(self.heading, label).problem = NO_VALUES

    def start(self, line: int, label: Label, in_prefix: bool) -> None:
        last = self.label
        if last and last.role and self.is_empty and in_prefix and not label.says_which:
            return  # the prefix is only the name of a buffer
        self.is_lent = False
        if last and self.lends and not label.says_which and (last.role, label.role) != ("output", "input"):
            label, self.is_lent = last._replace(role=label.role, position=label.position), True
        self.lends = label.says_which
        self.close()
        self.label, self.heading, self.open, self.is_empty, self.in_prefix = label, line, {}, True, None

    def statement(self, line: int, text: str) -> bool:
        """Read a line with a CRC, "not run" or "restored from export". Tell whether it is one."""
        found = _STATEMENT.search(text)
        if not found:
            return False
        label = self.labeller.of_line(text[: found.start()]) or (self.label if self.heading == line - 1 else None)
        crc = _CRC.match(text, found.end())
        if not label and not (crc and self.label):
            return True
        if label and label.says_which and (not self.label or self.label.numbers != label.numbers):
            self.start(line, label._replace(role=None), in_prefix=False)
            self.is_empty = self.lends = False
        block = self.add(line, label)
        block.heading = line
        if found[1]:
            block.not_run = True
        elif found[2]:
            block.restored = True
        elif crc and label:
            self.crcs.append((block, crc[1]))
        else:
            block.problem = "a line with a CRC must look like: op 3 crc32 0x1c291ca3"
        return True

    def check_prefixes(self, lines: Lines) -> None:
        text = "\n".join(lines.prefixes)
        if found := _VALUES_IN_TEXT.search(text):
            block = self.add(lines.first + text.count("\n", 0, found.start()), self.label)
            block.problem = "other text, such as ... or x, stands among or after its values"

    def values(self, line: int, shape: str, prefixes: list[str], values: list[str]) -> None:
        if values == ["*"]:  # it repeats the line before it, but has no prefix
            shape = self.shape
        self.shape = shape
        if shape not in self.open:
            self.open[shape] = self.add(line, self.label, shape)
            self.open[shape].is_prose = True
        block = self.open[shape]
        block.runs.append(Run(line, len(values), "\n".join(prefixes), "\n".join(values)))
        if block is self.previous or len(values) > 1 or " " in values[0]:
            block.is_prose = False
        self.previous = block
        if len(values) > 1 or len(values[0].split(maxsplit=FEW)) > FEW:
            self.is_empty = False
            self.lends = self.is_lent

    def take(self, lines: Lines) -> None:
        first, shape, prefixes, values = lines
        if shape is None or _STATEMENT.search(prefixes[0]):
            if any(prefixes):
                self.previous = None
            for line, (prefix, rest) in enumerate(zip(prefixes, values, strict=True), first):
                if prefix and not self.statement(line, f"{prefix} {rest}") and (label := self.labeller.of_line(prefix)):
                    self.start(line, label, in_prefix=False)
        elif not self.shape_has_label(shape, prefixes[0]):
            self.values(first, shape, prefixes, values)
        else:
            begin = 0
            for _, group in groupby(map(_NAMED_NUMBER.findall, prefixes)):
                end = begin + len(list(group))
                self.label_in_prefix(first + begin, shape, prefixes[begin])
                self.values(first + begin, shape, prefixes[begin:end], values[begin:end])
                begin = end
        self.check_prefixes(lines)

    def shape_has_label(self, shape: str, prefix: str) -> bool:
        if shape not in self.has_label:
            self.has_label[shape] = self.labeller.of_line(prefix) is not None
        return self.has_label[shape]

    def label_in_prefix(self, line: int, shape: str, prefix: str) -> None:
        label = self.labeller.of_line(prefix)
        if label and (key := (shape, label._replace(text=""))) != self.in_prefix:
            self.start(line, label, in_prefix=True)
            self.in_prefix = key

    def finish(self, last_line: int | None) -> list[Block]:
        """`last_line` is the number of a last line that has no end, and so may be cut short."""
        self.close()
        are_decimal = any(len(digits) > 8 and digits.isdecimal() for _, digits in self.crcs)
        for block, digits in self.crcs:
            crc = int(digits, 10 if are_decimal and digits.isdecimal() else 16)
            if crc >= 2**32 or (block.line == last_line and len(digits.lower().removeprefix("0x")) < 8):
                block.problem = "its CRC is cut short or damaged"
            else:
                block.crc = crc
        return self.blocks


def read_blocks(path: Path, labeller: Labeller) -> list[Block]:
    if (size := path.stat().st_size) > MOST_TEXT_BYTES:
        raise ValidationError(f"it has {size:,} bytes; the limit for a log is {MOST_TEXT_BYTES:,}")
    text = path.read_text("utf-8-sig", errors="replace")
    if 4 * text.count("\0") > len(text):
        raise ValidationError("it is UTF-16 or binary; a text must be UTF-8, and a binary file's name must end in .bin")
    for name, flag, pattern in _RECORDS:
        if pattern.match(text):
            raise ValidationError(
                f"it is {name}; convert it with: objcopy -I {flag} -O binary {path.name} {path.stem}.bin"
            )
    scanner = _Scanner(path, labeller)
    for lines in split_lines(text, scanner.allowance):
        scanner.take(lines)
    if scanner.previous and text[-1:].isalnum():
        scanner.previous.ends_text = True
    return scanner.finish(None if text.endswith("\n") else text.count("\n") + 1)
