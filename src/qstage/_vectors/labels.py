"""Finds what a file's name, or a line of a log, says about the values that it stands for."""

import re
from functools import lru_cache
from typing import NamedTuple

from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel
from .layout import kind_name
from .log_lines import OPERATOR_WORDS

_NO_INDEX = r"(?:conv|pool)_?2d|(?:int|float)(?:8|16|32|64)"  # words whose digits are not an operator's index
_ROLES = {
    "input": r"inputs?|ifm|in(?! +\w)",
    "output": r"outputs?|ofm|out(?! +[a-z])",
    "acc": r"acc|accum|accumulators?",
    "state": r"state(?=[_\d:]|$)",
    "parameter": r"weights?|bias(?:es)?|multipliers?",
}
_ROLE = re.compile(rf"(?<![a-z])(?:{'|'.join(f'(?P<{role}>{words})' for role, words in _ROLES.items())})(?![a-z])")
_ROLE_NUMBER = re.compile(r"_?(\d{1,9})(?![\dx])| (\d{1,9}) *(?::|$)")
_OPERATOR = re.compile(rf"(?<![a-z])(?:{OPERATOR_WORDS})(?:[ _#=:-]{{0,3}}|\[)(\d{{1,9}})(?![\dx])")
_TENSOR = re.compile(r"(?<![a-z])tensor[ _#-]{0,3}(\d{1,9})(?![\dx])")
_KERAS_KINDS = {"dense": "fullyconnected", "conv": "conv2d", "dwconv": "depthwiseconv2d", "fc": "fullyconnected"}
_LONE_NUMBER = re.compile(r"\b\d+\b")
_REMEMBERED = 2**12
_LONGEST = 2048  # characters of a line that are searched for a label


class Label(NamedTuple):
    text: str
    numbers: tuple[int, ...] = ()  # all that could be an index
    operator: int | None = None  # the number that is written as an operator's, as in "op 3"
    role: str | None = None  # a key of _ROLES
    position: int | None = None  # the number after the role, as in "output_1"
    tensor: Tensor | None = None  # the one whose name it has
    tensor_index: int | None = None  # the number in "tensor 22"
    kind: str | None = None  # the kind of operator that it names

    @property
    def says_which(self) -> bool:
        """Tell whether it says more than a role."""
        return bool(self.numbers or self.tensor)


def _bare(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "", name.lower())


class Labeller:
    def __init__(self, model: CompiledModel) -> None:
        kinds = sorted({kind_name(operator) for operator in model.operators}, key=len, reverse=True)
        self._no_index = re.compile("|".join([*kinds, _NO_INDEX]))
        self._kinds = {_bare(operator.kind): operator.kind for operator in model.operators}
        self._kinds |= {short: self._kinds[full] for short, full in _KERAS_KINDS.items() if full in self._kinds}
        spellings = [kind.replace("_", "_?") for kind in kinds] + sorted(self._kinds, key=len, reverse=True)
        self._kind = re.compile(rf"(?<![a-z])({'|'.join(spellings)})(?![a-z])(?:[ _#]{{0,2}}(\d+)(?![\dx]))?")
        # A converter joins the names of fused operators with semicolons, and people keep only the first.
        by_name: dict[str, set[Tensor]] = {}
        for tensor in [*model.inputs, *(each for operator in model.operators for each in operator.outputs)]:
            for name in tensor.name, tensor.name.partition(";")[0]:
                by_name.setdefault(_bare(name), set()).add(tensor)
        self._tensors = {
            name: each.pop() for name, each in by_name.items() if len(each) == 1 and name.strip("0123456789")
        }
        # A log repeats its lines with other times, so remember which of them are labels.
        self._is_label = lru_cache(_REMEMBERED)(lambda line: self._read_line(line) is not None)

    def numbers(self, text: str) -> tuple[int, ...]:
        return tuple(int(each[:18]) for each in re.findall(r"\d+", self._no_index.sub(" ", text.lower())))

    def of_name(self, name: str) -> Label:
        """Read a file's name, in which every number may be an index."""
        text = name.lower()
        *_, role = None, *_ROLE.finditer(text)
        position = role and _ROLE_NUMBER.match(text, role.end())
        operator, index, kind = _OPERATOR.search(text), _TENSOR.search(text), self._kind.search(text)
        words = (text, *text.split())
        return Label(
            name,
            self.numbers(text),
            int(operator[1]) if operator else None,
            role.lastgroup if role else None,
            int(position[1] or position[2]) if position else None,
            next(filter(None, (self._tensors.get(_bare(word)) for word in words)), None),
            int(index[1]) if index else None,
            self._kinds.get(_bare(kind[1])) if kind else None,
        )

    def of_line(self, line: str) -> Label | None:
        """Read a line of a log, whose other numbers are times, sizes and addresses. It may have no label."""
        line = line[:_LONGEST].strip()
        return self._read_line(line) if self._is_label(_LONE_NUMBER.sub("0", line)) else None

    def _read_line(self, line: str) -> Label | None:
        label, text = self.of_name(line), line.lower()
        counted = self._kind.search(text) if label.kind else None
        numbers = label.operator, label.tensor_index, int(counted[2][:18]) if counted and counted[2] else None
        found = next((each for each in (*numbers, label.position) if each is not None), None)
        label = label._replace(numbers=() if found is None else (found,))
        starts = [each.start() for pattern in (_OPERATOR, _TENSOR, _ROLE, self._kind) if (each := pattern.search(text))]
        label = label._replace(text=line[0 if label.tensor else min(starts, default=0) :][:60].rstrip(" :="))
        if label.says_which:
            return label
        is_sentence = len(re.findall(r"\b[a-z]{2,}\b", label.text.lower())) > 2 and not line.endswith((":", "="))
        return label if label.role and not is_sentence else None
