"""A photograph at the working size, with its own labels or the networks', and where its landmarks lie."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntFlag

import cv2
import numpy as np

from fundusforge.datasets.types import Prediction, Sample, Truth
from fundusforge.errors import InputError
from fundusforge.geometry.fov import find_fov
from fundusforge.geometry.graph import ARTERY, CROSSING, VEIN
from fundusforge.geometry.landmarks import FOVEA, Landmarks

DISC_RADIUS_MM = 0.92  # the population's means, which set the scale of photographs that state none
FOVEA_MM, FOVEA_BELOW_DEG = 4.6, 7.0

_FIELD_PX = 1700  # larger fields are reduced to this diameter, at which the finest lattice is still resolved
_SUSPECT_LEVEL = 40  # of 255: what the vessel network finds this likely is kept out of the tiles
_COVERED = 0.4  # of a reduced pixel, for it to stay in a mask; at a half, thin vessels break up
_FOVEA_SEEN = 0.8  # radii of the field; nearer to the rim, too little of the macula shows to be fitted

Labeller = Callable[[np.ndarray], Prediction]


class Code(IntFlag):
    """The bits of `Labelled.codes`. ARTERY and VEIN of `geometry.graph` are the lowest two."""

    VESSEL = 4
    SUSPECT = 8  # perhaps a vessel, or a lesion
    DISC = 16
    CUP = 32
    FIELD = 64


@dataclass(frozen=True)
class Location:
    """Places as complex x + iy, in the pixels of the working size."""

    disc: complex
    disc_radius_px: float
    fovea: complex
    fovea_seen: bool
    field_centre: complex
    field_radius_px: float

    @property
    def side(self) -> int:
        """1 for a left eye, whose fovea is right of its disc, and -1 for a right eye."""
        return 1 if self.fovea.real > self.disc.real else -1


@dataclass(frozen=True)
class Labelled:
    """A photograph reduced by ``scale``. ``supplied`` names the labels that came from the networks."""

    id: str
    image: np.ndarray
    codes: np.ndarray
    location: Location
    scale: float
    supplied: frozenset[str]

    def mask(self, code: int) -> np.ndarray:
        return self.codes & np.uint8(code) > 0

    def as_sample(self) -> Sample:
        masks = (self.mask(code) for code in (Code.FIELD, Code.VESSEL, Code.DISC, Code.CUP))
        truth = dict(zip(("fov", "vessels", "disc", "cup"), masks, strict=True))
        return Sample(self.id, self.image, Truth(artery_vein=self.codes & CROSSING, **truth))  # type: ignore[arg-type]


def label(sample: Sample, labeller: Labeller | None) -> Labelled:
    """Keep the labels that a sample has, and take the rest from ``labeller``. A phantom needs none."""
    field, truth = find_fov(sample.image), sample.truth
    scale = min(_FIELD_PX / field.diameter_px, 1)

    def reduced(array: np.ndarray) -> np.ndarray:
        return (
            array if scale == 1 else cv2.resize(array, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        )

    def bits(mask: np.ndarray, code: int) -> np.ndarray:
        return (reduced(mask.view(np.uint8) * np.uint8(255)) > 255 * _COVERED) * np.uint8(code)

    image, supplied = reduced(sample.image), set()
    found = labeller(image) if labeller else Prediction()
    codes = bits(field.mask if truth.fov is None else truth.fov & field.mask, Code.FIELD)
    for name, code in (("vessels", Code.VESSEL), ("disc", Code.DISC), ("cup", Code.CUP)):
        if (own := getattr(truth, name)) is None:
            supplied.add(name)
            codes |= (getattr(found, name) > (127 if name == "vessels" else 0)) * np.uint8(code)
        else:
            codes |= bits(own, code)
    if truth.artery_vein is None:
        supplied.add("artery_vein")
        codes |= np.asarray(found.artery_vein)
    else:
        codes |= bits(truth.artery_vein & ARTERY > 0, ARTERY) | bits(truth.artery_vein & VEIN > 0, VEIN)
    if found.vessels is not None:
        codes |= (found.vessels > _SUSPECT_LEVEL) * np.uint8(Code.SUSPECT)
    for mask in filter(np.any, truth.lesions.values()):
        codes |= bits(mask, Code.SUSPECT)
    if not 0.005 < np.sum(codes & Code.VESSEL > 0) / (np.sum(codes & Code.FIELD > 0) + 1) < 0.4:
        cause = (
            "too few vessels can be seen" if "vessels" in supplied else "its vessel mask is empty or inverted"
        )
        raise InputError(cause)
    centre, radius = (complex(*field.centre) + 0.5 + 0.5j) * scale - 0.5 - 0.5j, field.diameter_px / 2 * scale
    location = _locate(truth.landmarks, scale, found.landmarks, centre, radius, supplied)
    return Labelled(sample.id, image, codes, location, scale, frozenset(supplied))


def _locate(
    given: Landmarks | None,
    scale: float,
    found: Landmarks | None,
    centre: complex,
    radius: float,
    supplied: set[str],
) -> Location:
    values = np.full(3, np.nan, complex)
    if given is not None:
        values = np.append(((given.points[:2] + 0.5) * scale - 0.5) @ (1, 1j), given.disc_radius_px * scale)
    guessed = np.isnan(values)
    if found is not None and guessed.any():
        supplied.add("landmarks")
        values[guessed] = np.append(found.points[:2] @ (1, 1j), found.disc_radius_px)[guessed]
    disc, fovea, size = values.tolist()
    if np.isnan(disc + fovea + size) or abs(disc - centre) > radius:
        raise InputError("its disc is not in view")
    seen = abs(fovea - centre) < _FOVEA_SEEN * radius
    if found is not None and guessed[FOVEA] and not found.visible[FOVEA]:
        usual = np.exp(1j * np.radians(FOVEA_BELOW_DEG)) * FOVEA_MM / DISC_RADIUS_MM * size.real
        fovea, seen = disc + complex(np.copysign(usual.real, fovea.real - disc.real), usual.imag), False
    return Location(disc, size.real, fovea, seen, centre, radius)


def scale_of(locations: list[Location]) -> float:
    """mm in a radius of the field, such that the median eye has the population's disc and fovea."""
    scales = [np.median([DISC_RADIUS_MM * at.field_radius_px / at.disc_radius_px for at in locations])]
    seen = [FOVEA_MM * at.field_radius_px / abs(at.fovea - at.disc) for at in locations if at.fovea_seen]
    # The distance to the fovea is the surer of the two, where most photographs show it.
    return float(np.mean(scales + 2 * [np.median(seen)] if 2 * len(seen) > len(locations) else scales))
