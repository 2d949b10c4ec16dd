"""What every task is: its metrics, the case that it scores, and its outcome."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, reduce
from typing import Any, Literal

import cv2
import numpy as np

from fundusforge.benchmark.scoring.metrics.pixels import at_threshold
from fundusforge.benchmark.scoring.metrics.shapes import mask_circle
from fundusforge.datasets.formats.pictures import size_text
from fundusforge.datasets.formats.pixel_codes import as_labels, as_probability
from fundusforge.datasets.formats.records import centre_landmarks
from fundusforge.datasets.predictions.on_disk import keep_binary
from fundusforge.datasets.types import Prediction, Sample, Truth
from fundusforge.errors import InputError
from fundusforge.geometry.fov import FieldOfView, find_fov
from fundusforge.geometry.landmarks import DISC, Landmarks

MISSING, EMPTY, NOT_A_NUMBER = "missing", "empty", "NaN"
# The disc's radius over the field's diameter in HRF (197 and 3262 px), where the truth gives no radius.
TYPICAL_DISC_RADIUS = 0.06

LABELS = ("exact", "observer")  # a phantom's own vessels, and those that a database's observers would draw

MASK_KEY = "White is right, blue is missed and orange is false."
POINT_KEY = "Blue circles are true, and orange crosses are predicted."

Tallies = Mapping[str, Any]  # values that add up over images, for the pooled metrics


@dataclass(frozen=True)
class Metric:
    """A column of per_image.csv. ``better`` is None where neither direction is, as for a bias.

    ``table`` is the caption of the report's table that shows it; empty for the task's main one, and None
    for no table.
    """

    name: str
    label: str
    better: Literal["higher", "lower"] | None = "higher"
    digits: int = 3
    table: str | None = ""


@dataclass(frozen=True)
class Outcome:
    """One task's result on one image.

    ``values`` are by metric; one that does not apply is absent or NaN. ``failure`` says why the prediction
    counts as failed, and ``hints`` point out what looks like a slip of format.
    """

    values: Mapping[str, float]
    tallies: Tallies = field(default_factory=dict)
    failure: str = ""
    hints: tuple[str, ...] = ()


@dataclass(frozen=True)
class Marks:
    """What to draw to show an error: two masks, or two lists of (x, y)."""

    true: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True)
class Case:
    """A sample, how to read predictions for it, and what all algorithms' scores share."""

    sample: Sample
    threshold: float = 0.5
    resize: bool = False
    shared: dict[str, Any] = field(default_factory=dict)  # each task's costly view of the truth
    vessel_labels: Mapping[str, np.ndarray] = field(default_factory=dict)  # by LABELS, where there are both

    def __post_init__(self) -> None:
        check_threshold(self.threshold)

    @property
    def truth(self) -> Truth:
        """The sample's truth."""
        return self.sample.truth

    @property
    def shape(self) -> tuple[int, ...]:
        """(H, W)."""
        return self.sample.image.shape[:2]

    @cached_property
    def circle(self) -> FieldOfView:
        """The circle of the field of view, from the true mask if there is one."""
        if self.truth.fov is None:
            return find_fov(self.sample.image)
        return _circle_of(self.truth.fov.shape, np.packbits(self.truth.fov).tobytes())

    @cached_property
    def fov(self) -> np.ndarray:
        """(H, W) the true field of view, or else the one found in the photograph.

        A found field is only an estimate, so it is widened to hold every pixel that an observer marked.
        """
        if self.truth.fov is not None:
            return self.truth.fov
        marked = (self.truth.vessels, self.truth.second_observer)
        return reduce(np.logical_or, [mask for mask in marked if mask is not None], self.circle.mask)

    @cached_property
    def landmarks(self) -> Landmarks:
        """The true landmarks, with the disc's centre taken from its mask if need be."""
        return with_disc(self.truth.landmarks, self.truth.disc)

    @cached_property
    def disc_radius_px(self) -> float:
        """R: the true disc's radius, or else a typical one."""
        radius = self.landmarks.disc_radius_px
        return radius if radius > 0 else TYPICAL_DISC_RADIUS * self.circle.diameter_px

    @property
    def diagonal_px(self) -> float:
        """The error that a missing point counts as."""
        return math.hypot(*self.shape)

    def fitted(self, layer: np.ndarray, part: str) -> np.ndarray:
        """A predicted layer as labels or probabilities at the photograph's size, or else an InputError."""
        source = f"{self.sample.id}: {part}"
        if part == "artery_vein":
            if layer.dtype.kind == "f" and np.isnan(layer).any():
                return np.full(self.shape, np.nan, np.float32)
            labels = as_labels(layer, source)
            return (
                labels if labels.shape == self.shape else self._resized(labels, part, cv2.INTER_NEAREST_EXACT)
            )
        values = as_probability(layer, source)
        if values.shape == self.shape:
            return np.ascontiguousarray(values)
        method = cv2.INTER_AREA if values.size > math.prod(self.shape) else cv2.INTER_LINEAR
        return keep_binary(self._resized(values, part, method), values)

    def probability(
        self, layer: np.ndarray | None, part: str, within: np.ndarray | None = None
    ) -> tuple[np.ndarray, str]:
        """A predicted layer as `fitted` gives it, and its failure. A failed layer is all 0."""
        if layer is None:
            return np.zeros(self.shape, np.uint8), MISSING
        values = self.fitted(layer, part)
        if values.dtype != np.uint8 and np.isnan(values.max()):
            unknown = np.isnan(values)
            if within is None or (unknown & within).any():
                return np.zeros(self.shape, np.uint8), NOT_A_NUMBER
            values = as_probability(np.where(unknown, 0, values), f"{self.sample.id}: {part}")
        ignored = self.truth.ignored.get(part.removeprefix("lesions/"))
        return values if ignored is None else values * ~ignored, ""

    def counted(self, part: str) -> np.ndarray:
        """(H, W) the field of view, without the pixels that a part's truth marks to be ignored."""
        ignored = self.truth.ignored.get(part)
        return self.fov if ignored is None else self.fov & ~ignored

    def mask(self, layer: np.ndarray | None, part: str) -> tuple[np.ndarray, str]:
        """A predicted layer at the threshold, and its failure."""
        probability, failure = self.probability(layer, part)
        return at_threshold(probability, self.threshold), failure

    def _resized(self, layer: np.ndarray, part: str, method: int) -> np.ndarray:
        problem = (
            f"{self.sample.id}: the {part} prediction is {size_text(layer.shape)}, "
            f"but the photograph is {size_text(self.shape)}."
        )
        (height, width), (small_height, small_width) = sorted((self.shape, layer.shape), reverse=True)
        if abs(small_height * width - small_width * height) > max(height, width):  # beyond a pixel's rounding
            turned = layer.shape[::-1] == self.shape
            advice = (
                "Are rows and columns swapped?"
                if turned
                else "If a tool cropped it, name the tool with --from."
            )
            raise InputError(f"{problem} --resize cannot help: it never changes the aspect ratio. {advice}")
        if not self.resize:
            raise InputError(f"{problem} If it shows the whole picture at another scale, add --resize.")
        return cv2.resize(layer, self.shape[::-1], interpolation=method)


