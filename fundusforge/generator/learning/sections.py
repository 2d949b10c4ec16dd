"""Cross-sections of real vessels: their darkness, colour, shape and texture."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fundusforge.generator.fields.quilting import stored_tiles
from fundusforge.generator.learning.registration import Registered
from fundusforge.generator.profile import COLOUR_FLOOR, DEPTH_WIDTHS_MM, STRIP_ROWS, strip_colour
from fundusforge.generator.vessels.look.shading import STRIP_REACH, STRIP_STEP_MM
from fundusforge.geometry.cross_sections import MOST_SECTIONS, inner_points, sample_across
from fundusforge.geometry.graph import VesselGraph

_SAMPLES = 41  # across a section, which reaches this far beyond each wall:
_FLANK_MM, _FLANK_RADII = 0.05, 0.9
_NEAR_MIDDLE = np.hanning(_SAMPLES) ** 0.5
_ALONG = 5  # neighbouring sections are averaged against the noise
_WIDE_MM = 0.075  # the texture is taken from vessels wider than this
_RUN = 24  # sections on each side, whose mean a tile's detail departs from
_MOST_TILES = 300  # from one eye, for each kind


@dataclass(frozen=True)
class Sections:
    """One row for each clean cross-section. ``widths_mm`` is the mask's, and the rest is the picture's.

    Attributes
    ----------
    flanks, taken : (N, 3)
        The retina beside the vessel, and what the vessel takes from that on average across its width.
    contrasts, steps_mm : (N, samples) and (N,)
        The share of green that is taken at each sample, with the vessel's middle in the middle, and the
        distance between samples.
    half_widths_mm, misses_mm
        In green: the width at half the depth, and how far the middle lies from the mask's.
    """

    segments: np.ndarray
    widths_mm: np.ndarray
    flanks: np.ndarray
    taken: np.ndarray
    contrasts: np.ndarray
    steps_mm: np.ndarray
    half_widths_mm: np.ndarray
    misses_mm: np.ndarray
    strips: np.ndarray

    def mean_shape(self, rows: np.ndarray) -> "Shape":
        """Of the mean of some sections. Noise and texture, which blunt a single one, average away."""
        contrast, step_mm = self.contrasts[rows].mean(axis=0), float(self.steps_mm[rows].mean())
        fine = np.interp(np.linspace(0, _SAMPLES - 1, 8 * _SAMPLES), np.arange(_SAMPLES), contrast)
        low, half, high = (_above(fine[None], level, 0.05)[0] for level in (0.2, 0.5, 0.8))
        step_mm *= (_SAMPLES - 1) / (len(fine) - 1)
        depth = max(float(np.average(fine, weights=half + 1e-9)), 1e-4)
        middle = contrast[_SAMPLES // 2 - 1 : _SAMPLES // 2 + 2].mean()
        return Shape(depth, half.sum() * step_mm, (low - high).sum() * step_mm / 2, 1 - middle / depth)


class Shape(NamedTuple):
    """A cross-section in green.

    It has a mean contrast within its width at half depth, and a wall that goes from 20 to 80% of that depth
    in ``edge_mm``. ``hollow`` is the share by which its middle is less dark, which the reflex raises.
    """

    depth: float
    width_mm: float
    edge_mm: float
    hollow: float


def _above(profiles: np.ndarray, level: float, softness: float) -> np.ndarray:
    """From 0 to 1: whether a sample of (N, samples) lies between the outermost at this share of the peak."""
    shares = profiles / np.maximum(profiles.max(axis=1, keepdims=True), 1e-6)
    filled = np.minimum(np.maximum.accumulate(shares, 1), np.maximum.accumulate(shares[:, ::-1], 1)[:, ::-1])
    return np.clip((filled - level) / softness + 0.5, 0, 1)


def cut_sections(eye: Registered, graph: VesselGraph) -> Sections:
    """Sections every STRIP_STEP_MM along the traced vessels, off the disc and where nothing is in the way."""
    segments = graph.point_segments()
    stride = max(round(STRIP_STEP_MM / eye.mm_per_px), -(-len(segments) // MOST_SECTIONS))
    chosen = inner_points(graph, stride)
    radii = np.maximum(graph.widths[chosen, None], 1) / 2
    reach = (1 + _FLANK_RADII) * radii + max(_FLANK_MM / eye.mm_per_px, 2)
    offsets, step = reach * np.linspace(-1, 1, _SAMPLES), 2 * reach[:, 0] / (_SAMPLES - 1)

    assert eye.sample.truth.vessels is not None
    others = sample_across((eye.sample.truth.vessels | ~eye.fov).astype(np.float32), graph, chosen, offsets)
    clean = ~np.any((others > 0.5) & (np.abs(offsets) > 1.3 * radii + 1.5), axis=1)
    clean &= np.abs(graph.points[chosen] @ (1, 1j) - eye.location.disc) > 1.2 * eye.location.disc_radius_px
    profiles = ndimage.uniform_filter1d(sample_across(eye.light, graph, chosen, offsets), _ALONG, axis=0)
    sides = profiles[:, :3].mean(axis=1), profiles[:, -3:].mean(axis=1)
    darkening = np.linspace(*sides, _SAMPLES, axis=1) - profiles
    taken = darkening.sum(axis=1) * step[:, None] / (2 * radii)

    flanks, green = (sides[0] + sides[1]) / 2, darkening[..., 1]
    half = _above(green, 0.5, 0.3)
    width, middle = half.sum(axis=1) * step, np.sum(half * offsets, axis=1) / (half.sum(axis=1) + 1e-6)
    # A faint vessel's middle is surer where its square weighs most, over a longer stretch.
    weights = ndimage.uniform_filter1d(green, _ALONG, axis=0).clip(0) ** 2 * _NEAR_MIDDLE + 1e-9
    shifts = np.rint(weights @ np.arange(_SAMPLES) / weights.sum(axis=1)).astype(int) - _SAMPLES // 2
    centred = np.take_along_axis(green, (np.arange(_SAMPLES) + shifts[:, None]).clip(0, _SAMPLES - 1), axis=1)
    contrasts = centred / (flanks[:, 1:2] + COLOUR_FLOOR)

    strips = sample_across(
        eye.light, graph, chosen, radii * np.linspace(-STRIP_REACH, STRIP_REACH, STRIP_ROWS)
    )
    widths_mm, *lengths_mm = (eye.mm_per_px * each for each in (2 * radii[:, 0], step, width, middle))
    columns = segments[chosen], widths_mm, flanks, taken, contrasts, *lengths_mm, strips
    return Sections(*(column[clean] for column in columns))


def strip_tiles(sections: Sections, wanted: np.ndarray) -> np.ndarray:
    """(N, 3, 7, 7) detail of the wide vessels among the ``wanted``, straightened to run along x."""
    detail = sections.strips - ndimage.uniform_filter1d(sections.strips, 2 * _RUN + 1, axis=0)
    starts = np.arange(_RUN, len(detail) - _RUN - STRIP_ROWS, 2)
    usable = sections.segments[starts - _RUN] == sections.segments[starts + _RUN + STRIP_ROWS]
    starts = starts[usable & wanted[starts] & (sections.widths_mm[starts] > _WIDE_MM)]
    starts = starts[:: len(starts) // _MOST_TILES + 1]
    colour = strip_colour(
        (sections.flanks - sections.taken)[wanted].mean(axis=0, keepdims=True) + COLOUR_FLOOR
    )
    return stored_tiles((detail[starts[:, None] + np.arange(STRIP_ROWS)] / colour).transpose(0, 3, 2, 1))


def fit_appearance(
    widths_mm: np.ndarray, flanks: np.ndarray, taken: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One kind's depth at DEPTH_WIDTHS_MM and its (3, 4) colour weights; see `Profile`."""
    contrast = taken / np.maximum(flanks, 1)
    nearness = np.exp(-0.5 * (np.log(widths_mm[:, None] / DEPTH_WIDTHS_MM) / 0.25) ** 2) + 1e-30
    depths = np.maximum.accumulate(np.clip(contrast[:, 1] @ nearness / nearness.sum(axis=0), 0.02, 0.8))
    shares = taken.sum(axis=0) / flanks.sum(axis=0)
    return depths, np.eye(3, 4) * np.clip(shares / shares[1], 0.02, 1)[:, None]
