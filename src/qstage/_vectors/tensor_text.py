"""Parses decimals or hexadecimal words. A text that can be read in two ways is refused."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from .._base.errors import ValidationError
from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.inputs import how_to_quantize

# A spreadsheet's errors, such as #N/A and #DIV/0!, are not comments.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*|//.*|/\*[\s\S]*?(?:\*/|\Z)")
_ADDRESS = re.compile(r"@(?<!\S@)([0-9a-fA-F]+)(?!\S)")  # the search is quick because it starts with a plain character
_DECLARATION = re.compile(r"\A[^{=]*=(?=\s*\{)")  # of a C array
_SPACES = [chr(code) for code in range(ord("\N{IDEOGRAPHIC SPACE}") + 1) if chr(code).isspace() and chr(code) != "\n"]
_SEPARATORS = str.maketrans(dict.fromkeys([*',;[]{}"`', *_SPACES], " "))  # no (): to a spreadsheet, (3) is -3
_CHUNK = re.compile(r"(?s).{1,262144}\S*")  # so that few tokens are alive at once
_UNKNOWN_BITS = re.compile(r"(?i)(?!0x[0-9a-f])(?=.*[xz?])[0-9a-f_xz?]+")
# A comma that is not between digits, or is one of two in a row, or stands beside a decimal point.
_COMMA_BETWEEN_VALUES = re.compile(r",(?:(?<!\d,)|(?!\d)|\d+[,.])|\.\d*,")
# A comma between digits, where semicolons, tabs or quotes separate the cells.
_COMMA_IN_A_CELL = re.compile(r'"-?[\d.]+,\d[\d,.]*"|,(?<=\d,)\d+[;\t]-?\d|[;\t](?<=\d.)-?[\d.]+,\d')
_EXACT = 2**53  # values pass through float64


def _line_ends(match: re.Match[str]) -> str:
    return " " + "\n" * match[0].count("\n")


def _without_comments_and_declaration(text: str) -> str:
    # A search for one character is far quicker than a pattern, and most dumps have none of these.
    if "#" in text or "/" in text:
        text = _COMMENT.sub(_line_ends, text)
    return _DECLARATION.sub(_line_ends, text) if "=" in text else text


def _lines(text: str) -> Iterator[re.Match[str]]:
    """Find the lines that are not blank. Each match starts at the line's first token."""
    return re.finditer(r"\S.*", text)


