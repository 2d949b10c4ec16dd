"""One kind of lesion, by pixel and by lesion."""

import math

import numpy as np

from fundusforge.benchmark.scoring.metrics.matching import Pieces, match_pieces, pieces
from fundusforge.benchmark.scoring.metrics.pixels import Confusion, Ranking, at_threshold, confusion, ranking
from fundusforge.benchmark.scoring.tasks.base import (
    MASK_KEY,
    Case,
    Marks,
    Metric,
    Outcome,
    Tallies,
    Task,
    failure_of,
)
from fundusforge.benchmark.scoring.tasks.masks import mask_hints, pooled_ranking, ranking_tally
from fundusforge.datasets.types import Prediction

# Ours: loose enough for a lesion of a few pixels, while a blot over a whole cluster earns nothing.
LEAST_IOU = 0.1
FROC_THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 1.0)
FROC_FALSE_PER_IMAGE = (1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8)  # as in the Retinopathy Online Challenge
_LABELS = {
    "f1": "Lesion F1",
    "precision": "Lesion precision",
    "recall": "Lesion recall",
    "dice": "Pixel Dice",
    "pr_auc": "Pixel PR AUC",
}


class Lesions(Task):
    """The mask or probability map of one kind of lesion."""

    picture_key = MASK_KEY
    method = (
        "A lesion is a connected piece of a mask. True and predicted ones pair one to one, "
        f"at an intersection over union of {LEAST_IOU} or more. "
        "The FROC score is the mean recall at 1/8 to 8 false lesions an image. "
        "Of the two areas, only the one at IDRiD's 33 thresholds compares with that challenge's results."
    )

    def __init__(self, kind: str) -> None:
        self.kind, self.part, self.names = kind, f"lesions/{kind}", ("lesions", kind)
        self.title = "IRMA" if kind == "irma" else kind.replace("_", " ").capitalize()
        self.metrics = tuple(Metric(f"{kind}_{name}", label) for name, label in _LABELS.items())
        self.pooled_metrics = (
            *self.metrics,
            Metric(f"{kind}_pr_auc_idrid", "Pixel PR AUC, as in IDRiD"),
            Metric(f"{kind}_froc", "FROC score"),
        )

    def has_truth(self, case: Case) -> bool:
        return self.kind in case.truth.lesions

    def score(self, case: Case, prediction: Prediction) -> Outcome:
        true = case.truth.lesions[self.kind]
        if self.part not in case.shared:
            case.shared[self.part] = pieces(true)
        probability, failure = case.probability(prediction.lesions.get(self.kind), self.part)
        mask = at_threshold(probability, case.threshold)
        within = ~case.truth.ignored[self.kind] if self.kind in case.truth.ignored else None
        pixels, ranks = confusion(true, mask, within), ranking(true, probability, within)
        lesions, *swept = _sweep(case.shared[self.part], probability, (case.threshold, *FROC_THRESHOLDS))
        tallies = {
            "pixels": pixels,
            "lesions": lesions,
            "ranking": ranking_tally(ranks, true, probability, within),
            "froc": np.array([(counts.true_positives, counts.false_positives) for counts in swept]),
            "images": 1,
        }
        failure = failure_of(failure, bool(true.any()), bool(mask.any()))
        hints = mask_hints(self.title, pixels, probability)
        return Outcome(self._values(lesions, pixels, ranks), tallies, failure, hints)

    def pooled(self, tallies: Tallies) -> dict[str, float]:
        false_per_image, recall = froc_curve(tallies)
        reached = [recall[false_per_image <= limit].max(initial=0) for limit in FROC_FALSE_PER_IMAGE]
        ranks = pooled_ranking(tallies)
        return {
            **self._values(tallies["lesions"], tallies["pixels"], ranks),
            f"{self.kind}_pr_auc_idrid": ranks.idrid_pr_auc,
            f"{self.kind}_froc": math.nan if np.isnan(recall).any() else float(np.mean(reached)),
        }

    def marks(self, case: Case, prediction: Prediction) -> Marks:
        return Marks(
            case.truth.lesions[self.kind], case.mask(prediction.lesions.get(self.kind), self.part)[0]
        )

    def _values(self, lesions: Confusion, pixels: Confusion, ranks: Ranking) -> dict[str, float]:
        values = (lesions.dice, lesions.precision, lesions.sensitivity, pixels.dice, ranks.pr_auc)
        return {metric.name: value for metric, value in zip(self.metrics, values, strict=True)}


def froc_curve(tallies: Tallies) -> tuple[np.ndarray, np.ndarray]:
    """False lesions per image, and recall, at each of FROC_THRESHOLDS. Recall is NaN without true lesions."""
    true_count = tallies["lesions"].true_positives + tallies["lesions"].false_negatives
    found, false = tallies["froc"].T
    return false / tallies["images"], found / (true_count or math.nan)


def _sweep(true: Pieces, probability: np.ndarray, thresholds: tuple[float, ...]) -> list[Confusion]:
    """The counts of lesions at each threshold. Thresholds that give the same mask are matched once."""
    by_area: dict[int, Confusion] = {}
    swept = []
    for threshold in thresholds:
        mask = at_threshold(probability, threshold)
        area = int(np.count_nonzero(mask))
        if area not in by_area:
            by_area[area] = match_pieces(true, pieces(mask), LEAST_IOU).confusion
        swept.append(by_area[area])
    return swept
