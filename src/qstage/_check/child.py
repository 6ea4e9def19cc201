"""Runs a model in an installed runtime, in a child process, so that a crash of the runtime does not end qstage."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from timeit import timeit
from typing import Any, cast

from .._base.errors import ValidationError
from .._base.file_format import Format
from .._formats.tflite.edit import with_outputs
from .._runtimes.runtime import Interpreter
from .._runtimes.table import TABLE
from .interpreters import REMARKS, Runner, TimedCalls, open_litert, open_micro
from .onnx_runtime import Wanted, open_onnx_runtime

_PACKAGES = {Interpreter.MICRO: "tflite-micro", Interpreter.ONNX_RUNTIME: "onnxruntime"}


def interpreter_of(like: str, file_format: Format) -> Interpreter:
    able = {name: row.interpreter for name, row in TABLE.items() if row.interpreter and row.format is file_format}
    if like in able:
        return able[like]
    raise ValidationError(
        f"like is {like}, but qstage cannot run a {file_format.value} file in that runtime; it must be one of "
        f"{', '.join(able)}. To compare {like} with what your own build of it gives, use qstage diff"
    )


def _open(kernels: Interpreter, content: bytes, outputs: Any, elements: int) -> Runner:
    if kernels is Interpreter.ONNX_RUNTIME:
        return open_onnx_runtime(content, outputs)
    if kernels is Interpreter.MICRO:
        return open_micro(content, outputs, elements)
    return open_litert(kernels, content, outputs)


def _answers() -> Iterator[object]:
    kernels, *model = pickle.load(sys.stdin.buffer)
    try:
        runner = _open(kernels, *model)
        yield runner.declined, runner.version
        while (question := pickle.load(sys.stdin.buffer)) is not None:
            if isinstance(question, TimedCalls):
                yield timeit(partial(runner.as_users_run_it or runner.invoke, question.inputs), number=question.calls)
            else:
                yield runner.remarks() if isinstance(question, str) else runner.invoke(question)
        del runner  # a runtime that has damaged its heap may crash only now
        gc.collect()
        yield None
    except ImportError as error:
        yield ValidationError(f"{error}: install {_PACKAGES.get(kernels, 'ai-edge-litert')}")
    except Exception as error:  # the runtimes raise all kinds
        yield ValidationError(" ".join(str(error).split()))


def _serve() -> None:
    with os.fdopen(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)  # the runtimes print
        for answer in _answers():
            pickle.dump(answer, pipe)
            pipe.flush()


@contextmanager
def in_child(like: str, content: bytes, outputs: Sequence[int] | Sequence[Wanted], elements: int) -> Iterator[Runner]:
    """Start the runtime `like`, which returns the tensors `outputs`. Any failure of it is a ValidationError."""
    file_format = TABLE[like].format
    if file_format is Format.TFLITE:
        content = with_outputs(content, cast("Sequence[int]", outputs))
    request = interpreter_of(like, file_format), content, outputs, elements
    command, pipe = [sys.executable, "-m", __name__], subprocess.PIPE
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log) as child,
    ):

        def ask(question: object) -> Any:
            assert child.stdin
            assert child.stdout
            try:
                with open(child.stdin.fileno(), "wb", closefd=False) as writer:  # keeps nothing unsent
                    pickle.dump(question, writer)
                answer = pickle.load(child.stdout)
            except (BrokenPipeError, EOFError, pickle.UnpicklingError):
                status = child.wait()
                answer = ValidationError(f"it crashed ({signal.strsignal(-status) if status < 0 else status})")
            if isinstance(answer, ValidationError):
                log.seek(0)
                said = [line for line in log.read().decode(errors="replace").splitlines() if line.strip()]
                last = "".join(f"; it printed: {line[:200]}" for line in said[-1:] if not line.startswith("INFO"))
                raise ValidationError(f"{like} cannot run the model: {answer}{last}")
            return answer

        try:
            declined, version = ask(request)
            yield Runner(ask, declined, version, remarks=partial(ask, REMARKS))
            ask(None)
        finally:
            child.kill()


if __name__ == "__main__":
    _serve()
