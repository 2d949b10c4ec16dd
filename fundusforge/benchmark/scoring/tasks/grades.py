"""One grade of a whole photograph: a class, probabilities, or both."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from fundusforge.benchmark.scoring.metrics import classes
from fundusforge.benchmark.scoring.tasks.base import MISSING, Case, Metric, Outcome, Task
from fundusforge.datasets.diagnoses import GRADE_LEVELS
from fundusforge.datasets.types import Prediction
from fundusforge.errors import InputError

REFERABLE_FROM = 2  # the level of dr_grade
SPECIFICITIES = (85, 90, 95)  # in per cent
CALIBRATION = "Calibration"
_SUM_TOLERANCE = 0.03  # of the levels' probabilities: room for five that were rounded to two decimals
_TITLES = {
    "dr_grade": "Retinopathy grade",
    "referable_dr": "Referable retinopathy",
    "dme_grade": "Macular oedema grade",
    "glaucoma": "Glaucoma",
    "amd_grade": "AMD grade",
    "quality": "Image quality",
}


def graded(
    grades: Mapping[str, float], column: str, threshold: float = 0.5
) -> tuple[int, np.ndarray | None] | None:
    """The level that ``grades`` give for a column, and each level's probability if they give that.

    None if they do not answer it. ``referable_dr`` follows from ``dr_grade`` unless it is given itself.
    A regression's fraction, such as a ``dr_grade`` of 2.4, is taken to the nearest level.
    """
    levels = GRADE_LEVELS[column]
    given = {key: float(value) for key, value in grades.items() if not math.isnan(value)}
    probabilities = _probabilities(given, column)
    value = given.get(column)
    derived = column == "referable_dr" and probabilities is None and value in (None, 0, 1)
    if derived and (grade := graded(grades, "dr_grade")):
        if grade[1] is not None:
            probabilities = _two_levels(min(float(grade[1][REFERABLE_FROM:].sum()), 1))
        value = float(grade[0] >= REFERABLE_FROM) if value is None else value
    if value is None:
        if probabilities is None:
            return None
        return int(probabilities[1] >= threshold if levels == 2 else probabilities.argmax()), probabilities
    if levels == 2 and 0 <= value <= 1:
        return int(value >= threshold), _two_levels(value) if probabilities is None else probabilities
    if levels == 2 or not -1 < value < levels:
        allowed = "0, 1 or a probability" if levels == 2 else f"from 0 to {levels - 1}"
        raise InputError(f"{column} is {value:g}, but must be {allowed}")
    return min(max(math.floor(value + 0.5), 0), levels - 1), probabilities


@dataclass(frozen=True)
class Gradings:
    """A grader's answers for N images, in which a failure is the level farthest from the true one.

    Attributes
    ----------
    true, predicted : (N,) int
    unrounded : (N,) the levels before any fraction was rounded
    probabilities : (N, levels), or None if the grader gave only classes
    """

    true: np.ndarray
    predicted: np.ndarray
    unrounded: np.ndarray
    probabilities: np.ndarray | None

    def scores_from(self, level: int) -> np.ndarray:
        """(N,) what ranks the images as being of this level or a higher one."""
        return self.unrounded if self.probabilities is None else self.probabilities[:, level:].sum(axis=1)

    def forecasts(self) -> tuple[np.ndarray, np.ndarray]:
        """(N,) a probability, and whether it came true: that of level 1 of two, or else of the likeliest."""
        probabilities = np.asarray(self.probabilities)
        levels = probabilities.argmax(axis=1) if probabilities.shape[1] > 2 else np.ones_like(self.true)
        return probabilities[np.arange(len(levels)), levels], levels == self.true


class GradeTask(Task):
    """A column of grades.csv. Its ``set_metrics`` exist only for many images together."""

    def __init__(self, column: str) -> None:
        self.column, self.levels = column, GRADE_LEVELS[column]
        self.part, self.title = f"grades/{column}", _TITLES.get(column, column)
        self.names = ("grades", column, *(["dr_grade"] if column == "referable_dr" else []))
        self.method = (
            "A missing grade counts as the level farthest from the true one. Sensitivity at a specificity is "
            "the best that any threshold gives there. The calibration error is the mean gap between "
            f"probability and outcome, in {classes.CALIBRATION_BINS} equal bins."
        )
        # By level; the probability of level 0 of two follows from the other.
        self._probability_names = (
            {1: f"{column}_probability"}
            if self.levels == 2
            else {level: f"{column}_p{level}" for level in range(self.levels)}
        )
        self.metrics = (
            Metric(f"{column}_correct", "Accuracy"),
            Metric(f"{column}_error", "Mean error, levels", "lower", table="" if self.levels > 2 else None),
            Metric(f"{column}_true", "True", None, table=None),
            Metric(f"{column}_predicted", "Predicted", None, table=None),
            Metric(f"{column}_unrounded", "Predicted, before rounding", None, table=None),
            *(Metric(name, "Probability", None, table=None) for name in self._probability_names.values()),
        )
        kappa = Metric(f"{column}_kappa", "Quadratic kappa" if self.levels > 2 else "Kappa")
        cuts = [metric for level in range(1, self.levels) for metric in self._cut_metrics(level)]
        self.set_metrics = (
            *((kappa, *cuts) if self.levels > 2 else (*cuts, kappa)),
            Metric(f"{column}_brier", "Brier score", "lower", table=CALIBRATION),
            Metric(f"{column}_calibration_error", "Calibration error", "lower", table=CALIBRATION),
        )

    def has_truth(self, case: Case) -> bool:
        return self._true(case) is not None

    def score(self, case: Case, prediction: Prediction) -> Outcome:
        true, answer = self._true(case) or 0, graded(prediction.grades, self.column, case.threshold)
        level, probabilities = answer or (int(self._farthest(np.array(true))), None)
        values = {"correct": float(level == true), "error": abs(level - true), "true": true}
        values |= {"predicted": level} if answer else {}
        if self.levels > 2 and prediction.grades.get(self.column, level) != level:
            values["unrounded"] = prediction.grades[self.column]
        named = {f"{self.column}_{name}": float(value) for name, value in values.items()}
        if probabilities is not None:
            named |= {name: float(probabilities[level]) for level, name in self._probability_names.items()}
        return Outcome(named, failure="" if answer else MISSING)

    def gradings(self, column: Callable[[str], np.ndarray], rows: np.ndarray) -> Gradings:
        """The answers for the ``rows`` of the per-image values that ``column`` gives by name."""
        true, given, fractions = (
            column(f"{self.column}_{name}")[rows] for name in ("true", "predicted", "unrounded")
        )
        predicted = np.where(np.isnan(given), self._farthest(true), given).astype(int)
        stated = np.column_stack([column(name)[rows] for name in self._probability_names.values()])
        stated = np.column_stack([1 - stated, stated]) if self.levels == 2 else stated
        certain = np.eye(self.levels)[predicted]
        probabilities = np.where(np.isnan(stated), certain, stated)
        return Gradings(
            true.astype(int),
            predicted,
            np.where(np.isnan(fractions), predicted, fractions),
            None if (probabilities == certain).all() else probabilities,
        )

    def confusions(self, answers: Gradings) -> classes.CellSums:
        """Counts the images by true and by predicted level."""
        return classes.CellSums([answers.true, answers.predicted], (self.levels, self.levels))

    def statistic(self, answers: Gradings) -> Callable[[np.ndarray], np.ndarray]:
        """A function from (R, N) weights of the images to the (R, M) values of ``set_metrics``."""
        confusions, cuts = self.confusions(answers), range(1, self.levels)
        rankings = [classes.score_tally(answers.true >= level, answers.scores_from(level)) for level in cuts]
        calibration = _calibration(answers)

        def values(weights: np.ndarray) -> np.ndarray:
            table, by_cut = confusions(weights), []
            for level, ranking in zip(cuts, rankings, strict=True):
                fpr, sensitivity = classes.roc_curves(ranking(weights))
                by_cut += [
                    np.trapezoid(sensitivity, fpr, axis=1),
                    table[:, level:, level:].sum(axis=(1, 2)) / table[:, level:].sum(axis=(1, 2)),
                    table[:, :level, :level].sum(axis=(1, 2)) / table[:, :level].sum(axis=(1, 2)),
                    *(classes.sensitivity_at(share / 100, fpr, sensitivity) for share in SPECIFICITIES),
                ]
            by_cut.insert(0 if self.levels > 2 else len(by_cut), classes.quadratic_kappa(table))
            return np.column_stack([*by_cut, calibration(weights)])

        return values

    def _cut_metrics(self, level: int) -> list[Metric]:
        """The metrics of telling this level and the higher ones from the lower."""
        suffix, table = (f"_from_{level}", f"Level {level} or more") if self.levels > 2 else ("", "")
        labels = {"roc_auc": "ROC AUC", "sensitivity": "Sensitivity", "specificity": "Specificity"}
        return [
            *(Metric(f"{self.column}_{name}{suffix}", label, table=table) for name, label in labels.items()),
            *(
                Metric(
                    f"{self.column}_sensitivity_at_{share}{suffix}",
                    f"Sensitivity at {share}% specificity",
                    table=table or "At stated specificities",
                )
                for share in SPECIFICITIES
            ),
        ]

    def _true(self, case: Case) -> int | None:
        try:
            answer = graded(case.truth.grades, self.column)
        except InputError as error:
            raise InputError(f"{case.sample.id}: the true {error}") from None
        return answer and answer[0]

    def _farthest(self, true: np.ndarray) -> np.ndarray:
        return np.where(2 * true >= self.levels - 1, 0, self.levels - 1)


def _probabilities(given: Mapping[str, float], column: str) -> np.ndarray | None:
    levels = GRADE_LEVELS[column]
    stated = {key: value for key, value in given.items() if key.startswith(f"{column}_p")}
    names = [f"{column}_p{level}" for level in range(levels)]
    single = [f"{column}_probability"] if levels == 2 else []
    for key, value in stated.items():
        if key not in names + single:
            raise InputError(f"{key} is no level's probability; {column} has {', '.join(single or names)}")
        if not 0 <= value <= 1:
            raise InputError(f"{key} is {value:g}, but a probability lies between 0 and 1")
    if not stated:
        return None
    if levels == 2 and (len(stated) == 1 or single[0] in stated):
        return _two_levels(stated.get(single[0], stated.get(names[1], 1 - stated.get(names[0], 0))))
    probabilities = np.array([stated.get(name, 0.0) for name in names])
    if abs(probabilities.sum() - 1) > _SUM_TOLERANCE:
        raise InputError(f"{names[0]} to {names[-1]} add up to {probabilities.sum():.3g}, not to 1")
    return probabilities


def _two_levels(probability: float) -> np.ndarray:
    return np.array([1 - probability, probability])


def _calibration(answers: Gradings) -> Callable[[np.ndarray], np.ndarray]:
    """A function from (R, N) weights to (R, 2) Brier scores and calibration errors."""
    if (probabilities := answers.probabilities) is None:
        return lambda weights: np.full((len(weights), 2), np.nan)
    levels, (forecast, happened) = probabilities.shape[1], answers.forecasts()
    squares = ((probabilities - np.eye(levels)[answers.true]) ** 2).sum(axis=1) / (2 if levels == 2 else 1)
    gaps = classes.CellSums(
        [classes.calibration_bins(forecast)], (classes.CALIBRATION_BINS,), forecast - happened
    )
    return lambda weights: (
        np.column_stack([weights @ squares, np.abs(gaps(weights)).sum(axis=1)]) / weights.sum(axis=1)[:, None]
    )
