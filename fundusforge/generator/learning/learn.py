"""From labelled photographs to a profile."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from fundusforge.datasets.formats.outputs import refuse_existing
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError
from fundusforge.generator.credits import credit
from fundusforge.generator.learning.calibration import USUAL_MOTTLE, with_calibrated_mottle
from fundusforge.generator.learning.colour_maps import colour_map, colour_modes
from fundusforge.generator.learning.discs import DiscFit, disc_distribution, fit_disc
from fundusforge.generator.learning.locating import DISC_RADIUS_MM, Location, locate
from fundusforge.generator.learning.registration import register
from fundusforge.generator.learning.sections import fit_appearance, relative_depth
from fundusforge.generator.learning.textures import EyeTexture, measure_texture, mottle_strengths
from fundusforge.generator.learning.tiles import MAX_CLUSTERS, TILE_COUNT, cluster_tiles, collect_tiles
from fundusforge.generator.learning.vessels import EyeVessels, KindSections, measure_vessels
from fundusforge.generator.profile import POSITIVE_TRAITS, Profile
from fundusforge.parallel import ordered_map

MAX_PHOTOGRAPHS = 1000
LEAST_FOR_STATISTICS = 6  # with fewer, the mean colour map is too near one patient's

# About HRF's, for traits that no photograph shows, such as the reflex at a low resolution.
_USUAL_TRAITS = {
    **{"artery_equivalent_mm": 0.14, "vein_equivalent_mm": 0.2, "artery_reflex": 0.4, "vein_reflex": 0.25},
    **{"vessels.upper_arcade_mm": 0.85, "vessels.lower_arcade_mm": 0.85, "excess_length": 0.06},
}


@dataclass(frozen=True)
class _Eye:
    """What one photograph contributes, apart from its disc."""

    colours: np.ndarray
    macula: np.ndarray
    tiles: tuple[np.ndarray, np.ndarray]
    texture: EyeTexture
    vessels: EyeVessels
    labelled_kinds: bool


def learn(
    real: Source,
    output: str | Path | None = None,
    *,
    match: str | Sequence[str] | None = None,
    disc_match: str | Sequence[str] | None = None,
    clusters: int | Literal["aic"] = 4,
    statistics_only: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
) -> Profile:
    """Fit a profile to photographs that have vessel masks, and save it to ``output`` if that is given.

    Parameters
    ----------
    match, disc_match
        Globs on IDs: the photographs that everything but the discs comes from (default: all), and those
        that the discs come from (default: the same).
    clusters
        The number of colour clusters, or ``"aic"`` to choose it, up to 16.
    statistics_only
        Keep no real tile and no single eye's colour map, as in the bundled profile.
    """
    if output is not None:
        refuse_existing(Path(output), overwrite)
    if clusters != "aic" and clusters not in range(1, MAX_CLUSTERS + 1):
        raise InputError(f"clusters must be from 1 to {MAX_CLUSTERS}, or aic; got {clusters}")
    whole = open_dataset(real)
    eye_ids, disc_ids = (set(open_dataset(whole, globs).ids) for globs in (match, disc_match or match))
    _check_counts(real, len(eye_ids), len(eye_ids | disc_ids), statistics_only)
    used = [
        (i, name in eye_ids, name in disc_ids)
        for i, name in enumerate(whole.ids)
        if name in eye_ids | disc_ids
    ]

    locations = list(
        ordered_map(lambda use: locate(whole[use[0]]), used, workers=workers, progress="Locating")
    )
    scales = _scales(locations)
    measure = partial(_measure, whole, -(-TILE_COUNT // len(eye_ids)))
    jobs = list(zip(used, locations, scales, strict=True))
    measured = list(ordered_map(measure, jobs, workers=workers, progress="Measuring"))
    eyes = [eye for eye, _ in measured if eye]
    typical = np.array([eye is not None for eye, disc in measured if disc])
    discs = disc_distribution([disc for _, disc in measured if disc], typical)

    layout = str(whole.description.get("layout", "the user's photographs"))
    names = [layout, "HRF artery/vein labels"] if layout == "HRF" and eyes[0].labelled_kinds else [layout]
    profile = _fit(eyes, discs, None if clusters == "aic" else int(clusters), float(np.median(scales)), names)
    profile = profile.statistics_only() if statistics_only else profile
    profile = with_calibrated_mottle(profile, np.median([eye.texture.bands for eye in eyes], axis=0))
    if output is not None:
        profile.save(output, overwrite=overwrite)
    return profile


def _check_counts(real: Source, eyes: int, total: int, statistics_only: bool) -> None:
    if total > MAX_PHOTOGRAPHS:
        raise InputError(f"{real} has {total:,} photographs; choose at most {MAX_PHOTOGRAPHS:,} with --match")
    if statistics_only and eyes < LEAST_FOR_STATISTICS:
        raise InputError(
            f"{real}: statistics of {eyes} eyes would show them; {LEAST_FOR_STATISTICS} are needed"
        )


def _scales(locations: list[Location]) -> list[float]:
    """mm per pixel: as stated, or such that the median disc, as a share of its field, has the usual size."""
    share = np.median([place.disc_radius_px / place.field_radius_px for place in locations])
    return [
        place.um_per_px / 1000 if place.um_per_px else float(DISC_RADIUS_MM / (share * place.field_radius_px))
        for place in locations
    ]


def _measure(
    whole: Dataset, tile_count: int, job: tuple[tuple[int, bool, bool], Location, float]
) -> tuple[_Eye | None, DiscFit | None]:
    (index, for_eye, for_disc), location, mm_per_px = job
    eye = register(whole[index], location, mm_per_px)
    if eye.background.sum() < 0.1 * max(eye.fov.sum(), 1):
        raise InputError(f"{eye.sample.id}: its vessel mask leaves almost no background; is it inverted?")
    disc = fit_disc(eye) if for_disc else None
    if not for_eye:
        return None, disc
    tiles = collect_tiles(eye, tile_count, np.random.default_rng(index))
    labelled = eye.sample.truth.artery_vein is not None
    return _Eye(*colour_map(eye), tiles, measure_texture(eye), measure_vessels(eye), labelled), disc


def _fit(
    eyes: list[_Eye],
    discs: tuple[np.ndarray, np.ndarray],
    clusters: int | None,
    mm_per_px: float,
    names: list[str],
) -> Profile:
    mean, modes, loadings = colour_modes(np.array([eye.colours for eye in eyes]))
    detail, pixels = (np.concatenate(part) for part in zip(*(eye.tiles for eye in eyes), strict=True))
    pooled = [KindSections.pooled([eye.vessels.kinds[kind] for eye in eyes]) for kind in range(2)]
    depths, colours = zip(*(fit_appearance(p.widths_mm, p.flanks, p.taken) for p in pooled), strict=True)
    rows = [
        eye.vessels.traits
        | {"inner_mottle": inner, "pigment_mottle": pigment}
        | {"retina.tessellation": eye.texture.tessellation, "retina.sheen": eye.texture.sheen}
        | {"vessel_depth": _vessel_depth(eye.vessels, depths, colours)}
        for eye, (inner, pigment) in zip(eyes, mottle_strengths([eye.texture for eye in eyes]), strict=True)
    ]
    return Profile(
        um_per_px=1000 * mm_per_px,
        sources=tuple(map(credit, names)),
        colour_mean=mean.astype(np.float16),
        colour_modes=modes.astype(np.float16),
        eyes=np.column_stack([loadings, [eye.macula.ravel() for eye in eyes], np.log(_filled(rows))]),
        disc_regression=discs[0],
        disc_spread=discs[1],
        mottle=np.array(USUAL_MOTTLE),
        vessel_depths=np.array(depths),
        vessel_colours=np.array(colours),
        grain=cluster_tiles(detail, pixels, clusters),
        artery_texture=pooled[0].texture(),
        vein_texture=pooled[1].texture(),
    )


def _vessel_depth(vessels: EyeVessels, depths: Sequence[np.ndarray], colours: Sequence[np.ndarray]) -> float:
    kinds = zip(vessels.kinds, depths, colours, strict=True)
    ratios = [relative_depth(kind.widths_mm, kind.flanks, kind.taken, *fitted) for kind, *fitted in kinds]
    return float(np.clip(np.mean(ratios), 0.5, 2))


def _filled(rows: list[dict[str, float]]) -> np.ndarray:
    """(eyes, POSITIVE_TRAITS), with the other eyes' median where a trait could not be measured."""
    table = np.array([[row[name] for name in POSITIVE_TRAITS] for row in rows])
    for name, column in zip(POSITIVE_TRAITS, table.T, strict=True):
        known = np.isfinite(column)
        column[~known] = np.median(column[known]) if known.any() else _USUAL_TRAITS.get(name, 1.0)
    return table
