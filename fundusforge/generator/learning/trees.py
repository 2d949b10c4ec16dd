"""How real trees run, branch and bend, and the numbers that make grown ones do the same.

A camera or an observer that misses thin vessels says nothing about them. So each measure counts only as far
as the mask shows the vessels that it rests on, and the usual numbers stand in for the rest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fundusforge.generator.recipes.distributions import Setting
from fundusforge.generator.tissue import usual_tissue
from fundusforge.generator.vessels import atlas
from fundusforge.generator.vessels.parameters import VESSEL_PARAMETERS
from fundusforge.geometry.graph import ARTERY, VEIN, VesselGraph

_CLASS_LIMITS_MM = (0.038, 0.07)  # between the atlas's classes
_LEAST_CLASS_PX = 3.0  # a class shows only if its narrowest vessels are this wide
_TRUNK_RING_MM, _TRUNK_MM = (1.5, 3.5), 0.1  # in HRF, the 90th centile of the width at these radii
_FINE_MM, _COARSEST_MM_PER_PX = 0.03, 0.008  # what a mask must show for its thin vessels to count
_LEAST_FINE_SHARE = 0.22  # of the length in the median eye; healthy HRF has about 0.3
_FOVEA_RANGE_MM = (3.2, 6.8)  # beyond this, the fovea or the scale is wrong, and places mean nothing
_ARM_MM = 0.25  # the daughters of a fork are measured this far from it
_LAGS_MM = (0.16, 0.64)  # over which a vessel's short and long turns are measured
_BENT_WIDTHS_MM = (0.05, 0.11)  # of the vessels whose turns are measured
_ARCADE_X_MM = np.arange(1.0, 4.01, 0.25)

# The evidence at which a measurement and the usual number count alike.
_USUAL_LENGTH_MM, _USUAL_AREA_MM2, _USUAL_EYES = 8.0, 10.0, 3.0
_LEAST_COUNT = 8  # of forks or of vessels in one eye

# For each parameter: the measure that tells it, that measure's median and the SD of its logarithm in healthy
# HRF, and the power of the measure that the parameter follows in phantoms.
_PARAMETERS = {
    "vessels.gap_mm": ("density", 1.0, 0.13, -1.5),
    "vessels.twigs_per_mm": ("tips_per_mm", 0.91, 0.15, 3.0),
    "vessels.least_calibre_um": ("least_width_mm", 0.02, 0.14, 1.5),
    "vessels.control_spacing_mm": ("roughness", 0.42, 0.075, -4.0),
}
# For each tissue number: its limits.
_NUMBERS = {"fork_angle_deg": (60, 100), "fork_ratio": (0.35, 0.65), "turn_deg": (8, 32)}


@dataclass(frozen=True)
class TreeMeasures:
    """What one eye shows of its trees.

    The arrays have a column for each entry of the atlas's tables. ``lengths`` has the mm of vessel of each
    class, ``directions`` the sum of their doubled turns from the disc's ray, and ``areas`` the mm^2 in view.
    ``fine_share`` is the share of the length in very thin vessels. ``values`` holds the single numbers that
    could be measured, and ``artery_arcades_mm`` the a of each arterial arcade.
    """

    lengths: np.ndarray
    directions: np.ndarray
    areas: np.ndarray
    fine_share: float
    values: dict[str, float]
    artery_arcades_mm: tuple[float, ...]


def measure_tree(
    graph: VesselGraph,
    seen: Callable[[np.ndarray], np.ndarray],
    disc_radius_mm: float,
    fovea_mm: float,
    mm_per_px: float,
    labelled: bool = False,
) -> TreeMeasures:
    """Measure a traced graph in the scene's frame. ``seen`` tells which of (N, 2) places lie in the field.

    The graph's kinds are used only if they are ``labelled``, since estimated ones are too often wrong.
    """
    places, steps = graph.points.astype(np.float64) @ (1, 1j), graph.steps() * seen(graph.points)
    graph = replace(graph, widths=graph.widths / _observers_scale(places, graph.widths))
    sharp = mm_per_px < _COARSEST_MM_PER_PX
    fine_share = float(sharp * steps[graph.widths < _FINE_MM].sum() / max(steps.sum(), 1e-9))

    scale, placed = atlas.FOVEA_MM / fovea_mm, _FOVEA_RANGE_MM[0] < fovea_mm < _FOVEA_RANGE_MM[1]
    lengths, directions = _by_place(places * scale, steps * placed, graph.widths)
    cells = atlas.grid_places().ravel()
    cells = cells[seen(np.column_stack([cells.real, cells.imag]) / scale) & placed]
    areas = _summed(cells, np.full(len(cells), (atlas.PITCH_MM / scale) ** 2)).real

    values = _turns(graph, places)
    if sharp and len(cells) and lengths[:2].any():
        values |= _forks(graph, places, disc_radius_mm)
        tips = np.count_nonzero(np.bincount(graph.nodes.ravel()) == 1)
        values["density"] = lengths[:2].sum() / (areas @ np.ravel(usual_tissue().trees.density))
        values["tips_per_mm"] = tips / steps.sum()
        values["least_width_mm"] = float(np.percentile(graph.widths, 10))
    shown = np.array([sharp, *(np.array(_CLASS_LIMITS_MM) >= _LEAST_CLASS_PX * mm_per_px)])[:, None]
    arcades = tuple(arcade_openness(graph, side, ARTERY) for side in (-1, 1)) if labelled and placed else ()
    return TreeMeasures(lengths * shown, directions * shown, areas, fine_share, values, arcades)


def fit_trees(eyes: Sequence[TreeMeasures]) -> tuple[dict[str, Any], dict[str, Setting]]:
    """Tissue numbers by dotted name, and settings of the parameters for which the eyes give evidence."""
    usual = usual_tissue().trees
    # One sparse eye may be sparse indeed, but when most lack thin vessels, it is the masks that lack them.
    resolved = eyes if eyes and np.median([eye.fine_share for eye in eyes]) > _LEAST_FINE_SHARE else []
    changes = _flows(eyes, resolved) | {"density": _density(resolved)}
    for name, limits in _NUMBERS.items():
        showing = resolved if name == "fork_ratio" else eyes
        values = np.clip([eye.values[name] for eye in showing if name in eye.values], *limits)
        changes[name] = round(_log_normal(values, getattr(usual, name), 0)[0], 3)
    arcades = np.array([a for eye in eyes for a in eye.artery_arcades_mm if np.isfinite(a)])
    a_mm, log_sd = _log_normal(arcades, usual.artery_arcade.a_mm, usual.artery_arcade.log_sd)
    changes |= {"artery_arcade.a_mm": round(a_mm, 3), "artery_arcade.log_sd": round(log_sd, 3)}

    settings: dict[str, Setting] = {}
    for key, (name, usual_median, usual_sd, power) in _PARAMETERS.items():
        values = np.array([eye.values[name] for eye in resolved if eye.values.get(name)])
        if len(values):
            parameter: Any = VESSEL_PARAMETERS[key]
            median, sd = _log_normal(values, usual_median, usual_sd)
            centre, spread = parameter.default["lognormal"]
            centre = min(max(centre * (median / usual_median) ** power, parameter.low), parameter.high)
            settings[key] = {"lognormal": [round(centre, 3), round(spread * min(sd / usual_sd, 2), 3)]}
    return {f"trees.{name}": value for name, value in changes.items()}, settings


def arcade_openness(graph: VesselGraph, side: int, kind: int = VEIN) -> float:
    """a of y^2 = 4ax through the widest of ``kind`` at each x, above (``side`` -1) or below (1) the axis."""
    x, y = graph.points.T
    weights = graph.widths * (side * y > 0.8) * np.where(graph.kinds[graph.point_segments()] == kind, 1, 0.6)
    values = []
    for middle in _ARCADE_X_MM:
        candidates = weights * (np.abs(x - middle) < 0.125)
        if candidates.any():
            values.append(y[candidates.argmax()] ** 2 / (4 * x[candidates.argmax()]))
    return float(np.clip(np.median(values), 0.4, 1.6)) if values else float("nan")


def _observers_scale(places: np.ndarray, widths: np.ndarray) -> float:
    """How much wider than in HRF the trunks are drawn. Observers and networks differ by a fifth or so."""
    ring = widths[(np.abs(places) > _TRUNK_RING_MM[0]) & (np.abs(places) < _TRUNK_RING_MM[1])]
    return float(np.clip(np.percentile(ring, 90) / _TRUNK_MM, 0.75, 1.3)) if len(ring) else 1.0


def _summed(places: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Amounts at places of the standard eye, shared among the entries of a table."""
    entries, weights = atlas.table_weights(places)
    table = np.zeros(len(atlas.RADII) * len(atlas.BEARINGS_DEG), complex)
    np.add.at(table, entries, weights * amounts[:, None])
    return table


