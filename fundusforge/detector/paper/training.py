"""Training the paper's detector."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from os import PathLike

import numpy as np

from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.sources import open_dataset
from fundusforge.datasets.types import Dataset, Sample
from fundusforge.detector.classical.classifier import PixelClassifier, fit_classifier
from fundusforge.detector.classical.features import even_green, filter_bank
from fundusforge.detector.networks.runtime import paper_view
from fundusforge.detector.paper.appearance import Patch, fit_appearance, sample_patches
from fundusforge.detector.paper.atlas import build_atlas
from fundusforge.detector.paper.centrelines import Centrelines, find_centrelines
from fundusforge.detector.paper.model import DetectorModel, load_model
from fundusforge.detector.paper.shape import MODES, UPRIGHT_POSES, fit_shape_model
from fundusforge.detector.paper.warp import warp_points
from fundusforge.errors import InputError
from fundusforge.geometry.fov import find_fov
from fundusforge.geometry.landmarks import DISC, FOVEA
from fundusforge.parallel import ordered_map

LEAST_CASES = MODES + 2  # fewer shapes cannot give the modes
MOST_SAMPLES = 2000  # each holds about 2 MB while training, and adds to every search for neighbours
CLASSIFIER_PIXELS = 200_000  # in all


@dataclass(frozen=True)
class _Case:
    """One training picture, mirrored if need be to be a left eye."""

    green: np.ndarray
    mask: np.ndarray
    points: np.ndarray
    vessels: np.ndarray | None


def train(
    data: Dataset | StrPath | Iterable[Sample], *, seed: int = 0, workers: int | None = None
) -> DetectorModel:
    """Train the paper's detector on macula-centred samples: a dataset such as `phantoms`, or any stream.

    A sample needs all 16 landmarks, and is passed over without them; ``model.record`` has the counts. The
    vessel classifier is trained on the samples' vessel masks, and is the bundled one if they have none.

    Parameters
    ----------
    data
        From 10 to 2,000 samples, or the path of a dataset.
    seed
        Of the classifier's training.
    workers
        Processes; by default one for each core.

    Returns
    -------
    DetectorModel
        For the ``model`` of `detect`. Its ``save`` writes a file.

    Examples
    --------
    >>> eyes = fundusforge.phantoms(100, seed=0, camera="drive")
    >>> fundusforge.train(eyes).save("my.model")  # doctest: +SKIP
    """
    if isinstance(data, str | PathLike):
        data = open_dataset(data)
    prepared = _prepare(data, workers)
    cases = [case for case in prepared if case]
    if len(cases) < LEAST_CASES:
        raise InputError(
            f"{len(cases)} of {len(prepared)} samples have all 16 landmarks; training needs {LEAST_CASES}"
        )
    classifier = _classifier([case for case in cases if case.vessels is not None], seed)
    shape = fit_shape_model(np.array([case.points for case in cases]))
    lines, patches = zip(*(_measure(case, classifier, shape.mean) for case in cases), strict=True)
    pooled = Centrelines(*map(np.concatenate, zip(*(vars(line).values() for line in lines), strict=True)))
    if not len(pooled.points):
        raise InputError("No vessels were found in the training pictures")
    description = dict(data.description) if isinstance(data, Dataset) else {}
    record = {"data": description, "samples": len(prepared), "used": len(cases), "seed": seed}
    return DetectorModel(classifier, shape, build_atlas(pooled), fit_appearance(patches), record)


def _prepare(data: Iterable[Sample], workers: int | None) -> list[_Case | None]:
    too_many = InputError(f"The detector trains on at most {MOST_SAMPLES:,} samples, and there are more")
    if isinstance(data, Dataset):
        if len(data) > MOST_SAMPLES:
            raise too_many
        return list(
            ordered_map(lambda i: _case(data[i]), range(len(data)), workers=workers, progress="Training")
        )
    prepared = [_case(sample) for sample in islice(data, MOST_SAMPLES + 1)]
    if len(prepared) > MOST_SAMPLES:
        raise too_many
    return prepared


def _case(sample: Sample) -> _Case | None:
    landmarks, vessels = sample.truth.landmarks, sample.truth.vessels
    if landmarks is None or not np.isfinite(landmarks.points).all():
        return None
    view = paper_view(sample.image, find_fov(sample.image))
    points = view.from_picture(landmarks.points)
    is_left = points[DISC, 0] < points[FOVEA, 0]
    columns = np.s_[:, :: 1 if is_left else -1]
    return _Case(
        np.ascontiguousarray(even_green(view)[columns]),
        view.mask[columns],
        UPRIGHT_POSES["left" if is_left else "right"].to_model(points),
        None if vessels is None else view.resample(vessels)[columns] > 127,
    )


def _classifier(cases: list[_Case], seed: int) -> PixelClassifier:
    if not cases:
        return load_model().classifier
    rng, features, labels = np.random.default_rng(seed), [], []
    for case in cases:
        rows, columns = np.unravel_index(
            rng.choice(np.flatnonzero(case.mask), CLASSIFIER_PIXELS // len(cases)), case.mask.shape
        )
        features.append(filter_bank(case.green)[:, rows, columns].T)
        labels.append(np.asarray(case.vessels)[rows, columns])
    return fit_classifier(np.concatenate(features), np.concatenate(labels), seed)


def _measure(case: _Case, classifier: PixelClassifier, mean: np.ndarray) -> tuple[Centrelines, list[Patch]]:
    """A case's centrelines, warped to the mean shape, and its patches round the landmarks."""
    features = filter_bank(case.green)
    lines = find_centrelines(classifier.probability(features) * case.mask, case.green)
    warped = replace(lines, points=warp_points(lines.points, case.points, mean))
    return warped, sample_patches(features, case.mask, case.points)
