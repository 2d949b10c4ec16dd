"""Where lesions lie. Places are complex x + iy in the scene.

A place depends only on its own random numbers and on the places before it, and never on a lesion's size. The
vessels move a lesion only as far as they move themselves.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from scipy.special import ndtri

from fundusforge.generator.disc.outline import Disc
from fundusforge.generator.fields.lattice import fibre_directions
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.lesions.forms import Form, Place, forms
from fundusforge.generator.lesions.parameters import LESION_PARAMETERS
from fundusforge.generator.vessels.vasculature import Vasculature

# Our own choices, set against IDRiD's masks where those show them.
_GOLDEN, _BEARING_JITTER = 0.618034, 0.12  # in turns; bearings from the fovea fill the quadrants evenly
_STEP_SD = 0.5  # of the logarithm of the distance at which a lesion joins another
_LEAKS, _FIRST_LEAKS, _LESIONS_A_LEAK = 64, 2.5, 130  # more leaks open as the count rises
_LEAK_SPREAD_MM, _RING_RADII_MM, _RING_WIDTH_MM = 1.7, (0.3, 1.45), 0.14
_RING_GROWTH, _ARC_SD_RAD = 500, 1.05  # so many exudates double a ring's width; they gather on one side of it
_STAR_MM, _STAR_STRETCH = 1.7, 0.6  # within about this of the fovea, exudates follow Henle's radial fibres
_ARCADE_MM, _ARCADE_DEG = (1.7, 3.8), (30, 85)  # from the disc, and from the way to the fovea
_VEIN_MM = (1.6, 4.2)  # new vessels sprout from a main vein this far from the disc
_TREATED_MM, _SPARED_FOVEA_MM, _SPARED_DISC_MM, _SPARED_VEIN_MM = 11.0, 3.2, 1.5, 0.35
_FIRST_MM = 1.2  # from the middle of the retina between disc and fovea
_SPARE_TRIES = 6  # candidates for each place that must keep a gap
_HIDING_VESSEL_MM, _BESIDE_VESSEL_MM = 0.04, 0.04  # a microaneurysm lies this far from so wide a vessel


@dataclass(frozen=True)
class Anatomy:
    """What lesions are placed by. ``level`` is the horizontal of the upright eye."""

    disc: Disc
    fovea_mm: float
    level: complex
    vasculature: Vasculature

    @cached_property
    def points(self) -> np.ndarray:
        """(P,) the points of the vessels' centrelines."""
        return np.ascontiguousarray(self.vasculature.graph.points, np.float32).view(np.complex64)[:, 0]

    @cached_property
    def main_veins(self) -> list[np.ndarray]:
        """The indices in `points` of the inferior and of the superior main vein, from the disc outward."""
        offsets = self.vasculature.graph.offsets
        return [
            np.concatenate([np.arange(offsets[segment], offsets[segment + 1]) for segment in vein])
            for vein in self.vasculature.main_veins[::-1]
        ]

    def disc_edge(self, bearings: np.ndarray) -> np.ndarray:
        """The places on the disc's outline at polar angles."""
        return self.disc.outline(bearings) @ np.array([1, 1j])


