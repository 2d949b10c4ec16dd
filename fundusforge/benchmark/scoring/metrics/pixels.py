"""Pixel-wise metrics: one count of the pixels, then small reductions of the counts."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

FINE_LEVELS = 65536
IDRID_THRESHOLDS = 33  # the grey levels 0, 8, 16 and so on to 256
_STRIP_PIXELS = 2**24  # OpenCV returns counts as float32, which is exact up to here


@dataclass(frozen=True)
class Confusion:
    """Counts of pixels or objects. A ratio of 0 to 0 is 1 if the prediction has no error, and else 0."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int = 0

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def dice(self) -> float:
        """Also called F1."""
        return self._share(2 * self.true_positives, self._errors)

    @property
    def iou(self) -> float:
        """Intersection over union."""
        return self._share(self.true_positives, self._errors)

    @property
    def sensitivity(self) -> float:
        """Also called recall."""
        return self._share(self.true_positives, self.false_negatives)

    @property
    def precision(self) -> float:
        """The share of the predicted that is true."""
        return self._share(self.true_positives, self.false_positives)

    @property
    def specificity(self) -> float:
        """The share of the negatives that were left alone."""
        return self._share(self.true_negatives, self.false_positives)

    @property
    def fpr(self) -> float:
        """The false-positive rate."""
        return 1 - self.specificity

    @property
    def accuracy(self) -> float:
        """The share of all that is right."""
        return self._share(self.true_positives + self.true_negatives, self._errors)

    @property
    def mcc(self) -> float:
        """Matthews' correlation coefficient."""
        tp, fp, fn, tn = vars(self).values()
        margins = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
        return (
            (tp * tn - fp * fn) / math.sqrt(margins) if margins and self._errors else float(not self._errors)
        )

    @property
    def _errors(self) -> int:
        return self.false_positives + self.false_negatives

    def _share(self, right: int, wrong: int) -> float:
        return right / (right + wrong) if right + wrong else float(not self._errors)


@dataclass(frozen=True)
class Ranking:
    """How many negative and positive pixels have each score, from the lowest score to the highest."""

    negatives: np.ndarray
    positives: np.ndarray

    def confusion(self, level: int) -> Confusion:
        """The counts if the scores from ``level`` up are called positive."""
        tp, fp = int(self.positives[level:].sum()), int(self.negatives[level:].sum())
        return Confusion(tp, fp, int(self.positives.sum()) - tp, int(self.negatives.sum()) - fp)

    @property
    def roc_auc(self) -> float:
        """The area under the ROC curve, ties counting half. NaN unless both classes occur."""
        pairs = float(self.positives.sum()) * float(self.negatives.sum())
        beaten = np.cumsum(self.negatives) - self.negatives / 2
        return float(self.positives @ beaten / pairs) if pairs else math.nan

    @property
    def pr_auc(self) -> float:
        """Average precision, without interpolation. NaN without positives."""
        if not self.positives.any():
            return math.nan
        found, wrong = self._from_the_top()
        return float(np.diff(found, prepend=0) @ (found / (found + wrong)) / found[-1])

    @property
    def idrid_pr_auc(self) -> float:
        """The IDRiD challenge's area: trapezoids under precision and recall at 33 even thresholds.

        The levels must be evenly spaced. The curve ends at a recall of 0 with a precision of 1, unless
        nothing passes the first threshold above 0: an empty map would otherwise score a half.
        """
        if not self.positives.any():
            return math.nan
        steps = np.arange(IDRID_THRESHOLDS - 1) * len(self.positives) // (IDRID_THRESHOLDS - 1)
        found, wrong = (np.cumsum(each[::-1])[::-1][steps] for each in (self.positives, self.negatives))
        called = found + wrong > 0
        recall, precision = found[called] / found[0], found[called] / (found + wrong)[called]
        end = 1.0 if called[1] else precision[0]
        return float(-np.trapezoid(np.append(precision, end), np.append(recall, 0)))

    def curves(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """False-positive rate, recall and precision at each score that occurs, from the highest down."""
        found, wrong = self._from_the_top()
        return wrong / max(wrong[-1], 1), found / max(found[-1], 1), found / (found + wrong)

    @property
    def best_dice(self) -> float:
        """The greatest Dice that any threshold gives."""
        found, wrong = self._from_the_top()
        return float((2 * found / (found + wrong + found[-1])).max())

    def _from_the_top(self) -> tuple[np.ndarray, np.ndarray]:
        used = np.flatnonzero(self.positives + self.negatives)[::-1]
        return np.cumsum(self.positives[used]), np.cumsum(self.negatives[used])


def confusion(truth: np.ndarray, predicted: np.ndarray, within: np.ndarray | None = None) -> Confusion:
    """Count two (H, W) masks, everywhere or ``within`` a third."""
    if within is not None:
        truth, predicted = truth & within, predicted & within
    both, true, called = (int(np.count_nonzero(mask)) for mask in (truth & predicted, truth, predicted))
    total = truth.size if within is None else int(np.count_nonzero(within))
    return Confusion(both, called - both, true - both, total - true - called + both)


def ranking(truth: np.ndarray, scores: np.ndarray, within: np.ndarray | None = None) -> Ranking:
    """Count (H, W) uint8, uint16 or float ``scores`` against a mask. No score is rounded.

    With integer scores, a level of the result is the score itself.
    """
    classes = (~truth, truth) if within is None else (within & ~truth, within & truth)
    if scores.dtype in (np.uint8, np.uint16):
        return Ranking(*(_histogram(scores, mask) for mask in classes))
    negatives = np.sort(scores[classes[0]])
    values, counts = np.unique(scores[classes[1]], return_counts=True)
    # Levels alternate: the scores between two positives' values, then those equal to one.
    edges = np.column_stack([np.searchsorted(negatives, values, side) for side in ("left", "right")])  # type: ignore[call-overload]
    positives = np.zeros(2 * len(values) + 1, np.int64)
    positives[1::2] = counts
    return Ranking(np.diff(edges.ravel(), prepend=0, append=len(negatives)), positives)


def at_threshold(probability: np.ndarray, threshold: float) -> np.ndarray:
    """The mask where a uint8 (0 to 255) or float (0 to 1) probability is at least ``threshold``."""
    if probability.dtype == np.uint8:
        return probability >= math.ceil(round(255 * threshold, 9))
    return probability >= threshold


def _histogram(scores: np.ndarray, mask: np.ndarray) -> np.ndarray:
    levels = np.iinfo(scores.dtype).max + 1
    counts, rows = np.zeros(levels, np.int64), max(_STRIP_PIXELS // scores.shape[1], 1)
    for top in range(0, len(scores), rows):
        strip, chosen = scores[top : top + rows], mask[top : top + rows].view(np.uint8)
        counts += cv2.calcHist([strip], [0], chosen, [levels], [0, levels]).ravel().astype(np.int64)
    return counts
