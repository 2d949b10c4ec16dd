"""What a study's trials show: curves, paired drops, breaking levels and harm."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.special import ndtri

from fundusforge.benchmark.algorithms.trials import Trial
from fundusforge.benchmark.algorithms.yardsticks import Yardstick
from fundusforge.benchmark.scoring.statistics import CONFIDENCE, LEAST_IMAGES, Estimate, estimates
from fundusforge.benchmark.stress.design import Condition, Design
from fundusforge.benchmark.stress.factors import Factor, Level
from fundusforge.benchmark.stress.responses import Response, Responses, response_rows
from fundusforge.datasets.diagnoses import GRADE_LEVELS
from fundusforge.datasets.formats.tables import Row
from fundusforge.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

POPULATION = "population"  # stands for the factor in the rows that compare populations


@dataclass(frozen=True)
class Reading:
    """One metric under one condition.

    Attributes
    ----------
    drop : how much worse each eye is than under the reference condition
    broken : whether the whole interval of that drop reaches the study's stated one
    error_um, median_error_um : the task's error; NaN for a task that has no length
    """

    score: Estimate
    drop: Estimate
    broken: bool
    error_um: Estimate
    median_error_um: float


Curves = Mapping[str, Sequence[Reading]]  # by metric, with a reading for each condition


@dataclass(frozen=True)
class Effect:
    """One factor's results. A harm is the mean drop over its real-world range; ``harm`` averages them."""

    factor: Factor
    curves: Curves
    harms: Mapping[str, Estimate]
    harm: Estimate

    def __repr__(self) -> str:
        return f"<Effect of {self.factor.name}: harm {self.harm.mean:.3f}, breaks at {self.breaking_level()}>"

    def readings(self, index: int) -> dict[str, Reading]:
        """Each metric at one level, given by its place."""
        return {metric: curve[index] for metric, curve in self.curves.items()}

    def breaking_level(self, metric: str | None = None) -> Level | None:
        """The first level that breaks this metric, or by default any; None if no level does."""
        curves = self.curves.values() if metric is None else [self.curves[metric]]
        levels = enumerate(self.factor.levels)
        return next((level for index, level in levels if any(curve[index].broken for curve in curves)), None)


