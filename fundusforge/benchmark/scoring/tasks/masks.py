"""What the tasks with masks and probability maps share."""

import numpy as np
from scipy.sparse import csr_array

from fundusforge.benchmark.scoring.metrics.pixels import FINE_LEVELS, Confusion, Ranking, ranking
from fundusforge.benchmark.scoring.tasks.base import Tallies


def ranking_tally(
    exact: Ranking, truth: np.ndarray, probability: np.ndarray, within: np.ndarray | None = None
) -> csr_array:
    """An image's `Ranking` on FINE_LEVELS common levels, so that images add up. Floats are rounded."""
    if probability.dtype != np.uint8:
        exact = ranking(truth, np.rint(probability * (FINE_LEVELS - 1)).astype(np.uint16), within)
    counts = np.stack([exact.negatives, exact.positives])
    classes, levels = np.nonzero(counts)
    stride = (FINE_LEVELS - 1) // (counts.shape[1] - 1)
    return csr_array((counts[classes, levels], (classes, stride * levels)), (2, FINE_LEVELS))


def pooled_ranking(tallies: Tallies) -> Ranking:
    """The ranking of all images' pixels."""
    return Ranking(*tallies["ranking"].toarray())


def mask_hints(title: str, counts: Confusion, probability: np.ndarray) -> tuple[str, ...]:
    """What looks like a slip in how a mask was saved."""
    if counts.fpr > 0.5 and counts.mcc < 0:
        return (f"{title}: the masks look inverted; the object should be bright and the background dark",)
    if counts.false_negatives and not counts.true_positives + counts.false_positives and probability.any():
        return (f"{title}: no value reaches the threshold; masks should be 0 and 1, or 0 and 255",)
    return ()
