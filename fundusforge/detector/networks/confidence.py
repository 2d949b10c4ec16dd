"""How far to trust a disc and a fovea that were found."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from fundusforge.detector.networks.peaks import joint_probability
from fundusforge.detector.networks.runtime import Layout, layout_maps
from fundusforge.geometry.landmarks import Landmarks

LEAST_CONFIDENCE = 0.5  # below this an answer is more likely wrong than right
SECOND_TURN_DEG = 12.0


def confidence(layout: Layout, found: Landmarks, networks: str | Path | None) -> float:
    return float(min(evidence(layout, found, networks)))


def evidence(layout: Layout, found: Landmarks, networks: str | Path | None) -> list[float]:
    view = layout.view
    points, radius_px = view.from_picture(found.points[:2]), found.disc_radius_px * view.zoom
    side = len(view.mask)
    move = cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, SECOND_TURN_DEG, 1)
    move[0] = (0, 0, side - 1) - move[0]
    image, mask = (
        cv2.warpAffine(part, move, (side, side)) for part in (view.image, view.mask.view(np.uint8))
    )
    grey = np.repeat(image[..., 1:2], 3, axis=2)
    second = layout_maps(replace(view, image=grey, mask=mask > 0), networks)
    return [
        joint_probability(layout, points, radius_px),
        joint_probability(second, points @ move[:, :2].T + move[:, 2], radius_px),
    ]
