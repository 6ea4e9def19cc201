"""Describes all that a program may rely on. Run as a program, it prints a release's file for tests/data/releases."""

import inspect
import json
import re
from contextlib import redirect_stdout, suppress
from io import StringIO

import numpy as np

import qstage
from qstage._cli import main


def instances():
    """Some attributes exist only on an instance."""
    return [
        qstage.IntegerScale(multiplier=1, right_shift=0),
        qstage.FixedPointScale(multiplier=1, right_shift=0),
        qstage.FloatScale(scale=1),
        qstage.TensorInfo(1, "int32"),
        qstage.Linear(np.ones((1, 1), "i1")),
        qstage.Conv2d(np.ones((1, 1, 1, 1), "i1")),
    ]


def public_objects():
    samples = {type(instance): instance for instance in instances()}
    for module in qstage, qstage.acl, qstage.reference:
        for name in module.__all__:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            yield path, value
            if inspect.isclass(value) and not issubclass(value, Exception):
                sample = samples.get(value, value)
                members = [member for member in dir(sample) if member == "__call__" or not member.startswith("_")]
                yield from ((f"{path}.{member}", getattr(sample, member)) for member in members)


def parameters(value):
    """Each as "kind name=default". None for what is not called, or is Python's own."""
    if callable(value) and getattr(value, "__module__", "").startswith("qstage"):
        with suppress(ValueError):
            listed = inspect.signature(value).parameters.values()
            return [f"{each.kind.name} {each.replace(annotation=each.empty)}" for each in listed]
    return None


def help_text(*command):
    with redirect_stdout(StringIO()) as printed, suppress(SystemExit):
        main([*command, "--help"])
    return printed.getvalue()


def describe():
    commands = re.search(r"\{(.+?)\}", help_text())[1].split(",")
    return {
        "names": {path: parameters(value) for path, value in public_objects()},
        "runtimes": list(qstage.RUNTIMES),
        "flags": {command: sorted(set(re.findall(r"--[a-z-]+", help_text(command)))) for command in commands},
    }


if __name__ == "__main__":
    print(json.dumps(describe(), indent=1))
