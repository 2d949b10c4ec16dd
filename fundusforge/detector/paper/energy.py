"""The energy of a shape in a picture: the paper's four terms, and the networks' heat maps as a fifth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fundusforge.detector.canvas import Canvas, nearest_cells
from fundusforge.detector.classical.features import MIRROR_SIGNS, even_green, filter_bank
from fundusforge.detector.networks.specification import HEAT_STRIDE
from fundusforge.detector.paper.centrelines import Centrelines, find_centrelines, summed_inverted_distances
from fundusforge.detector.paper.model import DetectorModel
from fundusforge.detector.paper.shape import LIMIT_SD, MODES, Pose
from fundusforge.detector.paper.warp import multiquadric_warp
from fundusforge.geometry.landmarks import ARCH, COUNT

ATLAS_PIXELS = 1500  # at most so many centreline pixels, evenly taken, are warped for each shape
PROBES = np.clip(np.random.default_rng(0).normal(size=(32, MODES)), -LIMIT_SD, LIMIT_SD)


class Weights(NamedTuple):
    """The weight of each normalised term: the paper's equation 5."""

    thickness: float = 0.0
    orientation: float = 0.0
    sidm: float = 0.0
    distance: float = 0.0
    heat: float = 0.0


@dataclass(frozen=True)
class Evidence:
    """What the energy needs of one view. A term whose evidence is None is zero."""

    mask: np.ndarray
    centrelines: Centrelines
    sidm: np.ndarray
    features: np.ndarray | None = None
    heat: np.ndarray | None = None


def vessel_evidence(view: Canvas, probability: np.ndarray) -> Evidence:
    """The evidence for the three global terms, from a map of vessel probability."""
    probability = probability * view.mask
    centrelines = find_centrelines(probability, even_green(view))
    return Evidence(view.mask, centrelines, summed_inverted_distances(probability > 0.5))


def paper_evidence(view: Canvas, model: DetectorModel) -> Evidence:
    """The evidence for the paper's four terms, with its own vessel classifier."""
    features = filter_bank(even_green(view))
    return replace(vessel_evidence(view, model.classifier.probability(features)), features=features)


class Terms:
    """The terms, before they are normalised, of the model's shapes in one pose."""

    def __init__(self, model: DetectorModel, evidence: Evidence, pose: Pose) -> None:
        self.model, self.evidence, self.pose = model, evidence, pose
        lines = evidence.centrelines
        taken = slice(None, None, len(lines.points) // ATLAS_PIXELS + 1)
        self._pixels = np.asfortranarray(lines.points[taken])
        self._thicknesses = lines.thicknesses[taken] / np.float32(pose.scale)
        self._orientations = pose.orientations_to_model(lines.orientations[taken]).astype(np.float32)
        self._regression = None
        if evidence.features is not None:
            from fundusforge.detector.paper.regression import DistanceRegression  # which loads the compiler

            signs = MIRROR_SIGNS if pose.eye == "right" else np.abs(MIRROR_SIGNS)
            self._regression = DistanceRegression(model.appearance, evidence.features, evidence.mask, signs)

    def points(self, parameters: np.ndarray) -> np.ndarray:
        """(16, 2) the shape in the view."""
        return self.pose.to_view(self.model.shape.shape(parameters))

    def __call__(self, parameters: np.ndarray, weights: Weights) -> np.ndarray:
        """(5,) in the order of `Weights`. Terms without weight are skipped."""
        points, evidence, terms = self.points(parameters), self.evidence, np.zeros(len(weights))
        if weights.thickness or weights.orientation:
            warped = multiquadric_warp(self._pixels, points, self.model.shape.mean)
            terms[:2] = self.model.atlas.misfit(warped, self._thicknesses, self._orientations)
        if weights.sidm:
            terms[2] = -evidence.sidm[nearest_cells(points[ARCH], 1, len(evidence.sidm))].sum()
        if weights.distance and self._regression:
            terms[3] = self._regression.total(points)
        if weights.heat and evidence.heat is not None:
            terms[4] = -evidence.heat[
                np.arange(COUNT), *nearest_cells(points, HEAT_STRIDE, evidence.heat.shape[1])
            ].sum()
        return terms


@dataclass(frozen=True)
class Energy:
    """The weighted sum of the normalised terms, as a function of the shape parameters."""

    terms: Terms
    weights: Weights
    lows: np.ndarray
    gains: np.ndarray

    def __call__(self, parameters: np.ndarray) -> float:
        return float((self.terms(parameters, self.weights) - self.lows) @ self.gains)


def energies(rivals: Sequence[Terms], weights: Weights) -> list[Energy]:
    """An energy for each pose, all on one scale, so that their minima can be compared.

    The paper does not say how it brings a term between 0 and 1. Ours are the term's least and greatest
    value over fixed random shapes in this picture; a good fit then goes somewhat below 0.
    """
    probed = np.array([terms(probe, weights) for terms in rivals for probe in PROBES])
    gains = np.array(weights) / np.maximum(np.ptp(probed, axis=0), 1e-9)
    return [Energy(terms, weights, probed.min(axis=0), gains) for terms in rivals]
