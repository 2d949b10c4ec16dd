"""The checks that compare per-picture values. Each takes the two sides' records and returns rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fundusforge.benchmark.realism.measures.anatomy import summary
from fundusforge.benchmark.realism.measures.appearance import BAND_SIGMAS_PX
from fundusforge.benchmark.realism.measures.eyes import WIDTH_CLASSES
from fundusforge.benchmark.realism.measures.segmenters import SEGMENTERS
from fundusforge.benchmark.realism.records import MeasuredPicture
from fundusforge.benchmark.realism.rows import NAN, Row, SideValue, person_numbers
from fundusforge.benchmark.scoring.statistics import interval, resampled

Records = Sequence[MeasuredPicture]

CORE_MEASURES = {
    "vessel_share": "Vessel share",
    "skeleton_px": "Skeleton pixels",
    "junctions": "Junctions and crossings",
    "tips": "Tips",
    "width_median_px": "Width, median (px)",
    "width_p90_px": "Width, 90th centile (px)",
    "width_p99_px": "Width, 99th centile (px)",
    "clearance_median_px": "Clearance, median (px)",
    "clearance_p95_px": "Clearance, 95th centile (px)",
    **{f"band_{sigma}": f"Band {sigma}" for sigma in BAND_SIGMAS_PX},
    **{f"contrast_{width}": f"Contrast, {width} vessels" for width in WIDTH_CLASSES},
}
COLOUR_MEASURES = {
    **{channel: f"Background {channel}" for channel in ("red", "green", "blue")},
    "unevenness": "Green, SD over mean",
    "rim_brightness": "Green, rim over centre",
    "disc_brightness": "Green, disc over surround",
}
SHAPE_MEASURES = {
    "tortuosity": "Tortuosity, arc over chord",
    "curvature_per_px": "Curvature (radians per px)",
    "branching_angle_deg": "Branching angle, median (degrees)",
    "fractal_dimension": "Fractal dimension",
    **{
        f"orientation_{region}_deg": f"Orientation, {region} (degrees)"
        for region in ("peripapillary", "nasal", "arcades", "macula", "temporal")
    },
}
# The rows for which vessels need only be kept out of the way, which a filter's mask does well enough.
UNLABELLED_ROWS = frozenset(
    (
        "noise_variance",
        *(f"band_{sigma}" for sigma in BAND_SIGMAS_PX),
        *COLOUR_MEASURES,
        "auc_background",
        "auc_disc",
    )
)
LEAST_TAU = 0.8
MOST_MEAN_ERROR = 0.025
_HALVINGS = 200
_TINY = 1e-12  # two equal values have a ratio of 1 and no difference, even at zero


@dataclass(frozen=True)
class _Rule:
    """How two means are compared: ``compare(real, phantom, real_sd)`` must lie within ``limits``."""

    statistic: str
    compare: Callable[[np.ndarray, np.ndarray, float], np.ndarray]
    limits: tuple[float, float]


_NOISE = _Rule("ratio", lambda real, phantom, _: (phantom + _TINY) / (real + _TINY), (0.9, 1.1))
_FPR = replace(_NOISE, limits=(1 / 1.5, 1.5))
_DICE = _Rule("difference", lambda real, phantom, _: phantom - real, (-0.05, 0.05))
_SENSITIVITY = replace(_DICE, limits=(-0.1, 0.1))
_MEASURE = _Rule("difference in real SDs", lambda real, phantom, sd: (phantom - real) / (sd + _TINY), (-1, 1))


def noise_rows(real: Records, phantoms: Records) -> list[Row]:
    """The paper's first check: the mean noise variance, within 10%."""
    return [_row(*_sides(real, phantoms), "noise", "noise_variance", "Noise variance", _NOISE)]


def segmenter_rows(real: Records, phantoms: Records) -> list[Row]:
    """The paper's second check, the false-positive rate, with Dice and sensitivity by vessel width."""
    scores = {"dice": ("Dice", _DICE), "fpr": ("FPR", _FPR)}
    scores |= {f"sensitivity_{width}": (f"sensitivity, {width}", _SENSITIVITY) for width in WIDTH_CLASSES}
    sides = _sides(real, phantoms)
    return [
        _row(*sides, "segmenters", f"{name}_{score}", f"{name}: {label}", rule)
        for score, (label, rule) in scores.items()
        for name in SEGMENTERS
    ]


def measure_rows(real: Records, phantoms: Records) -> list[Row]:
    """The 18 measures of vessels and texture, and colour: in mean and in spread."""
    return _spread_rows(real, phantoms, "measures", CORE_MEASURES | COLOUR_MEASURES)


def shape_rows(real: Records, phantoms: Records) -> list[Row]:
    """The measures of the traced vessels: in mean and in spread."""
    return _spread_rows(real, phantoms, "shapes", SHAPE_MEASURES)


def rank_rows(real: Records, phantoms: Records) -> list[Row]:
    """Whether the segmenters' mean Dice comes in the same order on the two sides."""
    names = [f"{name}_dice" for name in SEGMENTERS]
    return [order_row(real, phantoms, names, "rank", "kendall_tau", "Order by Dice", LEAST_TAU)]


