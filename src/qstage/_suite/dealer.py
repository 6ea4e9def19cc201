"""The suite's random choices. They are the same on every CPU and in every version of NumPy."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from .._base.values import Array

Card = TypeVar("Card")


class Dealer:
    """Deals each choice from its own shuffled deck, so that every card comes up before any comes up again."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.RandomState(seed)  # unlike a Generator's, its stream is frozen
        self._left: dict[tuple[str, str], list[Any]] = {}

    def fractions(self, *shape: int) -> Array:
        """Draw from 0 up to 1. `uniform` would multiply and add, which some compilers fuse."""
        return self._rng.random_sample(shape)

    def fraction(self) -> float:
        return float(self.fractions(1)[0])

    def integers(self, low: int, high: int, *shape: int) -> Array:
        """Draw from `low` to `high`, both included."""
        return (self.fractions(*shape) * (high - low + 1)).astype(np.int64) + low

    def deal(self, owner: str, choice: str, cards: Sequence[Card]) -> Card:
        left: list[Card] = self._left.setdefault((owner, choice), [])
        if not left:
            left += cards
        return left.pop(int(self.fraction() * len(left)))
