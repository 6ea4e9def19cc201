"""One inference from Python on fixed random inputs, by qstage or by LiteRT. arm.py runs this module under qemu."""

import hashlib
import json
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from benchmarks.arm_cost.regions import Work, record


def random_input(shape: Sequence[int], dtype: Any) -> np.ndarray:
    return np.random.default_rng(0).integers(-128, 128, shape).astype(dtype)


def digest(outputs: Any) -> str:
    """Hash a model's output, or its tuple of outputs."""
    arrays = outputs if isinstance(outputs, tuple) else [outputs]
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def qstage_call(path: str, like: str, backend: str | None = None) -> Work:
    import qstage  # each contender's process imports only its own library, since imports are slow under qemu

    model = qstage.load(path, like=like, backend=backend)
    inputs = [random_input(tensor.shape, tensor.dtype) for tensor in model.inputs]
    return lambda: model(*inputs)


def litert_call(path: str) -> Work:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(path, num_threads=1)
    interpreter.allocate_tensors()
    inputs = [(each["index"], random_input(each["shape"], each["dtype"])) for each in interpreter.get_input_details()]
    output_indices = [each["index"] for each in interpreter.get_output_details()]

    def call() -> None:
        for index, array in inputs:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        for index in output_indices:
            interpreter.get_tensor(index)

    return call


def qstage_regions(like: str, digests: dict[str, str]) -> Iterator[tuple[str, Work]]:
    for path, expected in digests.items():
        call = qstage_call(path, like)
        if digest(call()) != expected:
            sys.exit(f"The output of {path} differs from that of the portable back end on the host.")
        yield path, call


def litert_regions(paths: list[str]) -> Iterator[tuple[str, Work]]:
    for path in paths:
        call = litert_call(path)
        call()  # as many calls as qstage gets before it is traced
        yield path, call


def regions(contender: str, arguments: list[Any]) -> Iterator[tuple[str, Work]]:
    yield "empty call", lambda: None
    yield from qstage_regions(*arguments) if contender == "qstage" else litert_regions(*arguments)


if __name__ == "__main__":
    record(regions(*json.loads(sys.argv[1])))