def place_lesions(form: Form, count: int, anatomy: Anatomy, streams: Streams) -> np.ndarray:
    """(count,) places; fewer if they must keep a gap and there is no room."""
    place, rng = form.place, streams.generator(f"{form.key} places")
    first, luck = rng.random(), rng.random((_SPARE_TRIES * count + 20 if place.gap_mm else count, 9)).T
    places = _region(place, first, luck[:5], anatomy, streams)
    if place.first_in_view:
        places[0] = 0.55 * anatomy.fovea_mm + _FIRST_MM * np.sqrt(luck[1, 0]) * np.exp(2j * np.pi * first)
    if place.joining:
        earlier = np.where(luck[5] < place.joining, (luck[6] * np.arange(len(places))).astype(np.intp), -1)
        _join(places, earlier, place.step_mm * np.exp(_STEP_SD * ndtri(luck[7]) + 2j * np.pi * luck[8]))
    if place.off_vessels:
        graph, points = anatomy.vasculature.graph, anatomy.points
        wide = graph.widths > _HIDING_VESSEL_MM
        wide[graph.offsets[1:] - 1] = False
        at = np.flatnonzero(wide)
        _step_aside(places, points[at], points[at + 1] - points[at], graph.widths[at] / 2 + _BESIDE_VESSEL_MM)
    if place.gap_mm:
        taken, allowed = np.zeros(0, complex), np.ones(len(places), bool)
        if place.avoids:
            other = forms()[place.avoids]
            taken = place_lesions(other, int(LESION_PARAMETERS[other.key].high), anatomy, streams)
        if place.region == "periphery":
            allowed = _outside_arcades(places, anatomy)
        places = places[_spaced(places, allowed, taken, place.gap_mm, count)]
    return places


def directions(place: Place, places: np.ndarray, turns: np.ndarray, anatomy: Anatomy) -> np.ndarray:
    """(N,) the way in which each lesion is stretched. Its length is a further stretch, 1 for none."""
    match place.along:
        case "fibres":
            return fibre_directions(places.real, places.imag, anatomy.fovea_mm)
        case "level":
            return np.full(len(places), anatomy.level)
        case "star":
            outward = places - anatomy.fovea_mm
            pull = np.exp(-((np.abs(outward) / _STAR_MM) ** 4))
            return (1 + _STAR_STRETCH * pull) * np.exp(
                1j * (np.angle(outward) + np.pi * (turns - 0.5) * (1 - 0.9 * pull))
            )
        case "any":
            return np.exp(2j * np.pi * turns)


