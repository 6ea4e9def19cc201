"""Finds the cause `memory`: a fault that depends on the address alone, in any operator and for any element size.

Each method estimates what the buffer would hold if its fault were everywhere. The fault is accepted if that gives the
device's bytes in a simple region of addresses, and every byte outside that region is right.
"""

from collections.abc import Sequence

import numpy as np

from .._base.values import Array
from .buffers import Buffers, Content
from .evidence import Finding
from .memory_addresses import address_lines, axis_orders, displacements, inverted_address_bits, row_pitches
from .memory_copies import Neighbour, copied_runs
from .memory_values import data_lines, fills, old_samples
from .regions import address_notes, short_run, simplest_region
from .worked import runs

_METHODS = fills, inverted_address_bits, address_lines, displacements, row_pitches, axis_orders, data_lines, old_samples
_CHOICE_OF_METHOD = 4.0  # the logarithm of the number of kinds of faults and regions, rounded up
_WORTH_A_MENTION = 0.01  # above this chance, a fault is not even reported as possible


def _placed(buffers: Buffers, content: Content) -> tuple[float, Finding] | None:
    """Find where the device holds this content. Give the length of that explanation, and the finding."""
    unknown = ~np.broadcast_to(content.known, buffers.seen.shape)
    region = simplest_region(buffers, ((content.values == buffers.seen) | unknown).all(0), content.may_repeat)
    if region is None:
        return None
    evidence = []
    if len(buffers.wrong_samples) < buffers.samples:
        evidence.append(f"This shows only in sample(s) {runs(buffers.wrong_samples)}.")
    if foreign := int(np.count_nonzero(unknown & buffers.wrong)):
        evidence.append(f"{foreign} of the wrong bytes then come from data that is not in the dump.")
    cost = _CHOICE_OF_METHOD + content.cost + region.cost
    what = content.what if region.is_all else f"{content.what} {region.text}"
    how, chance = f"{content.how} {region.text}", buffers.chance(cost, content.known)
    finding = Finding("memory", what, how, chance, evidence=" ".join(evidence), look_at=content.look_at)
    return cost + foreign * np.log(256), finding


def memory_faults(
    expected: Array, seen: Array, samples: int | None = None, neighbours: Sequence[Neighbour] = ()
) -> list[Finding]:
    """List the faults of memory that turn `expected` into `seen`, the simplest first.

    Each finding has its `chance`, which the caller must check. By default, the first axis counts the samples.
    """
    buffers = Buffers(expected, seen, samples)
    if not buffers.addresses.size:
        return []
    placed = (_placed(buffers, content) for method in _METHODS for content in method(buffers))
    findings = [finding for _, finding in sorted(filter(None, placed), key=lambda each: each[0])]
    findings += filter(None, [copied_runs(buffers, neighbours)])
    return [finding for finding in findings if finding.chance < _WORTH_A_MENTION]


def memory_notes(expected: Array, seen: Array, samples: int | None = None) -> list[str]:
    """Say what the wrong addresses have in common. This is a place, and not a cause."""
    buffers = Buffers(expected, seen, samples)
    notes = address_notes(buffers)
    if expected.dtype.kind == "f" or short_run(buffers):
        return notes
    # Another rounding rule scatters errors of 1, which would hide the place of a second fault.
    seen = seen.reshape(expected.shape)
    off_by_one = abs(seen.astype(np.int64) - expected) == 1
    if run := short_run(Buffers(expected, np.where(off_by_one, expected, seen), samples)):
        notes.append(f"Every error above 1 is in {run}. The errors of 1 elsewhere may come from another rounding rule.")
    return notes