def _counts_up(numbers: Array) -> bool:
    return numbers.size > 1 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _rises(numbers: Array) -> bool:
    """Tell whether a column looks like addresses or cycle counts."""
    steps = np.diff(numbers)
    return bool((steps >= 0).all() and np.count_nonzero(steps) >= max(3, steps.size // 16))


class TensorText:
    """Parses the text of one tensor. `fits` tells whether the caller accepts a number of values."""

    def __init__(
        self, text: str, tensor: Tensor, fits: Callable[[int], bool], hexadecimal: bool, any_batch: bool
    ) -> None:
        self.tensor, self.fits, self.hexadecimal, self.any_batch = tensor, fits, hexadecimal, any_batch
        self.modulus, self.signed = 256**tensor.dtype.itemsize, tensor.dtype.kind == "i"
        self.convert = self._word if hexadecimal else self._decimal
        self.word_type = np.dtype(f">{'i' if self.signed else 'u'}{tensor.dtype.itemsize}")
        self.full_words = re.compile(rf"\n*(?:[0-9a-fA-F]{{{2 * tensor.dtype.itemsize}}}(?:\n|\Z))*")
        # Each step keeps the lines, and the last keeps every position too.
        self.source = _without_comments_and_declaration(text).replace("\N{MINUS SIGN}", "-")
        self.text = self.source.translate(_SEPARATORS)
        self.start = next((line.start() for line in _lines(self.text) if not self._is_title(line[0])), len(self.text))

    def _word(self, token: str) -> int:
        """Parse a hexadecimal word as two's complement: in the tensor's width, or in 32 bits as printf extends it."""
        word = int(token, 16)
        for modulus in (self.modulus, 2**32) if self.signed else ():
            if modulus // 2 <= word < modulus and modulus >= self.modulus:
                return word - modulus
        return word

    def _decimal(self, token: str) -> float:
        is_word = token.lstrip("+-")[:2] in ("0x", "0X") and self.tensor.dtype.kind != "f"
        return self._word(token) if is_word else float(token)

    def _is_number(self, token: str) -> bool:
        try:
            float(self.convert(token))
        except (ValueError, OverflowError):
            return False
        return True

    def _is_title(self, line: str) -> bool:
        """Tell whether a line is a title. A damaged line of values is not a title, so that it is refused later."""
        tokens = line.split(maxsplit=8)[:8]
        if self.hexadecimal:
            return not all(self._is_number(each) or each[0] == "@" or _UNKNOWN_BITS.fullmatch(each) for each in tokens)
        return not self._is_number(tokens[0]) or 2 * sum(map(self._is_number, tokens)) <= len(tokens)

    def _line_at(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def _refusal(self, position: int, cause: str) -> ValidationError:
        return ValidationError(f"line {self._line_at(position)}: {cause}")

    def _tokens(self, begin: int) -> Iterator[re.Match[str]]:
        return re.compile(r"\S+").finditer(self.text, begin)

    def _parse(self, begin: int, end: int) -> Iterator[Array]:
        for chunk in _CHUNK.finditer(self.text, begin, end):
            if self.hexadecimal and self.full_words.fullmatch(chunk[0]):  # as simulators write them: in one step
                yield np.frombuffer(bytes.fromhex(chunk[0]), self.word_type).astype(np.float64)
                continue
            convert = self.convert if self.hexadecimal or "x" in chunk[0].lower() else float
            try:
                yield np.fromiter(map(convert, chunk[0].split()), np.float64)
            except (ValueError, OverflowError):
                token = next(each for each in self._tokens(chunk.start()) if not self._is_number(each[0]))
                cause = f"is not a {'hexadecimal word' if self.hexadecimal else 'number'}"
                if _UNKNOWN_BITS.fullmatch(token[0]):
                    cause = "has x or z digits, which have no value"
                raise self._refusal(token.start(), f"{token[0][:40]!r} {cause}") from None

    def _numbers(self) -> Array:
        parts, count, begin = [np.zeros(0)], 0, self.start
        may_have_signs = self.hexadecimal and ("-" in self.text or "+" in self.text)
        if may_have_signs and (signed := re.compile(r"[-+]\S*").search(self.text, begin)):
            cause = "has a sign, but a hexadecimal word has none; a file of decimals must be named .txt or .csv"
            raise self._refusal(signed.start(), f"{signed[0][:40]!r} {cause}")
        for address in _ADDRESS.finditer(self.text, begin) if self.hexadecimal else ():
            for part in self._parse(begin, address.start()):
                parts.append(part)
                count += part.size
            if int(address[1], 16) != count:
                effect = "skips words" if int(address[1], 16) > count else "overlaps earlier words"
                raise self._refusal(address.start(), f"the address {address[0][:40]} {effect}; it must be @{count:x}")
            begin = address.end()
        return np.concatenate([*parts, *self._parse(begin, len(self.text))])

    def _commas_in_numbers(self) -> int:
        """Count the commas if all could be decimal commas or thousands separators. Otherwise return 0."""
        body = self.source[self.start :]
        if "," not in body or _COMMA_BETWEEN_VALUES.search(body):
            return 0
        fractions = {match[1] for match in re.finditer(r",(\d+)", body)}
        thousands = self.modulus > 256 and all(len(digits) == 3 for digits in fractions)
        whole = not any(digits.strip("0") for digits in fractions)
        return body.count(",") if self.tensor.dtype.kind == "f" or thousands or whole else 0

    def _other_readings(self, numbers: Array) -> Iterator[tuple[int, int, str]]:
        """Yield each other way to read the text, as (position, number of values, error message)."""
        for title in _lines(self.text[: self.start]):
            tokens = title[0].split()
            if found := sum(self._is_number(token.strip("()")) for token in tokens):
                cause = "it holds both words and numbers; start a title with #, and put values on separate lines"
                yield from ((title.start(), numbers.size + more, cause) for more in (found, len(tokens)))
        if not numbers.size:
            return
        has_brackets = self.source[: self.start].rstrip().endswith(("[", "{"))  # no table has those
        if self.hexadecimal:
            if "@" not in self.text:
                yield from self._as_columns(numbers)
            return
        cause = "its commas may be decimal commas or thousands separators; write 1.5 and 1000, with spaces between"
        if comma := _COMMA_IN_A_CELL.search(self.source, max(self.start - 1, 0)):
            raise self._refusal(comma.end(), cause)
        if commas := self._commas_in_numbers():
            yield self.source.index(",", self.start), numbers.size - commas, cause
        if not has_brackets:
            yield from self._as_a_table(numbers)
            yield from self._as_columns(numbers)

    def _borders(self) -> Array:
        """Count the values before each line that has values, and after the last line."""
        letters = np.frombuffer(f" {self.text[self.start :]}\n".encode("ascii", "replace"), np.uint8)
        blank = (letters == ord(" ")) | (letters == ord("\n"))
        counts = np.searchsorted(np.flatnonzero(blank[:-1] & ~blank[1:]), np.flatnonzero(letters == ord("\n")))
        return np.append(0, counts[np.diff(counts, prepend=0) > 0])

    def _as_a_table(self, numbers: Array) -> Iterator[tuple[int, int, str]]:
        borders, advice = self._borders(), "if all are values, put brackets around them"
        first_width, last_width = int(borders[1]), int(borders[-1] - borders[-2])
        header = first_width if first_width < numbers.size and _counts_up(numbers[:first_width]) else 0
        if header and not self.text[: self.start].strip():
            yield self.start, numbers.size - header, f"it may be a title line that numbers the columns; {advice}"
        for table in numbers, numbers[header:]:
            if last_width > 1 and _counts_up(table[::last_width]):
                yield self.start, table.size - table[::last_width].size, f"the first column may be an index; {advice}"
        # In a batch, missing or extra cells can add up to whole samples.
        size, begins, ends = self.tensor.size, borders[:-1], borders[1:]
        astride = (begins // size != (ends - 1) // size) & ((begins % size > 0) | (ends % size > 0))
        if astride.any():
            cause = f"a sample of {size} values ends inside this line, so cells may be missing or extra; {advice}"
            yield self._value(int(begins[astride.argmax()])).start(), numbers.size, cause

    def _as_columns(self, numbers: Array) -> Iterator[tuple[int, int, str]]:
        """Yield the readings in which the columns of a table are not one stream of values."""
        size, samples = self.tensor.size, numbers.size // self.tensor.size
        if not self.any_batch or numbers.size % size or samples == 1:
            return
        widths = np.unique(np.diff(self._borders())).tolist()
        if size > 1 and all(width % size == 0 for width in widths):  # each line is whole samples
            return
        as_batch = f"it can be read as {samples} samples, line by line (pass --samples {samples} for that), or"
        for width in {2, *widths} - {1}:  # pairs may also stand several to a line, or one value to a line
            for column in 0, width - 1:
                if numbers.size % width == 0 and _rises(numbers[column::width]):
                    cause = f"{as_batch} as values with an address or a cycle count in column {column + 1} of {width}"
                    yield self.start, numbers.size - numbers.size // width, f"{cause} (remove that column)"
        if size > 1 and widths == [samples] and np.ptp(numbers):
            cause = (
                f"{as_batch} as {samples} columns of one sample each (write one sample to a line, or keep one column)"
            )
            yield self.start, numbers.size, cause

    def _value(self, place: int) -> re.Match[str]:
        return next(islice((token for token in self._tokens(self.start) if token[0][0] != "@"), place, None))

    def _refuse_any(self, wrong: Array, cause: str) -> None:
        if wrong.any():
            token = self._value(int(wrong.argmax()))
            raise self._refusal(token.start(), f"{token[0][:40]!r} {cause}")

    def _typed(self, numbers: Array) -> Array:
        dtype = self.tensor.dtype
        if dtype.kind == "f" and not self.hexadecimal:
            self._refuse_any(np.isfinite(numbers) & (abs(numbers) > np.finfo(dtype).max), f"does not fit {dtype}")
            return numbers.astype(dtype)
        advice = how_to_quantize(self.tensor) if self.tensor.scale else f"it must be {dtype}"
        self._refuse_any(numbers != np.floor(numbers), f"is a real value; {advice}")
        stored = np.dtype(f"u{dtype.itemsize}") if dtype.kind == "f" else dtype  # a float's word is its bits
        if dtype == np.int8 and not (numbers < 0).any():  # as devices print bytes
            stored = np.dtype(np.uint8)
        low, high = max(np.iinfo(stored).min, 1 - _EXACT), min(np.iinfo(stored).max, _EXACT - 1)
        self._refuse_any((numbers < low) | (numbers > high), f"does not fit {dtype}; it must be in {low}..{high}")
        return numbers.astype(stored).view(dtype)

    def values(self) -> Array:
        """Return the values as a flat array of the tensor's type. The caller checks their number."""
        numbers = self._numbers()
        for position, count, cause in self._other_readings(numbers):
            if self.fits(count):
                raise self._refusal(position, cause)
        return self._typed(numbers)
