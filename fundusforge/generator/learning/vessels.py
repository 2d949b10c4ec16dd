"""One eye's vessels: how its mask draws them, how its picture shows them, and their traits."""

from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from fundusforge.errors import InputError
from fundusforge.generator.fields.textures import Texture
from fundusforge.generator.learning.camera.observers import Drawing, drawing_of
from fundusforge.generator.learning.registration import Registered
from fundusforge.generator.learning.retina.cleaning import robust_sd
from fundusforge.generator.learning.sections import Sections, cut_sections, strip_tiles
from fundusforge.generator.learning.trees import arcade_openness
from fundusforge.generator.profile import COLOUR_FLOOR, strip_colour
from fundusforge.geometry import morphometry
from fundusforge.geometry.graph import VesselGraph
from fundusforge.geometry.landmarks import inside
from fundusforge.geometry.morphometry import KIND_NAMES
from fundusforge.geometry.tracing import trace_vessels

_LEAST_SECTIONS = 20  # of each kind
# A mask's vessels, widest first, are classed at these shares of their length.
CLASS_SHARES = (0, 0.15, 0.35, 0.6, 1)


class VesselLook(NamedTuple):
    """What a picture shows of its vessels.

    The first three are the fields of `Shape` for each class of width. The rest are for the arteries and for
    the veins of the two widest classes; ``colours`` is what they take from each channel, against green.
    """

    depths: np.ndarray
    widths_mm: np.ndarray
    edges_mm: np.ndarray
    kind_depths: np.ndarray
    hollows: np.ndarray
    colours: np.ndarray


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
        centre = (self.flanks - self.taken)[:, :2].mean(axis=0, keepdims=True) + COLOUR_FLOOR
        origin = np.append([0, 0], strip_colour(centre))
        return Texture.of_tiles(centre, self.tiles, np.tile(origin, (len(self.tiles), 1)))


@dataclass(frozen=True)
class EyeVessels:
    """``graph`` is in the scene's mm. ``traits`` are some of POSITIVE_TRAITS, NaN if not measurable."""

    graph: VesselGraph
    look: VesselLook
    drawing: Drawing
    traits: dict[str, float]
    kinds: tuple[KindSections, ...]


def measure_vessels(eye: Registered) -> EyeVessels:
    """Trace the mask, and measure the picture across it."""
    truth = eye.sample.truth
    assert truth.vessels is not None
    graph = trace_vessels(truth.vessels, truth.artery_vein)
    sections = cut_sections(eye, graph) if len(graph.points) > 20 * _LEAST_SECTIONS else None
    if sections is None or len(sections.segments) < 8 * _LEAST_SECTIONS:
        raise InputError("too few vessels can be seen")
    points = graph.points @ eye.to_scene[:2, :2].T + eye.to_scene[:2, 2]
    in_scene = replace(graph, points=points, widths=graph.widths * eye.mm_per_px)
    seen, area_mm2 = inside(graph.points, eye.fov), np.count_nonzero(eye.fov) * eye.mm_per_px**2
    drawing = drawing_of(in_scene.widths[seen], in_scene.steps()[seen] / area_mm2)
    of_kinds = [graph.kinds[sections.segments] == kind for kind in KIND_NAMES]
    of_kinds = [own if own.sum() >= _LEAST_SECTIONS else own | True for own in of_kinds]
    order = np.argsort(-sections.widths_mm, kind="stable")
    classes = np.split(order, [int(share * len(order)) for share in CLASS_SHARES[1:-1]])
    wide = np.concatenate(classes[:2])
    surplus = (sections.widths_mm - sections.half_widths_mm)[wide]
    errors = robust_sd(sections.misses_mm[wide]), robust_sd(surplus - np.median(surplus))
    traits = {
        "excess_length": max(morphometry.tortuosity(graph, eye.fov)[0] - 1, 1e-3),
        "vessels.upper_arcade_mm": arcade_openness(in_scene, -1),
        "vessels.lower_arcade_mm": arcade_openness(in_scene, 1),
    }
    for kind, name in KIND_NAMES.items():
        traits[f"{name}_equivalent_mm"] = morphometry.central_equivalent(
            in_scene, kind, np.zeros(2), eye.disc_radius_mm
        )
    kinds = (
        KindSections(
            sections.widths_mm[own], sections.flanks[own], sections.taken[own], strip_tiles(sections, own)
        )
        for own in of_kinds
    )
    drawing = drawing._replace(wander_mm=errors[0], unevenness_mm=errors[1])
    return EyeVessels(in_scene, _look(sections, classes, wide, of_kinds), drawing, traits, tuple(kinds))


def _look(
    sections: Sections, classes: list[np.ndarray], wide: np.ndarray, of_kinds: list[np.ndarray]
) -> VesselLook:
    wide_kinds = [wide[own[wide]] if own[wide].any() else wide for own in of_kinds]
    (depths, widths_mm, edges_mm, _), (kind_depths, *_, hollows) = (
        np.array([sections.mean_shape(rows) for rows in groups]).T for groups in (classes, wide_kinds)
    )
    colours = np.array(
        [np.median(sections.taken[rows] / sections.flanks[rows].clip(1), 0) for rows in wide_kinds]
    )
    return VesselLook(depths, widths_mm, edges_mm, kind_depths, hollows, colours / colours[:, 1:2].clip(1e-4))


def measure_fringe(eye: Registered) -> float:
    """How far outward, in mm at the rim, blue's picture of the vessels lies from green's."""
    green, blue = (
        cv2.GaussianBlur(plane, (0, 0), 0.035 / eye.mm_per_px)
        for plane in (eye.light[..., 1], eye.light[..., 2])
    )
    used, places = eye.fov & ~eye.clear, eye.from_field_centre()
    across, down = cv2.Sobel(green, -1, 1, 0, scale=1 / 8), cv2.Sobel(green, -1, 0, 1, scale=1 / 8)
    # The Laplacian leaves out what is too smooth to place.
    *design, wanted = (
        cv2.Laplacian(plane, -1, ksize=5)[used]
        for plane in (green, -across * places.real - down * places.imag, blue)
    )
    (share, shifted), *_ = np.linalg.lstsq(np.column_stack(design), wanted)
    return float(shifted / share * eye.mm_per_px) if share > 0.05 else 0.0
