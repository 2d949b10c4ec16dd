"""How the classical segmenters fare on one eye."""

import numpy as np

from fundusforge.benchmark.realism.measures.anatomy import summary
from fundusforge.benchmark.realism.measures.eyes import CheckedEye
from fundusforge.detector.classical.filters import FILTERS
from fundusforge.detector.segmentation import filter_probabilities

SEGMENTERS = list(FILTERS)
HALF_PROBABILITY = 128


def segmenter_scores(eye: CheckedEye) -> dict[str, float]:
    """``NAME_dice``, ``NAME_fpr`` and, on the true centreline, ``NAME_sensitivity_CLASS``, in the field."""
    positives = int(np.count_nonzero(eye.labelled))
    negatives = max(int(np.count_nonzero(eye.fov)) - positives, 1)
    classes = eye.width_classes()
    scores: dict[str, float] = {}
    for name, probability in zip(SEGMENTERS, filter_probabilities(eye.image, SEGMENTERS), strict=True):
        found = (probability >= HALF_PROBABILITY) & eye.fov
        claimed, hits = np.count_nonzero(found), np.count_nonzero(found & eye.labelled)
        scores[f"{name}_dice"] = 2 * hits / (claimed + positives)
        scores[f"{name}_fpr"] = (claimed - hits) / negatives
        for width, chosen in classes.items():
            scores[f"{name}_sensitivity_{width}"] = summary(np.mean, found[eye.centreline][chosen])
    return scores
