"""A detection drawn on its photograph."""

import cv2
import numpy as np

from fundusforge.datasets.galleries import DISC_COLOUR, LANDMARK_COLOUR
from fundusforge.detector.detection import Detection
from fundusforge.geometry.landmarks import DISC, FOVEA

LONGEST_SIDE_PX = 1200
_CHAINS = ((DISC, FOVEA), (3, 6, 7, 8, 9, 10), (5, 11, 12, 13, 14, 15))  # the main axis, and the two veins


def detection_overlay(image: np.ndarray, found: Detection) -> np.ndarray:
    """The photograph at a set size, with the landmarks in view, the eye and the confidence."""
    scale = LONGEST_SIDE_PX / max(image.shape)
    picture = cv2.resize(
        image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    )
    points = np.rint((found.points + 0.5) * scale - 0.5).astype(np.int32)
    for chain in _CHAINS:
        shown = [row for row in chain if found.visible[row]]
        cv2.polylines(picture, [points[shown]], False, LANDMARK_COLOUR, 1, cv2.LINE_AA)
    if found.visible[DISC]:
        cv2.circle(
            picture, points[DISC].tolist(), round(found.disc_radius_px * scale), DISC_COLOUR, 2, cv2.LINE_AA
        )
    for point in points[found.visible].tolist():
        cv2.circle(picture, point, 5, LANDMARK_COLOUR, cv2.FILLED, cv2.LINE_AA)
    caption = f"{found.eye} eye, confidence {found.confidence:.2f}"
    cv2.putText(picture, caption, (10, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 1, cv2.LINE_AA)
    return picture
