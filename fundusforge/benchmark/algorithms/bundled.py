"""The algorithms that come with Fundusforge, by the names that `run` and `stress` take."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from fundusforge.benchmark.scoring.tasks.base import Case
from fundusforge.datasets.types import Photograph, Prediction
from fundusforge.geometry.landmarks import Eye, Landmarks

Bundled = Callable[[Photograph], Prediction]

_COARSE_PX = 16  # across the picture, which makes a pixel about as large as the disc


def bundled_algorithms() -> dict[str, Bundled]:
    """Every bundled algorithm. ``segment`` gives all the networks' masks; a method's name, its vessels."""
    from fundusforge.detector.segmentation import METHODS

    return {
        "detect": _detect,
        "detector": _detect,
        "analyse": _analyse,
        "measure": _measure,
        "grade": _grade,
        "lesions": _lesions,
        "mean-shape": _mean_shape,
        "segment": _segment_all,
        **{method: partial(_segment, method) for method in METHODS},
    }


def mean_shape_baseline(case: Case) -> Prediction:
    """The mean shape, given the true laterality. It answers even where its points lie out of view."""
    shape = _mean_landmarks(case.sample.image, case.landmarks.eye or _side_of_disc(case))
    return Prediction(landmarks=replace(shape, visible=np.ones_like(shape.visible)))


def _side_of_disc(case: Case) -> Eye | None:
    x = case.landmarks.disc[0]
    return None if np.isnan(x) else "left" if x < case.circle.centre[0] else "right"


def _brighter_side(image: np.ndarray) -> Eye:
    """The half of the picture with the brightest patch, which is usually the disc."""
    coarse = cv2.resize(image, (_COARSE_PX, _COARSE_PX), interpolation=cv2.INTER_AREA)[..., 1]
    return "left" if coarse.max(axis=0).argmax() < _COARSE_PX / 2 else "right"


def _mean_landmarks(image: np.ndarray, eye: Eye | None) -> Landmarks:
    from fundusforge.detector.baseline import mean_shape

    return mean_shape(image, eye or _brighter_side(image))


def _mean_shape(photograph: Photograph) -> Prediction:
    return Prediction(landmarks=_mean_landmarks(photograph.image, None))


def _detect(photograph: Photograph) -> Prediction:
    from fundusforge.detector.detection import detect_in
    from fundusforge.detector.reading import read_fundus

    # `detect` would run the network again for a confidence, which a prediction does not keep.
    return Prediction(landmarks=detect_in(read_fundus(photograph).layout))


def _analyse(photograph: Photograph) -> Prediction:
    from fundusforge.detector.analysis import analyse

    return analyse(photograph.image, um_per_px=photograph.um_per_px)


def _measure(photograph: Photograph) -> Prediction:
    from fundusforge.detector.analysis import measure

    return Prediction(measurements=measure(photograph.image, um_per_px=photograph.um_per_px))


def _grade(photograph: Photograph) -> Prediction:
    from fundusforge.detector.grading import grade

    return Prediction(grades=grade(photograph).grades)


def _lesions(photograph: Photograph) -> Prediction:
    from fundusforge.detector.segmentation import segment_all

    return Prediction(lesions=segment_all(photograph, lesions=True).lesions)


def _segment_all(photograph: Photograph) -> Prediction:
    from fundusforge.detector.segmentation import segment_all

    return segment_all(photograph.image)


def _segment(method: str, photograph: Photograph) -> Prediction:
    from fundusforge.detector.segmentation import segment

    return Prediction(vessels=segment(photograph.image, method))
