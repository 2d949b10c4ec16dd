"""The disc's centre, the fovea, the venous arch and laterality."""

import math

import numpy as np
from scipy.spatial import KDTree

from fundusforge.benchmark.scoring.metrics.shapes import circle_overlap, distances_to_line
from fundusforge.benchmark.scoring.tasks.base import (
    MISSING,
    POINT_KEY,
    Case,
    Marks,
    Metric,
    Outcome,
    Task,
    with_disc,
)
from fundusforge.datasets.formats.records import centre_landmarks
from fundusforge.datasets.types import Prediction
from fundusforge.geometry.landmarks import ARCH, COUNT, DISC, DISC_EDGE, FOVEA, PAPER_FIELD_PX, Landmarks

DISC_OVERLAP = 0.55  # intersection over union at which a disc is found
FOVEA_FOUND_R, ARCH_FOUND_R = 1.0, 0.5
WITHIN = {"r8": ("R/8", 1 / 8), "r4": ("R/4", 1 / 4), "r2": ("R/2", 1 / 2), "r": ("R", 1.0)}
_WITHIN_TABLE = "Share within a fraction of the true disc's radius R"
_MISSING_NOTE = "A missing point counts as an error of the picture's diagonal."


class Points(Task):
    """Some of the 16 landmarks. An image's value is the mean over those that are truly in view."""

    picture_key = POINT_KEY
    rows: np.ndarray
    found_within_r: float

    def __init__(self, name: str, *further: Metric) -> None:
        self.name, self.names = name, ("landmarks", name)
        self.metrics = (
            Metric(f"{name}_error_px", "Error, px", "lower", 1),
            Metric(f"{name}_found", "Found"),
            Metric(f"{name}_error_r", "Error, R", "lower"),
            Metric(f"{name}_error_{PAPER_FIELD_PX}px", f"Error in a {PAPER_FIELD_PX} px field", "lower", 1),
            Metric(f"{name}_error_um", "Error, µm", "lower", 0),
            *further,
            *(
                Metric(f"{name}_within_{key}", label, table=_WITHIN_TABLE)
                for key, (label, _) in WITHIN.items()
            ),
        )

    def has_truth(self, case: Case) -> bool:
        return bool(case.landmarks.visible[self.rows].any())

    def score(self, case: Case, prediction: Prediction) -> Outcome:
        landmarks = self._landmarks(case, prediction)
        true, points = self._pairs(case, landmarks)
        distances = np.hypot(*(points - true).T)
        errors, radius = np.nan_to_num(distances, nan=case.diagonal_px), case.disc_radius_px
        error = float(errors.mean())
        values = {
            "error_px": error,
            "found": float((errors <= self.found_within_r * radius).mean()),
            "error_r": error / radius,
            f"error_{PAPER_FIELD_PX}px": error * PAPER_FIELD_PX / case.circle.diameter_px,
            "error_um": error * (case.sample.um_per_px or math.nan),
            **{
                f"within_{key}": float((errors <= share * radius).mean())
                for key, (_, share) in WITHIN.items()
            },
            **self._further(case, landmarks, points, distances),
        }
        absent = int(np.isnan(distances).sum())
        failure = (
            MISSING if absent == len(true) else f"{absent} of {len(true)} points missing" if absent else ""
        )
        named = {f"{self.name}_{key}": value for key, value in values.items()}
        return Outcome(named, failure=failure, hints=coordinate_hints(self.title, true, points, radius))

    def marks(self, case: Case, prediction: Prediction) -> Marks:
        return Marks(*self._pairs(case, self._landmarks(case, prediction)))

    def _landmarks(self, case: Case, prediction: Prediction) -> Landmarks:
        return prediction.landmarks or centre_landmarks()

    def _pairs(self, case: Case, landmarks: Landmarks) -> tuple[np.ndarray, np.ndarray]:
        rows = self._scored_rows(case)
        given = landmarks.visible[rows] & np.isfinite(landmarks.points[rows]).all(axis=1)
        return case.landmarks.points[rows], np.where(given[:, None], landmarks.points[rows], np.nan)

    def _scored_rows(self, case: Case) -> np.ndarray:
        return self.rows[case.landmarks.visible[self.rows]]

    def _further(
        self, case: Case, landmarks: Landmarks, points: np.ndarray, distances: np.ndarray
    ) -> dict[str, float]:
        return {}


