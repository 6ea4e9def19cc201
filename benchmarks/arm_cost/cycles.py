"""Gives modelled cycles to each executed block of a trace.

llvm-mca takes the executed instructions as straight-line code. So the model has no cache or TLB misses, no
misalignment, no dependencies from a store to a load, no branch misses and no fetch limit.

It is too slow for millions of instructions, but loops repeat. A block's context is the block together with those that
ran just before it. A few executions of each frequent context are modelled, and the others cost the mean of those.
An execution in a rare context costs the mean of the block's modelled executions in any context.
"""

from dataclasses import dataclass

import numpy as np

from benchmarks.arm_cost import llvm
from benchmarks.arm_cost.tracing import Trace

# These are lengths in instructions.
CONTEXT = 200
SAMPLE = 400
LEAD_IN = 300  # modelled before a sample to fill the pipeline, and not counted
RARE_LEAD_IN = 60
LONGEST_SPAN = 4000

FREQUENT = 12  # a context that occurs less often is rare


@dataclass
class Span:
    """Consecutive positions in a run that are modelled together. Those from `begin` on are counted."""

    lead_in: int
    begin: int
    end: int


def block_cycles(trace: Trace, core: str) -> dict[str, np.ndarray]:
    """Return, for each region, the cycles of each block of its run."""
    listings = llvm.assembly(trace.blocks, core)
    run = np.concatenate(list(trace.runs.values()))
    if not len(run):
        return {label: np.zeros(0) for label in trace.runs}
    lengths = np.array([len(lines) for lines in listings])
    starts = np.concatenate([[0], np.cumsum(lengths[run])])  # the instructions executed before each position
    contexts = _number_contexts(run, starts)
    spans = _join_into_spans(_choose_samples(run, starts, contexts), starts, contexts)

    sources = [[line for block in run[span.lead_in : span.end] for line in listings[block]] for span in spans]
    cycles = np.full(len(run), np.nan)
    for span, retired in zip(spans, llvm.retire_cycles(sources, core), strict=True):
        last_lines = starts[span.lead_in + 1 : span.end + 1] - starts[span.lead_in] - 1
        span_cycles = np.diff(retired[last_lines], prepend=0)
        cycles[span.begin : span.end] = span_cycles[span.begin - span.lead_in :]

    estimates = _mean_by_key(cycles, contexts)
    estimates = np.where(np.isnan(estimates), _mean_by_key(cycles, run), estimates)
    cycles = np.where(np.isnan(cycles), estimates, cycles)
    region_ends = np.cumsum([len(each) for each in trace.runs.values()])
    return dict(zip(trace.runs, np.split(cycles, region_ends[:-1]), strict=True))


def _positions_before(starts: np.ndarray, positions: np.ndarray, distance: np.ndarray | int) -> np.ndarray:
    """Find the blocks that were running `distance` instructions before each position."""
    return np.maximum(np.searchsorted(starts, starts[positions] - distance, "right") - 1, 0)


def _number_contexts(run: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Give equal numbers to the positions that have equal contexts, by a rolling hash modulo 2**64."""
    base = 0x9E3779B97F4A7C15
    powers = np.cumprod(np.full(len(run), base, np.uint64))
    inverse_powers = np.cumprod(np.full(len(run), pow(base, -1, 2**64), np.uint64))
    block_hashes = np.random.default_rng(0).integers(0, 2**63, run.max() + 1, np.uint64)
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(block_hashes[run] * powers)])
    context_begins = _positions_before(starts, np.arange(len(run)), CONTEXT)
    hashes = (sums[1:] - sums[context_begins]) * inverse_powers
    return np.unique(hashes, return_inverse=True)[1]


def _samples_wanted(occurrences: int) -> int:
    if occurrences < 60:
        return 1
    return 2 if occurrences < 300 else 5


def _choose_samples(run: np.ndarray, starts: np.ndarray, contexts: np.ndarray) -> np.ndarray:
    """Return the positions to model: some of each frequent context, and at least one of each block."""
    rng = np.random.default_rng(0)
    occurrences = np.bincount(contexts)
    positions_by_context = np.argsort(contexts, kind="stable")
    group_begins = np.cumsum(occurrences) - occurrences
    is_chosen = np.zeros(len(run), bool)
    samples = np.zeros(len(occurrences), int)
    for context in np.argsort(-occurrences, kind="stable"):
        if occurrences[context] < FREQUENT:
            break
        while samples[context] < _samples_wanted(occurrences[context]):
            begin = positions_by_context[group_begins[context] + rng.integers(occurrences[context])]
            sample = slice(begin, np.searchsorted(starts, starts[begin] + SAMPLE))
            np.add.at(samples, contexts[sample][~is_chosen[sample]], 1)
            is_chosen[sample] = True

    blocks, first_positions = np.unique(run, return_index=True)
    is_missing = ~np.isin(blocks, run[is_chosen])
    is_chosen[first_positions[is_missing]] = True
    return np.flatnonzero(is_chosen)


def _join_into_spans(positions: np.ndarray, starts: np.ndarray, contexts: np.ndarray) -> list[Span]:
    """Join positions that are so close that one's lead-in reaches the other."""
    is_frequent = np.bincount(contexts)[contexts[positions]] >= FREQUENT
    lead_ins = _positions_before(starts, positions, np.where(is_frequent, LEAD_IN, RARE_LEAD_IN))
    spans: list[Span] = []
    for position, lead_in in zip(positions, lead_ins, strict=True):
        if spans and lead_in <= spans[-1].end and starts[position] - starts[spans[-1].lead_in] < LONGEST_SPAN:
            spans[-1].end = position + 1
        else:
            spans.append(Span(lead_in, position, position + 1))
    return spans


def _mean_by_key(cycles: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Give each position the mean of the modelled positions with its key, or NaN if there are none."""
    is_modelled = ~np.isnan(cycles)
    totals = np.bincount(keys[is_modelled], cycles[is_modelled], minlength=keys.max() + 1)
    counts = np.bincount(keys[is_modelled], minlength=keys.max() + 1)
    with np.errstate(invalid="ignore"):
        return (totals / counts)[keys]
