"""From photographs to a profile."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fundusforge.errors import InputError
from fundusforge.generator.credits import credit, is_credited
from fundusforge.generator.fields.textures import Texture
from fundusforge.generator.imaging.view import MM_PER_DEG
from fundusforge.generator.learning.calibration import calibrated
from fundusforge.generator.learning.camera.framing import fit_anatomy, fit_framing
from fundusforge.generator.learning.camera.light import Lighting, fit_light, lighting_like
from fundusforge.generator.learning.camera.noise import fit_noise
from fundusforge.generator.learning.camera.spreads import varying
from fundusforge.generator.learning.discs import DiscFit, disc_distribution, fit_disc
from fundusforge.generator.learning.eyes import Eye, measure_eye, mottle_strengths, trait_table
from fundusforge.generator.learning.locating import Labelled, scale_of
from fundusforge.generator.learning.registration import register
from fundusforge.generator.learning.retina.colour_maps import colour_modes
from fundusforge.generator.learning.retina.tiles import cluster_colours, evened
from fundusforge.generator.learning.sections import fit_appearance
from fundusforge.generator.learning.survey import Surveyed, left_out
from fundusforge.generator.learning.trees import fit_trees
from fundusforge.generator.learning.vessels import KindSections
from fundusforge.generator.profile import MOTTLE_LEVEL, RETINA_TEXTURES, TEXTURES, Profile, texture_gains
from fundusforge.generator.recipes.distributions import Setting
from fundusforge.generator.recipes.parameters import PARAMETERS
from fundusforge.parallel import ordered_map

LEAST_FOR_STATISTICS = 6  # with fewer, the mean colour map is too near one patient's
ENOUGH_PHOTOGRAPHS = 10
_KEPT_MODES, _INVENTED_EYES = 8, 256  # in a profile of statistics


@dataclass(frozen=True)
class Measured:
    """The photographs that a profile is fitted on, their eyes and discs, and their camera."""

    photographs: list[Surveyed]
    eyes: list[Eye]
    discs: tuple[np.ndarray, np.ndarray]
    camera: dict[str, Setting]
    field_radius_mm: float
    notes: list[str]


def measure_all(
    surveyed: list[Surveyed],
    eye_ids: set[str],
    disc_ids: set[str],
    um_per_px: float | None,
    workers: int | None,
) -> Measured:
    """Fit the camera, and measure each eye and disc with the camera's effects undone."""
    radius_mm = _field_radius_mm(surveyed, um_per_px)
    own, others = (
        [each for each in surveyed if (each.labelled.id in eye_ids) == flag] for flag in (True, False)
    )
    lightings, light = fit_light([each.glimpse for each in own])
    lightings += [lighting_like(each.glimpse, lightings) for each in others]

    def measure(job: tuple[int, Labelled, Lighting]) -> tuple[Eye | None, DiscFit | None] | str:
        number, photograph, lighting = job
        eye = register(photograph, lighting, radius_mm)
        try:
            measured = (
                measure_eye(eye, eye_count, number, "artery_vein" not in photograph.supplied)
                if photograph.id in eye_ids
                else None
            )
        except InputError as error:
            return left_out(photograph.id, error)
        return measured, fit_disc(eye) if photograph.id in disc_ids else None

    eye_count = len(own)
    jobs = [(number, each.labelled, lightings[number]) for number, each in enumerate(own + others)]
    results = list(ordered_map(measure, jobs, workers=workers, progress="Measuring"))
    notes = [result for result in results if isinstance(result, str)]
    kept = [
        (each, *result)
        for each, result in zip(own + others, results, strict=True)
        if isinstance(result, tuple)
    ]
    own, eyes = [each for each, eye, _ in kept if eye], [eye for _, eye, _ in kept if eye]
    if not eyes or not any(disc for *_, disc in kept):
        raise InputError("no photograph can be learned from. " + ". ".join(notes))
    typical = np.array([eye is not None for _, eye, disc in kept if disc])
    camera = fit_framing([each.frame for each in own], [each.labelled for each in own], radius_mm)
    camera |= light | fit_noise([each.noise for each in own])
    camera |= varying("optics.colour_fringe_um", [1000 * eye.fringe_mm for eye in eyes])
    return Measured(
        own, eyes, disc_distribution([d for *_, d in kept if d], typical), camera, radius_mm, notes
    )


