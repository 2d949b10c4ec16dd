"""Closing the loop: measure phantoms as the photographs were measured, and make up each difference.

Blur, noise and the labels' own habits bias every measurement. They bias a phantom's in the same way, so each
measurement corrects the one number that it is about. No algorithm's score takes part.
"""

from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fundusforge.datasets.observers import Observer, observed
from fundusforge.datasets.types import Sample
from fundusforge.generator.fields.lattice import finest_level
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.imaging.view import MM_PER_DEG, View
from fundusforge.generator.learning.camera.light import Lighting
from fundusforge.generator.learning.camera.observers import Drawing, ideal_drawing, observer_who_draws
from fundusforge.generator.learning.camera.spreads import fixed, varying
from fundusforge.generator.learning.eyes import (
    HOLLOW_UNIT,
    REFLEXES,
    SHEEN_UNIT,
    SHEENS,
    EyeLook,
    appearance_of,
)
from fundusforge.generator.learning.locating import label
from fundusforge.generator.learning.registration import register
from fundusforge.generator.learning.vessels import VesselLook
from fundusforge.generator.profile import CHANNELS, DEPTH_WIDTHS_MM, POSITIVE_TRAITS, RETINA_TEXTURES, Profile
from fundusforge.generator.recipes.distributions import Setting
from fundusforge.generator.recipes.parameters import PARAMETERS
from fundusforge.generator.rendering import render
from fundusforge.generator.scene import Scene, draw_scene
from fundusforge.geometry.landmarks import inside
from fundusforge.parallel import ordered_map

_ROUNDS, _TRIALS, _OBSERVED_TREES = 4, 4, 32
_EDGE_SDS = 1.68  # a step that is blurred by a Gaussian goes from 20 to 80% in this many SDs
_FIRST_BLUR_UM, _LEAST_BLUR_UM = 9.0, 4.5
_GAINS = (0.3, 2.2)
_CALIBRE_POWER = 1.4  # the width that is measured grows more slowly than the true one
_RANK_WEIGHTS = (1, 1, 0.8, 0.3)  # the faintest vessels are measured worst  # of the tiles

Numbers = TypeVar("Numbers", EyeLook, VesselLook, Drawing)


def calibrated(profile: Profile, real: list[EyeLook], workers: int | None) -> Profile:
    """The profile whose median eye measures like that of the photographs, with their labels' observer."""
    wanted, blur_um, vessels = _median(real), _FIRST_BLUR_UM, _true_vessels(profile)
    observer = observer_who_draws(wanted.drawing._replace(wander_mm=0, unevenness_mm=0), *vessels)
    contrast = fibres = 1.0
    for _ in range(_ROUNDS):
        profile = _with_blur(profile, blur_um, real)
        found = _median(
            list(ordered_map(partial(_trial, profile, observer), range(_TRIALS), workers=workers))
        )
        further = (_edge_variance(wanted.look) - _edge_variance(found.look)) * 1000**2
        blur_um = float(np.sqrt(max(blur_um**2 + further, _LEAST_BLUR_UM**2)))
        profile = _with_textures(_with_vessels(profile, observer, wanted.look, found.look), wanted, found)
        contrast = float(np.clip(contrast * wanted.disc / max(found.disc, 0.01), 0.6, 1.6))
        fibres = float(
            np.clip(fibres * np.clip(wanted.striation / max(found.striation, 1e-9), 0.3, 3) ** 0.6, 0.1, 4)
        )
        strengths = fixed("disc.contrast", contrast) | {
            "retina.fibres": {"lognormal": [round(fibres, 3), 0.2]}
        }
        profile = replace(profile, patients={**profile.patients, **strengths})
        ideal = _corrected(ideal_drawing(observer, *vessels), wanted.drawing, found.drawing)
        vessels = _true_vessels(profile)
        observer = observer_who_draws(ideal, *vessels)
    # Four trees are a small sample, and more cost little when they are not painted.
    observer = observer_who_draws(ideal, *_true_vessels(profile, _OBSERVED_TREES))
    return replace(_with_blur(profile, blur_um, real), observer=observer)


def _median_scene(profile: Profile, number: int) -> Scene:
    """The median eye under even light, with every parameter at its median. Only its vessels' paths vary."""
    given = {key: parameter.default for key, parameter in PARAMETERS.items()} | {
        **profile.patients,
        **profile.camera,
    }
    settings: dict[str, Setting] = {
        key: PARAMETERS[key].draw(setting, 0.5) if isinstance(setting, dict) else setting
        for key, setting in given.items()
    }
    settings |= dict.fromkeys(("optics.uneven_light", "optics.rim_glow", "optics.exposure_stops"), 0.0)
    eye = np.median(profile.eyes, axis=0, keepdims=True)
    eye[:, : len(profile.colour_modes)] = 0
    return draw_scene(replace(profile, eyes=eye), settings, Streams.of("calibration", number, training=True))


def _trial(profile: Profile, observer: Observer, number: int) -> EyeLook:
    scene = _median_scene(profile, number)
    drawn, view = scene.drawn, View.of(scene.drawn)
    sample = observed(Sample("calibration", *render(scene, view), 1000 * view.mm_per_px), observer)
    gains = np.array([drawn[f"camera.{channel}_gain"] for channel in CHANNELS])
    lighting = Lighting(drawn["camera.ceiling"], gains, drawn["optics.vignette"])
    return appearance_of(register(label(sample, None), lighting, drawn["camera.field_deg"] * MM_PER_DEG / 2))[
        0
    ]


