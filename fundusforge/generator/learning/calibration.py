"""Closing the loop: measure phantoms as the photographs were measured, and make up each difference.

Blur, noise and the labels' own habits bias every measurement. They bias a phantom's in the same way, so each
measurement corrects the one number that it is about. No algorithm's score takes part.
"""

from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from scipy.stats import rankdata

from fundusforge.datasets.observers import observed
from fundusforge.datasets.types import Sample
from fundusforge.generator.fields.lattice import finest_level
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.imaging.view import MM_PER_DEG, View
from fundusforge.generator.learning.camera.light import Lighting
from fundusforge.generator.learning.camera.observers import Drawing, TrueVessels, observer_who_draws
from fundusforge.generator.learning.camera.spreads import varying
from fundusforge.generator.learning.discs import brightened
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
from fundusforge.generator.learning.vessels import CLASS_SHARES, VesselLook
from fundusforge.generator.profile import CHANNELS, DEPTH_WIDTHS_MM, RETINA_TEXTURES, Profile, at_disc, trait
from fundusforge.generator.recipes.distributions import Setting
from fundusforge.generator.recipes.parameters import PARAMETERS
from fundusforge.generator.rendering import render
from fundusforge.generator.scene import Scene, draw_scene
from fundusforge.parallel import ordered_map

# Each round draws new trees, and makes up this share of what it finds, so that their chance averages away.
_STEPS, _TRIALS, _OBSERVED_TRIALS = (1, 1, 0.7, 0.5, 0.35), 4, 12
_EDGE_SDS = 1.3  # a wall goes from 20 to 80% in about this many SDs of the blur
_EDGE_WEIGHTS = (1, 1, 2, 1)  # of the classes; the widest are rounded anyway, and the thinnest are faint
_FIRST_BLUR_UM, _LEAST_BLUR_UM = 9.0, 3.5
_GAINS = (0.3, 2.2)  # of the tiles
_CALIBRE_POWER = 1.2  # the width that is measured grows more slowly than the true one
_EXPONENTS = (2.6, 3.5)
_FIBRES = (0.1, 4)

Numbers = TypeVar("Numbers", EyeLook, VesselLook, Drawing)


def calibrated(profile: Profile, real: list[EyeLook], workers: int | None) -> Profile:
    """The profile whose median eye measures like that of the photographs, with their labels' observer."""
    wanted, blur_um = _median(real), _FIRST_BLUR_UM
    ideal = wanted.drawing._replace(wander_mm=0, unevenness_mm=0)
    seen: list[TrueVessels] = []
    for number, step in enumerate(_STEPS):
        trials, profile = range(number * _TRIALS, (number + 1) * _TRIALS), _with_blur(profile, blur_um, real)
        looks, vessels = zip(
            *ordered_map(partial(_trial, profile, ideal), trials, workers=workers), strict=True
        )
        found, seen = _median(list(looks)), [*seen, *vessels][-_OBSERVED_TRIALS:]
        aim = _toward(found, wanted, step)
        further = (_edge_variance(aim.look) - _edge_variance(found.look)) * 1000**2
        blur_um = float(np.sqrt(max(blur_um**2 + further, _LEAST_BLUR_UM**2)))
        widths_mm, before = _class_widths_mm(ideal, TrueVessels.pooled(list(vessels))), _calibre_mm(profile)
        profile = _with_vessels(profile, widths_mm, aim.look, found.look)
        # The observer must suit the final calibres, and not those that the trials had.
        seen = [each._replace(widths_mm=each.widths_mm * _calibre_mm(profile) / before) for each in seen]
        profile = _with_textures(profile, aim, found)
        profile, ideal = _with_disc(profile, aim, found), _corrected(ideal, aim.drawing, found.drawing)
    observer = observer_who_draws(ideal, TrueVessels.pooled(seen))
    return replace(_with_blur(profile, blur_um, real), observer=observer)


def _calibre_mm(profile: Profile) -> float:
    return float(np.exp(np.median(trait(profile.eyes, "vein_equivalent_mm"))))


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


def _trial(profile: Profile, ideal: Drawing, number: int) -> tuple[EyeLook, TrueVessels]:
    """A phantom, measured under the mask of an observer who draws it like ``ideal``."""
    scene = _median_scene(profile, number)
    drawn, view = scene.drawn, View.of(scene.drawn)
    sample = Sample("calibration", *render(scene, view), 1000 * view.mm_per_px)
    vessels = TrueVessels.of(sample)
    labelled = label(observed(sample, observer_who_draws(ideal, vessels)), None)
    gains = np.array([drawn[f"camera.{channel}_gain"] for channel in CHANNELS])
    lighting = Lighting(drawn["camera.ceiling"], gains, drawn["optics.vignette"])
    return appearance_of(register(labelled, lighting, drawn["camera.field_deg"] * MM_PER_DEG / 2))[0], vessels


def _median(rows: list[Numbers]) -> Numbers:
    """The median of each field, and of each field's own fields."""
    columns: list[Any] = [
        _median(list(column)) if isinstance(column[0], tuple) else np.median(column, axis=0)
        for column in zip(*rows, strict=True)
    ]
    return type(rows[0])(*columns)


def _toward(start: Numbers, end: Numbers, share: float) -> Numbers:
    """Each field, and each field's own fields, this share of the way."""

    def moved(first: Any, last: Any) -> Any:
        return _toward(first, last, share) if hasattr(first, "_fields") else first + share * (last - first)

    return type(start)(*map(moved, start, end))


