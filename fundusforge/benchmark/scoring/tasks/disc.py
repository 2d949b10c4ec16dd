"""The masks of the optic disc and its cup."""

import math

import numpy as np

from fundusforge.benchmark.scoring.metrics.pixels import at_threshold, confusion
from fundusforge.benchmark.scoring.metrics.shapes import surface_distances
from fundusforge.benchmark.scoring.tasks.base import MASK_KEY, Case, Marks, Metric, Outcome, Task, failure_of
from fundusforge.benchmark.scoring.tasks.masks import mask_hints
from fundusforge.datasets.types import Prediction
from fundusforge.geometry.morphometry import vertical_ratio


class Outline(Task):
    """The mask of the ``disc`` or the ``cup``."""

    picture_key = MASK_KEY

    def __init__(self, part: str) -> None:
        self.part, self.names, self.title = part, (part,), f"{part.capitalize()} mask"
        self.method = "Distances are between the two outlines, in both directions."
        self.metrics = (
            Metric(f"{part}_dice", "Dice"),
            Metric(f"{part}_iou", "IoU"),
            Metric(f"{part}_boundary_distance_px", "Mean boundary distance, px", "lower", 2),
            Metric(f"{part}_hausdorff95_px", "95% Hausdorff distance, px", "lower", 1),
        )
        if part == "cup":
            self.method += (
                " The vertical cup/disc ratio is that of the two masks' tallest columns, as in REFUGE."
            )
            self.metrics += (Metric("cup_cdr_error", "Cup/disc ratio, absolute error", "lower"),)

    def has_truth(self, case: Case) -> bool:
        return getattr(case.truth, self.part) is not None

    def score(self, case: Case, prediction: Prediction) -> Outcome:
        true = getattr(case.truth, self.part)
        probability, failure = case.probability(getattr(prediction, self.part), self.part)
        mask = at_threshold(probability, case.threshold)
        counts = confusion(true, mask)
        values = [counts.dice, counts.iou, *surface_distances(true, mask)]
        if self.part == "cup":
            values.append(_ratio_error(case, true, mask, prediction.disc))
        return Outcome(
            {metric.name: value for metric, value in zip(self.metrics, values, strict=True)},
            failure=failure_of(failure, bool(true.any()), bool(mask.any())),
            hints=mask_hints(self.title, counts, probability),
        )

    def marks(self, case: Case, prediction: Prediction) -> Marks:
        return Marks(getattr(case.truth, self.part), case.mask(getattr(prediction, self.part), self.part)[0])


def _ratio_error(case: Case, true_cup: np.ndarray, cup: np.ndarray, disc: np.ndarray | None) -> float:
    """Without a predicted disc there is no ratio, which counts as the greatest error, 1."""
    true = math.nan if case.truth.disc is None else vertical_ratio(true_cup, case.truth.disc)
    ratio = vertical_ratio(cup, case.mask(disc, "disc")[0])
    return 1.0 if math.isnan(ratio) and not math.isnan(true) else abs(ratio - true)
