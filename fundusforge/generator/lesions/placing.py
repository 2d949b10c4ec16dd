"""Where spots lie. Places are complex x + iy in the scene, and each spot depends only on those before it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numba import njit

from fundusforge.generator.disc.outline import Disc
from fundusforge.generator.fields.lattice import ORIGIN_MM, Window, pitch_mm
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.lesions.forms import Form
from fundusforge.geometry.graph import VesselGraph

# Our own choices.
_TRIES = 14  # a spot that finds no room in these lies where the last one fell
_VESSEL_LEVEL = 2  # of the lattice that vessels are marked on
_UNSEEN_SPREAD = 1.1  # a spread that was measured inside a field of view is this much too small
_GAP_SD = 0.6  # of the logarithm of the distance at which a spot joins a cluster
_GAP_GROWTH = 1.15 ** np.arange(_TRIES)  # from try to try, so that a crowded cluster spreads
_RINGS, _RING_RADII_MM, _RING_SHARE = 2, (0.6, 1.6), 0.65  # exudates settle in rings round leaks
_LEAK_SPREAD = 0.8  # the leaks' share of the exudates' spread; the rings make up the rest
_CLEAR = 1.05  # a step from a neighbour is at least this much longer than the room that both need
_ARCADE_MM, _ARCADE_DEG, _ARCADE_SD_DEG = (1.4, 5.5), 60, 28  # from the disc, and from the way to the fovea
_SPARED_MM, _TREATED_MM = 2.3, 11.0  # laser spares the macula, and reaches past the widest view


@dataclass(frozen=True)
class Anatomy:
    """What lesions are placed by."""

    disc: Disc
    fovea_mm: float
    graph: VesselGraph

    @property
    def disc_reach_mm(self) -> float:
        """The radius of a circle that holds the disc."""
        return self.disc.radius_mm * max(self.disc.ovality, 1 / self.disc.ovality) ** 0.5

    @cached_property
    def vessel_map(self) -> np.ndarray:
        """On the whole lattice at _VESSEL_LEVEL: 1 within about 0.08 mm of a centreline."""
        window = Window().at_level(_VESSEL_LEVEL)
        lines = np.zeros(window.shape, np.uint8)
        lines[nearest_nodes(window, self.graph.points @ np.array([1, 1j], np.complex64))] = 1
        return cv2.dilate(lines, np.ones((3, 3), np.uint8))


def nearest_nodes(window: Window, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of the window's node that is nearest to each place."""
    nodes = np.rint(window.to_nodes(np.stack([places.real, places.imag], axis=-1))).astype(np.intp)
    rows, columns = window.shape
    return np.clip(nodes[..., 1], 0, rows - 1), np.clip(nodes[..., 0], 0, columns - 1)


def place_spots(
    form: Form, radii: np.ndarray, earlier: tuple[np.ndarray, np.ndarray], anatomy: Anatomy, streams: Streams
) -> np.ndarray:
    """(N,) places for spots of ``radii``, off the disc and apart from the ``earlier`` places and radii."""
    count, statistics, before = len(radii), form.statistics, len(earlier[0])
    uniform = streams.generator(f"{form.count} places").random((count, _TRIES, 6)).transpose(2, 0, 1)
    normal = streams.generator(f"{form.count} scatter").standard_normal((count, _TRIES, 3)).transpose(2, 0, 1)
    fresh = _region(form, anatomy, uniform[:3], normal[:2], streams)
    predecessors = before + np.arange(count)[:, None]
    joins = (uniform[3, :, :1] < statistics.joining) & (predecessors > 0)
    neighbours = np.where(joins, (uniform[4] * predecessors).astype(np.intp), -1)
    steps = statistics.gap_mm * _GAP_GROWTH * np.exp(_GAP_SD * normal[2] + 2j * np.pi * uniform[5])
    places = np.concatenate([earlier[0], np.empty(count, complex)])
    room = form.spacing * np.concatenate([earlier[1], radii])
    disc_mm = anatomy.disc_reach_mm + form.disc_margin_mm
    vessels = anatomy.vessel_map if form.off_vessels else np.zeros((0, 0), np.uint8)
    lattice = complex(*ORIGIN_MM), pitch_mm(_VESSEL_LEVEL)
    _settle(places, room, np.where(joins, steps, fresh), neighbours, disc_mm, vessels, lattice)
    return places[before:]


def _region(
    form: Form, anatomy: Anatomy, uniform: np.ndarray, normal: np.ndarray, streams: Streams
) -> np.ndarray:
    """Places from the form's own region, one for each of three uniform and two normal numbers."""
    across, down = (_UNSEEN_SPREAD * spread for spread in form.statistics.spread_mm)
    scatter, turn = across * normal[0] + 1j * down * normal[1], np.exp(2j * np.pi * uniform[0])
    match form.region:
        case "macula":
            return anatomy.fovea_mm + scatter
        case "periphery":
            squared = np.interp(uniform[1], (0, 1), (_SPARED_MM**2, _TREATED_MM**2))
            return anatomy.fovea_mm + turn * np.sqrt(squared)
        case "arcades":
            bearing = np.radians(np.sign(uniform[0] - 0.5) * _ARCADE_DEG + _ARCADE_SD_DEG * normal[0])
            return np.interp(uniform[1], (0, 1), _ARCADE_MM) * np.exp(1j * bearing)
        case "rings":
            rng, ring = streams.generator("leaks"), (uniform[1] * _RINGS).astype(np.intp)
            leaks = _LEAK_SPREAD * (rng.normal(0, across, _RINGS) + 1j * rng.normal(0, down, _RINGS))
            on_ring = leaks[ring] + rng.uniform(*_RING_RADII_MM, _RINGS)[ring] * turn
            return form.statistics.centre_mm + np.where(uniform[2] < _RING_SHARE, on_ring, scatter)
        case "scattered":
            return form.statistics.centre_mm + scatter


@njit(cache=True, nogil=True)
def _settle(
    places: np.ndarray,
    room: np.ndarray,
    tries: np.ndarray,
    neighbours: np.ndarray,
    disc_mm: float,
    vessels: np.ndarray,
    lattice: tuple[complex, float],
) -> None:
    """Fill the end of ``places`` with each one's first free try. With a neighbour, a try is a step."""
    before = len(places) - len(tries)
    for spot in range(before, len(places)):
        for attempt in range(tries.shape[1]):
            place, neighbour = tries[spot - before, attempt], neighbours[spot - before, attempt]
            if neighbour >= 0:
                shortest = _CLEAR * (room[spot] + room[neighbour])
                place = places[neighbour] + place * max(1, shortest / abs(place))
            free = abs(place) > disc_mm + room[spot]
            places[spot] = place if free else place * (disc_mm + room[spot]) / abs(place)
            node = (place - lattice[0]) / lattice[1] + (0.5 + 0.5j)
            if 0 <= node.imag < vessels.shape[0] and 0 <= node.real < vessels.shape[1]:
                free = free and not vessels[int(node.imag), int(node.real)]
            other = 0
            while free and other < spot:
                gap = place - places[other]
                free = gap.real**2 + gap.imag**2 > (room[spot] + room[other]) ** 2
                other += 1
            if free:
                break
