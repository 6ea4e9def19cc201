"""Guesses which other runtime or rounding rule a device may follow."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, product

from .._base.errors import ValidationError
from .._runtimes.table import TABLE
from .._stage.stages import FixedPointScale, FloatScale
from .evidence import Finding, Guess, ScaleStage, as_rule

RULES = FixedPointScale._roundings + FloatScale._roundings
Build = Callable[[str, str | None], ScaleStage]  # takes a runtime name, and a rule that replaces the runtime's
Spell = Callable[[str, str | None], str]  # how a user passes those two
Pair = tuple[str, str | None]


def _if_possible(build: Build, name: str, rule: str | None) -> ScaleStage | None:
    """Build the stage, or return None if the runtime does not support the layer.

    `identify` builds with `from_scales`, which only warns if a runtime lacks the output type. That rules out the
    runtime itself, but not another rule with the runtime's way of combining the scales.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if rule else "error", UserWarning)
        try:
            return build(name, rule)
        except (ValidationError, UserWarning):
            return None


def rule_guess(stage: ScaleStage, name: str, rule: str | None, like: str, spell: Spell) -> Guess:
    """Guess that the device computes as runtime `name` does, with `rule` if given, and not as `like` does."""
    if rule is None:
        what = f"rounds as {name} does, with the rule {stage.rounding}"
    elif name == like:
        what = f"uses the rule {rule}"
    else:
        what = f"uses the rule {rule}, with the scales combined as {name} does"
    return Guess(Finding("rounding", what, spell(name, rule), runtime=(name, rule)), as_rule(stage))


def all_pairs(like: str, preferred: Iterable[str] = ()) -> Iterator[Pair]:
    """Yield other runtimes, then other rules, then both."""
    # One name stands for all that combine the scales as it does.
    combiners = {runtime.combine: name for name, runtime in reversed(TABLE.items())}.values()
    return chain(product(dict.fromkeys([*preferred, *TABLE]), [None]), product([like, *combiners], RULES))


def other_rules(build: Build, like: str, spell: Spell, pairs: Iterable[Pair] | None = None) -> Iterator[Guess]:
    """Yield a guess for each (runtime, rule) pair that gives a new stage. By default, try all pairs."""
    tried: set[ScaleStage] = set()
    for name, rule in all_pairs(like) if pairs is None else pairs:
        stage = _if_possible(build, name, rule)
        if stage is not None and stage not in tried:
            tried.add(stage)
            yield rule_guess(stage, name, rule, like, spell)
