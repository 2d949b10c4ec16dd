"""Agreement between measured and true values."""

import math
from dataclasses import dataclass

import numpy as np

LIMITS_SD = 1.96  # Bland and Altman's limits hold 95% of normal errors


@dataclass(frozen=True)
class Agreement:
    """Bland and Altman's figures, ICC(A,1) and Spearman's correlation. NaN where too few values define one.

    ``bias`` is the mean of measured minus true, and ``relative_bias`` that over the mean true value.
    """

    count: int
    bias: float
    relative_bias: float
    lower_limit: float
    upper_limit: float
    icc: float
    spearman: float


def agreement(true: np.ndarray, measured: np.ndarray) -> Agreement:
    """Compare (N,) values, over the pairs where both are finite."""
    both = np.isfinite(true) & np.isfinite(measured)
    true, measured = true[both], measured[both]
    if not len(true):
        return Agreement(0, *[math.nan] * 6)
    bias = float((measured - true).mean())
    relative = bias / abs(float(true.mean())) if true.mean() else math.nan
    if len(true) == 1:
        return Agreement(1, bias, relative, *[math.nan] * 4)
    spread = LIMITS_SD * float((measured - true).std(ddof=1))
    return Agreement(
        len(true),
        bias,
        relative,
        bias - spread,
        bias + spread,
        _icc(true, measured),
        _spearman(true, measured),
    )


def _icc(true: np.ndarray, measured: np.ndarray) -> float:
    """Two-way, absolute agreement, single measurement: a constant offset lowers it."""
    errors = measured - true
    subjects, residual = (true + measured).var(ddof=1) / 2, errors.var(ddof=1) / 2
    raters = len(true) * errors.mean() ** 2 / 2
    total = subjects + residual + 2 * (raters - residual) / len(true)
    return float((subjects - residual) / total) if total else float(not errors.any())


def _spearman(true: np.ndarray, measured: np.ndarray) -> float:
    from scipy.stats import spearmanr

    return float(spearmanr(true, measured).statistic) if np.ptp(true) and np.ptp(measured) else math.nan
