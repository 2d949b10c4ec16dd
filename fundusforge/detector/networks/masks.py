"""The networks' masks, in the photograph's own pixels."""

import cv2
import numpy as np

from fundusforge.datasets.types import Prediction
from fundusforge.detector.networks.peaks import disc_region
from fundusforge.detector.networks.runtime import Layout, Maps
from fundusforge.detector.networks.specification import ARTERY, CUP, DISC, VEIN, VESSEL
from fundusforge.geometry import graph

CROSSING_PROBABILITY = 0.75  # that a pixel is artery and that it is vein, both, make it a crossing


def all_masks(maps: Maps, layout: Layout) -> Prediction:
    """The vessels' probability, the kind of each vessel pixel, the disc and the cup."""
    vessels = vessel_probability(maps)
    near_disc = cv2.dilate(disc_region(layout).view(np.uint8), None, iterations=2)
    disc, cup = (layout.view.restore(layout.probability(plane) * near_disc) > 127 for plane in (DISC, CUP))
    artery_vein = maps.view.restore_labels(view_kinds(maps)) * (vessels > 127)
    return Prediction(vessels=vessels, artery_vein=artery_vein, disc=disc, cup=cup & disc)


def vessel_probability(maps: Maps) -> np.ndarray:
    """(H, W) uint8; a pixel of 128 or more is vessel."""
    return maps.view.restore(maps.probability(VESSEL))


def view_kinds(maps: Maps) -> np.ndarray:
    """(h, w) uint8: ARTERY, VEIN or CROSSING for every pixel of the view, supposing that it is vessel."""
    artery, vein = maps.probability(ARTERY), maps.probability(VEIN)
    kinds = np.where(artery > vein, np.uint8(graph.ARTERY), np.uint8(graph.VEIN))
    kinds[np.minimum(artery, vein) > CROSSING_PROBABILITY] = graph.CROSSING
    return kinds
