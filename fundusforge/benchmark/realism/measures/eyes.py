"""A labelled photograph, brought to the scale at which two datasets are compared."""

import re
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fundusforge.datasets.types import Sample
from fundusforge.errors import InputError
from fundusforge.geometry.fov import find_fov
from fundusforge.geometry.skeleton import inscribed_radii, thin

HRF_FIELD_PX = 3262  # the diameter of HRF's field of view; the checks' lengths are stated for it
SCALE_TOLERANCE = 1.05  # fields whose diameters differ by a smaller factor are at one scale
MASK_SIGMA_PX = 1.0  # evens out the ragged edge of a drawn mask
WIDTH_CLASSES = ("thin", "medium", "thick")
WIDTH_LIMITS_PX = (6.0, 14.0)  # between those classes
LEAST_WIDTH_LIMITS_PX = (1.5, 3.5)  # in a small picture, where no vessel measures under 1 px


@dataclass(frozen=True)
class CheckedEye:
    """What the checks read: only what a real database labels too, so that both sides are treated alike.

    Attributes
    ----------
    image : (H, W, 3) uint8
    fov, labelled : (H, W) bool
        The field of view, and the vessel mask as it was given.
    field_px : float
        The diameter of the field of view.
    field_centre, disc : (2,) x and y
    """

    image: np.ndarray
    fov: np.ndarray
    labelled: np.ndarray
    field_px: float
    field_centre: np.ndarray
    disc: np.ndarray
    disc_radius_px: float

    @property
    def unit(self) -> float:
        """The pixels here to one of HRF's."""
        return 1.0 if same_scale(self.field_px, HRF_FIELD_PX) else self.field_px / HRF_FIELD_PX

    @property
    def nasal_sign(self) -> int:
        """+1 if the disc is right of the field's centre, else -1."""
        return 1 if self.disc[0] > self.field_centre[0] else -1

    @cached_property
    def vessels(self) -> np.ndarray:
        """(H, W) bool: the smoothed vessel mask, inside the field of view."""
        blurred = cv2.GaussianBlur(self.labelled.astype(np.float32), (0, 0), MASK_SIGMA_PX * self.unit)
        return (blurred > 0.5) & self.fov

    @cached_property
    def skeleton(self) -> np.ndarray:
        """(H, W) bool."""
        return thin(self.vessels)

    @cached_property
    def centreline(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows and the columns of the skeleton's pixels."""
        return np.divmod(np.flatnonzero(self.skeleton), self.skeleton.shape[1])

    @cached_property
    def widths(self) -> np.ndarray:
        """The vessel's width at each pixel of ``centreline``."""
        return 2 * inscribed_radii(self.vessels)[self.centreline] - 1

    @cached_property
    def clearance(self) -> np.ndarray:
        """(H, W) float32 distance to the nearest vessel."""
        return inscribed_radii(~self.vessels)

    def width_classes(self) -> dict[str, np.ndarray]:
        """For each of WIDTH_CLASSES, which pixels of ``centreline`` belong to it."""
        low, high = np.maximum(np.multiply(WIDTH_LIMITS_PX, self.unit), LEAST_WIDTH_LIMITS_PX)
        thin_ones, thick_ones = self.widths < low, self.widths > high
        return dict(zip(WIDTH_CLASSES, (thin_ones, ~thin_ones & ~thick_ones, thick_ones), strict=True))


def same_scale(field_px: float, other_px: float) -> bool:
    """Whether two diameters agree within SCALE_TOLERANCE."""
    return max(field_px, other_px) <= SCALE_TOLERANCE * min(field_px, other_px)


def eye_at_scale(sample: Sample, field_px: float) -> CheckedEye:
    """Reduce a sample until its field is ``field_px`` across. A smaller one is refused."""
    field = find_fov(sample.image)
    fov = field.mask if sample.truth.fov is None else sample.truth.fov
    fov = fov & ~sample.truth.ignored.get("vessels", np.False_)
    if sample.truth.vessels is None or not (sample.truth.vessels & fov).any():
        raise InputError(f"{sample.id}: no vessel is labelled or can be found in its field of view")
    disc, radius = locate_disc(sample)
    if same_scale(field.diameter_px, field_px):
        return CheckedEye(sample.image, fov, sample.truth.vessels & fov, field_px, field.centre, disc, radius)
    if field.diameter_px < field_px:
        raise InputError(
            f"{sample.id}: its field of view is {field.diameter_px:.0f} px across, but the comparison is at "
            f"{field_px:.0f} px. Compare pictures of one size at a time"
        )
    shrink = field_px / field.diameter_px
    centre, disc = ((point + 0.5) * shrink - 0.5 for point in (field.centre, disc))
    fov, vessels = (_reduce(mask * np.uint8(255), shrink) > 127 for mask in (fov, sample.truth.vessels))
    return CheckedEye(
        _reduce(sample.image, shrink), fov, vessels & fov, field_px, centre, disc, radius * shrink
    )


def person_of(sample: Sample) -> str:
    """A name that one person's photographs share, as far as their IDs tell.

    A phantom is a person of its own. An ID that ends in a side (``Image_01L``, ``16_left``) loses it.
    Otherwise neighbouring numbers go together, as HRF's ``01_h`` and ``02_h`` do.
    """
    if sample.parameters:
        return sample.id
    sideless = re.sub(r"(?<=\d)[-_ ]?(l|r|left|right|od|os)$", "", sample.id, flags=re.IGNORECASE)
    if sideless != sample.id:
        return sideless
    return re.sub(r"\d+(?=\D*$)", lambda number: str((int(number[0]) + 1) // 2), sample.id)


def locate_disc(sample: Sample) -> tuple[np.ndarray, float]:
    """The disc's centre and radius: as labelled, or else as detected."""
    landmarks, mask = sample.truth.landmarks, sample.truth.disc
    if landmarks is not None and np.isfinite([*landmarks.disc, landmarks.disc_radius_px]).all():
        return landmarks.disc, landmarks.disc_radius_px
    if mask is not None and mask.any():
        return np.argwhere(mask).mean(axis=0)[::-1], float(np.sqrt(np.count_nonzero(mask) / np.pi))
    from fundusforge.detector.detection import detect

    try:
        found = detect(sample.image)
    except InputError as error:
        raise InputError(f"{sample.id}: has no labelled disc, and none was detected. {error}") from error
    return found.disc, found.disc_radius_px


def _reduce(picture: np.ndarray, shrink: float) -> np.ndarray:
    return cv2.resize(picture, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
