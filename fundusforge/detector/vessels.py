"""Vessels, arteries and veins from the vessel network, in the photograph's own pixels."""

import numpy as np

from fundusforge import graph
from fundusforge.detector.networks.runtime import Maps
from fundusforge.detector.networks.specification import ARTERY, VEIN, VESSEL

CROSSING_PROBABILITY = 0.75  # that a pixel is artery and that it is vein, both, make it a crossing


def vessel_probability(maps: Maps) -> np.ndarray:
    """(H, W) uint8; a pixel of 128 or more is vessel."""
    return maps.view.restore(maps.probability(VESSEL))


def view_kinds(maps: Maps) -> np.ndarray:
    """(h, w) uint8: ARTERY, VEIN or CROSSING for every pixel of the view, supposing that it is vessel."""
    artery, vein = maps.probability(ARTERY), maps.probability(VEIN)
    kinds = np.where(artery > vein, np.uint8(graph.ARTERY), np.uint8(graph.VEIN))
    kinds[np.minimum(artery, vein) > CROSSING_PROBABILITY] = graph.CROSSING
    return kinds


def artery_vein(maps: Maps, probability: np.ndarray) -> np.ndarray:
    """(H, W) uint8: the kind of each vessel pixel of `vessel_probability`, and 0 elsewhere."""
    return maps.view.restore_labels(view_kinds(maps)) * (probability > 127)
