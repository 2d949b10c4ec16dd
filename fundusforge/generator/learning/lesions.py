"""Fitting the statistics of lesions to photographs with masks of lesions and of the disc."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.cluster.hierarchy import linkage

from fundusforge.datasets.types import Sample
from fundusforge.errors import InputError
from fundusforge.generator.learning.locating import DISC_RADIUS_MM
from fundusforge.generator.lesions.statistics import QUANTILES, REFERENCE_DIAMETER_MM, Statistics
from fundusforge.generator.profile import COLOUR_FLOOR
from fundusforge.geometry.fov import find_fov

# Our own choices.
_FOVEA_BELOW_DEG = 7.0  # IDRiD's lesion set marks no fovea, so the scene's x axis takes its usual tilt
_SURROUND_RADII = (0.03, 0.09)  # the retina that a lesion is compared with, from its edge, in disc radii
_USABLE_LEVELS = (15, 200)  # outside these the retina is too near black or saturation to give a ratio
_FAINTEST = 0.01  # log contrast; keeps its own logarithm finite
_CLUSTER_LINK_MM = 0.6  # lesions closer than this are of one cluster


@dataclass(frozen=True)
class _Piece:
    """One connected piece of a mask. ``place`` is x + iy from the disc, in a left eye. Lengths are pixels."""

    eye: int
    place: complex
    diameter: float
    elongation: float
    core: np.ndarray
    surround: np.ndarray


def fit_lesions(samples: Iterable[Sample]) -> dict[str, Statistics]:
    """Each kind's statistics. The samples must come from one camera; their discs set its scale."""
    pieces: dict[str, list[_Piece]] = defaultdict(list)
    disc_radii = []
    for eye, sample in enumerate(samples):
        if sample.truth.disc is None or not sample.truth.disc.any() or not sample.truth.lesions:
            raise InputError(f"{sample.id} needs a mask of the disc and masks of lesions")
        disc_radii.append(np.sqrt(np.count_nonzero(sample.truth.disc) / np.pi))
        for kind, piece in _pieces(sample, sample.truth.disc, disc_radii[-1], eye):
            pieces[kind].append(piece)
    mm_per_px = DISC_RADIUS_MM / float(np.mean(disc_radii))
    return {kind: _statistics(found, len(disc_radii), mm_per_px) for kind, found in sorted(pieces.items())}


def _pieces(sample: Sample, disc: np.ndarray, disc_radius: float, eye: int) -> Iterator[tuple[str, _Piece]]:
    field = find_fov(sample.image)
    disc_y, disc_x = (float(axis.mean()) for axis in np.nonzero(disc))
    temporal = 1 if disc_x < field.centre[0] else -1
    retina = field.mask & ~np.logical_or.reduce([disc, *sample.truth.lesions.values()])
    near, far = (disc_radius * share for share in _SURROUND_RADII)
    for kind, mask in sample.truth.lesions.items():
        count, labels, boxes, centres = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
        for label in range(1, count):
            (left, top, width, height, area), (x, y), pad = boxes[label], centres[label], int(far) + 1
            box = np.s_[max(top - pad, 0) : top + height + pad, max(left - pad, 0) : left + width + pad]
            own, image = labels[box] == label, sample.image[box]
            depth, away = (cv2.distanceTransform(part.view(np.uint8), cv2.DIST_L2, 3) for part in (own, ~own))
            surround = image[(away > near) & (away < far) & retina[box]]
            place = complex(temporal * (x - disc_x), y - disc_y) * np.exp(-1j * np.radians(_FOVEA_BELOW_DEG))
            core = image[depth >= depth.max() / 2].mean(axis=0)
            around = np.median(surround, axis=0) if len(surround) else core
            yield kind, _Piece(eye, place, 2 * np.sqrt(area / np.pi), _elongation(own), core, around)


def _elongation(mask: np.ndarray) -> float:
    """The ratio of the axes of the ellipse with the same second moments."""
    short, long = np.linalg.eigvalsh(np.cov(np.nonzero(mask), bias=True) + np.eye(2) / 12)
    return float(np.sqrt(long / short))


def _statistics(pieces: list[_Piece], eye_count: int, mm_per_px: float) -> Statistics:
    eyes = np.array([piece.eye for piece in pieces])
    places = mm_per_px * np.array([piece.place for piece in pieces])
    diameters = mm_per_px * np.array([piece.diameter for piece in pieces])
    centre = float(places.real.mean())
    return Statistics(
        np.quantile(diameters, QUANTILES).tolist(),
        np.quantile([piece.elongation for piece in pieces], QUANTILES).tolist(),
        *_colour(pieces, diameters),
        centre,
        [float(places.real.std()), float(np.sqrt(np.mean(places.imag**2)))],
        *_clustering([places[eyes == eye] for eye in range(eye_count)]),
        np.quantile(np.bincount(eyes, minlength=eye_count), (0.25, 0.5, 0.75)).tolist(),
    )


def _colour(pieces: list[_Piece], diameters_mm: np.ndarray) -> tuple[list[float], float, float]:
    """Green's contrast as a power of the diameter, and the other channels' in proportion to green's."""
    cores, surrounds = np.array([(piece.core, piece.surround) for piece in pieces]).swapaxes(0, 1)
    ratios = np.log((cores + COLOUR_FLOOR) / (surrounds + COLOUR_FLOOR))
    green, sign = ratios[:, 1:2], np.sign(np.median(ratios[:, 1]))
    sizes, strengths = (
        np.log(diameters_mm / REFERENCE_DIAMETER_MM),
        np.log(np.maximum(sign * green[:, 0], _FAINTEST)),
    )
    power, level = np.polyfit(sizes, strengths, 1)
    weights = green * ((surrounds > _USABLE_LEVELS[0]) & (surrounds < _USABLE_LEVELS[1]))
    hue = (weights * ratios).sum(axis=0) / np.maximum((weights * green).sum(axis=0), _FAINTEST**2)
    return (sign * np.exp(level) * hue).tolist(), float(power), float(np.std(strengths - power * sizes))


def _clustering(eyes: list[np.ndarray]) -> tuple[float, float]:
    """From the links of each eye's minimum spanning tree: the short ones per lesion, and their median."""
    trees = [linkage(np.column_stack([eye.real, eye.imag]))[:, 2] for eye in eyes if len(eye) > 1]
    links = np.concatenate([[], *trees])
    short = links[links < _CLUSTER_LINK_MM]
    return len(short) / sum(map(len, eyes)), float(np.median(short)) if len(short) else 0.0
