"""The exceptions, and a way to say where one arose."""

from collections.abc import Iterator
from contextlib import contextmanager


class ValidationError(ValueError):
    """An argument was refused, and nothing was written. The message says what it was and what it must be."""

    __module__ = "qstage"


class NotComputedError(Exception):
    """A model file is valid, but qstage does not compute one of its operators. The model still loads."""


@contextmanager
def blaming(part: str) -> Iterator[None]:
    """Put the name of the part in front of the message of any ValidationError."""
    try:
        yield
    except ValidationError as error:
        raise ValidationError(f"{part}: {error}") from None