def _by_place(places: np.ndarray, steps: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    turns = np.angle((places - np.roll(places, 1)) * places.conj()) * np.sign(places.imag)
    doubled, classes = steps * np.exp(2j * turns), np.digitize(widths, _CLASS_LIMITS_MM)
    members = [classes == number for number in range(len(atlas.CLASSES))]
    lengths, directions = (np.array([_summed(places[m], v[m]) for m in members]) for v in (steps, doubled))
    return lengths.real, directions


def _forks(graph: VesselGraph, places: np.ndarray, disc_radius_mm: float) -> dict[str, float]:
    """At the forks of wide vessels off the disc: the ratio of the daughters, and the angle of great ones."""
    nodes, along = graph.nodes.ravel(), np.cumsum(graph.steps()) + graph.point_segments()
    terminals = np.column_stack([graph.offsets[:-1], graph.offsets[1:] - 1]).ravel()
    meeting = np.flatnonzero(np.bincount(nodes)[nodes] == 3)
    if len(meeting) < 3 * _LEAST_COUNT:
        return {}
    ends = meeting[np.argsort(nodes[meeting], kind="stable")].reshape(-1, 3)
    near, far = along[terminals[ends]], along[terminals[ends ^ 1]]
    reached = near + np.sign(far - near) * _ARM_MM
    widths, arms = np.interp(reached, along, graph.widths), np.interp(reached, along, places)
    order = np.argsort(widths, axis=1)
    widths, arms = (np.take_along_axis(v, order, 1) for v in (widths, arms - places[terminals[ends]]))
    clear = (np.abs(far - near) > _ARM_MM).all(axis=1) & (widths[:, 2] > _CLASS_LIMITS_MM[1])
    clear &= np.abs(places[terminals[ends[:, 0]]]) > 1.3 * disc_radius_mm
    great = clear & (widths[:, 0] > _BENT_WIDTHS_MM[0])
    values = {}
    if clear.sum() >= _LEAST_COUNT:
        values["fork_ratio"] = float(np.mean(widths[clear, 0] / widths[clear, 1]))
    if great.sum() >= _LEAST_COUNT:
        angles = np.angle(arms[great, 0] * arms[great, 1].conj(), deg=True)
        values["fork_angle_deg"] = float(np.median(np.abs(angles)))
    return values


def _turns(graph: VesselGraph, places: np.ndarray) -> dict[str, float]:
    """Of middling vessels: the mean turn over the long lag, and the turn over the short one as its share."""
    steps, (short_mm, long_mm) = graph.steps(), _LAGS_MM
    short, long = [], []
    for span in map(graph.span, range(len(graph))):
        along = np.cumsum(steps[span])
        if (
            along[-1] > long_mm + 2 * short_mm
            and np.digitize(np.median(graph.widths[span]), _BENT_WIDTHS_MM) == 1
        ):
            chords = np.diff(np.interp(np.arange(0, along[-1], short_mm), along, places[span]))
            lag = round(long_mm / short_mm)
            short.append(np.angle(chords[1:] * chords[:-1].conj(), deg=True))
            long.append(np.angle(chords[lag:] * chords[:-lag].conj(), deg=True))
    if len(long) < _LEAST_COUNT:
        return {}
    short_deg, long_deg = (float(np.abs(np.concatenate(turns)).mean()) for turns in (short, long))
    return {"turn_deg": long_deg, "roughness": short_deg / max(long_deg, 1)}


def _flows(eyes: Sequence[TreeMeasures], resolved: Sequence[TreeMeasures]) -> dict[str, Any]:
    tables = {}
    for number, name in enumerate(atlas.CLASSES):
        usual = atlas.axial_table(getattr(usual_tissue().trees.flow, name))
        showing = resolved if name == "thin" else eyes
        lengths = sum(eye.lengths[number] for eye in showing) + np.full(usual.size, _USUAL_LENGTH_MM)
        sums = sum(eye.directions[number] for eye in showing) + _USUAL_LENGTH_MM * usual.ravel()
        mean = (sums / lengths).reshape(usual.shape)
        tables[f"flow.{name}.turn_deg"] = (np.angle(mean, deg=True) / 2).round().tolist()
        tables[f"flow.{name}.coherence"] = np.abs(mean).round(2).tolist()
    return tables


def _density(eyes: Sequence[TreeMeasures]) -> Any:
    """The length of small vessels in each mm^2 by place, at the usual level: vessels.gap_mm sets that."""
    usual = np.array(usual_tissue().trees.density)
    lengths, areas = _USUAL_AREA_MM2 * usual.ravel(), np.full(usual.size, _USUAL_AREA_MM2)
    for eye in eyes:
        if eye.values.get("density"):
            lengths, areas = lengths + eye.lengths[:2].sum(axis=0) / eye.values["density"], areas + eye.areas
    return (lengths / areas).reshape(usual.shape).round(2).tolist()


def _log_normal(values: np.ndarray, usual_median: float, usual_sd: float) -> tuple[float, float]:
    """The median and the SD of the logarithm, drawn toward the usual ones when the values are few."""
    if not len(values):
        return usual_median, usual_sd
    logs, count = np.log(values), len(values)
    median = usual_median * np.exp(np.sum(logs - np.log(usual_median)) / (count + _USUAL_EYES))
    variance = (count * logs.var() + _USUAL_EYES * usual_sd**2) / (count - 1 + _USUAL_EYES)
    return float(median), float(np.sqrt(variance))