def fit_profile(
    measured: Measured,
    database: str,
    clusters: int | None,
    statistics_only: bool,
    tissue: Mapping[str, Any],
    workers: int | None,
) -> Profile:
    """Pool the eyes, and calibrate the result against them."""
    photographs, eyes, radius_mm = measured.photographs, measured.eyes, measured.field_radius_mm
    if statistics_only and len(eyes) < LEAST_FOR_STATISTICS:
        raise InputError(f"statistics of {len(eyes)} eyes would show them; {LEAST_FOR_STATISTICS} are needed")
    supplied = sorted(set().union(*(each.labelled.supplied for each in photographs)))
    labels = f"{database} artery/vein labels"
    names = [database, labels] if "artery_vein" not in supplied and is_credited(labels) else [database]
    mean, modes, loadings = colour_modes(np.array([eye.colours for eye in eyes]))
    pooled = [KindSections.pooled([eye.vessels.kinds[kind] for eye in eyes]) for kind in range(2)]
    depths, colours = zip(*(fit_appearance(p.widths_mm, p.flanks, p.taken) for p in pooled), strict=True)
    traits = [eye.macula.ravel() for eye in eyes], trait_table(eyes, statistics_only)
    trees, patients = fit_trees([eye.tree for eye in eyes])
    if "vessels" in supplied:  # the network misses the thin vessels that these settings are about
        patients = {}
    patients |= fit_anatomy([each.labelled.location for each in photographs], radius_mm)
    profile = Profile(
        um_per_px=round(
            float(np.median([2000 * radius_mm / each.frame.field_px for each in photographs])), 3
        ),
        sources=tuple(map(credit, names)),
        colour_mean=mean.astype(np.float16),
        colour_modes=modes.astype(np.float16),
        eyes=np.column_stack([loadings, *traits]),
        disc_regression=measured.discs[0],
        disc_spread=measured.discs[1],
        vessel_depths=np.array(depths),
        vessel_colours=np.array(colours),
        **dict(zip(RETINA_TEXTURES, _textures(eyes, clusters), strict=True)),  # type: ignore[arg-type]
        artery_texture=pooled[0].texture(),
        vein_texture=pooled[1].texture(),
        # Real tiles hold the choroid, so the layer that stands in for it is off.
        patients=patients if statistics_only else patients | {"retina.tessellation": 0.0},
        camera=measured.camera,
        model_labelled=tuple(supplied),
        photographs=tuple(sorted(each.fingerprint for each in photographs)),
    ).with_tissue({**trees, **tissue})
    profile = _statistics(profile) if statistics_only else profile
    profile = calibrated(profile, [eye.appearance for eye in eyes], workers)
    # How our own network draws vessels is no observer's habit.
    return replace(profile, observer=None) if "vessels" in supplied else profile


def _field_radius_mm(surveyed: Sequence[Surveyed], um_per_px: float | None) -> float:
    stated = [
        scale * each.frame.field_px / 2000 for each in surveyed if (scale := um_per_px or each.um_per_px)
    ]
    usual = scale_of([each.labelled.location for each in surveyed])
    radius_mm, angles = float(np.median(stated)) if stated else usual, PARAMETERS["camera.field_deg"]
    if not 2 / 3 < radius_mm / usual < 3 / 2:
        raise InputError(
            f"the stated scale makes the eyes {radius_mm / usual:.2g} times their usual size; is it in um?"
        )
    if not angles.low <= (degrees := 2 * radius_mm / MM_PER_DEG) <= angles.high:
        raise InputError(
            f"the photographs show a field of {degrees:.0f} degrees, and phantoms have {angles.range}"
        )
    return radius_mm


def _textures(eyes: list[Eye], clusters: int | None) -> list[Texture]:
    origins = [np.concatenate([eye.tiles[level][1] for eye in eyes]) for level in range(MOTTLE_LEVEL + 1)]
    if not len(origins[MOTTLE_LEVEL]):
        raise InputError("the photographs show too little plain retina to cut tiles from")
    centres, textures = cluster_colours(np.concatenate(origins)[:, 2:], clusters), []
    for level, places in enumerate(origins):
        own = zip(eyes, mottle_strengths(eyes), strict=True)
        tiles = np.concatenate(
            [evened(eye.tiles[level][0], texture_gains(level, *traits)) for eye, traits in own]
        )
        textures.append(Texture.of_tiles(centres, tiles, places))
    return textures


def _statistics(profile: Profile) -> Profile:
    """A profile with no real tile and no real eye: a few colour modes, and Gaussians for the rest."""
    modes = len(profile.colour_modes)
    kept = min(_KEPT_MODES, (modes + 1) // 2 - 1)
    eyes = np.delete(profile.eyes, np.s_[kept:modes], axis=1)
    _, sizes, axes = np.linalg.svd(eyes - eyes.mean(axis=0), full_matrices=False)  # covariance, not eyes
    draws = np.random.default_rng(0).standard_normal((_INVENTED_EYES, len(sizes)))
    invented = eyes.mean(axis=0) + (draws - draws.mean(axis=0)) * sizes @ axes / np.sqrt(len(eyes) - 1)
    invented = np.clip(invented, *np.quantile(eyes, (0.02, 0.98), axis=0))
    textures = {name: getattr(profile, name).statistics_only() for name in TEXTURES}
    return replace(profile, colour_modes=profile.colour_modes[:kept], eyes=invented, **textures)
