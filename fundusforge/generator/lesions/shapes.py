"""Building lesions of elliptical grains.

Grains are (G, 3) complex: the centre; the long semi-axis; and the short one's length, whose imaginary part is
how far the grain stands above a height of 1. The builders also return how many grains each lesion has. Each
lesion draws its random numbers after those before it.
"""

import numpy as np
from numba import njit

from fundusforge.generator.fields.lattice import fibre_directions
from fundusforge.generator.lesions.forms import REFERENCE_DIAMETER_MM, Shape

# Our own choices.
_GRAIN_SD, _TOUCHING, _CROWDED, _TRIES = 0.3, 0.85, 0.72, 6  # log radius; distances in the sum of two radii
_TAPER, _DOMING = 0.2, 0.7  # powers: later grains are smaller, and those above the mean stand higher
_FILLING = 1.07  # the area of a large clump over that of its grains, which their necks add to
_STEP_MM, _STRAND_SHARE, _OUTWARD = 0.04, (0.25, 0.6), 0.25  # a strand's length is a share of the tuft's
_ALONG_STRAND = 0.75  # a grain's semi-axis in steps, which makes a row of them an even tube
_BOAT_ROWS, _BOAT_COLUMNS = 8, 7
_WEDGE_STEPS, _WEDGE_STEP_MM = 16, 0.4
_RING_SHARE = 0.7  # of its greatest width that atrophy with an arc of 720 degrees has on the far side

Grains = tuple[np.ndarray, np.ndarray]


def clumps(shape: Shape, diameters: np.ndarray, stretches: np.ndarray, rng: np.random.Generator) -> Grains:
    """Grains that stick to each other, about the origin and stretched along x."""
    counts = np.rint(shape.grains * (diameters / REFERENCE_DIAMETER_MM) ** shape.grain_power)
    counts = np.maximum(counts, 1).astype(np.intp)
    luck = rng.random((counts.sum(), _TRIES + 1, 3))
    return _clumps(counts, diameters, stretches, float(shape.core), float(shape.chaining), luck), counts


def tufts(shape: Shape, diameters: np.ndarray, rng: np.random.Generator) -> Grains:
    """Fine, winding strands that branch from each other and fan out from the origin."""
    built = []
    for diameter in diameters:
        strands, steps = round(shape.grains), round(_STRAND_SHARE[1] * diameter / _STEP_MM)
        luck, turns = rng.random((strands, 4)), shape.curl * rng.standard_normal((strands, steps))
        lengths = np.interp(luck[:, 0], (0, 1), _STRAND_SHARE) * diameter / _STEP_MM
        thinning = np.linspace(1, 0.3, strands) * (0.4 + 0.6 * luck[:, 1])
        radii = np.interp(thinning, (0, 1), shape.calibre_mm) / 2
        built.append(_tuft(lengths.astype(np.intp), radii, luck[:, 2:].copy(), turns, diameter / 2))
    return np.concatenate(built), np.array([len(grains) for grains in built])


def tube(along: np.ndarray, points: np.ndarray, widths: np.ndarray, start: float, end: float) -> np.ndarray:
    """The grains of a stretch of vessel, whose points lie at the distances ``along`` it."""
    start, end = max(start, along[0]), min(end, along[-1])
    steps = np.linspace(start, end, max(int(np.ceil((end - start) / _STEP_MM)) + 1, 0))
    path, widths = np.interp(steps, along, points), np.interp(steps, along, widths)
    return np.column_stack([(path[1:] + path[:-1]) / 2, _ALONG_STRAND * np.diff(path), widths[1:] / 2])


def boats(diameters: np.ndarray, stretches: np.ndarray) -> Grains:
    """Blood that has settled: half an ellipse under a level top."""
    depth = np.repeat(np.linspace(0, 0.96, _BOAT_ROWS), _BOAT_COLUMNS)
    across, half = np.tile(np.linspace(-0.8, 0.8, _BOAT_COLUMNS), _BOAT_ROWS), np.sqrt(1 - 0.9 * depth**2)
    wide, deep = (diameters[:, None] * stretches[:, None] ** power / np.sqrt(2) for power in (0.5, -0.5))
    parts = wide * across * half + 1j * deep * (depth - 0.4), 0.21 * wide * half, 0.9 * deep / _BOAT_ROWS
    return np.stack(np.broadcast_arrays(*parts), axis=-1).reshape(-1, 3), np.full(len(diameters), len(depth))


