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
from typing import Any

from .._base.errors import ValidationError
from .._formats.tflite.edit import with_outputs
from .._runtimes.runtime import Interpreter
from .._runtimes.table import TABLE
from .interpreters import Runner, TimedCalls, open_litert, open_micro


def interpreter_of(like: str) -> Interpreter:
    if interpreter := TABLE[like].interpreter:
        return interpreter
    names = ", ".join(name for name, runtime in TABLE.items() if runtime.interpreter)
    raise ValidationError(
        f"like is {like}, but qstage cannot run a .tflite file in that runtime; it must be one of {names}. "
        f"To compare {like} with what your own build of it gives, use qstage diff"
    )


def _answers() -> Iterator[object]:
    kernels, content, outputs, elements = pickle.load(sys.stdin.buffer)
    is_micro = kernels is Interpreter.MICRO
    try:
        runner = open_micro(content, outputs, elements) if is_micro else open_litert(kernels, content, outputs)
        yield runner.declined, runner.version
        while (question := pickle.load(sys.stdin.buffer)) is not None:
            if isinstance(question, TimedCalls):
                yield timeit(partial(runner.invoke, question.inputs), number=question.calls)
            else:
                yield runner.invoke(question)
        del runner  # a runtime that has damaged its heap may crash only now
        gc.collect()
        yield None
    except ImportError as error:
        yield ValidationError(f"{error}: install {'tflite-micro' if is_micro else 'ai-edge-litert'}")
    except Exception as error:  # the runtimes raise all kinds
        yield ValidationError(" ".join(str(error).split()))


def _serve() -> None:
    with os.fdopen(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)  # the runtimes print
        for answer in _answers():
            pickle.dump(answer, pipe)
            pipe.flush()


@contextmanager
def in_child(like: str, content: bytes, outputs: Sequence[int], elements: int) -> Iterator[Runner]:
    """Start the runtime `like`, which returns the tensors `outputs`. Any failure of it is a ValidationError."""
    request = interpreter_of(like), with_outputs(content, outputs), outputs, elements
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
            yield Runner(ask, *ask(request))
            ask(None)
        finally:
            child.kill()


if __name__ == "__main__":
    _serve()