class DiscCentre(Points):
    """The disc's centre: as given, or else the centroid of a predicted mask."""

    part = "disc_centre"
    title = "Disc centre"
    method = (
        f"A disc is found at {DISC_OVERLAP:.0%} overlap (intersection over union) with the true circle. "
        f"A centre without a radius is given the true one. {_MISSING_NOTE}"
    )
    rows = np.array([DISC])
    found_within_r = math.nan  # it goes by overlap

    def __init__(self) -> None:
        super().__init__("disc", Metric("disc_overlap", "Overlap"))

    def _landmarks(self, case: Case, prediction: Prediction) -> Landmarks:
        mask = None if prediction.disc is None else case.mask(prediction.disc, "disc")[0]
        return with_disc(prediction.landmarks, mask)

    def _further(
        self, case: Case, landmarks: Landmarks, points: np.ndarray, distances: np.ndarray
    ) -> dict[str, float]:
        radius = landmarks.disc_radius_px
        if not radius > 0 and landmarks.visible[DISC_EDGE].all():
            radius = float(np.hypot(*(landmarks.points[DISC_EDGE] - landmarks.disc).T).mean())
        distance = np.nan_to_num(distances[0], nan=math.inf)
        overlap = circle_overlap(distance, case.disc_radius_px, radius if radius > 0 else case.disc_radius_px)
        return {"overlap": overlap, "found": float(overlap >= DISC_OVERLAP)}


class Fovea(Points):
    """The fovea."""

    part = "fovea"
    title = "Fovea"
    method = f"A fovea is found within R, the true disc's radius. {_MISSING_NOTE}"
    rows = np.array([FOVEA])
    found_within_r = FOVEA_FOUND_R

    def __init__(self) -> None:
        super().__init__("fovea")


class Arch(Points):
    """The ten points on the two main veins."""

    part = "arch"
    title = "Venous arch"
    method = (
        f"A point is found within R/2 of its true place. Points out of view are not scored. {_MISSING_NOTE}"
    )
    rows = np.arange(COUNT)[ARCH]
    found_within_r = ARCH_FOUND_R

    def __init__(self) -> None:
        super().__init__(
            "arch",
            Metric("arch_given_error_px", "Error of the points given, px", "lower", 1),
            Metric("arch_curve_distance_px", "Distance to the whole arch, px", "lower", 1),
            Metric("arch_on_curve", "Within R/2 of the whole arch"),
        )

    def _further(
        self, case: Case, landmarks: Landmarks, points: np.ndarray, distances: np.ndarray
    ) -> dict[str, float]:
        given = ~np.isnan(distances)
        values = {"given_error_px": float(distances[given].mean())} if given.any() else {}
        if case.landmarks.arch is not None:
            # A true point lies on the arch, so the distance to it bounds the distance to the sampled curve.
            to_curve = np.nan_to_num(distances, nan=case.diagonal_px)
            superior = self._scored_rows(case) < self.rows[len(self.rows) // 2]
            for vein, chosen in zip(case.landmarks.arch, (superior & given, ~superior & given), strict=True):
                if len(vein):
                    to_curve[chosen] = np.minimum(to_curve[chosen], distances_to_line(points[chosen], vein))
            values["curve_distance_px"] = float(to_curve.mean())
            values["on_curve"] = float((to_curve <= ARCH_FOUND_R * case.disc_radius_px).mean())
        return values


class Laterality(Task):
    """Left eye or right."""

    part = "laterality"
    title = "Laterality"
    names = ("landmarks", "laterality")
    method = "An eye that is not called left or right counts as wrong."
    metrics = (Metric("laterality_correct", "Correct"),)

    def has_truth(self, case: Case) -> bool:
        return case.landmarks.eye is not None

    def score(self, case: Case, prediction: Prediction) -> Outcome:
        eye = prediction.landmarks.eye if prediction.landmarks else None
        return Outcome(
            {"laterality_correct": float(eye == case.landmarks.eye)}, failure="" if eye else MISSING
        )


def coordinate_hints(title: str, true: np.ndarray, predicted: np.ndarray, near_px: float) -> tuple[str, ...]:
    """What looks like a slip in how (M, 2) predicted points were written, given the (N, 2) true ones."""
    predicted = predicted[np.isfinite(predicted).all(axis=1)]
    if not len(true) or not len(predicted):
        return ()
    if 0 < np.abs(predicted).max() <= 1 < np.abs(true).max():
        return (f"{title}: the coordinates look normalised; they should be in pixels",)
    as_given, swapped = (
        np.median(KDTree(points).query(true)[0]) for points in (predicted, predicted[:, ::-1])
    )
    if swapped <= near_px < as_given and 3 * swapped < as_given:
        return (f"{title}: x and y look swapped; x is the column and y the row",)
    return ()
