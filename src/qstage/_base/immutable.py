"""The base class of stages and layers."""

from typing import Any

from .backends import backends


class Immutable:
    """An object that cannot be changed after it is built.

    Its pickle holds the constructor's arguments, so the pickle stays valid when the packed format changes.
    """

    def _set(self, **attributes: object) -> None:
        for name, value in attributes.items():
            object.__setattr__(self, name, value)

    def _arguments(self) -> dict[str, Any]:
        raise NotImplementedError

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable; to change {name}, build a new one")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __getstate__(self) -> dict[str, Any]:
        return self._arguments()

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        if "backend" in arguments and arguments["backend"] not in backends():
            arguments = {**arguments, "backend": None}  # all back ends give the same bytes, so take this CPU's best
        type(self).__init__(self, **arguments)
