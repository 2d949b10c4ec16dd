"""Spots: lesions whose outline is an ellipse, made ragged by shears that keep its area."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fundusforge.generator.fields.lattice import fibre_directions
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.lesions.forms import Form, Look, forms
from fundusforge.generator.lesions.placing import Anatomy, place_spots
from fundusforge.generator.lesions.statistics import QUANTILES, REFERENCE_DIAMETER_MM
from fundusforge.generator.recipes.parameters import Drawn

SHEARS = 8
_ELLIPSE_POWER = 0.8  # the shears supply the rest of a measured elongation
_FAINTEST, _STRONGEST = 0.12, 1.15  # log contrast of green: just visible, and the brightest disc's
_BLURRED_MM = 0.05  # IDRiD's blur is taken to have halved the contrast of a lesion this wide
_TONE_GAINS = (1.6, 1.05, 1.0)  # the camera's tone curve flattens a change in each channel by about this
_CONTRAST_LIMITS_SD = (-1.0, 1.7)  # the fitted scatter also holds the retina's own texture


@dataclass(frozen=True)
class Spots:
    """The lesions of one form, in mm.

    Attributes
    ----------
    places, axes : (N,) complex
        The centre, and the long semi-axis.
    elongations : (N,)
    colours : (N, 3)
        The logarithm of the colour at full density over the retina's.
    pigment : (N,)
        How far dark pigment reaches from the centre, in radii.
    luck : (N, SHEARS + 1, 2)
        Uniform numbers: the bearing and phase of each shear, and where the texture is cut from.
    """

    kind: str
    form: str
    look: Look
    places: np.ndarray
    axes: np.ndarray
    elongations: np.ndarray
    colours: np.ndarray
    pigment: np.ndarray
    luck: np.ndarray

    @classmethod
    def unpainted(cls, kind: str, places: np.ndarray, axes: np.ndarray, elongations: np.ndarray) -> "Spots":
        """Plain ellipses that are labelled, and leave the picture alone."""
        nothing = (np.zeros((len(places), *shape)) for shape in ((3,), (), (SHEARS + 1, 2)))
        return cls(kind, "", Look(), places, axes, elongations, *nothing)

    @property
    def radii_mm(self) -> np.ndarray:
        """(N,) of the circles that stand for them in packing."""
        return _packing_radii(np.abs(self.axes), self.elongations)


def draw_spots(drawn: Drawn, anatomy: Anatomy, streams: Streams) -> list[Spots]:
    """Every form that the eye has. Raising a count adds lesions, and keeps the form's others."""
    found: list[Spots] = []
    for form in forms():
        if count := round(drawn[form.count]):
            kin = [spots for spots in found if spots.kind == form.kind]
            found.append(_draw(form, count, kin, drawn, anatomy, streams))
    return found


def _packing_radii(lengths: np.ndarray, elongations: np.ndarray) -> np.ndarray:
    """Between the long semi-axis and the radius of a circle of equal area."""
    return lengths / elongations**0.25


def _draw(
    form: Form, count: int, kin: Sequence[Spots], drawn: Drawn, anatomy: Anatomy, streams: Streams
) -> Spots:
    statistics = form.statistics
    luck = streams.generator(f"{form.count} shapes").random((count, SHEARS + 3, 2))
    size, slenderness, bearing, pigment = luck[:, -2:].reshape(count, 4).T
    diameters = np.exp(np.interp(size, QUANTILES, np.log(statistics.diameters_mm)))
    diameters *= drawn["lesions.size_scale"]
    elongations = np.interp(slenderness, QUANTILES, statistics.elongations) ** _ELLIPSE_POWER
    lengths = diameters / 2 * np.sqrt(elongations)
    earlier = np.hstack([[], *(s.places for s in kin)]), np.hstack([[], *(s.radii_mm for s in kin)])
    places = place_spots(form, _packing_radii(lengths, elongations), earlier, anatomy, streams)
    directions = np.exp(2j * np.pi * bearing)
    if form.along_fibres:
        directions = fibre_directions(places.real, places.imag, anatomy.fovea_mm)
    return Spots(
        form.kind,
        form.name,
        form.look,
        places,
        axes=lengths * directions,
        elongations=elongations,
        colours=_colours(form, diameters, drawn["lesions.contrast"], streams),
        pigment=form.pigmented * np.maximum(drawn["lesions.laser_pigment"] - pigment, 0),
        luck=luck[:, :-2],
    )


def _colours(form: Form, diameters: np.ndarray, contrast: float, streams: Streams) -> np.ndarray:
    statistics, green = form.statistics, abs(form.statistics.colour[1])
    normal = streams.generator(f"{form.count} colours").standard_normal(len(diameters))
    measured = green * (diameters / REFERENCE_DIAMETER_MM) ** statistics.colour_power
    measured *= np.exp(statistics.colour_sd * np.clip(normal, *_CONTRAST_LIMITS_SD))
    unblurred = form.look.gain * measured * (1 + np.minimum(_BLURRED_MM / diameters, 2) ** 2)
    strengths = np.minimum(contrast * np.maximum(unblurred, _FAINTEST), _STRONGEST)
    return strengths[:, None] / green * statistics.colour * _TONE_GAINS
