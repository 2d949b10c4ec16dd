"""Detections and measurements drawn on their photographs, for a check by eye."""

import cv2
import numpy as np

from fundusforge.datasets.galleries import CUP_COLOUR, DISC_COLOUR, KIND_COLOURS, LANDMARK_COLOUR
from fundusforge.detector.analysis import Examination
from fundusforge.detector.detection import Detection
from fundusforge.geometry.graph import ARTERY, VEIN
from fundusforge.geometry.landmarks import DISC, FOVEA
from fundusforge.geometry.morphometry import ZONE_B_RADII, zone_segments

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
    return _captioned(picture, [f"{found.eye} eye, confidence {found.confidence:.2f}"])


def measurement_overlay(examined: Examination) -> np.ndarray:
    """The round field with its traced vessels, the disc, the cup and the measuring zone.

    The widest vessels in the zone, on which CRAE and CRVE rest, are filled in at their measured widths.
    """
    found, graph, values = examined.segmentation, examined.graph, examined.measurements
    picture, (disc, radius_px) = found.view.image.copy(), found.disc_in(found.view)
    points = np.rint(graph.points).astype(np.int32)
    for segment, kind in enumerate(graph.kinds.tolist()):
        cv2.polylines(picture, [points[graph.span(segment)]], False, KIND_COLOURS[kind], 1, cv2.LINE_AA)
    segments, widths, in_zone = zone_segments(graph, disc, radius_px)
    for kind, count in ((ARTERY, values["arteries_used"]), (VEIN, values["veins_used"])):
        for at in [at for at in np.argsort(-widths) if graph.kinds[segments[at]] == kind][: int(count)]:
            span = graph.span(segments[at])
            line = points[span][in_zone[span]]
            cv2.polylines(picture, [line], False, KIND_COLOURS[kind], max(1, round(widths[at]) - 1))
    for radii in ZONE_B_RADII if found.disc_in_view > 0 else ():
        centre = np.rint(disc).astype(int).tolist()
        cv2.circle(picture, centre, round(radii * radius_px), LANDMARK_COLOUR, 1, cv2.LINE_AA)
    view, *parts = found.disc_and_cup
    for part, colour in zip(parts, (DISC_COLOUR, CUP_COLOUR), strict=True):
        for edge in cv2.findContours((part > 0.5).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[
            0
        ]:
            moved = np.rint(found.view.from_picture(view.to_picture(edge[:, 0]))).astype(np.int32)
            cv2.polylines(picture, [moved], True, colour, 1, cv2.LINE_AA)
    shown = (("AVR", values["avr"]), ("cup/disc", values["vertical_cdr"]))
    figures = ", ".join(f"{name} {value:.2f}" for name, value in shown if np.isfinite(value))
    return _captioned(picture, [figures, *examined.notes])


def _captioned(picture: np.ndarray, lines: list[str]) -> np.ndarray:
    for row, line in enumerate(filter(None, lines), 1):
        cv2.putText(picture, line, (10, 28 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255,) * 3, 1, cv2.LINE_AA)
    return picture
