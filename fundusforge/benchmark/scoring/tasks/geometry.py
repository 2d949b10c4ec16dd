"""Vessel widths, bifurcations and crossings."""

import math

import numpy as np
from scipy.spatial import KDTree

from fundusforge.benchmark.scoring.metrics.matching import match_points
from fundusforge.benchmark.scoring.metrics.pixels import Confusion
from fundusforge.benchmark.scoring.tasks.base import (
    MISSING,
    POINT_KEY,
    Case,
    Marks,
    Metric,
    Outcome,
    Tallies,
    Task,
    failure_of,
)
from fundusforge.benchmark.scoring.tasks.landmarks import coordinate_hints
from fundusforge.datasets.folders.writer import width_sites
from fundusforge.datasets.types import Prediction
from fundusforge.geometry import morphometry
from fundusforge.geometry.graph import VesselGraph
from fundusforge.geometry.landmarks import inside

LEAST_REACH_PX = 2.0  # room for a centreline that was traced on whole pixels
JUNCTION_REACH_R = 1 / 8  # about the width of a main vessel
_MOST_RESAMPLED_POINTS = 2**22


class Widths(Task):
    """Widths at points, or along a graph."""

    part = "widths"
    title = "Vessel widths"
    names = ("widths",)
    method = (
        "A true site is measured if a predicted width lies inside the vessel there, or within "
        f"{LEAST_REACH_PX:g} px. Bias and SD are over the measured sites; in the absolute error, "
        "an unmeasured site counts as a width of 0."
    )
    metrics = pooled_metrics = (
        Metric("widths_error_px", "Absolute error, px", "lower", 2),
        Metric("widths_success", "Success rate"),
        Metric("widths_bias_px", "Bias, px", None, 2),
        Metric("widths_sd_px", "SD of the error, px", "lower", 2),
    )

    def has_truth(self, case: Case) -> bool:
        if self.part not in case.shared:
            case.shared[self.part] = width_sites(case.truth)
        return case.shared[self.part] is not None and len(case.shared[self.part]) > 0

    def score(self, case: Case, prediction: Prediction) -> Outcome:
        sites, given = case.shared[self.part], _predicted_widths(prediction)
        distances, nearest = KDTree(given[:, :2]).query(sites[:, :2])
        measured = distances <= np.maximum(sites[:, 2] / 2, LEAST_REACH_PX)
        errors = given[nearest[measured], 2] - sites[measured, 2]
        absolute = np.abs(errors).sum() + sites[~measured, 2].sum()
        tallies = {"sums": np.array([len(sites), len(errors), absolute, errors.sum(), errors @ errors])}
        absent = MISSING if prediction.widths is None and prediction.graph is None else ""
        hints = coordinate_hints(self.title, sites[:, :2], given[:, :2], LEAST_REACH_PX)
        return Outcome(self.pooled(tallies), tallies, failure_of(absent, True, bool(len(given))), hints)

    def pooled(self, tallies: Tallies) -> dict[str, float]:
        sites, measured, absolute, total, squares = tallies["sums"].tolist()
        variance = (squares - total**2 / measured) / (measured - 1) if measured > 1 else math.nan
        return {
            "widths_error_px": absolute / sites,
            "widths_success": measured / sites,
            "widths_bias_px": total / measured if measured else math.nan,
            "widths_sd_px": float(np.sqrt(np.maximum(variance, 0))),
        }


class Junctions(Task):
    """The ``bifurcations`` or the ``crossings``."""

    picture_key = POINT_KEY
    method = "Points in the field of view pair one to one, within an eighth of the disc's radius."

    def __init__(self, part: str) -> None:
        self.part, self.names, self.title = part, (part,), part.capitalize()
        self.pooled_metrics = tuple(
            Metric(f"{part}_{name}", name.capitalize()) for name in ("f1", "precision", "recall")
        )
        self.metrics = (
            *self.pooled_metrics,
            Metric(f"{part}_error_px", "Distance of the pairs, px", "lower", 2),
        )
        if part == "bifurcations":
            self.metrics += (
                Metric(f"{part}_angle_error_deg", "Angle error of the pairs, degrees", "lower", 1),
            )

    def has_truth(self, case: Case) -> bool:
        return getattr(case.truth, self.part) is not None

    def score(self, case: Case, prediction: Prediction) -> Outcome:
        true, given = getattr(case.truth, self.part), self._given(case, prediction)
        points = _in_view(case, true, given)
        reach = _reach(case)
        pairs = match_points(true[:, :2], points[:, :2], reach)
        values = self.pooled({"confusion": pairs.confusion})
        if len(pairs.true):
            one, other = true[pairs.true], points[pairs.predicted]
            values[f"{self.part}_error_px"] = float(np.hypot(*(one[:, :2] - other[:, :2]).T).mean())
            turns = np.abs(one[:, 2] - other[:, 2]) if min(one.shape[1], other.shape[1]) > 2 else np.empty(0)
            if np.isfinite(turns).any():
                values[f"{self.part}_angle_error_deg"] = float(np.nanmean(turns))
        failure = failure_of(MISSING if given is None else "", bool(len(true)), bool(len(points)))
        hints = () if given is None else coordinate_hints(self.title, true[:, :2], given[:, :2], reach)
        return Outcome(values, {"confusion": pairs.confusion}, failure, hints)

    def pooled(self, tallies: Tallies) -> dict[str, float]:
        counts: Confusion = tallies["confusion"]
        values = (counts.dice, counts.precision, counts.sensitivity)
        return {metric.name: value for metric, value in zip(self.pooled_metrics, values, strict=True)}

    def marks(self, case: Case, prediction: Prediction) -> Marks:
        true = getattr(case.truth, self.part)
        return Marks(true[:, :2], _in_view(case, true, self._given(case, prediction))[:, :2])

    def _given(self, case: Case, prediction: Prediction) -> np.ndarray | None:
        points = getattr(prediction, self.part)
        if points is None and self.part == "bifurcations" and prediction.graph is not None:
            return morphometry.bifurcations(prediction.graph, case.fov)
        return points


def _reach(case: Case) -> float:
    return max(JUNCTION_REACH_R * case.disc_radius_px, LEAST_REACH_PX)


def _in_view(case: Case, true: np.ndarray, points: np.ndarray | None) -> np.ndarray:
    """The points in the field of view, and those beyond its rim that are near a true one."""
    if points is None:
        return np.empty((0, 2))
    points = points[np.isfinite(points[:, :2]).all(axis=1)]
    near = KDTree(true[:, :2]).query(points[:, :2])[0] <= _reach(case)
    return points[near | inside(points[:, :2], case.fov)]


def _predicted_widths(prediction: Prediction) -> np.ndarray:
    """(N, 3) x, y and width: those given, or else a graph's, about a pixel apart."""
    rows = prediction.widths
    if rows is None:
        rows = _along(prediction.graph) if prediction.graph else np.empty((0, 3))
    return rows[np.isfinite(rows).all(axis=1) & (rows[:, 2] > 0)]


def _along(graph: VesselGraph) -> np.ndarray:
    steps = graph.steps()
    spacing = max(1.0, steps.sum() / _MOST_RESAMPLED_POINTS)
    counts = np.maximum(np.ceil(steps / spacing).astype(np.intp), 1)  # points up to each of the graph's own
    ends = np.repeat(np.arange(len(steps)), counts)
    back = (np.cumsum(counts)[ends] - 1 - np.arange(len(ends))) / counts[ends]
    rows = np.column_stack([graph.points, graph.widths]).astype(np.float64)
    return rows[ends] + back[:, None] * (rows[ends - 1] - rows[ends])
