"""One eye's vessels: root calibres, arcade openness, tortuosity, and cross-sections by kind."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from fundusforge.errors import InputError
from fundusforge.generator.learning.registration import Registered
from fundusforge.generator.learning.sections import cut_sections, estimated_kinds, median_reflex, strip_tiles
from fundusforge.generator.profile import Texture
from fundusforge.generator.vessels.vasculature import KIND_NAMES
from fundusforge.geometry import morphometry
from fundusforge.geometry.graph import VEIN, VesselGraph
from fundusforge.geometry.tracing import trace_vessels

_LEAST_SECTIONS = 20  # of each kind
_VEINS_OF_ALL = 0.94  # CRVE over the same formula on the six widest vessels of either kind, in HRF
_USUAL_AVR = 144 / 214  # PMC2258139
_AVR_RANGE = (0.5, 0.95)  # beyond this, tracing has lost a trunk
_ARCADE_X_MM = np.arange(1.0, 4.01, 0.25)


@dataclass(frozen=True)
class KindSections:
    """The columns of `Sections` that are pooled over eyes, for one kind, and its texture's tiles."""

    widths_mm: np.ndarray
    flanks: np.ndarray
    taken: np.ndarray
    tiles: np.ndarray

    @classmethod
    def pooled(cls, parts: list["KindSections"]) -> "KindSections":
        """The rows of several eyes together."""
        return cls(*(np.concatenate(column) for column in zip(*map(astuple, parts), strict=True)))

    def texture(self) -> Texture:
        """The tiles as one cluster, of the vessels' mean colour."""
        centre = (self.flanks - self.taken)[:, :2].mean(axis=0, keepdims=True)
        return Texture.of_tiles(centre, self.tiles, np.zeros(len(self.tiles), np.uint8))


@dataclass(frozen=True)
class EyeVessels:
    """``traits`` are some of POSITIVE_TRAITS, NaN if not measurable. ``kinds`` is artery, vein."""

    traits: dict[str, float]
    kinds: tuple[KindSections, ...]


def measure_vessels(eye: Registered) -> EyeVessels:
    """Trace the mask and measure it. Without an artery/vein map, kinds are estimated from paleness."""
    truth = eye.sample.truth
    assert truth.vessels is not None
    graph = trace_vessels(truth.vessels, truth.artery_vein)
    sections = cut_sections(eye, graph) if len(graph.points) > 4 * _LEAST_SECTIONS else None
    if sections is None or len(sections.segments) < 2 * _LEAST_SECTIONS:
        raise InputError(f"{eye.sample.id}: its mask holds too few vessels to learn from")
    labelled = min(np.sum(graph.kinds[sections.segments] == kind) for kind in KIND_NAMES) >= _LEAST_SECTIONS
    if not labelled:
        graph = replace(graph, kinds=estimated_kinds(sections, len(graph)))
    points = graph.points @ eye.to_scene[:2, :2].T + eye.to_scene[:2, 2]
    in_scene = replace(graph, points=points, widths=graph.widths * eye.mm_per_px)
    traits = {
        "excess_length": max(morphometry.tortuosity(graph, eye.fov)[0] - 1, 1e-3),
        "vessels.upper_arcade_mm": arcade_openness(in_scene, -1),
        "vessels.lower_arcade_mm": arcade_openness(in_scene, 1),
    }
    traits["artery_equivalent_mm"], traits["vein_equivalent_mm"] = _equivalents(
        in_scene, eye.disc_radius_mm, labelled
    )
    kinds = []
    for kind, name in KIND_NAMES.items():
        wanted = graph.kinds[sections.segments] == kind
        traits[f"{name}_reflex"] = median_reflex(sections, wanted)
        pooled = sections.widths_mm[wanted], sections.flanks[wanted], sections.taken[wanted]
        kinds.append(KindSections(*pooled, strip_tiles(sections, wanted)))
    return EyeVessels(traits, tuple(kinds))


def _equivalents(graph: VesselGraph, disc_radius_mm: float, labelled: bool) -> tuple[float, float]:
    """CRAE and CRVE. Estimated kinds are too often wrong for these, so they come from the widest of all."""
    if not labelled:
        alike = replace(graph, kinds=np.full(len(graph), VEIN))
        veins = _VEINS_OF_ALL * morphometry.central_equivalent(alike, VEIN, np.zeros(2), disc_radius_mm)
        return _USUAL_AVR * veins, veins
    arteries, veins = (
        morphometry.central_equivalent(graph, k, np.zeros(2), disc_radius_mm) for k in KIND_NAMES
    )
    return float(np.clip(arteries, _AVR_RANGE[0] * veins, _AVR_RANGE[1] * veins)), veins


def arcade_openness(graph: VesselGraph, side: int) -> float:
    """a of y^2 = 4ax through the widest vein at each x, above (``side`` -1) or below (1) the axis."""
    x, y = graph.points.T
    weights = graph.widths * (side * y > 0.8) * np.where(graph.kinds[graph.point_segments()] == VEIN, 1, 0.6)
    values = []
    for middle in _ARCADE_X_MM:
        candidates = weights * (np.abs(x - middle) < 0.125)
        if candidates.any():
            values.append(y[candidates.argmax()] ** 2 / (4 * x[candidates.argmax()]))
    return float(np.clip(np.median(values), 0.4, 1.6)) if values else float("nan")
