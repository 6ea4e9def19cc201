"""Solves the linear problems of the estimates. Errors are in output steps, so rounding adds a variance of 1/12."""

from typing import NamedTuple

import numpy as np

from ..._base.values import Array
from .chance import choice_bits, fitted_bits

NOISE = 1 / 12
_WORTH_A_TERM = 12  # times the variance that is left
_MARGINS = 0.5, 0.25, 0.1, 0.03, 0.01, 0.003, 0
_NEWTON_STEPS, _FEW = 8, 16


class Fit(NamedTuple):
    errors: Array
    bits: float


def _selected(terms: Array, errors: Array, most: int) -> list[int]:
    """Choose the term that explains most, remove it from the errors and the other terms, and repeat."""
    lengths = np.einsum("ij,ij->j", terms, terms)
    negligible, left = 1e-7 * lengths + 1e-12, errors.copy()
    basis = np.zeros((len(errors), 0))
    chosen: list[int] = []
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


def _gives_all(added: Array, least: Array, most: Array) -> Array:
    return np.asarray(((added >= least) & (added <= most)).all(0))


def _one_number(terms: Array, least: Array, most: Array, right: Array) -> Array | None:
    """Find one number whose change gives every byte. Prefer a flipped bit."""
    limit = 256**right.itemsize - 1
    divisor = np.where(terms == 0, 1e-9, terms)
    ends = least[:, None] / divisor, most[:, None] / divisor
    low, high = np.ceil(np.minimum(*ends).max(0)).clip(-limit), np.floor(np.maximum(*ends).min(0)).clip(None, limit)
    flips = (right ^ (1 << np.arange(8 * right.itemsize)).astype(right.dtype)[:, None]).astype(np.int64) - right
    amounts = np.vstack([flips, (low + high) // 2])
    fitting = np.argwhere((amounts >= low) & (amounts <= high))
    if not len(fitting):
        return None
    errors = np.zeros(len(right))
    errors[fitting[0, 1]] = amounts[tuple(fitting[0])]
    return errors


def _errors(terms: Array, least: Array, most: Array, right: Array, may_fit_all: bool) -> Array | None:
    if (errors := _one_number(terms, least, most, right)) is not None:
        return errors
    known = np.isfinite(most - least)
    steps = np.maximum(most - least + 1, 1)
    steps[~known] = np.median(steps[known]) if known.any() else 256
    scaled = terms / steps[:, None]
    errors = few_integers(scaled[known], ((least + most) / 2 / steps)[known], _FEW)
    if _gives_all(terms @ errors, least, most):
        return errors
    if not may_fit_all or (errors := within(scaled, (least - 0.49) / steps, (most + 0.49) / steps)) is None:
        return None
    return np.rint(errors) if _gives_all(terms @ np.rint(errors), least, most) else errors


def stored_errors(terms: Array, least: Array, most: Array, right: Array, seen: Array, may_fit_all: bool) -> Fit | None:
    """Estimate the errors of the numbers `right`, with least <= terms @ errors <= most: one, a few, or all."""
    errors = _errors(terms, least, most, right, may_fit_all)
    if errors is None or abs(errors).max() > 2 * 256**right.itemsize:
        return None
    count, are_integers = int(np.count_nonzero(errors)), (errors == np.rint(errors)).all()
    value_bits = (8 * right.itemsize + 1) * count if are_integers else fitted_bits(count, seen)
    if count == 1 and are_integers and int(abs(errors).sum()).bit_count() == 1:
        value_bits = 4  # a flipped bit
    return Fit(errors, choice_bits(len(right), count) + value_bits)
