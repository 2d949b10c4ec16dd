"""Everything that the bundled models can say of one photograph."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from fundusforge.datasets.types import Prediction
from fundusforge.detector.detection import Detection, detect_in
from fundusforge.detector.networks.confidence import confidence
from fundusforge.detector.networks.masks import Segmentation
from fundusforge.detector.networks.specification import VESSEL
from fundusforge.detector.reading import Fundus, Picture, read_fundus
from fundusforge.detector.sharpness import MOST_EDGE_WIDTH, edge_width
from fundusforge.errors import InputError
from fundusforge.geometry import morphometry
from fundusforge.geometry.graph import ARTERY, CROSSING, VEIN, VesselGraph
from fundusforge.geometry.tracing import trace_vessels

UM_PER_PX = (0.5, 400.0)  # from a disc that fills 4,000 px to a wide field in 64 px
DISC_MM = (0.9, 3.6)  # half and twice the usual diameter: no eye lies outside
FIELD_MM = (3.0, 30.0)  # 9 to 90 degrees
LEAST_ZONE_IN_VIEW = 0.9  # a straight cut then spares the inner third of the zone, where vessels are counted
LEAST_DISC_IN_VIEW = 0.98
RING_RADII = np.linspace(1.7, 3, 25)  # of the circles on which CRAE and CRVE are measured, in disc radii
LEAST_VESSELS = 3  # of each kind; Knudtson's formula is meant for six
_CALIBRES = {ARTERY: ("crae_px", "crae_um", "avr"), VEIN: ("crve_px", "crve_um", "avr")}
_PLURALS = {ARTERY: "arteries", VEIN: "veins"}


@dataclass(frozen=True)
class Examination:
    """One photograph, measured. ``graph`` lies in the segmentation's view; ``notes`` say what is withheld."""

    segmentation: Segmentation
    graph: VesselGraph
    measurements: dict[str, float]
    notes: list[str]


def analyse(
    image: Picture,
    um_per_px: float | None = None,
    *,
    assume_disc_mm: float | None = None,
    networks: str | Path | None = None,
) -> Prediction:
    """Segment, trace, locate and measure one photograph.

    Parameters
    ----------
    image, um_per_px, assume_disc_mm, networks
        As for `measure`.

    Returns
    -------
    Prediction
        Vessels, artery and vein, disc, cup, graph, bifurcations, crossings, landmarks and measurements, in
        the photograph's own pixels.

    Examples
    --------
    >>> found = fundusforge.analyse(fundusforge.phantoms(1, seed=0, camera="400x400")[0])
    >>> found.vessels.shape, len(found.graph) > 20
    ((400, 400), True)
    """
    fundus = read_fundus(image, networks)
    examined, landmarks = examine(fundus, um_per_px, assume_disc_mm), detect_in(fundus.layout)
    found, traced = examined.segmentation, examined.graph
    points = found.view.to_picture(traced.points).astype(np.float32)
    graph = replace(traced, points=points, widths=traced.widths / np.float32(found.view.zoom))
    both = (found.kinds == CROSSING) & found.vessels.mask(VESSEL)
    return replace(
        found.prediction(),
        graph=graph,
        bifurcations=morphometry.bifurcations(graph, fundus.fov.mask),
        crossings=found.view.to_picture(cv2.connectedComponentsWithStats(both.view(np.uint8))[3][1:]),
        landmarks=Detection(**vars(landmarks), confidence=confidence(fundus.layout, landmarks, networks)),
        measurements=examined.measurements,
    )


def measure(
    image: Picture,
    um_per_px: float | None = None,
    *,
    assume_disc_mm: float | None = None,
    networks: str | Path | None = None,
) -> dict[str, float]:
    """Measure the vessels and the cup of one photograph, as a phantom's truth is measured.

    Parameters
    ----------
    image
        A path, an array or a `Sample`.
    um_per_px
        The scale; by default a sample's own. Without one, calibres are in pixels only.
    assume_disc_mm
        With no scale, take the disc to have this diameter.
    networks
        A folder of networks, in place of the bundled ones.

    Returns
    -------
    dict
        The numeric columns of measurements.csv. A value that the picture cannot support is NaN.

    Raises
    ------
    InputError
        If `detect` would refuse the picture, or the scale fits no eye.

    Examples
    --------
    >>> eye = fundusforge.phantoms(1, seed=0, camera="700x700", overrides={"view.centre": 0.3})[0]
    >>> 0.4 < fundusforge.measure(eye)["avr"] < 1
    True
    """
    return examine(read_fundus(image, networks), um_per_px, assume_disc_mm).measurements