def _region(place: Place, first: float, luck: np.ndarray, anatomy: Anatomy, streams: Streams) -> np.ndarray:
    """A place in the form's region for each column of five uniform numbers. ``first`` is one more."""
    index = np.arange(luck.shape[1])
    bearings = np.exp(2j * np.pi * (first + _GOLDEN * index + _BEARING_JITTER * luck[0]))
    scatter = np.sqrt(place.clear_mm**2 - 2 * place.spread_mm**2 * np.log1p(-luck[1])) * bearings
    match place.region:
        case "fovea" | "rings" | "plaques":
            places = anatomy.fovea_mm + scatter
            if place.region == "plaques" or place.leak_share:
                at_leak = (luck[2] < place.leak_share) | (place.region == "plaques")
                places = np.where(at_leak, anatomy.fovea_mm + _at_leaks(place.region, luck, streams), places)
            # What falls on the disc is moved out to beside it.
            rho = anatomy.disc.rho(places.real, places.imag)
            return places * np.maximum(1, (1.1 + 0.3 * rho) / rho)
        case "arcades":
            side = np.where(luck[2] < 0.5, 1j, -1j)
            bearing = np.radians(np.interp(luck[3], (0, 1), _ARCADE_DEG))
            return np.interp(luck[4], (0, 1), _ARCADE_MM) * np.exp(side * bearing) + scatter
        case "periphery":
            return anatomy.fovea_mm / 2 + _TREATED_MM * np.sqrt(luck[1]) * np.exp(2j * np.pi * luck[0])
        case "veins":
            away = np.interp(luck[3], (0, 1), _VEIN_MM)
            veins = (anatomy.points[vein] for vein in anatomy.main_veins)
            below, above = (np.interp(away, np.maximum.accumulate(np.abs(vein)), vein) for vein in veins)
            return np.where(luck[2] < 0.5, below, above)
        case "notches":
            notches = np.array([bearing for bearing, _ in anatomy.disc.notches])
            # A second lesion on one side lies nearer to the fovea's line.
            return anatomy.disc_edge(notches[index % 2] * (1 - 0.35 * (index // 2))) + scatter
        case "disc" | "crescent":
            return scatter


def _at_leaks(region: str, luck: np.ndarray, streams: Streams) -> np.ndarray:
    """Offsets from the fovea: on the rings round the leaks, where those are densest, or inside them."""
    index, eye = np.arange(luck.shape[1]), streams.generator("leaks").random((4, _LEAKS))
    chosen = index if region == "plaques" else luck[3] ** 2 * (_FIRST_LEAKS + index / _LESIONS_A_LEAK)
    x, y, size, side = eye[:, chosen.astype(np.intp) % _LEAKS]
    leaks, radii = _LEAK_SPREAD_MM * (ndtri(x) + 1j * ndtri(y)), np.interp(size, (0, 1), _RING_RADII_MM)
    if region == "plaques":
        return leaks + radii * np.exp(2j * np.pi * side)
    if region == "rings":
        radii = radii + _RING_WIDTH_MM * (1 + index / _RING_GROWTH) * ndtri(luck[0])
        return leaks + radii * np.exp(1j * (2 * np.pi * side + _ARC_SD_RAD * ndtri(luck[4])))
    return leaks + radii * np.sqrt(luck[0]) * np.exp(2j * np.pi * luck[4])


def _outside_arcades(places: np.ndarray, anatomy: Anatomy) -> np.ndarray:
    """Whether each place is beyond the convex hull of the disc, the macula and the venous arcades."""
    veins = anatomy.points[np.concatenate(anatomy.main_veins)[::4]]
    ways = np.exp(2j * np.pi * np.arange(16) / 16)[:, None]
    arches = (veins[veins.real < anatomy.fovea_mm + 1] * ways).real.max(axis=1, keepdims=True)
    macula = anatomy.fovea_mm * ways.real + _SPARED_FOVEA_MM
    hull = np.maximum(np.maximum(arches + _SPARED_VEIN_MM, macula), _SPARED_DISC_MM)
    return ((places * ways).real > hull).any(axis=0)


@njit(cache=True, nogil=True)
def _join(places: np.ndarray, earlier: np.ndarray, steps: np.ndarray) -> None:
    for at in range(1, len(places)):
        if earlier[at] >= 0:
            places[at] = places[earlier[at]] + steps[at]


@njit(cache=True, nogil=True, fastmath=True)
def _step_aside(places: np.ndarray, points: np.ndarray, ways: np.ndarray, clearances: np.ndarray) -> None:
    """Move each place that is within the clearance of a centreline's point to the side of the nearest."""
    for at, place in enumerate(places):
        nearest, least = -1, 1.0
        for point in range(len(points)):
            if abs(place.real - points[point].real) < clearances[point]:
                share = abs(place - points[point]) / clearances[point]
                if share < least:
                    nearest, least = point, share
        if nearest >= 0:
            way = ways[nearest] / max(abs(ways[nearest]), 1e-9)
            offset = (place - points[nearest]) * way.conjugate()
            places[at] = points[nearest] + way * complex(
                offset.real, np.copysign(clearances[nearest], offset.imag)
            )


@njit(cache=True, nogil=True, fastmath=True)
def _spaced(places: np.ndarray, allowed: np.ndarray, taken: np.ndarray, gap: float, count: int) -> np.ndarray:
    """Which places are the first ``count`` allowed ones that keep the gap.

    One that is not allowed still takes its room, so that a change in what is allowed moves no other.
    """
    x, y = np.concatenate((taken.real, places.real)), np.concatenate((taken.imag, places.imag))
    used, chosen = len(taken), np.zeros(len(places), np.bool_)
    for at, place in enumerate(places):
        crowding = 0
        for other in range(used):
            crowding += (x[other] - place.real) ** 2 + (y[other] - place.imag) ** 2 < gap * gap
        if not crowding:
            x[used], y[used], chosen[at] = place.real, place.imag, allowed[at]
            used, count = used + 1, count - allowed[at]
            if not count:
                break
    return chosen