def _class_widths_mm(ideal: Drawing, vessels: TrueVessels) -> np.ndarray:
    """The true width in the middle of each class of the vessels that are drawn."""
    widths_mm, lengths = vessels.drawn(observer_who_draws(ideal, vessels).least_clarity)
    order = np.argsort(-widths_mm)
    along, middles = np.cumsum(lengths[order]), np.convolve(CLASS_SHARES, (0.5, 0.5), "valid")
    return np.interp(middles * along[-1], along, widths_mm[order])


def _corrected(ideal: Drawing, wanted: Drawing, found: Drawing) -> Drawing:
    """Lengths and widths are made up by their difference, and errors by the difference of their squares."""
    powers = np.array([1, 1, 1, 2, 2])
    sums = np.power(ideal, powers) + np.power(wanted, powers) - np.power(found, powers)
    return Drawing(*np.maximum(sums, 0) ** (1 / powers))


def _edge_variance(look: VesselLook) -> float:
    """In square mm, of the Gaussian that would blur a step as the vessels' walls are."""
    return float(np.average(look.edges_mm**2, weights=_EDGE_WEIGHTS)) / _EDGE_SDS**2


def _with_blur(profile: Profile, blur_um: float, real: list[EyeLook]) -> Profile:
    """Each photograph has the median blur, and what its vessels' edges have above or below the median's."""
    squares = 1000**2 * np.array([_edge_variance(eye.look) for eye in real])
    blurs = np.sqrt(np.maximum(blur_um**2 + squares - np.median(squares), (0.7 * blur_um) ** 2))
    ranks = rankdata([squares, [eye.look.depths[:2].mean() for eye in real]], axis=1) - (len(real) + 1) / 2
    # With few photographs the correlation is drawn toward none.
    tie = -ranks[0] @ ranks[1] / (ranks[0] @ ranks[0] + 1e-9) * (1 - 1 / len(real))
    profile = profile.with_tissue({"vessels.darkness.blur_correlation": round(float(np.clip(tie, 0, 1)), 2)})
    return replace(profile, camera={**profile.camera, **varying("optics.blur_um", blurs, "lognormal")})


def _with_vessels(profile: Profile, widths_mm: np.ndarray, wanted: VesselLook, found: VesselLook) -> Profile:
    """With other calibres, reflexes, darkness and colour. ``widths_mm`` are the classes' true widths."""
    eyes = profile.eyes.copy()
    # A blurred wall adds to the width at half depth, so that is taken out of both.
    wanted_mm, found_mm = (
        np.sqrt(np.maximum(look.widths_mm**2 - look.edges_mm**2, 1e-5)) for look in (wanted, found)
    )
    wider = np.clip((wanted_mm / found_mm) ** _CALIBRE_POWER, 0.75, 1.3)
    calibre = float(wider[0])
    # The exponent sets how fast the calibre falls from the trunks to the next classes.
    falls = np.log(widths_mm[0] / widths_mm[1:3])
    exponent = float(profile.patients.get("vessels.vein_exponent", 3.0))  # type: ignore[arg-type]
    changed = np.clip(exponent * (1 + np.log(wider[1:3] / calibre).sum() / falls.sum()), *_EXPONENTS)
    exponents = {f"vessels.{kind}_exponent": round(float(changed), 2) for kind in ("artery", "vein")}
    for kind, hollow in zip(("artery", "vein"), wanted.hollows - found.hollows, strict=True):
        trait(eyes, f"{kind}_equivalent_mm")[:] += np.log(calibre)
        reflexes = trait(eyes, f"{kind}_reflex")
        reflexes += np.clip(hollow / HOLLOW_UNIT, -0.7, 0.7)
        reflexes -= np.median(reflexes) - np.clip(np.median(reflexes), *np.log(REFLEXES))
    # Blur keeps depth times width as it is, and the new calibres supply a part of that.
    swelling = calibre * (widths_mm[0] / widths_mm) ** (1 - exponent / changed)
    darker = np.clip(wanted.depths * wanted.widths_mm / (found.depths * found.widths_mm) / swelling, 0.6, 1.6)
    depths = profile.vessel_depths * np.interp(DEPTH_WIDTHS_MM, (widths_mm * swelling)[::-1], darker[::-1])
    kinds = np.clip(wanted.kind_depths / found.kind_depths, 0.7, 1.4)
    depths *= (kinds / kinds.mean())[:, None] ** (DEPTH_WIDTHS_MM / 0.08).clip(0, 1)
    colours = profile.vessel_colours * np.clip(wanted.colours / found.colours.clip(0.02), 0.6, 1.6)[..., None]
    return replace(
        profile,
        eyes=eyes,
        vessel_depths=depths.clip(0.01, 0.8),
        vessel_colours=colours,
        patients={**profile.patients, **exponents},
    )


def _with_disc(profile: Profile, wanted: EyeLook, found: EyeLook) -> Profile:
    light = np.exp(at_disc(profile.colour_mean).astype(float)) * np.clip(wanted.disc - found.disc, -1, 1)
    return replace(profile, disc_regression=brightened(profile.disc_regression, light))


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
    sheens = trait(eyes, "retina.sheen")
    sheens[:] = np.log(np.clip(np.exp(sheens) + (wanted.sheen - found.sheen) / SHEEN_UNIT, *SHEENS))
    fibres: Any = profile.patients.get("retina.fibres", PARAMETERS["retina.fibres"].default)
    (median, spread), ratio = (
        fibres["lognormal"],
        np.clip(wanted.striation / max(found.striation, 1e-9), 0.3, 3),
    )
    fibres = {"lognormal": [round(float(np.clip(median * ratio**0.6, *_FIBRES)), 3), spread]}
    patients = {**profile.patients, "retina.fibres": fibres}
    return replace(profile, eyes=eyes, camera=camera, patients=patients, **textures)  # type: ignore[arg-type]