def score_row(real: Records, phantoms: Records, check: str, name: str, label: str) -> Row:
    """The means of a score from 0 to 1, which must agree as a segmenter's Dice must."""
    return _row(*_sides(real, phantoms), check, name, label, _DICE)


def error_row(
    real: Records, phantoms: Records, names: Sequence[str], check: str, name: str, label: str
) -> Row:
    """The mean gap between the two sides' means of several scores.

    The real side's value is that between two random halves of its people, averaged over many halvings.
    """
    sides = _sides(real, phantoms)
    (real_means, real_again), (means, again) = (side.all_means(names) for side in sides)
    resamples = np.abs(again - real_again).mean(axis=1)
    people = min(side.people for side in sides)
    error = SideValue(float(np.abs(means - real_means).mean()), interval(resamples, people))
    control = SideValue(sides[0].gap_between_halves(names))
    return Row(check, name, label, control, error, "mean error", error, (0, MOST_MEAN_ERROR))


def order_row(
    real: Records, phantoms: Records, names: Sequence[str], check: str, name: str, label: str, least: float
) -> Row:
    """Kendall's tau between the means of several values on the two sides.

    The real side's value is the median tau of the real eyes against resamples of themselves.
    """
    from scipy.stats import kendalltau, rankdata

    def tau(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Along the last axis. Resamples repeat a few orders, so each pair of orders is compared once."""
        orders = rankdata(np.stack(np.broadcast_arrays(first, second), -2), axis=-1)
        distinct, places = np.unique(orders.reshape(-1, 2, len(names)), axis=0, return_inverse=True)
        return np.array([kendalltau(*pair).statistic for pair in distinct])[places.ravel()]

    sides = _sides(real, phantoms)
    (real_means, real_again), (means, again) = (side.all_means(names) for side in sides)
    ceiling = tau(real_means, real_again)
    control = SideValue(float(np.median(ceiling)), interval(ceiling, sides[0].people))
    people = min(side.people for side in sides)
    result = SideValue(tau(real_means, means).item(), interval(tau(real_again, again), people))
    return Row(check, name, label, control, result, "Kendall's tau", result, (least, 1))


def values_of(records: Records, name: str) -> np.ndarray:
    """One value of each record; NaN where it could not be measured."""
    return np.array([record.values.get(name, NAN) for record in records], np.float64)


class _Side:
    """One side's records, with the weight of each in the bootstrap resamples of its people."""

    def __init__(self, records: Records, stream: int) -> None:
        people = person_numbers([record.person for record in records])
        self._records, self._people, self.people = records, people, people.max() + 1
        self._weights = resampled(lambda weights: weights[:, people], self.people, stream)

    def means(self, name: str, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The mean over the pictures that have the value, and that mean in each resample."""
        values = values_of(self._records, name)
        known = np.isfinite(values)
        weights = (self._weights if weights is None else weights)[:, known]
        with np.errstate(invalid="ignore"):
            return values[known].sum() / known.sum(), weights @ values[known] / weights.sum(axis=1)

    def all_means(self, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """(K,) and (RESAMPLES, K): `means` for each name."""
        means, again = zip(*map(self.means, names), strict=True)
        return np.array(means), np.transpose(again)

    def gap_between_halves(self, names: Sequence[str]) -> float:
        halves = np.tile(np.arange(self.people) % 2, (_HALVINGS, 1))
        chosen = np.random.default_rng(0).permuted(halves, axis=1)[:, self._people]
        gaps = np.abs([self.means(name, chosen)[1] - self.means(name, 1 - chosen)[1] for name in names])
        return summary(np.mean, gaps[np.isfinite(gaps)])

    def sd(self, name: str) -> float:
        values = values_of(self._records, name)
        return float(np.nanstd(values, ddof=1)) if np.isfinite(values).sum() > 1 else NAN


def _sides(real: Records, phantoms: Records) -> tuple[_Side, _Side]:
    return _Side(real, 0), _Side(phantoms, 1)


def _row(real: _Side, phantoms: _Side, check: str, name: str, label: str, rule: _Rule) -> Row:
    (real_mean, real_again), (mean, again), sd = real.means(name), phantoms.means(name), real.sd(name)
    return Row(
        check,
        name,
        label,
        SideValue(float(real_mean), interval(real_again, real.people), sd),
        SideValue(float(mean), interval(again, phantoms.people), phantoms.sd(name)),
        rule.statistic,
        SideValue(
            float(rule.compare(real_mean, mean, sd)),
            interval(rule.compare(real_again, again, sd), min(real.people, phantoms.people)),
        ),
        rule.limits,
    )


def _spread_rows(real: Records, phantoms: Records, check: str, labels: dict[str, str]) -> list[Row]:
    sides = _sides(real, phantoms)
    rows = [_row(*sides, check, name, label, _MEASURE) for name, label in labels.items()]
    return [replace(row, spread_ratio=(row.phantom.sd + _TINY) / (row.real.sd + _TINY)) for row in rows]