@dataclass(frozen=True)
class Study:
    """The outcome of `stress`. ``drop`` is the loss of a metric that counts as breaking.

    Examples
    --------
    >>> study = fundusforge.stress(
    ...     lambda image: {"glaucoma": 0}, "study", factors="cup", n=1, camera="96x96", worst=0, workers=1
    ... )
    >>> study.responses["cup"]["glaucoma"].turning_level() is None
    True
    >>> study.to_dataframe().query("factor == 'cup'")["mean"].tolist()[::6]
    [1.0, 0.0]
    """

    algorithm: str
    design: Design
    trials: Mapping[str, Sequence[Trial]]
    yardsticks: Sequence[Yardstick]
    drop: float

    def __repr__(self) -> str:
        design = self.design
        return (
            f"<Study of {self.algorithm}: eyes {design.eyes}, factors {len(design.factors)}, "
            f"populations {len(design.populations)}, photographs {design.photographs:,}>"
        )

    def _repr_html_(self) -> str:
        from fundusforge.benchmark.stress.tables import summary_tables

        return "".join(table.html() for table in summary_tables(self))

    def to_dataframe(self, table: Literal["curves", "per_image", "responses"] = "curves") -> "pd.DataFrame":
        """One of the study's tables, as in the CSV file of that name."""
        import pandas as pd

        return pd.DataFrame(list(self.rows(table)))

    def rows(self, table: str) -> Iterator[Row]:
        """The rows of curves.csv, per_image.csv or responses.csv."""
        tables = {
            "curves": self._curve_rows(),
            "per_image": self._image_rows(),
            "responses": response_rows(self.responses),
        }
        if table not in tables:
            raise InputError(f"A study has no table {table!r}. Choose from {', '.join(tables)}")
        return tables[table]

    @cached_property
    def responses(self) -> Responses:
        """For a grader: how each of its grades moves with each factor, by the names of both."""
        known = {name for own in self.trials.values() for trial in own for name in trial.values}
        grades = [grade for grade in GRADE_LEVELS if f"{grade}_true" in known]

        def response(factor: Factor, grade: str) -> Response:
            conditions = self.design.levels[factor.name]
            predicted, true = (self.values(f"{grade}_{side}", conditions) for side in ("predicted", "true"))
            return Response(factor, grade, predicted, true)

        return {f.name: {each: response(f, each) for each in grades} for f in self.design.factors if grades}

    @cached_property
    def effects(self) -> dict[str, Effect]:
        """Each factor's effect by its name, the most harmful first. Equals go by their greatest drop."""

        def severity(effect: Effect) -> list[float]:
            drops = [reading.drop.mean for curve in effect.curves.values() for reading in curve]
            return np.nan_to_num([effect.harm.mean, np.fmax.reduce(drops)]).tolist()

        ranked = sorted(map(self._effect, self.design.factors), key=severity, reverse=True)
        return {effect.factor.name: effect for effect in ranked}

    @cached_property
    def populations(self) -> dict[str, dict[str, Reading]]:
        """Each population's readings by metric, paired with the study's own population."""
        curves = self._curves(list(self.design.populations.values()))
        return {
            name: {metric: curve[index] for metric, curve in curves.items()}
            for index, name in enumerate(self.design.populations)
        }

    def values(self, metric: str | None, conditions: Sequence[Condition]) -> np.ndarray:
        """(eyes, conditions) a metric, which is NaN where its truth is out of view."""
        columns = [self.trials[condition.identity] for condition in conditions]
        return np.array([[trial.values.get(metric or "", np.nan) for trial in each] for each in columns]).T

    def errors_um(self, yardstick: Yardstick, conditions: Sequence[Condition]) -> np.ndarray:
        """(eyes, conditions) the error of a yardstick's task."""
        return self.values(yardstick.error.name if yardstick.error else None, conditions)

    def drops(self, conditions: Sequence[Condition]) -> np.ndarray:
        """(eyes, conditions, yardsticks) how much worse each eye is than under the first condition."""
        losses = np.stack([each.worse * self.values(each.name, conditions) for each in self.yardsticks], -1)
        return losses - losses[:, :1]

    def _points(self) -> Iterator[tuple[Row, Condition, Mapping[str, Reading]]]:
        """Each population and each level: the cells that name it, its condition, and its readings."""
        for name, condition in self.design.populations.items():
            yield {"factor": POPULATION, "level": name}, condition, self.populations[name]
        for name, effect in self.effects.items():
            for index, condition in enumerate(self.design.levels[name]):
                yield (
                    {"factor": name, "level": effect.factor.levels[index]},
                    condition,
                    effect.readings(index),
                )

    def _image_rows(self) -> Iterator[Row]:
        for names, condition, _ in self._points():
            trials = zip(condition.phantoms.ids, self.trials[condition.identity], strict=True)
            for eye, (image_id, trial) in enumerate(trials):
                outcome = {"seconds": trial.seconds, "failure": trial.failure, **trial.values}
                yield {**names, "index": eye, "image": image_id, **outcome}

    def _curve_rows(self) -> Iterator[Row]:
        for names, _, readings in self._points():
            for metric, reading in readings.items():
                error = reading.error_um
                yield {
                    **names,
                    "metric": metric,
                    **asdict(reading.score),
                    **{f"drop_{name}": value for name, value in asdict(reading.drop).items()},
                    "broken": int(reading.broken),
                    **{f"error_um_{name}": getattr(error, name) for name in ("mean", "low", "high")},
                    "error_um_median": reading.median_error_um,
                }

    def _curves(self, conditions: Sequence[Condition]) -> Curves:
        curves = {}
        for yardstick, drops in zip(self.yardsticks, np.moveaxis(self.drops(conditions), -1, 0), strict=True):
            errors = self.errors_um(yardstick, conditions)
            values = self.values(yardstick.name, conditions)
            scores = estimates(values)
            if yardstick.metric.better == "higher" and np.isin(values[~np.isnan(values)], (0, 1)).all():
                scores = [_as_share(score) for score in scores]
            columns = scores, estimates(drops), estimates(errors)
            curves[yardstick.name] = [
                Reading(score, drop, drop.low >= self.drop, error, _median(each))
                for score, drop, error, each in zip(*columns, errors.T, strict=True)
            ]
        return curves

    def _effect(self, factor: Factor) -> Effect:
        conditions = self.design.levels[factor.name]
        harms = mean_of_known(self.drops(conditions).swapaxes(1, 2), factor.weights())
        overall, *each = estimates(np.column_stack([mean_of_known(harms), harms]))
        names = (yardstick.name for yardstick in self.yardsticks)
        return Effect(factor, self._curves(conditions), dict(zip(names, each, strict=True)), overall)


def mean_of_known(values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """The weighted mean along the last axis of the values that are not NaN, or NaN if there are none."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values * weights, axis=-1) / (~np.isnan(values) * weights).sum(axis=-1)


def _as_share(score: Estimate) -> Estimate:
    """A share of hits, with Wilson's interval. Resampling eyes that were all hits would claim certainty."""
    if score.count < LEAST_IMAGES:
        return score
    spread = float(ndtri((1 + CONFIDENCE) / 2)) ** 2 / score.count
    reach = math.sqrt(spread * score.mean * (1 - score.mean) + spread**2 / 4)
    low, high = ((score.mean + spread / 2 + sign * reach) / (1 + spread) for sign in (-1, 1))
    return replace(score, low=max(low, 0.0), high=min(high, 1.0))


def _median(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else np.nan
