"""Vessel masks as a database's observers would draw them: wider, less exact, and without the faintest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from hashlib import sha256
from typing import Any
from zlib import crc32

import cv2
import numpy as np

from fundusforge.datasets.types import Dataset, Photograph, Sample
from fundusforge.errors import InputError
from fundusforge.geometry.graph import ARTERY, VEIN, VesselGraph

# Two observers of CHASE_DB1 differ by about the root of a vessel's width; errors are given at this width.
_ERRORS_AT_UM = 100.0
# The line strays from stroke to stroke, but real masks keep a vessel too wide or too narrow for far longer.
_STROKE_UM, _WIDTH_STROKES = 300.0, 8


@dataclass(frozen=True)
class Observer:
    """One who draws a vessel of width w as ``widening * w + margin_um``, and stops below ``least_clarity``.

    `clearest_onward` defines clarity.
    ``wander_um`` is the SD of the drawn line about the true one, and ``unevenness_um`` that of its width,
    on a vessel of 100 um.
    """

    widening: float = 1.0
    margin_um: float = 0.0
    least_clarity: float = 0.0
    wander_um: float = 0.0
    unevenness_um: float = 0.0

    @classmethod
    def of(cls, numbers: Any) -> "Observer":
        """From the table that a profile or a dataset stores."""
        try:
            observer = cls(**{each.name: float(numbers[each.name]) for each in fields(cls)})
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{numbers!r} does not describe an observer") from error
        if not all(abs(value) < 1000 for value in vars(observer).values()):
            raise InputError(f"{numbers!r} does not describe an observer")
        return observer

    def draw(
        self, graph: VesselGraph, clarities: np.ndarray, shape: tuple[int, ...], um_per_px: float, seed: int
    ) -> np.ndarray:
        """The (H, W) artery/vein codes of a phantom's graph, whose points have these `clarities_of`."""
        from fundusforge.geometry.capsules import fill_capsules

        along = np.cumsum(graph.steps()) * um_per_px / _STROKE_UM
        # Reading noise between its knots takes a third of its variance.
        knots = np.random.default_rng(seed).standard_normal((3, int(along[-1]) + 2)) * 1.5**0.5 / um_per_px
        places = along, along, along / _WIDTH_STROKES
        errors = np.column_stack(
            [np.interp(at, np.arange(len(row)), row) for at, row in zip(places, knots, strict=True)]
        )
        errors *= np.sqrt(graph.widths * um_per_px / _ERRORS_AT_UM)[:, None]
        shifts = self.wander_um * errors[:, :2]
        # Segments that meet must move as one there.
        at_nodes, counts = np.zeros((graph.nodes.max() + 1, 2)), np.diff(graph.offsets)
        at_nodes[graph.nodes[:, 1]] = shifts[graph.offsets[1:] - 1]
        start, from_start = graph.offsets[:-1], along - np.repeat(along[graph.offsets[:-1]], counts)
        length = np.repeat(np.minimum(from_start[graph.offsets[1:] - 1], 1), counts) + 1e-9
        pull = np.maximum(1 - from_start / length, 0)[:, None]
        shifts += pull * np.repeat(at_nodes[graph.nodes[:, 0]] - shifts[start], counts, axis=0)
        widths = self.widening * graph.widths + self.margin_um / um_per_px + self.unevenness_um * errors[:, 2]
        ends = np.flatnonzero(clarities >= self.least_clarity)
        ends, codes = ends[~np.isin(ends, start)], np.zeros(shape, np.uint8)
        kinds = np.clip(graph.kinds, ARTERY, VEIN)[graph.point_segments()]
        fill_capsules(codes, graph.points + shifts, widths / 2, ends, kinds)
        return codes


def clarities_of(sample: Sample) -> np.ndarray:
    """(P,) the clarity of the plainest point at or beyond each, so that a vessel that is drawn is whole."""
    from fundusforge.geometry.clarity import clearest_onward

    truth = sample.truth
    assert truth.graph is not None and truth.fov is not None and sample.um_per_px is not None
    return clearest_onward(sample.image[..., 1], truth.fov, truth.graph, sample.um_per_px)


@dataclass(frozen=True)
class Observed(Dataset):
    """Phantoms whose vessel masks are an observer's. All their other truth stays exact."""

    whole: Dataset
    observer: Observer

    @property
    def ids(self) -> Sequence[str]:
        return self.whole.ids

    @property
    def description(self) -> Mapping[str, object]:
        return {**self.whole.description, "labels": "observer"}

    def photograph(self, index: int) -> Photograph:
        return self.whole.photograph(index)

    def sample(self, index: int) -> Sample:
        return observed(self.whole.sample(index), self.observer)


def observed(sample: Sample, observer: Observer) -> Sample:
    """One phantom with an observer's vessel masks. They depend on its picture and vessels, not on its ID."""
    truth = sample.truth
    if truth.graph is None or sample.um_per_px is None or truth.fov is None:
        raise InputError(f"{sample.id} lacks the vessel graph, scale or field that an observer's labels need")
    seed = crc32(truth.graph.nodes.tobytes())
    codes = observer.draw(truth.graph, clarities_of(sample), truth.fov.shape, sample.um_per_px, seed)
    codes *= truth.fov
    return replace(sample, truth=replace(truth, vessels=codes > 0, artery_vein=codes))


def observer_of(dataset: Dataset) -> Callable[[Sample], Sample] | None:
    """What gives one of a dataset's samples its observer's masks; None if it records no observer."""
    numbers = dataset.description.get("observer")
    return partial(observed, observer=Observer.of(numbers)) if numbers else None


def has_observer(dataset: Dataset) -> bool:
    """Whether these are phantoms of a profile that knows how its observers draw."""
    return bool(dataset.description.get("observer"))


def as_observed(dataset: Dataset) -> Dataset:
    """The dataset with the vessel masks that its profile's observers would draw."""
    if not has_observer(dataset):
        raise InputError(
            "--labels observer needs phantoms, in HDF5, of a profile learned with vessel masks, such as "
            "hrf, drive, chase or fives; this dataset records no observer"
        )
    return Observed(dataset, Observer.of(dataset.description["observer"]))


def fingerprint(image: np.ndarray) -> str:
    """A short name of a photograph's pixels, from which nothing of them can be recovered."""
    return sha256(cv2.resize(image, (64, 64), interpolation=cv2.INTER_NEAREST).tobytes()).hexdigest()[:12]
