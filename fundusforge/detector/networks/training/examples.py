"""Samples as the arrays that a network trains on."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.datasets.types import Dataset, Sample
from fundusforge.detector.canvas import Canvas, standard_view
from fundusforge.detector.networks.specification import FIELD, Specification
from fundusforge.errors import InputError
from fundusforge.geometry import graph
from fundusforge.geometry.fov import find_fov
from fundusforge.geometry.landmarks import COUNT

DECOY_PERIOD = 32  # one example in so many is no fundus, for the network that must tell
MAIN_VEIN_PX = 3  # the width of the line that marks a main vein
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Examples:
    """Item i is (planes, side, side) uint8, as `specification` lists them, and the (16, 2) landmarks."""

    dataset: Dataset
    specification: Specification

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        if self.specification.locates and index % DECOY_PERIOD == DECOY_PERIOD - 1:
            return _decoy(self.specification, np.random.default_rng(index))
        return _example(self.dataset.sample(index), self.specification)


def _example(sample: Sample, specification: Specification) -> tuple[np.ndarray, np.ndarray]:
    truth, landmarks = sample.truth, sample.truth.landmarks
    coverage, kinds, disc, cup = truth.coverage, truth.artery_vein, truth.disc, truth.cup
    if (
        coverage is None
        or kinds is None
        or disc is None
        or cup is None
        or not landmarks
        or not landmarks.arch
    ):
        raise InputError(f"{sample.id} lacks the full truth of a phantom, which the networks train on")
    canvas = (specification.canvas_px, specification.canvas_px)
    view = standard_view(sample.image, find_fov(sample.image), specification.field_px, canvas)
    labels = [coverage * view.fov.mask, kinds & graph.ARTERY > 0, kinds & graph.VEIN > 0]
    planes = [*cv2.split(view.image), view.mask * np.uint8(255), *map(view.resample, labels)]
    if specification.locates:
        planes += [view.resample(disc), view.resample(cup), *(_line(view, vein) for vein in landmarks.arch)]
    return np.stack(planes), view.from_picture(landmarks.points).astype(np.float32)


def _line(view: Canvas, points: np.ndarray) -> np.ndarray:
    corners = np.rint(view.from_picture(points) * 2**_SUBPIXEL_BITS).astype(np.int32)
    plane = np.zeros(view.mask.shape, np.uint8)
    return cv2.polylines(plane, [corners], False, 255, MAIN_VEIN_PX, cv2.LINE_AA, _SUBPIXEL_BITS) * view.mask


def _decoy(specification: Specification, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A picture that is no fundus: overlapping shapes of every size, as in natural scenes, or a blank."""
    side = specification.canvas_px
    base, spread = rng.uniform(20, 235, 3), rng.uniform(10, 120)
    picture = np.full((side, side, 3), base, np.float32)
    for size in np.sort(side * rng.uniform(0.07, 1, int(np.exp(rng.uniform(-1, 6.5)))) ** 3)[::-1]:
        colour = (base + spread * (rng.normal() + rng.uniform() * rng.normal(size=3))).tolist()
        corners = (rng.uniform(0, side, 2) + rng.normal(0, size / 2, (4, 2))).astype(np.int32)
        match rng.integers(4):
            case 0:
                cv2.circle(picture, corners[0].tolist(), int(size / 2), colour, -1)
            case 1:
                cv2.rectangle(picture, corners[0].tolist(), corners[1].tolist(), colour, -1)
            case 2:
                cv2.fillPoly(picture, [corners], colour)
            case _:
                cv2.polylines(picture, [corners], False, colour, int(rng.integers(1, 6)))
    grain = rng.normal(
        0, np.exp(rng.uniform(-1, 4.5)), (side // rng.integers(1, 9),) * 2 + (rng.choice([1, 3]),)
    )
    picture += cv2.resize(grain, (side, side)).reshape(side, side, -1)
    planes = np.zeros((specification.planes, side, side), np.uint8)
    planes[:FIELD] = np.clip(picture, 0, 255).transpose(2, 0, 1)
    cv2.circle(planes[FIELD], (side // 2, side // 2), specification.field_px // 2, 255, -1)
    return planes, np.full((COUNT, 2), np.nan, np.float32)
