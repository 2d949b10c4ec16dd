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
    """A mean over ``count`` images, with its interval. The interval is NaN for fewer than LEAST_IMAGES."""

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


def resampled_means(values: np.ndarray) -> np.ndarray:
    """(RESAMPLES, K) means of (N, K) values, in which NaN marks a value that does not apply."""
    filled, counted = np.where(np.isnan(values), 0, values), 1.0 - np.isnan(values)
    return resampled(lambda weights: weights @ filled / (weights @ counted), len(values))


def estimates(values: np.ndarray) -> list[Estimate]:
    """The mean of each column of (N, K) values, with its 95% interval."""
    known = [column[~np.isnan(column)] for column in values.T]
    return [
        Estimate(float(own.mean()) if len(own) else math.nan, *interval(means, len(own)), len(own))
        for own, means in zip(known, resampled_means(values).T, strict=True)
    ]


def shown_signs(differences: np.ndarray) -> np.ndarray:
    """(K,) 1 or -1 for each column of (N, K) paired differences that is shown to be above or below 0, else 0.

    Its interval must exclude 0, and LEAST_IMAGES or more of its rows must differ at all.
    """
    signs = [(each.low > _ROUNDING) - (each.high < -_ROUNDING) for each in estimates(differences)]
    return np.where((np.abs(differences) > _ROUNDING).sum(axis=0) >= LEAST_IMAGES, signs, 0)


def standings(values: np.ndarray, *, higher_is_better: bool) -> list[Standing]:
    """The place of each column of (N, K) values: one column an algorithm, and one row an image."""
    merit = values if higher_is_better else -values
    best = int(np.nanmean(merit, axis=0).argmax())
    means = np.nan_to_num(resampled_means(merit), nan=-math.inf)
    behind_best = estimates(values - values[:, [best]])
    places = []
    for own in range(values.shape[1]):
        leads = shown_signs(merit - merit[:, [own]])
        ranks = 1 + (means > means[:, [own]] + _ROUNDING).sum(axis=1)
        low, high = np.quantile(ranks, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], method="nearest")
        places.append(
            Standing(
                rank=1 + int((leads > 0).sum()),
                tied_with=tuple(i for i, lead in enumerate(leads) if i != own and not lead),
                behind_best=behind_best[own],
                first_share=float((ranks == 1).mean()),
                rank_range=(int(low), int(high)),
            )
        )
    return places