def wedges(shape: Shape, starts: np.ndarray, widths: np.ndarray, fovea_mm: float) -> Grains:
    """Bundles that follow the nerve fibres from the disc's edge and widen as they go, in the scene."""
    strands = round(shape.grains)
    across = 1j * starts / np.abs(starts) * widths
    path = [starts[:, None] + across[:, None] * np.linspace(-0.5, 0.5, strands)]
    for _ in range(_WEDGE_STEPS):
        path.append(path[-1] + _WEDGE_STEP_MM * fibre_directions(path[-1].real, path[-1].imag, fovea_mm))
    points = np.stack(path, axis=1)
    spacing = np.abs(points[..., -1:] - points[..., :1])[:, 1:] / (strands - 1)
    # Toward its far end a wedge thins to slits.
    half_widths = spacing * np.interp(np.arange(_WEDGE_STEPS), (8, _WEDGE_STEPS), (0.7, 0.2))[:, None]
    parts = (points[:, 1:] + points[:, :-1]) / 2, _ALONG_STRAND * np.diff(points, axis=1), half_widths
    grains = np.stack(np.broadcast_arrays(*parts), axis=-1).reshape(-1, 3)
    return grains, np.full(len(starts), strands * _WEDGE_STEPS)


def crescent(edges: np.ndarray, width_mm: float, arc_deg: float) -> Grains:
    """One grain, in the scene, of which the disc leaves a crescent or a ring.

    ``edges`` holds the places on the disc's outline where it is widest, and a quarter turn from there.
    """
    radius, sideways = np.abs(edges)
    tip, far = np.cos(np.radians(min(arc_deg, 360) / 2)), _RING_SHARE * width_mm * max(arc_deg / 360 - 1, 0)
    apex = radius + width_mm
    centre = (apex**2 - radius**2) / (2 * (apex - radius * tip)) - far / 2  # of the circle through its tips
    way, reach = edges[0] / radius, apex - centre
    return np.array([[centre * way, reach * way, reach + sideways - radius]]), np.array([1])


@njit(cache=True, nogil=True, fastmath=True)
def _clumps(
    counts: np.ndarray,
    diameters: np.ndarray,
    stretches: np.ndarray,
    core: float,
    chaining: float,
    luck: np.ndarray,
) -> np.ndarray:
    grains, first = np.empty((len(luck), 3), np.complex128), 0
    for lesion, count in enumerate(counts):
        own, places = luck[first : first + count], np.zeros(count, np.complex128)
        radii = (
            np.exp(_GRAIN_SD * np.sqrt(12) * (own[:, _TRIES, 0] - 0.5)) / np.arange(1, count + 1) ** _TAPER
        )
        radii[0] = max(radii[0], np.sqrt(core / (1 - core) * (radii[1:] ** 2).sum()))
        for grain in range(1, count):
            for attempt in range(_TRIES):
                chained, which, turn = own[grain, attempt]
                parent = grain - 1 if chained < chaining else int(which * grain)
                if which < core and chained >= chaining:
                    parent = 0
                step = _TOUCHING * (radii[grain] + radii[parent])
                places[grain], crowded = places[parent] + step * np.exp(2j * np.pi * turn), False
                for other in range(grain):
                    gap, room = places[grain] - places[other], _CROWDED * (radii[grain] + radii[other])
                    crowded |= gap.real**2 + gap.imag**2 < room**2
                if not crowded:
                    break
        places -= (places * radii**2).sum() / (radii**2).sum()
        scale = diameters[lesion] / 2 / np.sqrt((radii**2).sum() * (_FILLING - (_FILLING - 1) / count))
        usual = radii.mean()
        long, short = scale * np.sqrt(stretches[lesion]), scale / np.sqrt(stretches[lesion])
        for grain in range(count):
            grains[first + grain, 0] = complex(long * places[grain].real, short * places[grain].imag)
            grains[first + grain, 1] = long * radii[grain]
            grains[first + grain, 2] = complex(
                short * radii[grain], max(radii[grain] / usual, 1) ** _DOMING - 1
            )
        first += count
    return grains


@njit(cache=True, nogil=True, fastmath=True)
def _tuft(
    lengths: np.ndarray, radii: np.ndarray, luck: np.ndarray, turns: np.ndarray, reach: float
) -> np.ndarray:
    """Each strand starts on an earlier one and heads outward. Near ``reach`` it loops back."""
    grains, used = np.empty((lengths.sum(), 3), np.complex128), 0
    for strand, length in enumerate(lengths):
        place = grains[int(luck[strand, 0] ** 2 * used), 0] if strand > len(lengths) // 8 else 0j
        heading, bend = np.exp(2j * np.pi * luck[strand, 1]), 0.0
        for step in range(length):
            bend = 0.5 * bend + turns[strand, step]
            heading = heading * np.exp(1j * bend) + _OUTWARD * place / reach * (3 - 4 * abs(place) / reach)
            heading /= abs(heading)
            grains[used, 0] = place + heading * _STEP_MM / 2
            grains[used, 1], grains[used, 2] = _ALONG_STRAND * _STEP_MM * heading, radii[strand]
            place, used = place + heading * _STEP_MM, used + 1
    return grains
