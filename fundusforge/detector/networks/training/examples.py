"""Samples as the arrays that a network trains on."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.datasets.observers import Observer, observed
from fundusforge.datasets.types import Dataset, Sample, Truth
from fundusforge.detector.canvas import Canvas, standard_view
from fundusforge.detector.networks.specification import (
    DISC_RADIUS_PX,
    DISCS,
    FIELD,
    FIRST_LESION,
    LESION_KINDS,
    LESIONS,
    VESSELS,
    Specification,
)
from fundusforge.errors import InputError
from fundusforge.geometry import graph
from fundusforge.geometry.fov import find_fov
from fundusforge.geometry.landmarks import COUNT

DECOY_PERIOD = 32  # one example in so many is no fundus, for the network that must tell
MAIN_VEIN_PX = 3  # the width of the line that marks a main vein
SITES = 64  # places in each example on which a crop may be centred
LESION_SITES = 36  # of them lie on lesions, if the network is to find those and the eye has any
LANDMARK_SITES = 8  # lie on the disc and the fovea, which are small, and like lesions
SHRUNK_SHARE, LETTERED_SHARE = 0.12, 0.08  # of the pictures are squashed small, or written on
# The vessel network gives only this probability to a vessel that is too faint for an observer to draw.
FAINT_SHARE, _SEEING = 0.25, Observer(margin_um=30, least_clarity=2.0)
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Examples:
    """Item i is (planes, side, side) uint8, as `specification` lists them, and (N, 2) points.

    The points are the landmarks for the network that locates, and otherwise places to centre a crop on.
    """

    dataset: Dataset
    specification: Specification

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(index)
        if self.specification.locates and index % DECOY_PERIOD == DECOY_PERIOD - 1:
            return _decoy(self.specification, rng)
        return _example(self.dataset.sample(index), self.specification, rng)


def _example(
    sample: Sample, specification: Specification, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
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
    fov, canvas = find_fov(sample.image), (specification.canvas_px, specification.canvas_px)
    if specification.name == VESSELS.name and truth.graph is not None:
        seen = np.asarray(observed(sample, _SEEING).truth.vessels)
        coverage = np.where(seen, coverage, cv2.convertScaleAbs(coverage, alpha=FAINT_SHARE))
    labels = [coverage * fov.mask, kinds & graph.ARTERY > 0, kinds & graph.VEIN > 0]
    if specification.name == DISCS.name:
        diameter_px = fov.diameter_px * DISC_RADIUS_PX / landmarks.disc_radius_px
        view = standard_view(sample.image, fov, diameter_px, canvas, landmarks.disc)
    else:
        view = standard_view(sample.image, fov, specification.field_for(fov.diameter_px), canvas)
    if specification.name == LESIONS.name:
        labels += _lesion_masks(truth, fov.shape)
    elif specification.planes > FIRST_LESION:
        labels += [disc, cup]
    planes = [
        *cv2.split(_mishandled(view.image, rng)),
        view.mask * np.uint8(255),
        *map(view.resample, labels),
    ]
    if specification.locates:
        planes, points = [*planes, *(_line(view, vein) for vein in landmarks.arch)], landmarks.points
        return np.stack(planes), view.from_picture(points).astype(np.float32)
    if specification.name == DISCS.name:
        return np.stack(planes), view.from_picture(landmarks.disc[None]).astype(np.float32)
    sites = _sites(view.mask, planes[FIRST_LESION:], rng)
    sites[-LANDMARK_SITES:] = view.from_picture(
        np.array([landmarks.disc, landmarks.fovea] * (LANDMARK_SITES // 2))
    )
    return np.stack(planes), sites


def _lesion_masks(truth: Truth, shape: tuple[int, int]) -> list[np.ndarray]:
    """A mask for each of LESION_KINDS. Blood of any layer is haemorrhage, as graders mark it."""
    masks = [np.zeros(shape, bool) for _ in LESION_KINDS]
    for name, found in truth.lesions.items():
        for kind, mask in zip(LESION_KINDS, masks, strict=True):
            if name.endswith(kind):
                mask |= found
    return masks


def _sites(field: np.ndarray, lesions: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """(SITES, 2) points in the field. Each kind of lesion gets as many as another, however small it is."""
    places = [found for plane in lesions if len(found := np.flatnonzero(plane > 127))]
    chosen = rng.choice(np.flatnonzero(field), SITES)
    for site in range(LESION_SITES if places else 0):
        chosen[site] = rng.choice(places[site % len(places)])
    return np.column_stack(np.divmod(chosen, field.shape[1])[::-1]).astype(np.float32)


def _mishandled(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Some pictures as a training set or a screenshot keeps them: squashed small, or with lettering."""
    size = np.array(image.shape[1::-1])
    if rng.uniform() < SHRUNK_SHARE:
        small = cv2.resize(image, (size * rng.uniform(0.3, 0.8, 2)).astype(int), interpolation=cv2.INTER_AREA)
        image = cv2.resize(small, size, interpolation=cv2.INTER_CUBIC)
    for _ in range(rng.integers(1, 6) if rng.uniform() < LETTERED_SHARE else 0):
        words, colour = "".join(map(chr, rng.integers(43, 91, 8))), (255 * rng.integers(2, size=3)).tolist()
        corner, height = rng.integers(size).tolist(), rng.uniform(0.3, 1.2)
        cv2.putText(image, words, corner, cv2.FONT_HERSHEY_SIMPLEX, height, colour, 1, cv2.LINE_AA)
    return image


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
