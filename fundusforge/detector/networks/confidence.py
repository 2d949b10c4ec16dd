"""How far to trust a disc and a fovea that were found.

A network can be sure and wrong. So it looks a second time, at the picture mirrored, turned and without its
colour, and an answer is only as good as the less certain of the two looks.
"""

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
    """The probability that the disc and the fovea lie within a disc radius of ``found``, or out of view."""
    view, side = layout.view, len(layout.view.mask)
    points, radius_px = view.from_picture(found.points[:2]), found.disc_radius_px * view.zoom
    move = cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, SECOND_TURN_DEG, 1)
    move[0] = (0, 0, side - 1) - move[0]
    parts = view.image[..., 1], view.mask.view(np.uint8)
    green, mask = (cv2.warpAffine(part, move, (side, side)) for part in parts)
    second = layout_maps(replace(view, image=cv2.merge([green] * 3), mask=mask > 0), networks)
    moved = points @ move[:, :2].T + move[:, 2]
    return min(joint_probability(layout, points, radius_px), joint_probability(second, moved, radius_px))
