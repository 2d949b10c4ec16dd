"""Everything that the bundled models can say of one photograph."""

import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.types import Prediction
from fundusforge.detector.detection import detect_in, read_fundus
from fundusforge.detector.networks.masks import all_masks, view_kinds
from fundusforge.detector.networks.runtime import Maps, vessel_maps
from fundusforge.detector.networks.specification import VESSEL
from fundusforge.detector.sharpness import MOST_EDGE_WIDTH, edge_width
from fundusforge.errors import InputError
from fundusforge.geometry import morphometry
from fundusforge.geometry.graph import CROSSING, VesselGraph
from fundusforge.geometry.landmarks import DISC, Landmarks
from fundusforge.geometry.tracing import trace_vessels


def analyse(
    image: np.ndarray | StrPath,
    um_per_px: float | None = None,
    *,
    assume_disc_mm: float | None = None,
    networks: str | Path | None = None,
) -> Prediction:
    """Vessels, artery and vein, disc, cup, graph, bifurcations, crossings, landmarks and measurements.

    The arguments are those of `measure`.
    """
    check_scale(um_per_px, assume_disc_mm)
    image, layout = read_fundus(image, networks)
    fov, landmarks = layout.view.fov, detect_in(layout)
    maps = vessel_maps(image, fov, networks)
    masks, graph = all_masks(maps, layout), _graph(maps)
    if um_per_px is None and assume_disc_mm is not None and landmarks.visible[DISC]:
        um_per_px = 1000 * assume_disc_mm / (2 * landmarks.disc_radius_px)
    return replace(
        masks,
        graph=graph,
        bifurcations=morphometry.bifurcations(graph, fov.mask),
        crossings=_crossings(maps),
        landmarks=landmarks,
        measurements=_measurements(image, masks, graph, fov.mask, landmarks, um_per_px),
    )


def measure(
    image: np.ndarray | StrPath,
    um_per_px: float | None = None,
    *,
    assume_disc_mm: float | None = None,
    networks: str | Path | None = None,
) -> dict[str, float]:
    """CRAE, CRVE, AVR, tortuosity, vessel density and cup/disc ratio, defined as for a phantom's truth.

    Calibres are in pixels, and in microns too if ``um_per_px`` is given, or failing that ``assume_disc_mm``,
    the diameter that the disc is taken to have. What the picture does not show is NaN, and so is every
    measurement of the vessels in a picture that is too blurred for them.
    """
    return dict(analyse(image, um_per_px, assume_disc_mm=assume_disc_mm, networks=networks).measurements)


def check_scale(um_per_px: float | None, assume_disc_mm: float | None) -> None:
    """Raise `InputError` for a scale that is given but is no positive number."""
    for name, value in (("The microns per pixel", um_per_px), ("The assumed disc diameter", assume_disc_mm)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name} must be above 0, not {value}")


def _graph(maps: Maps) -> VesselGraph:
    """Traced at the network's scale, where even a small photograph's vessels are several pixels wide."""
    mask = maps.probability(VESSEL) > 0.5
    traced = trace_vessels(mask, view_kinds(maps) * mask)
    points = maps.view.to_picture(traced.points).astype(np.float32)
    return replace(traced, points=points, widths=traced.widths / np.float32(maps.view.scale.mean()))


def _crossings(maps: Maps) -> np.ndarray:
    both = (view_kinds(maps) == CROSSING) & (maps.probability(VESSEL) > 0.5)
    return maps.view.to_picture(cv2.connectedComponentsWithStats(both.view(np.uint8))[3][1:])


def _measurements(
    image: np.ndarray,
    masks: Prediction,
    graph: VesselGraph,
    fov: np.ndarray,
    landmarks: Landmarks,
    um_per_px: float | None,
) -> dict[str, float]:
    vessels, cup, disc = map(np.asarray, (masks.vessels, masks.cup, masks.disc))
    centre = np.where(landmarks.visible[DISC], landmarks.disc, np.nan)
    measured = morphometry.vessel_measurements(
        graph, vessels, fov, centre, landmarks.disc_radius_px, um_per_px
    )
    no_veins = landmarks.visible[DISC] and math.isnan(measured["crve_px"])  # so blurred that they are lost
    if no_veins or edge_width(image, graph, landmarks.disc_radius_px) > MOST_EDGE_WIDTH:
        measured = dict.fromkeys(measured, math.nan)
    measured["vertical_cdr"] = morphometry.vertical_ratio(cup, disc)
    return measured if um_per_px is None else measured | {"um_per_px": um_per_px}
