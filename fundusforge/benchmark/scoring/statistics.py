"""Bootstrap intervals over images, and rankings that call ties ties."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

RESAMPLES = 2000
CONFIDENCE = 0.95
LEAST_IMAGES = 6  # with fewer, even winning on every image happens by chance more than one time in twenty
_BLOCK_CELLS = 2**16  # of resampling weights held at once
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A mean or another statistic of ``count`` images, with its interval, which is NaN for too few."""

    mean: float
    low: float
    high: float
    count: int


@dataclass(frozen=True)
class Standing:
    """An algorithm's place.

    Attributes
    ----------
    rank : 1 plus the number of algorithms that are shown to be better
    tied_with : the algorithms that are shown to be neither better nor worse
    behind_best : its paired difference from the algorithm with the best mean
    first_share : the share of resamples in which it has the best mean, alone or jointly
    rank_range : the ranks of its mean in the central 95% of resamples
    """

    rank: int
    tied_with: tuple[int, ...]
    behind_best: Estimate
    first_share: float
    rank_range: tuple[int, int]


def resampled(statistic: Callable[[np.ndarray], np.ndarray], count: int, stream: int = 0) -> np.ndarray:
    """(RESAMPLES, ...) a statistic in each bootstrap resample of ``count`` images, or people.

    ``statistic`` is given (R, count) weights, which say how often each is drawn, and returns R results.
    One ``stream`` always gives the same resamples, so results are paired; another gives independent ones.
    """
    random, step, blocks = np.random.default_rng(stream), max(_BLOCK_CELLS // count, 1), []
    for start in range(0, RESAMPLES, step):
        size = min(step, RESAMPLES - start)
        drawn = random.integers(count, size=(size, count)) + count * np.arange(size)[:, None]
        weights = np.bincount(drawn.ravel(), minlength=size * count).reshape(size, count)
        with np.errstate(invalid="ignore", divide="ignore"):
            blocks.append(statistic(weights.astype(np.float64)))
    return np.concatenate(blocks)


def interval(resamples: np.ndarray, count: int) -> tuple[float, float]:
    """The 95% interval of a statistic of ``count`` images, from its resamples. NaN under LEAST_IMAGES.

    It is Hesterberg's expanded percentile interval, since plain percentiles are too narrow for few images.
    """
    known = resamples[np.isfinite(resamples)]
    if count < LEAST_IMAGES or not len(known):
        return math.nan, math.nan
    tail = ndtr(math.sqrt(count / (count - 1)) * stdtrit(count - 1, (1 - CONFIDENCE) / 2))
    return float(np.quantile(known, tail)), float(np.quantile(known, 1 - tail))


def bootstrapped(statistic: Callable[[np.ndarray], np.ndarray], count: int) -> np.ndarray:
    """(1 + RESAMPLES, ...) a statistic, as `resampled` takes it, of all images and then of each resample."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.concatenate([statistic(np.ones((1, count))), resampled(statistic, count)])


def estimate(bootstrap: np.ndarray, count: int) -> Estimate:
    """The value and interval of one `bootstrapped` statistic of ``count`` images."""
    return Estimate(float(bootstrap[0]), *interval(bootstrap[1:], count), count)


def bootstrapped_means(values: np.ndarray) -> np.ndarray:
    """(1 + RESAMPLES, K) the `bootstrapped` means of (N, K) values. NaN marks a value that does not apply."""
    filled, counted = np.where(np.isnan(values), 0, values), 1.0 - np.isnan(values)
    return bootstrapped(lambda weights: weights @ filled / (weights @ counted), len(values))


def estimates(values: np.ndarray) -> list[Estimate]:
    """The mean of each column of (N, K) values, with its 95% interval."""
    known = [column[~np.isnan(column)] for column in values.T]
    return [
        Estimate(float(own.mean()) if len(own) else math.nan, *interval(means, len(own)), len(own))
        for own, means in zip(known, bootstrapped_means(values)[1:].T, strict=True)
    ]


def standings(
    values: np.ndarray, *, higher_is_better: bool, bootstraps: np.ndarray | None = None
) -> list[Standing]:
    """The place of each column of (N, K) values: one column an algorithm, and one row an image.

    They are ranked by their means, or else by the (1 + RESAMPLES, K) ``bootstraps`` of another statistic.
    One beats another if the interval of their difference excludes 0, and LEAST_IMAGES or more rows differ.
    """

    def differences(own: int) -> list[Estimate]:
        if bootstraps is None:
            return estimates(values - values[:, [own]])
        count = int(np.isfinite(values[:, own]).sum())
        return [estimate(column, count) for column in (bootstraps - bootstraps[:, [own]]).T]

    sign = 1 if higher_is_better else -1
    ranks = ranks_by(sign * (bootstrapped_means(values) if bootstraps is None else bootstraps))
    paired, places = [differences(own) for own in range(values.shape[1])], []
    for own, others in enumerate(paired):
        signs = np.array([(each.low > _ROUNDING) - (each.high < -_ROUNDING) for each in others])
        enough = (np.abs(values - values[:, [own]]) > _ROUNDING).sum(axis=0) >= LEAST_IMAGES
        leads = sign * signs * enough
        tied = tuple(other for other, lead in enumerate(leads) if other != own and not lead)
        behind_best = paired[ranks[0].argmin()][own]
        places.append(Standing(1 + int((leads > 0).sum()), tied, behind_best, *stability(ranks[1:, own])))
    return places


def ranks_by(merits: np.ndarray, ties: str = "min") -> np.ndarray:
    """(R, K) the rank, from 1, of each of (R, K) merits in its row. The greatest is first, and NaN last."""
    from scipy.stats import rankdata

    return rankdata(np.where(np.isnan(merits), math.inf, -merits.round(12)), ties, axis=1)


def stability(ranks: np.ndarray) -> tuple[float, tuple[int, int]]:
    """The share of resampled ``ranks`` that are first, and the range of their central 95%."""
    low, high = np.quantile(ranks, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], method="nearest")
    return float((ranks == 1).mean()), (int(low), int(high))
