"""Solves the two linear problems of the estimates. Errors are in output steps, so rounding adds a variance of 1/12."""

import numpy as np

from ..._base.values import Array

NOISE = 1 / 12
_WORTH_A_TERM = 12  # times the variance that is left
_MARGINS = 0.5, 0.25, 0.1, 0.03, 0.01, 0.003, 0
_NEWTON_STEPS = 8


def _selected(terms: Array, errors: Array, most: int) -> list[int]:
    """Choose the term that explains most, remove it from the errors and the other terms, and repeat."""
    lengths = np.einsum("ij,ij->j", terms, terms)
    negligible, left = 1e-7 * lengths + 1e-12, errors.copy()
    basis, chosen = np.zeros((len(errors), 0)), []
    for _ in range(most):
        gains = np.where(lengths > negligible, (left @ terms) ** 2 / np.maximum(lengths, negligible), 0)
        best = int(np.argmax(gains >= gains.max() * (1 - 1e-9)))
        variance = (left @ left - gains[best]) / len(left)
        if gains[best] < _WORTH_A_TERM * max(min(variance, 4 * NOISE + variance / 4), NOISE):
            break
        direction = terms[:, best] - basis @ (terms[:, best] @ basis)
        direction /= np.linalg.norm(direction)
        left -= direction * (direction @ left)
        lengths = lengths - (direction @ terms) ** 2
        basis = np.column_stack([basis, direction])
        chosen.append(best)
    return chosen


def few_integers(terms: Array, errors: Array, most: int) -> Array:
    """Find integer factors, most of them 0, with terms @ factors close to the errors."""
    factors = np.zeros(terms.shape[1], np.int64)
    chosen = _selected(terms, errors, min(most, len(errors) // 3))
    if chosen:
        used, kept = terms[:, chosen], np.ones(len(errors), bool)
        for _ in range(3):  # outliers may belong to a second fault
            fitted = np.linalg.lstsq(used[kept], errors[kept], rcond=None)[0]
            misses = abs(errors - used @ fitted)
            kept = misses <= max(1, 4 * float(np.median(misses)))
        factors[chosen] = np.rint(fitted.clip(-(2**31), 2**31))
    return factors


def within(terms: Array, least: Array, most: Array) -> Array | None:
    """Find real factors with least <= terms @ factors <= most, where the bounds are about 1 apart or infinite.

    Newton's method minimizes the squared distance to narrowed bounds, which are then widened step by step.
    """
    factors = np.zeros(terms.shape[1])
    ridge = 1e-10 * np.eye(len(factors)) * (np.einsum("ij,ij", terms, terms) + 1)
    for margin in _MARGINS:
        low, high = least + margin, np.maximum(most - margin, least + margin)
        for _ in range(_NEWTON_STEPS):
            fitted = terms @ factors
            if ((fitted >= least) & (fitted <= most)).all():
                return factors
            misses = fitted.clip(low, high) - fitted
            active = terms[misses != 0]
            step = np.linalg.solve(active.T @ active + ridge, misses @ terms)
            lengths = 0.5 ** np.arange(8)
            trials = fitted + lengths[:, None] * (terms @ step)
            factors = factors + step * lengths[((trials.clip(low, high) - trials) ** 2).sum(1).argmin()]
        if np.mean(misses**2) > 2 * NOISE:
            break
    return None
