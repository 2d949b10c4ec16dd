"""The lesions of one form in one eye: their places, grains and contrasts."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.lesions import shapes
from fundusforge.generator.lesions.forms import QUANTILES, REFERENCE_DIAMETER_MM, Form, Place
from fundusforge.generator.lesions.placing import Anatomy, directions, place_lesions
from fundusforge.generator.recipes.parameters import Drawn

# Our own choices.
_HAZE_POWER = 0.35  # what dims an eye's vessels dims its lesions too
_STRONGEST = 1.15  # log contrast of green: the brightest disc's
_CONTRAST_QUANTILES = (0.06, 0.98)  # the scatter stops short of lesions that nobody would see
_CRESCENT_RAD = (-0.4, 0.8)  # where atrophy is widest: temporal, and a little below


@dataclass(frozen=True)
class Spots:
    """The lesions of one form, in mm.

    Attributes
    ----------
    places, directions : (N,) complex
        Where each lies, and the unit direction of its texture.
    grains : (G, 3) complex
        As `shapes` builds them, lesion after lesion.
    counts : (N,)
        The number of grains in each.
    contrasts : (N,)
        The logarithm of its green at full density over the retina's.
    pigment : (N,)
    cuts : (N, 2)
        Uniform numbers: where its texture is cut from.
    """

    form: Form
    places: np.ndarray
    directions: np.ndarray
    grains: np.ndarray
    counts: np.ndarray
    contrasts: np.ndarray
    pigment: np.ndarray
    cuts: np.ndarray

    @classmethod
    def unpainted(cls, kind: str, stretches: list[np.ndarray]) -> "Spots":
        """Stretches of vein, each given as its grains, that are labelled and leave the picture alone."""
        counts = np.array([len(grains) for grains in stretches if len(grains)], np.intp)
        form, none = Form("", kind, Place("veins")), np.zeros(len(counts))
        grains = np.concatenate([np.zeros((0, 3), complex), *stretches])
        return cls(form, none + 0j, none + 1 + 0j, grains, counts, none, none, np.zeros((len(counts), 2)))


def draw_spots(form: Form, drawn: Drawn, anatomy: Anatomy, streams: Streams) -> Spots | None:
    """The eye's lesions of a form, if it has any. Raising the count adds lesions, and keeps the others."""
    shape, look = form.shape, form.look
    count = int(drawn[form.key] > 0) if shape.build == "crescent" else round(drawn[form.key])
    if not count or not len(places := place_lesions(form, count, anatomy, streams)):
        return None
    luck = streams.generator(f"{form.key} looks").random((len(places), 7))
    size, slenderness, turn, strength, load = luck[:, :5].T
    knots = QUANTILES if len(shape.diameters_mm) > 2 else (0, 1)
    diameters = np.exp(np.interp(size, knots, np.log(shape.diameters_mm)))
    ways = directions(form.place, places, turn, anatomy)
    stretches, ways = np.abs(ways) * np.interp(slenderness, (0, 1), shape.elongations), ways / np.abs(ways)
    scale, rng = drawn["lesions.size_scale"], streams.generator(f"{form.key} grains")
    match shape.build:
        case "clump":
            grains, counts = _set(shapes.clumps(shape, diameters, stretches, rng), places, scale * ways)
        case "tuft":
            grains, counts = _set(shapes.tufts(shape, diameters, rng), places, scale * ways)
        case "boat":
            grains, counts = _set(shapes.boats(diameters, stretches), places, scale * ways)
        case "wedge":
            grains, counts = shapes.wedges(shape, places, scale * diameters, anatomy.fovea_mm)
            ways = places / np.abs(places)
        case "crescent":
            edges = anatomy.disc_edge(np.interp(turn, (0, 1), _CRESCENT_RAD) + np.array([0, np.pi / 2]))
            grains, counts = shapes.crescent(edges, drawn[form.key], drawn["lesions.atrophy_deg"])
            diameters[:] = drawn[form.key]
            look = replace(look, fray=look.fray * drawn[form.key])
    scatter = np.exp(look.contrast_sd * ndtri(np.interp(strength, (0, 1), _CONTRAST_QUANTILES)))
    contrasts = look.contrast * scatter * (diameters / REFERENCE_DIAMETER_MM) ** look.contrast_power
    contrasts *= 1 + (look.speck_mm / diameters) ** 2
    contrasts *= drawn["fitted.vessel_depth"] ** _HAZE_POWER
    contrasts = np.clip(drawn["lesions.contrast"] * contrasts, -_STRONGEST, _STRONGEST)
    pigment = np.interp(load, (0, 1), look.pigment) * (drawn[form.pigment_key] if form.pigment_key else 1)
    fading = min(drawn["lesions.contrast"], 1)
    form = replace(form, look=replace(look, hiding=fading * look.hiding))
    return Spots(form, places, ways, grains, counts, contrasts, fading * pigment, luck[:, 5:])


def _set(built: shapes.Grains, places: np.ndarray, turns: np.ndarray) -> shapes.Grains:
    """Turn, scale and move lesions that were built about the origin."""
    (grains, counts), turns = built, np.repeat(turns, built[1])
    grains[:, :2] *= turns[:, None]
    grains[:, 0] += np.repeat(places, counts)
    grains[:, 2].real *= np.abs(turns)
    return grains, counts
