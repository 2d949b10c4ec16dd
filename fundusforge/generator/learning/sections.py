"""Cross-sections of real vessels: their darkness, colour, reflex and texture."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from fundusforge.generator.fields.quilting import TILE_PX, stored_tiles
from fundusforge.generator.learning.registration import Registered
from fundusforge.generator.profile import DEPTH_WIDTHS_MM
from fundusforge.generator.vessels.shading import REFLEX_WIDTH, STRIP_REACH, STRIP_STEP_MM
from fundusforge.geometry.cross_sections import MOST_SECTIONS, inner_points, sample_across
from fundusforge.geometry.graph import ARTERY, VEIN, VesselGraph

_SAMPLES = 41  # across a section, which reaches this far beyond each wall:
_FLANK_MM, _FLANK_RADII = 0.035, 0.9
_WIDE_MM = 0.075  # the reflex and the texture are taken from vessels wider than this
_BLUR_MM = 0.009  # SD of the optics and of errors in the traced centreline, which widen the reflex
_RUN = 24  # sections on each side, whose mean a tile's detail departs from


@dataclass(frozen=True)
class Sections:
    """One row for each clean cross-section.

    ``flanks`` is (N, 3), the retina beside the vessel, and ``taken`` is (N, 3), what the vessel takes from
    that on average across its width. ``reflex`` is the share of the darkness that its centre gives back.
    """

    segments: np.ndarray
    widths_mm: np.ndarray
    flanks: np.ndarray
    taken: np.ndarray
    reflex: np.ndarray
    strips: np.ndarray


def cut_sections(eye: Registered, graph: VesselGraph) -> Sections:
    """Sections every STRIP_STEP_MM along the traced vessels, where nothing else is in the way."""
    segments = graph.point_segments()
    stride = max(round(STRIP_STEP_MM / eye.mm_per_px), -(-len(segments) // MOST_SECTIONS))
    chosen = inner_points(graph, stride)
    radii = np.maximum(graph.widths[chosen, None], 1) / 2
    reach = (1 + _FLANK_RADII) * radii + max(_FLANK_MM / eye.mm_per_px, 2)
    offsets = reach * np.linspace(-1, 1, _SAMPLES)

    assert eye.sample.truth.vessels is not None
    others = sample_across((eye.sample.truth.vessels | ~eye.fov).astype(np.float32), graph, chosen, offsets)
    clean = ~np.any((others > 0.5) & (np.abs(offsets) > 1.3 * radii + 1.5), axis=1)
    profiles = sample_across(eye.light, graph, chosen, offsets)
    flanks = (profiles[:, :3].mean(axis=1) + profiles[:, -3:].mean(axis=1)) / 2
    darkening = flanks[:, None] - profiles
    taken = darkening.sum(axis=1) * (reach / (_SAMPLES - 1) / radii)
    reflex = _reflex(darkening[..., 1], offsets, radii, max(_BLUR_MM / eye.mm_per_px, 0.6))
    strips = sample_across(eye.light, graph, chosen, radii * np.linspace(-STRIP_REACH, STRIP_REACH, TILE_PX))
    columns = segments[chosen], 2 * radii[:, 0] * eye.mm_per_px, flanks, taken, reflex, strips
    return Sections(*(column[clean] for column in columns))


def _reflex(darkening: np.ndarray, offsets: np.ndarray, radii: np.ndarray, blur_px: float) -> np.ndarray:
    """Fit each section as a blurred dark band less a blurred bright line."""
    edge, line = np.hypot(blur_px, 0.25 * radii), np.hypot(blur_px, REFLEX_WIDTH * radii)
    band = special.ndtr((radii - offsets) / edge) - special.ndtr((-radii - offsets) / edge)
    design = np.stack([band, -np.exp(-0.5 * (offsets / line) ** 2) * REFLEX_WIDTH * radii / line], axis=1)
    gram = design @ design.transpose(0, 2, 1) + 1e-6 * np.eye(2)
    depth, gleam = np.linalg.solve(gram, design @ darkening[..., None])[..., 0].T
    return gleam / np.maximum(depth, 1)


def estimated_kinds(sections: Sections, count: int) -> np.ndarray:
    """(count,) kinds of the segments, without labels: those pale in red for their width are arteries."""
    logs, darkness = np.log(sections.widths_mm), sections.taken[:, 0] / np.maximum(sections.flanks[:, 0], 1)
    paleness = np.polyval(np.polyfit(logs, darkness, 2), logs) - darkness
    return np.where(np.bincount(sections.segments, paleness, count) > 0, ARTERY, VEIN).astype(np.uint8)


def median_reflex(sections: Sections, wanted: np.ndarray) -> float:
    """Of the wide vessels among the ``wanted`` sections."""
    values = sections.reflex[wanted & (sections.widths_mm > _WIDE_MM)]
    return float(np.clip(np.median(values), 0.05, 1)) if len(values) else float("nan")


def strip_tiles(sections: Sections, wanted: np.ndarray) -> np.ndarray:
    """(N, 7, 7, 3) detail of the wide vessels among the ``wanted``, straightened to run along x."""
    detail = sections.strips - ndimage.uniform_filter1d(sections.strips, 2 * _RUN + 1, axis=0)
    starts = np.arange(_RUN, len(detail) - _RUN - TILE_PX, 2)
    usable = sections.segments[starts - _RUN] == sections.segments[starts + _RUN + TILE_PX]
    starts = starts[usable & wanted[starts] & (sections.widths_mm[starts] > _WIDE_MM)]
    return stored_tiles(detail[starts[:, None] + np.arange(TILE_PX)].transpose(0, 2, 1, 3))


def fit_appearance(
    widths_mm: np.ndarray, flanks: np.ndarray, taken: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One kind's depth at DEPTH_WIDTHS_MM and its (3, 4) colour weights; see `Profile`."""
    contrast = taken[:, 1] / np.maximum(flanks[:, 1], 1)
    nearness = np.exp(-0.5 * (np.log(widths_mm[:, None] / DEPTH_WIDTHS_MM) / 0.15) ** 2) + 1e-30
    depths = np.maximum.accumulate(np.clip(contrast @ nearness / nearness.sum(axis=0), 0.02, 0.8))
    depth = np.interp(widths_mm, DEPTH_WIDTHS_MM, depths)[:, None]
    colours = np.empty((3, 4))
    for channel in range(3):
        design = np.column_stack([depth * flanks, depth**2 * flanks[:, channel, None]])
        # Pulled toward taking a plain share of the channel's own light, which holds for any colour.
        plain = np.eye(4)[channel] * taken[:, channel].sum() / design[:, channel].sum()
        pull = 0.01 * np.diag(np.sum(design**2, axis=0))
        colours[channel] = np.linalg.solve(
            design.T @ design + pull, design.T @ taken[:, channel] + pull @ plain
        )
    return depths, colours


def relative_depth(
    widths_mm: np.ndarray, flanks: np.ndarray, taken: np.ndarray, depths: np.ndarray, colours: np.ndarray
) -> float:
    """How dark one eye's vessels are in green, against what `fit_appearance` predicts for them."""
    depth = np.interp(widths_mm, DEPTH_WIDTHS_MM, depths)
    return float(
        taken[:, 1].sum() / np.sum(depth * (flanks @ colours[1, :3] + colours[1, 3] * depth * flanks[:, 1]))
    )
