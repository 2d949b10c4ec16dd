"""The two vessel trees of a scene."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from fundusforge.generator.disc.outline import Disc
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.recipes.parameters import Drawn
from fundusforge.generator.tissue import Numbers
from fundusforge.generator.vessels.atlas import ARCADE_MM
from fundusforge.generator.vessels.bending import forked, kinked, proportioned, winding
from fundusforge.generator.vessels.calibres import flow_shares, flows_from_root
from fundusforge.generator.vessels.centrelines import splined
from fundusforge.generator.vessels.growth import Layout, grow
from fundusforge.generator.vessels.trunks import VEIN_ARCADES, draw_guides
from fundusforge.geometry.graph import ARTERY, VEIN, VesselGraph
from fundusforge.geometry.morphometry import ZONE_B_RADII, central_equivalent

KIND_NAMES = {ARTERY: "artery", VEIN: "vein"}

# Our own choices, set so that masks of phantoms measure like HRF's.
_ARCADES = "vessels.upper_arcade_mm", "vessels.lower_arcade_mm"
_OWN_ARCADE = 0.8
_GIRTH = ((0.25, 0.9, 1.8), (0.74, 0.88, 1.0))  # by mm from the disc's centre; vessels narrow into the nerve
_STEM_SHARE = 0.82  # a stem dives into the nerve, and shows this much of its calibre
_SLOPE = 0.95  # of the control points' offsets, per square root of (arc over chord - 1)
_ROOM_SHARE = 0.88  # of vessels.gap_mm; a vessel that filled a smaller gap is left out
_MOST_TWIGS_PER_MM = 4.0


@dataclass(frozen=True)
class Vasculature:
    """Both trees in mm, each segment after its parent (-1 for a stem or a cilioretinal artery).

    ``main_veins`` holds the segments of the superior and of the inferior venous arcade.
    """

    graph: VesselGraph
    parents: np.ndarray
    main_veins: tuple[np.ndarray, np.ndarray]

    def from_root(self) -> np.ndarray:
        """(P,) the length of vessel between each point and its tree's root."""
        along, starts = np.cumsum(self.graph.steps()), self.graph.offsets[:-1]
        lengths = (along[self.graph.offsets[1:] - 1] - along[starts]).tolist()
        before = [0.0] * len(lengths)
        for segment, parent in enumerate(self.parents.tolist()):
            before[segment] = 0 if parent < 0 else before[parent] + lengths[parent]
        return along + np.repeat(before - along[starts], np.diff(self.graph.offsets))

    def lineages(self) -> np.ndarray:
        """(S,) the first segment of each one's vessel. A vessel goes on in its wider daughter."""
        widths = self.graph.widths[self.graph.offsets[:-1]]
        widest = np.zeros(len(widths) + 1, np.float32)
        np.maximum.at(widest, self.parents, widths)
        lineages = list(range(len(widths)))
        for segment in np.flatnonzero((widths == widest[self.parents]) & (self.parents >= 0)).tolist():
            lineages[segment] = lineages[self.parents[segment]]
        return np.array(lineages)


def grow_vasculature(
    drawn: Drawn, disc: Disc, streams: Streams, tissue: Numbers, fitted: Mapping[str, float]
) -> Vasculature:
    """Grow the seed's trees in the standard eye, bend them to this eye, and give them their calibres."""
    trees = tissue.trees
    own = np.array([fitted[key] for key in _ARCADES]).clip(0.4, 1.6)
    own = ARCADE_MM * (own / ARCADE_MM) ** _OWN_ARCADE
    layout = grow(draw_guides(own, trees, streams.generator("trunks")), trees, streams.generator("branches"))
    nodes, rng = layout.nodes, streams.generator("vessel shapes")
    loads, angles, offsets, swellings = rng.standard_normal((4, len(nodes))).clip(-2.5, 2.5)
    flows = flows_from_root(nodes, flow_shares(layout, trees.taper, loads))
    girths = np.cbrt(flows)

    arcades = np.array([drawn[key] for key in _ARCADES])
    places = proportioned(nodes["place"], drawn["eye.disc_fovea_mm"], disc.radius_mm, own, arcades)
    places = kinked(nodes, places, girths)
    places = forked(nodes, places, girths, trees.angle_gain * drawn["vessels.branching_scale"] ** 0.5, angles)
    slope = _SLOPE * np.sqrt(drawn["fitted.excess_length"]) * drawn["vessels.tortuosity_scale"]
    places = winding(nodes, places, girths, slope, drawn["vessels.control_spacing_mm"], offsets)

    exponents = np.array([drawn[f"vessels.{name}_exponent"] for name in KIND_NAMES.values()])
    calibres = flows ** (1 / exponents)[nodes["kind"]]
    calibres[flows > 0.9] *= _STEM_SHARE
    kept = _kept(
        nodes, _ROOM_SHARE * drawn["vessels.gap_mm"], drawn["vessels.twigs_per_mm"], rng.random(len(nodes))
    )
    pieces = np.where(np.abs(nodes["place"]) < 1.3, 4, np.where(girths > 0.25, 2, 3))
    relief = 1 + drawn["vessels.calibre_variation"] * 0.7 * (swellings + swellings[nodes["parent"]])
    relief *= np.interp(np.abs(nodes["place"]), *_GIRTH)
    vessels = _segmented(layout, kept, places, calibres, relief, pieces)
    return replace(vessels, graph=_calibrated(vessels.graph, drawn, disc.radius_mm))


