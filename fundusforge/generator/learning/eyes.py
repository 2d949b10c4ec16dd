"""All that one registered photograph contributes, and the table of the eyes' traits."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fundusforge.generator.learning.camera.observers import Drawing
from fundusforge.generator.learning.camera.spreads import centre_and_spread
from fundusforge.generator.learning.discs import disc_zones
from fundusforge.generator.learning.registration import Registered
from fundusforge.generator.learning.retina.cleaning import cleaned
from fundusforge.generator.learning.retina.colour_maps import ColourMap, colour_map
from fundusforge.generator.learning.retina.textures import Band, measure_sheen, measure_striation, split_bands
from fundusforge.generator.learning.retina.tiles import SIDES, cut_tiles
from fundusforge.generator.learning.trees import TreeMeasures, measure_tree
from fundusforge.generator.learning.vessels import EyeVessels, VesselLook, measure_fringe, measure_vessels
from fundusforge.generator.profile import MOTTLE_LEVEL, POSITIVE_TRAITS
from fundusforge.geometry.landmarks import inside

HOLLOW_UNIT = 0.12  # about what a vessel's hollow grows by when its reflex grows by a factor of e
SHEEN_UNIT = 0.03  # about what `measure_sheen` grows by with each unit of retina.sheen
REFLEXES, SHEENS = (0.05, 3.0), (0.02, 5.0)  # the ranges of those two traits

_PLAIN_RED = 0.012  # SD of the mottle's red in an eye that shows no choroid
_TESSELLATED_SHARE, _TESSELLATION_UNIT = 0.6, 0.028  # of the variance above that; its SD at a strength of 1
_AVR_RANGE = (0.58, 0.85)  # beyond this, tracing has lost a trunk or mistaken its kind
_MOST_SDS = {"artery_equivalent_mm": 0.1, "vein_equivalent_mm": 0.1}  # of their logarithms (PMC2258139)
# About HRF's, for traits that no photograph shows.
_USUAL_TRAITS = {
    **{"artery_equivalent_mm": 0.14, "vein_equivalent_mm": 0.2, "artery_reflex": 0.4, "vein_reflex": 0.25},
    **{"vessels.upper_arcade_mm": 0.85, "vessels.lower_arcade_mm": 0.85, "excess_length": 0.06},
}


class EyeLook(NamedTuple):
    """What is measured alike on photographs and on phantoms. ``bands`` is (levels, 3), 1 if not resolved."""

    look: VesselLook
    drawing: Drawing
    bands: np.ndarray
    sheen: float
    disc: np.ndarray
    striation: float


@dataclass(frozen=True)
class Eye:
    """``tiles`` holds, for each level, what `cut_tiles` gives."""

    appearance: EyeLook
    vessels: EyeVessels
    colours: np.ndarray
    macula: np.ndarray
    glow: float
    tiles: list[tuple[np.ndarray, np.ndarray]]
    fringe_mm: float
    tree: TreeMeasures


def appearance_of(eye: Registered) -> tuple[EyeLook, EyeVessels, ColourMap, dict[int, Band]]:
    """Its appearance, and the parts that were found on the way."""
    vessels, plain = measure_vessels(eye), cleaned(eye)
    colours = colour_map(plain, vessels.graph)
    bands = split_bands(plain, colours)
    strengths = np.array(
        [bands[level].strength if level in bands else np.ones(3) for level in range(len(SIDES))]
    )
    sheen = float(np.nan_to_num(measure_sheen(eye)))
    return (
        EyeLook(
            vessels.look,
            vessels.drawing,
            strengths,
            sheen,
            disc_zones(eye),
            measure_striation(bands, eye.fovea_mm),
        ),
        vessels,
        colours,
        bands,
    )


def measure_eye(eye: Registered, eyes: int, seed: int, labelled_kinds: bool) -> Eye:
    """Measure one of so many ``eyes``, and cut its share of the tiles."""
    appearance, vessels, colours, bands = appearance_of(eye)
    tiles = [
        cut_tiles(bands[level], colours.smooth, eyes, seed)
        if level in bands
        else (np.empty((0, 3, side, side), np.float16), np.empty((0, 5)))
        for level, side in enumerate(SIDES)
    ]
    to_picture = np.linalg.inv(eye.to_scene)[:2]

    def seen(points_mm: np.ndarray) -> np.ndarray:
        return inside(points_mm @ to_picture[:, :2].T + to_picture[:, 2], eye.fov)

    tree = measure_tree(vessels.graph, seen, eye.disc_radius_mm, eye.fovea_mm, eye.mm_per_px, labelled_kinds)
    parts = colours.smooth, colours.macula, colours.glow
    return Eye(appearance, vessels, *parts, tiles, measure_fringe(eye), tree)


def mottle_strengths(eyes: list[Eye]) -> np.ndarray:
    """(eyes, 2) the mottle's green and its red, against the median eye's."""
    strengths = np.array([eye.appearance.bands[MOTTLE_LEVEL, [1, 0]] for eye in eyes])
    return np.clip(strengths / np.median(strengths, axis=0), 0.4, 2.5)


def trait_table(eyes: list[Eye], modelled_choroid: bool) -> np.ndarray:
    """(eyes, POSITIVE_TRAITS) logarithms. Calibration then moves the median of some.

    Statistics cannot hold the choroid's shapes, so a ``modelled_choroid`` takes part of the red.
    """
    looks, (inner, pigment) = [eye.appearance.look for eye in eyes], mottle_strengths(eyes).T
    red = np.array([eye.appearance.bands[MOTTLE_LEVEL, 0] for eye in eyes])
    choroid = _TESSELLATED_SHARE * np.maximum(red**2 - _PLAIN_RED**2, 0) * modelled_choroid
    columns = {
        name: _known([eye.vessels.traits[name] for eye in eyes], name) for name in eyes[0].vessels.traits
    }
    ratio = np.median(columns["artery_equivalent_mm"] / columns["vein_equivalent_mm"])
    columns["artery_equivalent_mm"] *= np.clip(ratio, *_AVR_RANGE) / ratio
    depths = np.array([look.depths[:2].mean() for look in looks])
    sheens = np.array([eye.appearance.sheen for eye in eyes]) / SHEEN_UNIT
    columns |= {
        "vessel_depth": np.clip(depths / np.median(depths), 0.35, 2),
        "inner_mottle": inner,
        "pigment_mottle": pigment * np.sqrt(1 - choroid / red**2),
        "retina.tessellation": np.clip(np.sqrt(choroid) / _TESSELLATION_UNIT, 0.05, 4),
        "retina.sheen": np.clip(sheens, *SHEENS),
        "retina.glow": np.array([eye.glow for eye in eyes]),
    }
    for name, hollows in zip(
        ("artery_reflex", "vein_reflex"), np.array([look.hollows for look in looks]).T, strict=True
    ):
        columns[name] = _USUAL_TRAITS[name] * np.exp(
            np.clip((hollows - np.median(hollows)) / HOLLOW_UNIT, -1, 1)
        )
    colours = np.array([look.colours.mean(axis=0) for look in looks]).clip(0.05)
    red_shares, _, blue_shares = np.clip(colours / np.median(colours, axis=0), 0.5, 3).T
    columns |= {"vessels.red_contrast": red_shares, "vessels.blue_contrast": blue_shares}
    return np.log([columns[name] for name in POSITIVE_TRAITS]).T


def _known(values: list[float], name: str) -> np.ndarray:
    """With the median where it could not be measured, and without the spread that tracing's errors add."""
    logs = np.log(values)
    known = np.isfinite(logs)
    if not known.any():
        return np.full(len(logs), _USUAL_TRAITS[name])
    centre, spread = centre_and_spread(logs[known])
    departures = np.clip(np.where(known, logs - centre, 0), -2 * spread, 2 * spread)
    return np.exp(centre + departures * min(_MOST_SDS.get(name, np.inf) / (spread + 1e-9), 1))
