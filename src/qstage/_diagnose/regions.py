"""Describes a set of addresses as briefly as possible: as all of them, as a few runs, or by a period.

The set must contain every wrong address, and no address at which the fault would give another byte than the device's.
"""

from collections.abc import Iterator
from math import log
from typing import NamedTuple

import numpy as np

from .._base.values import Array
from .buffers import Buffers, spread
from .fits import log_choices
from .worked import runs

_MOST_RUNS, _LISTED_RUNS = 16, 4
_LEAST_REPEATS = 4  # of a period
_SCREENED = 512
_LEAST_IN_A_RUN = 6  # fewer wrong bytes may lie together by chance
_LINES = (16, 32, 64, 128)  # the usual sizes of a cache line or a burst
_GAP = 24  # so many right bytes end a run of unknown content


class Region(NamedTuple):
    text: str  # such as "in bytes 32-63 of 640"
    cost: float  # the logarithm of the number of such regions
    period: int = 0
    is_all: bool = False


def span_text(start: int, stop: int) -> str:
    return f"{start}-{stop - 1}" if stop - start > 1 else f"{start}"


def _spans(wrong: Array, forbidden: Array) -> list[tuple[int, int]] | None:
    """Group the wrong addresses into runs that contain no forbidden address. Give None if there are too many."""
    cuts = np.flatnonzero(np.diff(np.searchsorted(forbidden, wrong))) + 1
    if len(cuts) >= _MOST_RUNS:
        return None
    return [(int(part[0]), int(part[-1]) + 1) for part in np.split(wrong, cuts)]


def _in_runs(buffers: Buffers, forbidden: Array) -> Iterator[Region]:
    if spans := _spans(buffers.addresses, forbidden):
        listed = ", ".join(span_text(*span) for span in spans[:_LISTED_RUNS])
        more = f" and {len(spans) - _LISTED_RUNS} more runs" if len(spans) > _LISTED_RUNS else ""
        yield Region(f"in bytes {listed}{more} of {buffers.size}", log_choices(buffers.size + 1, 2 * len(spans)))


def _periods(buffers: Buffers) -> list[int]:
    """List the usual periods, and the commonest distances between the starts of wrong runs."""
    addresses = buffers.addresses
    starts = addresses[np.diff(addresses, prepend=-_GAP - 1) > _GAP]
    distances, counts = np.unique(np.diff(starts), return_counts=True)
    periods = {*range(2, 33), *(2**bits for bits in range(6, 17)), *distances[np.argsort(-counts)[:4]].tolist()}
    periods |= {stride * count for stride in buffers.strides for count in (1, 2, 3, 4, 8)}
    return sorted(period for period in periods if period * _LEAST_REPEATS <= buffers.size)


def _by_period(buffers: Buffers, forbidden: Array) -> Iterator[Region]:
    periods = _periods(buffers)
    few_wrong, few_forbidden = spread(buffers.addresses, _SCREENED), spread(forbidden, _SCREENED)
    for period in periods:
        if np.isin(few_wrong % period, few_forbidden % period).any():
            continue
        wrong, right = (np.flatnonzero(np.bincount(each % period)) for each in (buffers.addresses, forbidden))
        if not np.isin(wrong, right).any() and (spans := _spans(wrong, right)):
            listed = ", ".join(span_text(*span) for span in spans)
            noun = "byte" if len(wrong) == 1 else "bytes"
            cost = log(len(periods)) + log_choices(period + 1, 2 * len(spans))
            yield Region(f"in {noun} {listed} of every {period} bytes", cost, period)
            return


def simplest_region(buffers: Buffers, fits: Array, may_repeat: bool) -> Region | None:
    """Describe where a fault acts. `fits` tells for each address whether the fault gives the device's byte there."""
    if not fits[buffers.addresses].all():
        return None
    forbidden = np.flatnonzero(~fits)
    if not forbidden.size:
        return Region("in the whole buffer", 0, is_all=True)
    regions = [*_in_runs(buffers, forbidden), *(_by_period(buffers, forbidden) if may_repeat else ())]
    return min(regions, key=lambda region: region.cost, default=None)


def _run_note(start: int, stop: int, size: int) -> str:
    note = f"bytes {span_text(start, stop)}"
    line = next((line for line in _LINES if start // line == (stop - 1) // line and 2 * (stop - start) > line), None)
    if line:
        return f"{note} (within one aligned block of {line} bytes, such as a cache line)"
    if stop == size or start == 0:
        return f"{note} (the {'start' if start == 0 else 'end'} of the buffer)"
    line = next((line for line in reversed(_LINES) if start % line == stop % line == 0), None)
    return f"{note} (whole aligned blocks of {line} bytes, such as cache lines)" if line else note


def _modulus_notes(addresses: Array) -> list[str]:
    """Name the power of two that confines the addresses to the smallest share of its remainders."""
    remainders = {
        period: np.flatnonzero(np.bincount(addresses % period))
        for period in (2, 4, 8, 16, 32, 64)
        if 1 + np.count_nonzero(np.diff(addresses // period)) >= max(period // 2, 4 * _LEAST_REPEATS)
    }
    period = min(remainders, key=lambda each: len(remainders[each]) / each, default=0)
    if not period or 2 * len(remainders[period]) > period or len(addresses) < 4 * len(remainders[period]):
        return []
    return [f"Every wrong address is {runs(remainders[period])} modulo {period}."]


def _wrong_spans(addresses: Array) -> list[tuple[int, int]]:
    """Group addresses into a few runs, or else into one."""
    parts = np.split(addresses, np.flatnonzero(np.diff(addresses) > _GAP)[:_LISTED_RUNS] + 1)
    spans = [(int(part[0]), int(part[-1]) + 1) for part in parts]
    return spans if len(spans) <= _LISTED_RUNS else [(spans[0][0], spans[-1][1])]


def short_run(buffers: Buffers) -> str | None:
    """Describe the wrong addresses if they form one run that is mostly wrong, and is a small part of the buffer."""
    if len(buffers.addresses) < _LEAST_IN_A_RUN:
        return None
    (start, stop), *others = _wrong_spans(buffers.addresses)
    is_short = not others and stop - start <= min(buffers.size // 4, 4 * len(buffers.addresses))
    return _run_note(start, stop, buffers.size) if is_short else None


def address_notes(buffers: Buffers) -> list[str]:
    """Say what the wrong addresses have in common, whatever they hold."""
    addresses, size = buffers.addresses, buffers.size
    if not addresses.size:
        return []
    spans = _wrong_spans(addresses)
    notes = []
    if len(addresses) == 1:
        notes.append(f"Only byte {addresses[0]} of {size} is wrong.")
    elif 4 * sum(stop - start for start, stop in spans) <= 3 * size:
        notes.append(
            f"In the buffer of {size} bytes, only {', '.join(_run_note(*span, size) for span in spans)} differ."
        )
    return notes + _modulus_notes(addresses)