class Task(ABC):
    """Something to score.

    Attributes
    ----------
    part : its key, as in `Submission.parts`
    names : the values of ``--task`` that select it
    method : how it is scored, for the report
    metrics : the first is the headline, which ranks algorithms and picks the worst cases
    pooled_metrics : those of `pooled`
    set_metrics : those of a grader, such as kappa, whose first is then the headline
    picture_key : what the colours of its `marks` mean; empty if its errors cannot be drawn
    """

    part: str
    title: str
    names: tuple[str, ...]
    method: str
    metrics: tuple[Metric, ...]
    pooled_metrics: tuple[Metric, ...] = ()
    set_metrics: tuple[Metric, ...] = ()
    picture_key: str = ""

    @abstractmethod
    def has_truth(self, case: Case) -> bool:
        """Whether the case can be scored on this task."""

    @abstractmethod
    def score(self, case: Case, prediction: Prediction) -> Outcome:
        """Score a prediction. If it lacks this task's part, it fails, with the worst values."""

    def pooled(self, tallies: Tallies) -> dict[str, float]:
        """The metrics of all images taken together, from the sum of their tallies."""
        return {}

    def marks(self, case: Case, prediction: Prediction) -> Marks:
        """What a picture of this case's errors shows. Only a task with a ``picture_key`` has marks."""
        raise NotImplementedError


@lru_cache(maxsize=4)  # A camera's field is the same in every picture.
def _circle_of(shape: tuple[int, int], bits: bytes) -> FieldOfView:
    mask = np.unpackbits(np.frombuffer(bits, np.uint8), count=math.prod(shape)).reshape(shape)
    return find_fov(cv2.cvtColor(mask * np.uint8(255), cv2.COLOR_GRAY2RGB))


def check_threshold(threshold: float) -> None:
    """Refuse a threshold that is no probability."""
    if not 0 < threshold <= 1:
        raise InputError(f"The threshold is a probability above 0 and up to 1, not {threshold}")


def with_disc(landmarks: Landmarks | None, disc: np.ndarray | None) -> Landmarks:
    """Landmarks, with a centre and radius from the disc's mask if they have no disc of their own."""
    landmarks = landmarks or centre_landmarks()
    located = bool(np.isfinite(landmarks.disc).all())
    if disc is None or (located and landmarks.disc_radius_px > 0) or not (circle := mask_circle(disc)):
        return landmarks
    points, visible = landmarks.points.copy(), landmarks.visible.copy()
    if not located:
        points[DISC], visible[DISC] = circle[0], True
    return replace(landmarks, points=points, visible=visible, disc_radius_px=circle[1])


def failure_of(failure: str, truth_exists: bool, predicted_any: bool) -> str:
    """Nothing is a failure where there was something to find, and right where there was not."""
    return (failure or ("" if predicted_any else EMPTY)) if truth_exists else ""