def _true_vessels(profile: Profile, count: int = _TRIALS) -> tuple[np.ndarray, np.ndarray]:
    """The widths and lengths of the trial phantoms' vessels in view, as `drawing_of` takes them."""
    widths, lengths = [], []
    for scene in (_median_scene(profile, number) for number in range(count)):
        view, graph = View.of(scene.drawn), scene.vasculature.graph
        fov = view.aperture >= 128
        seen = inside(view.to_pixels(graph.points), fov)
        widths.append(graph.widths[seen])
        lengths.append(graph.steps()[seen] / (np.count_nonzero(fov) * view.mm_per_px**2 * count))
    return np.concatenate(widths), np.concatenate(lengths)


def _median(rows: list[Numbers]) -> Numbers:
    """The median of each field, and of each field's own fields."""
    columns: list[Any] = [
        _median(list(column)) if isinstance(column[0], tuple) else np.median(column, axis=0)
        for column in zip(*rows, strict=True)
    ]
    return type(rows[0])(*columns)


def _corrected(ideal: Drawing, wanted: Drawing, found: Drawing) -> Drawing:
    """Lengths and widths are made up by their difference, and errors by the difference of their squares."""
    powers = np.array([1, 1, 1, 2, 2])
    sums = np.power(ideal, powers) + np.power(wanted, powers) - np.power(found, powers)
    return Drawing(*np.maximum(sums, 0) ** (1 / powers))


def _edge_variance(look: VesselLook) -> float:
    """In square mm, of the Gaussian that would blur a step as the wide and the thin vessels' edges are."""
    return (look.edge_mm**2 + 2 * look.thin_edge_mm**2) / 3 / _EDGE_SDS**2


def _with_blur(profile: Profile, blur_um: float, real: list[EyeLook]) -> Profile:
    """Each photograph has the median blur, and what its vessels' edges have above or below the median's."""
    squares = 1000**2 * np.array([_edge_variance(eye.look) for eye in real])
    blurs = np.sqrt(np.maximum(blur_um**2 + squares - np.median(squares), (0.7 * blur_um) ** 2))
    return replace(profile, camera={**profile.camera, **varying("optics.blur_um", blurs, "lognormal")})


def _trait(eyes: np.ndarray, name: str) -> np.ndarray:
    """A view of the column of its logarithms."""
    return eyes[:, POSITIVE_TRAITS.index(name) - len(POSITIVE_TRAITS)]


def _with_vessels(profile: Profile, observer: Observer, wanted: VesselLook, found: VesselLook) -> Profile:
    eyes = profile.eyes.copy()
    # A blurred edge adds to the width at half depth, so that is taken out of both.
    wanted_width, found_width = (
        np.sqrt(look.half_width_mm**2 - 0.5 * look.edge_mm**2) for look in (wanted, found)
    )
    calibre = float(np.clip((wanted_width / found_width) ** _CALIBRE_POWER, 0.75, 1.3))
    for kind, hollow in zip(("artery", "vein"), wanted.hollows - found.hollows, strict=True):
        _trait(eyes, f"{kind}_equivalent_mm")[:] += np.log(calibre)
        reflexes = _trait(eyes, f"{kind}_reflex")
        reflexes += np.clip(hollow / HOLLOW_UNIT, -0.7, 0.7)
        reflexes -= np.median(reflexes) - np.clip(np.median(reflexes), *np.log(REFLEXES))
    widths = np.maximum((found.widths_mm - observer.margin_um / 1000) / observer.widening, 0.015) * calibre
    darker = np.log(np.clip(wanted.masses_mm / np.maximum(found.masses_mm, 1e-6) / calibre, 0.6, 1.6))
    line = np.polyfit(np.log(widths), darker, 1, w=_RANK_WEIGHTS)
    depths = profile.vessel_depths * np.exp(
        np.polyval(line, np.log(DEPTH_WIDTHS_MM.clip(*np.sort(widths)[[0, -1]])))
    )
    kinds = np.clip(wanted.depths / found.depths, 0.7, 1.4)
    depths *= (kinds / kinds.mean())[:, None] ** (DEPTH_WIDTHS_MM / 0.08).clip(0, 1)
    colours = profile.vessel_colours * np.clip(wanted.colours / found.colours.clip(0.02), 0.6, 1.6)[..., None]
    return replace(profile, eyes=eyes, vessel_depths=depths.clip(0.01, 0.8), vessel_colours=colours)


def _with_textures(profile: Profile, wanted: EyeLook, found: EyeLook) -> Profile:
    """Noise and the modelled layers show in the bands too, so the tiles supply only what those leave."""
    eyes, textures = profile.eyes.copy(), {}
    for name, texture, ratios in zip(
        RETINA_TEXTURES, profile.retina_textures, wanted.bands / found.bands, strict=True
    ):
        textures[name] = replace(
            texture, gains=np.clip(texture.gains * np.clip(ratios, 0.6, 1.6) ** 1.4, *_GAINS)
        )
    camera, level = dict(profile.camera), finest_level(profile.um_per_px / 1000)
    # Under heavy JPEG, texture is taken for noise. That shows as tiles which are turned far down.
    if profile.retina_textures[level].gains[1] < 0.8 and isinstance(noise := camera["camera.noise"], dict):
        (median, spread), ratio = noise["lognormal"], wanted.bands[level, 1] / found.bands[level, 1]
        camera["camera.noise"] = {"lognormal": [round(median * min(ratio, 1) ** 1.5, 3), spread]}
    sheens = _trait(eyes, "retina.sheen")
    sheens[:] = np.log(np.clip(np.exp(sheens) + (wanted.sheen - found.sheen) / SHEEN_UNIT, *SHEENS))
    return replace(profile, eyes=eyes, camera=camera, **textures)  # type: ignore[arg-type]
