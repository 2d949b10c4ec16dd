"""Reading a picture as one fundus photograph, and saying why when it is none."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from fundusforge.datasets.formats.pictures import StrPath, as_image
from fundusforge.datasets.types import Photograph, Sample
from fundusforge.detector.canvas import standard_view
from fundusforge.detector.networks import specification
from fundusforge.detector.networks.peaks import anchor, joint_probability
from fundusforge.detector.networks.runtime import Layout, layout_maps, paper_view
from fundusforge.detector.networks.specification import LAYOUT
from fundusforge.errors import InputError
from fundusforge.geometry.fov import FieldOfView, find_fields
from fundusforge.geometry.landmarks import DISC, FOVEA, inside

Picture = np.ndarray | StrPath | Sample | Photograph

LEAST_SIDE_PX = 64  # below this not even the main vessels show
SURE_RETINA_LOGIT = 3.0  # phantoms score far more, and decoys train toward less than 0
LEAST_RETINA_LOGIT = -1.0  # from here up, a camera's rim and a long vessel speak for a retina that is scarred
LONG_VESSEL = 0.2  # of the field's diameter
DISC_TO_FOVEA_DEG = 14.0  # 4.76 mm, as cameras state their angles
DISC_TO_FOVEA_RADII = 5.2
WIDEST_FIELD_DEG = 75  # the networks are trained up to 60 degrees
WIDE_ZOOM = 2.5  # brings the middle of a field of up to 200 degrees within their range
SURE_PROBABILITY = 0.8
TWIN_DISC_SHARE = 0.5  # of the largest disc's area


@dataclass(frozen=True)
class Fundus:
    """One eye's RGB photograph, the layout network's maps of it, and the scale that came with it.

    ``networks`` is the folder of networks that are to read it, or None for the bundled ones.
    """

    image: np.ndarray
    layout: Layout
    um_per_px: float | None = None
    networks: str | Path | None = None

    @property
    def fov(self) -> FieldOfView:
        return self.layout.view.fov


def read_fundus(picture: Picture, networks: str | Path | None = None) -> Fundus:
    """Read a picture; `InputError` unless it shows the retina of one eye, in a field that we handle."""
    name = f"{picture}: " if isinstance(picture, str | PathLike) else ""
    image, um_per_px = (
        (as_image(picture.image), picture.um_per_px)
        if isinstance(picture, Sample | Photograph)
        else (as_image(picture), None)
    )
    if min(image.shape[:2]) < LEAST_SIDE_PX:
        raise InputError(f"{name}too small for a fundus photograph: a side is under {LEAST_SIDE_PX} px")
    layouts = [layout_maps(paper_view(image, fov), networks) for fov in find_fields(image)]
    eyes = [layout for layout in layouts if _shows_retina(layout)]
    if len(eyes) > 1 or (eyes and _shows_two_discs(eyes[0])):
        raise InputError(f"{name}a montage of several photographs; save each one as a file of its own")
    fundus = Fundus(image, (eyes or layouts)[0], um_per_px, networks)
    if (degrees := _field_deg(fundus)) > WIDEST_FIELD_DEG:
        raise InputError(
            f"{name}too wide a field: about {round(degrees, -1):.0f} degrees, and the limit is "
            f"{WIDEST_FIELD_DEG}. Crop it to the disc and the macula"
        )
    if not eyes:
        raise InputError(f"{name}not a fundus photograph: it shows no retina")
    return fundus


def _pieces(layout: Layout, plane: int) -> np.ndarray:
    """(N, 5) the left, top, width, height and area of each piece of a mask."""
    return cv2.connectedComponentsWithStats(layout.mask(plane).view(np.uint8))[2][1:]


def _shows_retina(layout: Layout) -> bool:
    if layout.retina >= SURE_RETINA_LOGIT:
        return True
    longest = _pieces(layout, specification.VESSEL)[:, 2:4].max(initial=0)
    has_vessel = longest >= LONG_VESSEL * LAYOUT.field_px
    return layout.retina >= LEAST_RETINA_LOGIT and layout.view.fov.has_rim and has_vessel


def _shows_two_discs(layout: Layout) -> bool:
    """Within one round rim, a second bright patch is a scar."""
    if layout.view.fov.has_rim and layout.view.fov.stretch == 1:
        return False
    areas = _pieces(layout, specification.DISC)[:, cv2.CC_STAT_AREA]
    return len(areas[areas >= TWIN_DISC_SHARE * areas.max(initial=0)]) > 1


def _field_deg(fundus: Fundus) -> float:
    """The field's angle by the distance from disc to fovea; NaN if they cannot be seen.

    In a very wide field they are too small to find, so a picture that leaves doubt is also read enlarged.
    """
    degrees = _angle_by_landmarks(fundus.layout)
    if np.isnan(degrees):
        narrow = replace(fundus.fov, diameter_px=fundus.fov.diameter_px / WIDE_ZOOM)
        view = standard_view(fundus.image, narrow, LAYOUT.field_px, (LAYOUT.canvas_px,) * 2)
        return WIDE_ZOOM * _angle_by_landmarks(layout_maps(view, fundus.networks), seen=True)
    return degrees


def _angle_by_landmarks(layout: Layout, seen: bool = False) -> float:
    """NaN unless the network is sure of a disc that suits the distance; with ``seen``, of both in view."""
    points = np.array([anchor(layout, row) for row in (DISC, FOVEA)])
    distance_px = max(float(np.hypot(*(points[0] - points[1]))), 1)
    radius_px, in_view = distance_px / DISC_TO_FOVEA_RADII, inside(points, layout.view.mask)
    disc_px = np.sqrt(_pieces(layout, specification.DISC)[:, cv2.CC_STAT_AREA].max(initial=0) / np.pi)
    sized = 2 / 3 < disc_px / radius_px < 3 / 2
    sure = layout.retina >= SURE_RETINA_LOGIT and sized
    if sure and in_view.all():
        sure = joint_probability(layout, points, radius_px) >= SURE_PROBABILITY
    return (
        DISC_TO_FOVEA_DEG * LAYOUT.field_px / distance_px if sure and (in_view.all() or not seen) else np.nan
    )
