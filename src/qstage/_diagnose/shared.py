"""Finds the traits that the wrong operators of one kind share, and that the right ones lack."""

from collections.abc import Sequence
from math import comb

from .outcomes import Outcome
from .traits import traits_of

_MOST_CHANCE = 0.01
_MOST_ALIKE = 2  # further traits that are named because the same operators have them

Traits = Sequence[str]


def _best_traits(wrong: Sequence[Traits], right: Sequence[Traits]) -> list[str]:
    """Find the trait that all wrong operators and the fewest right ones have, and any with the same holders.

    If w of the operators were wrong at random, all would be among the h that have some trait with the probability
    C(h, w) / C(all, w). The sum of that over every trait that would do as well bounds the chance of the result.
    """
    holders: dict[str, set[int]] = {}
    for position, traits in enumerate([*wrong, *right]):
        for trait in traits:
            holders.setdefault(trait, set()).add(position)
    common = [trait for trait in wrong[0] if holders[trait].issuperset(range(len(wrong)))]
    if not common:
        return []
    best = min((holders[trait] for trait in common), key=len)
    as_good = {frozenset(each) for each in holders.values() if len(each) <= len(best)}
    chance = sum(comb(len(each), len(wrong)) for each in as_good) / comb(len(wrong) + len(right), len(wrong))
    return [trait for trait in common if holders[trait] == best] if chance <= _MOST_CHANCE else []


def _sentences(kind: str, wrong: Sequence[Traits], right: Sequence[Traits]) -> str | None:
    """Add traits one by one, while each sets aside more of the right operators than chance would."""
    named, alike, holders = [], [], right
    while holders and (best := _best_traits(wrong, holders)):
        named.append(best[0])
        alike += best[1:]
        holders = [traits for traits in holders if best[0] in traits]
    if not named or 2 * len(holders) > len(right):
        return None
    sentences = [
        f"{len(wrong)} {kind} operators are wrong, and {len(right)} right.",
        f"All {len(wrong)} have {', and '.join(named)}.",
        f"That is true of {f'only {len(holders)}' if holders else 'none'} of the right ones.",
    ]
    if alike:
        sentences.append(f"They also have {', and '.join(alike[:_MOST_ALIKE])}, which may matter instead.")
    return " ".join(sentences)


def shared_traits(outcomes: Sequence[Outcome]) -> list[str]:
    """Say what the wrong operators share, in one text for each kind that has such a trait."""
    wrong: dict[str, list[Traits]] = {}
    for each in outcomes:
        if each.fault and each.fault.diagnosis.cause != "upstream":
            wrong.setdefault(each.operator.kind, []).append(traits_of(each.operator))
    matching = [each.operator for each in outcomes if each.mismatches == 0 and not each.fault]
    texts = (
        _sentences(kind, traits, [traits_of(operator) for operator in matching if operator.kind == kind])
        for kind, traits in wrong.items()
        if len(traits) > 1
    )
    return list(filter(None, texts))
