"""The one costly step: from a picture to the few numbers that every comparison reads."""

import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from fundusforge.benchmark.realism.measures.anatomy import network_measures, shape_measures
from fundusforge.benchmark.realism.measures.appearance import appearance_measures
from fundusforge.benchmark.realism.measures.eyes import Eye, eye_at_scale, person_of
from fundusforge.benchmark.realism.measures.features import patch_features
from fundusforge.benchmark.realism.measures.noise import noise_variance
from fundusforge.benchmark.realism.measures.patches import cut_crops, cut_patches
from fundusforge.benchmark.realism.measures.segmenters import segmenter_scores
from fundusforge.datasets.types import Sample

CHECKS = ("noise", "segmenters", "measures", "shapes", "patches", "rank")


@dataclass(frozen=True)
class Measured:
    """One picture, measured.

    Attributes
    ----------
    person : str
        Shared by the pictures that must stay together in folds and bootstraps.
    values : name -> number
    features : patch kind -> feature name -> (N,) float32
    crops : place -> RGB picture
    reduced : bool
        Whether the picture was resampled to the scale of the comparison.
    """

    id: str
    person: str
    values: Mapping[str, float]
    features: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)
    crops: Mapping[str, np.ndarray] = field(default_factory=dict)
    reduced: bool = False


def measure_sample(
    sample: Sample, field_px: float, checks: Collection[str] = CHECKS, *, crops: bool = False
) -> Measured:
    """What ``checks`` need of one sample, at a field of view ``field_px`` across."""
    eye = eye_at_scale(sample, field_px)
    values: dict[str, float] = {}
    if "noise" in checks:
        values["noise_variance"] = noise_variance(eye.image)
    if "segmenters" in checks or "rank" in checks:
        values |= segmenter_scores(eye)
    if "measures" in checks:
        values |= network_measures(eye) | appearance_measures(eye)
    if "shapes" in checks:
        values |= shape_measures(eye)
    features = _features(eye, sample.id) if "patches" in checks else {}
    reduced = eye.image.shape != sample.image.shape
    return Measured(sample.id, person_of(sample), values, features, cut_crops(eye) if crops else {}, reduced)


def _features(eye: Eye, sample_id: str) -> dict[str, dict[str, np.ndarray]]:
    patches = cut_patches(eye, np.random.default_rng(zlib.crc32(sample_id.encode())))
    features = {kind: patch_features(squares) for kind, squares in patches.items() if len(squares)}
    if "vessel" in features:
        # The same in every eye, so no clue in itself. It lets the classifier compare like with like:
        # without it, a thin vessel drawn twice too wide passes for a medium one.
        features["vessel"]["width_rank"] = np.linspace(0, 1, len(patches["vessel"]), dtype=np.float32)
    return features