def check_scale(um_per_px: float | None, assume_disc_mm: float | None) -> None:
    """Raise `InputError` for a scale that no photograph of an eye has, as one in another unit."""
    for name, value, (low, high), unit in (
        ("The scale", um_per_px, UM_PER_PX, "microns per pixel"),
        ("The assumed disc diameter", assume_disc_mm, DISC_MM, "mm"),
    ):
        if value is not None and not low <= value <= high:
            raise InputError(f"{name} must be from {low:g} to {high:g} {unit}, not {value:g}. Check its unit")


def known_scale(found: Segmentation, um_per_px: float | None) -> float | None:
    """A stated scale, checked against the eye in the picture. None if a squashed picture has no one scale."""
    view = found.layout.view
    if um_per_px is None or view.fov.stretch != 1:
        return None
    part, size_px, (low, high) = (
        ("disc", 2 * found.outline.radius / view.zoom, DISC_MM)
        if found.disc_in_view > 0
        else ("field of view", view.fov.diameter_px, FIELD_MM)
    )
    if not low <= (size_mm := size_px * um_per_px / 1000) <= high:
        raise InputError(
            f"A scale of {um_per_px:g} microns per pixel makes the {part} {size_mm:.3g} mm wide, where an "
            f"eye's is {low:g} to {high:g}. Check its unit, and whether the picture was resized"
        )
    return um_per_px


def examine(fundus: Fundus, um_per_px: float | None, assume_disc_mm: float | None) -> Examination:
    """`measure`, with what lies behind the values. All is measured in the view, where the field is round."""
    check_scale(um_per_px, assume_disc_mm)
    found, stated = Segmentation(fundus.image, fundus.layout, fundus.networks), um_per_px or fundus.um_per_px
    view, um_per_px, notes = found.view, known_scale(found, stated), []
    if um_per_px is None and assume_disc_mm is not None and found.disc_in_view > 0:
        um_per_px = 1000 * assume_disc_mm * view.zoom / (2 * found.disc_in(view)[1])
    if stated and um_per_px is None:
        notes.append("the picture is squashed, so no one scale gives microns")
    mask = found.vessels.mask(VESSEL) & view.mask
    graph = trace_vessels(mask, found.kinds * mask)
    values = _vessel_values(found, graph, um_per_px, notes)
    if found.disc_in_view >= LEAST_DISC_IN_VIEW:
        values["vertical_cdr"] = found.vertical_cdr()
    else:
        values["vertical_cdr"] = math.nan
        notes.append("the disc is not wholly in view")
    return Examination(found, graph, values | ({"um_per_px": um_per_px} if um_per_px else {}), notes)


def _vessel_values(
    found: Segmentation, graph: VesselGraph, um_per_px: float | None, notes: list[str]
) -> dict[str, float]:
    """The vessels' columns. Those that would be wrong are NaN, each with a reason added to ``notes``."""
    view = found.view
    disc, radius_px = found.disc_in(view)
    coverage = cv2.convertScaleAbs(found.coverage, alpha=255)
    values = morphometry.vessel_measurements(
        graph, coverage, view.mask, disc, radius_px, um_per_px and um_per_px / view.zoom
    )
    for kind, (in_px, in_um, _) in _CALIBRES.items():
        values[in_px] = morphometry.ring_equivalent(graph, kind, disc, radius_px * RING_RADII) / view.zoom
        values |= {in_um: values[in_px] * um_per_px} if um_per_px else {}
    values["avr"] = values["crae_px"] / values["crve_px"]
    share = morphometry.zone_in_view(view.mask, disc, radius_px) if found.disc_in_view > 0 else 0.0
    widths = morphometry.zone_widths(graph, disc, radius_px)
    used = {kind: min(len(widths[kind]), morphometry.KNUDTSON_VESSELS) for kind in _CALIBRES}

    withheld: list[str] = []
    veins_lost = share >= LEAST_ZONE_IN_VIEW and not used[VEIN]
    if veins_lost or not edge_width(view.image, graph, radius_px) <= MOST_EDGE_WIDTH:
        withheld += values
        notes.append("too blurred to measure the vessels")
    elif share < LEAST_ZONE_IN_VIEW:
        withheld += _CALIBRES[ARTERY] + _CALIBRES[VEIN]
        notes.append(f"only {math.floor(100 * share)}% of the measuring zone is in view")
    else:
        for kind in (kind for kind, count in used.items() if count < LEAST_VESSELS):
            withheld += _CALIBRES[kind]
            notes.append(f"too few {_PLURALS[kind]} were found in the measuring zone")
    counts = {f"{_PLURALS[kind]}_used": 0 if _CALIBRES[kind][0] in withheld else used[kind] for kind in used}
    values = {column: math.nan if column in withheld else value for column, value in values.items()}
    return values | counts | {"zone_in_view": share}
