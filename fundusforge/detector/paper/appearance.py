"""The local appearance round each landmark: the training pixels of the distance regression."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fundusforge.geometry.landmarks import inside

RADII_PX = np.array([15, 25, *[15] * 4, *[10] * 10])  # the paper's: disc, fovea, disc's edge, arch
SAMPLE_STEP_PX = 4  # the paper's every fourth pixel, in both directions
LEVELS_PER_SD = 16  # responses are stored as int8

Patch = tuple[np.ndarray, np.ndarray]  # (N, 36) responses round one landmark, and their (N,) distances


@dataclass(frozen=True)
class Appearance:
    """The training pixels of all the landmarks, one landmark after another.

    Attributes
    ----------
    samples : (36, N) int8, distances : (N,) uint8 pixels
    offsets : (17,) where each landmark's pixels begin
    means, spreads : (16, 36) float32, by which each landmark's responses were normalised
    """

    samples: np.ndarray
    distances: np.ndarray
    offsets: np.ndarray
    means: np.ndarray
    spreads: np.ndarray


def sample_patches(features: np.ndarray, mask: np.ndarray, points: np.ndarray) -> list[Patch]:
    """The pixels of the field round each of the (16, 2) landmarks of one picture."""
    patches = []
    for point, radius in zip(points, RADII_PX, strict=True):
        steps = SAMPLE_STEP_PX * np.arange(-(radius // SAMPLE_STEP_PX), radius // SAMPLE_STEP_PX + 1)
        pixels = np.rint(point).astype(int) + np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
        distances = np.hypot(*(pixels - point).T)
        kept = (distances <= radius) & inside(pixels, mask)
        patches.append((features[:, pixels[kept, 1], pixels[kept, 0]].T, distances[kept]))
    return patches


def fit_appearance(pictures: Sequence[list[Patch]]) -> Appearance:
    """Gather the patches of all the training pictures, and normalise each landmark's responses."""
    samples, distances, means, spreads = [], [], [], []
    for patches in zip(*pictures, strict=True):
        responses = np.concatenate([patch[0] for patch in patches])
        means.append(responses.sum(axis=0) / max(len(responses), 1))
        spreads.append(np.sqrt(((responses - means[-1]) ** 2).sum(axis=0) / max(len(responses), 1)) + 1e-6)
        samples.append(np.rint(np.clip((responses - means[-1]) / spreads[-1] * LEVELS_PER_SD, -127, 127)))
        distances += [patch[1] for patch in patches]
    return Appearance(
        np.ascontiguousarray(np.concatenate(samples).T, np.int8),
        np.rint(np.concatenate(distances)).astype(np.uint8),
        np.cumsum([0, *map(len, samples)]),
        np.array(means, np.float32),
        np.array(spreads, np.float32),
    )
