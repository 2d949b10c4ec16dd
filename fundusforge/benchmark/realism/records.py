"""The one costly step: from a picture to the few numbers that every comparison reads."""

import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fundusforge.benchmark.realism.likeness import inner_square
from fundusforge.benchmark.realism.measures.anatomy import network_measures, shape_measures
from fundusforge.benchmark.realism.measures.appearance import appearance_measures
from fundusforge.benchmark.realism.measures.eyes import CheckedEye, eye_at_scale, person_of
from fundusforge.benchmark.realism.measures.features import patch_features
from fundusforge.benchmark.realism.measures.noise import noise_variance
from fundusforge.benchmark.realism.measures.patches import CROP_SIDE_PX, cut_crops, cut_patches
from fundusforge.benchmark.realism.measures.segmenters import HALF_PROBABILITY, segmenter_scores
from fundusforge.benchmark.report.figures import shrink
from fundusforge.datasets.observers import fingerprint
from fundusforge.datasets.types import Sample
from fundusforge.detector.segmentation import filter_probabilities

LABELLED_CHECKS = ("segmenters", "shapes", "rank")  # nothing of them is left without vessel labels
SCALED_CHECKS = ("noise", "segmenters", "measures", "shapes", "patches", "rank")  # both sides at one scale
CHECKS = (*SCALED_CHECKS, "features", "algorithms")


@dataclass(frozen=True)
class MeasuredPicture:
    """One picture, measured.

    Attributes
    ----------
    person : str
        Shared by the pictures that must stay together in folds and bootstraps.
    values : name -> number
    features : patch kind -> feature name -> (N,) float32
    crops : place -> RGB picture
    reduced, labelled : bool
        Whether the picture was resampled to the scale of the comparison, and whether it had vessel labels.
    fingerprint : str
        As a profile lists the photographs that it was fitted on.
    square : (224, 224, 3) or None
        What the features check shows its network.
    """

    id: str
    person: str
    values: Mapping[str, float]
    features: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)
    crops: Mapping[str, np.ndarray] = field(default_factory=dict)
    reduced: bool = False
    labelled: bool = True
    fingerprint: str = ""
    square: np.ndarray | None = None


def measure_sample(
    sample: Sample, field_px: float, checks: Collection[str] = SCALED_CHECKS, *, crops: bool = False
) -> MeasuredPicture:
    """What ``checks`` need of one sample, at a field of view ``field_px`` across.

    Without vessel labels, the line filter finds the vessels, and only to keep them out of the way.
    """
    labelled = sample.truth.vessels is not None and bool(sample.truth.vessels.any())
    square = inner_square(sample.image) if "features" in checks else None
    record = MeasuredPicture(
        sample.id, person_of(sample), {}, {}, {}, False, labelled, fingerprint(sample.image), square
    )
    if not set(checks) & set(SCALED_CHECKS):
        return replace(record, crops={"whole": shrink(sample.image, CROP_SIDE_PX)} if crops else {})
    if not labelled:
        found = next(iter(filter_probabilities(sample.image, ["line"]))) >= HALF_PROBABILITY
        sample = replace(sample, truth=replace(sample.truth, vessels=found))
    eye = eye_at_scale(sample, field_px)
    values: dict[str, float] = {}
    if "noise" in checks:
        values["noise_variance"] = noise_variance(eye.image)
    if labelled and ("segmenters" in checks or "rank" in checks):
        values |= segmenter_scores(eye)
    if "measures" in checks:
        values |= network_measures(eye) if labelled else {}
        values |= {
            name: v for name, v in appearance_measures(eye).items() if labelled or "contrast" not in name
        }
    if labelled and "shapes" in checks:
        values |= shape_measures(eye)
    features = _features(eye, sample.id) if "patches" in checks else {}
    return replace(
        record,
        values=values,
        features={kind: own for kind, own in features.items() if labelled or kind != "vessel"},
        crops=cut_crops(eye) if crops else {},
        reduced=eye.image.shape != sample.image.shape,
    )


def _features(eye: CheckedEye, sample_id: str) -> dict[str, dict[str, np.ndarray]]:
    patches = cut_patches(eye, np.random.default_rng(zlib.crc32(sample_id.encode())))
    features = {kind: patch_features(squares) for kind, squares in patches.items() if len(squares)}
    if "vessel" in features:
        # The same in every eye, so no clue in itself. It lets the classifier compare like with like:
        # without it, a thin vessel drawn twice too wide passes for a medium one.
        features["vessel"]["width_rank"] = np.linspace(0, 1, len(patches["vessel"]), dtype=np.float32)
    return features