@njit(cache=True, nogil=True)
def _kept(nodes: np.ndarray, least_room_mm: float, twigs_per_mm: float, chances: np.ndarray) -> np.ndarray:
    """Which nodes an eye shows. A sparser eye has the same vessels, less the last to have grown."""
    kept = np.ones(len(nodes), np.bool_)
    for number in range(len(nodes)):
        node = nodes[number]
        if node.parent < 0:
            continue
        if not node.twig:
            kept[number] = node.room >= least_room_mm
        elif not nodes[node.parent].twig:
            kept[number] = chances[number] * _MOST_TWIGS_PER_MM < twigs_per_mm
        kept[number] &= kept[node.parent]
    return kept


def _segmented(
    layout: Layout,
    kept: np.ndarray,
    places: np.ndarray,
    calibres: np.ndarray,
    relief: np.ndarray,
    pieces: np.ndarray,
) -> Vasculature:
    """The arteries' segments, then the veins'. Segment s ends at node s, and the roots' nodes come last."""
    nodes = layout.nodes
    order = np.argsort(nodes["kind"], kind="stable")
    numbers = np.full(len(order) + 1, -1)
    numbers[order] = np.arange(len(order))
    points, widths, offsets, parents, firsts = splined(
        numbers[nodes["parent"][order]],
        kept[order],
        places[order],
        calibres[order],
        relief[order],
        pieces[order],
    )
    firsts, count = order[firsts], len(parents)
    starts = np.where(parents < 0, count - 1 + np.cumsum(parents < 0), parents)
    graph = VesselGraph(
        points.view(np.float32).reshape(-1, 2),
        widths,
        offsets,
        np.column_stack([starts, np.arange(count)]).astype(np.int32),
        (nodes["kind"][firsts] + ARTERY).astype(np.uint8),
    )
    upper, lower = (
        np.flatnonzero((firsts >= layout.firsts[guide]) & (firsts <= layout.lasts[guide]))
        for guide in VEIN_ARCADES
    )
    return Vasculature(graph, parents, (upper, lower))


def _calibrated(graph: VesselGraph, drawn: Drawn, disc_radius_mm: float) -> VesselGraph:
    """Widths in mm that give the drawn CRAE and CRVE, and level off toward the least calibre."""
    least_mm = np.float32(drawn["vessels.least_calibre_um"] / 1000)
    inner = graph.select(np.hypot(*graph.points[graph.offsets[:-1]].T) < ZONE_B_RADII[1] * disc_radius_mm)
    widths = []
    for kind, name in KIND_NAMES.items():
        stem_mm = wanted_mm = drawn[f"fitted.{name}_equivalent_mm"]
        for _ in range(3):
            trial = replace(inner, widths=np.hypot(np.float32(stem_mm) * inner.widths, least_mm))
            stem_mm *= wanted_mm / central_equivalent(trial, kind, np.zeros(2), disc_radius_mm)
        first, end = graph.offsets[np.searchsorted(graph.kinds, [kind, kind + 1])]
        squared = (np.float32(stem_mm) * graph.widths[first:end]) ** 2 + least_mm**2
        widths.append(np.sqrt(squared) * np.float32(drawn[f"vessels.{name}_scale"]))
    return replace(graph, widths=np.concatenate(widths))
