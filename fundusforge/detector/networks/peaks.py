"""Reading positions from the layout network's maps."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundusforge.detector.networks import specification
from fundusforge.detector.networks.runtime import Layout
from fundusforge.detector.networks.specification import HEAT_STRIDE
from fundusforge.geometry.landmarks import DISC, DISC_EDGE, inside

MODE_SIGMA_PX = 6.0  # a mode is the place with the most probability under a Gaussian this wide
MODE_REACH_PX = 16.0  # its position is the mean of the probability within this distance
VOTE_SLACK = 3.0  # a vote's prior is this many times as wide as its own stated spread
LEAST_OUTLINE_POINTS = 40  # of a disc's outline must be in view; half of the smallest disc has 60


def mode(layout: Layout, row: int, expected: np.ndarray | None = None, spread_px: float = 1.0) -> np.ndarray:
    """(x, y) of a landmark's likeliest place, under a heavy-tailed prior round ``expected`` if given."""
    probability = np.exp(layout.heat[row])
    centres = _cell_centres(layout)
    support = cv2.GaussianBlur(
        probability, (0, 0), MODE_SIGMA_PX / HEAT_STRIDE, borderType=cv2.BORDER_CONSTANT
    )
    if expected is not None:
        support = support / (1 + (np.abs(centres - complex(*expected)) / spread_px) ** 2) ** 1.5
    near = np.abs(centres - centres.flat[np.argmax(support)]) <= MODE_REACH_PX
    place = np.average(centres[near], weights=probability[near] + 1e-30)
    return np.array([place.real, place.imag])


def probability_near(layout: Layout, row: int, point: np.ndarray, radius_px: float) -> float:
    """A heat map's probability that its landmark lies within a distance of a point."""
    return float(np.exp(layout.heat[row][np.abs(_cell_centres(layout) - complex(*point)) <= radius_px]).sum())


def joint_probability(layout: Layout, points: np.ndarray, radius_px: float) -> float:
    """The heat maps' probability that the disc and the fovea lie near the first two ``points``.

    For a point out of view, anywhere out of view counts as near.
    """
    near = np.abs(_cell_centres(layout) - (points[:2] @ np.array([1, 1j]))[:, None, None]) <= radius_px
    cells = layout.view.mask[HEAT_STRIDE // 2 :: HEAT_STRIDE, HEAT_STRIDE // 2 :: HEAT_STRIDE]
    near[~inside(points[:2], layout.view.mask)] |= ~cells
    return min(1.0, float((np.exp(layout.heat[:2]) * near).sum(axis=(1, 2)).prod()))


def _cell_centres(layout: Layout) -> np.ndarray:
    """The centre of each cell of a heat map, as x + iy."""
    steps = (np.arange(layout.heat.shape[1], dtype=np.float32) + 0.5) * HEAT_STRIDE - 0.5
    return steps + 1j * steps[:, None]


def anchor(layout: Layout, row: int) -> np.ndarray:
    """The disc or the fovea: by its heat map where the picture shows it, else by the votes."""
    vote = layout.votes[row]
    peak = mode(layout, row, vote, VOTE_SLACK * layout.vote_spreads[row])
    return peak if inside(np.array([peak, vote]), layout.view.mask).any() else vote


@dataclass(frozen=True)
class Ellipse:
    """An outline: its (2,) centre, its (2,) half axes, and the direction of the first in radians."""

    centre: np.ndarray
    half_axes: np.ndarray
    angle: float = 0.0

    @property
    def radius(self) -> float:
        """Of the circle with the same area."""
        return float(np.sqrt(self.half_axes.prod()))

    def edge_toward(self, point: np.ndarray) -> np.ndarray:
        """Where the ray from the centre through ``point`` meets the outline."""
        way = complex(*(point - self.centre)) * np.exp(-1j * self.angle)
        reach = np.hypot(way.real / self.half_axes[0], way.imag / self.half_axes[1])
        return self.centre + (point - self.centre) / max(reach, 1e-9)


def disc_region(layout: Layout) -> np.ndarray:
    """(h, w) bool: the part of the disc map that holds the disc's centre; empty if none does."""
    centre = anchor(layout, DISC)
    regions = cv2.connectedComponents(layout.mask(specification.DISC).view(np.uint8))[1]
    if not inside(centre[None], regions > 0)[0]:
        return np.zeros(regions.shape, bool)
    return regions == regions[round(centre[1]), round(centre[0])]


def disc_outline(layout: Layout) -> Ellipse:
    """The ellipse through the edge of the disc map; failing that, a circle by the heat maps."""
    centre = anchor(layout, DISC)
    edge = np.array([mode(layout, row, centre, 50.0) for row in range(DISC_EDGE.start, DISC_EDGE.stop)])
    circle = Ellipse(centre, np.full(2, np.median(np.hypot(*(edge - centre).T))))
    contours = cv2.findContours(disc_region(layout).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[
        0
    ]
    outline = np.concatenate([np.empty((0, 1, 2), np.int32), *contours])[:, 0]
    outline = outline[
        inside(outline, cv2.erode(layout.view.mask.view(np.uint8), None, iterations=2).view(bool))
    ]
    if len(outline) < LEAST_OUTLINE_POINTS:
        return circle
    middle, axes, angle_deg = cv2.fitEllipse(outline)
    # A contour runs through the outermost pixels' centres, half a pixel inside the edge.
    ellipse = Ellipse(np.array(middle), np.array(axes) / 2 + 0.5, np.radians(angle_deg))
    agrees = np.hypot(*(ellipse.centre - centre)) < circle.radius / 4
    return ellipse if agrees and np.allclose(ellipse.half_axes, circle.radius, rtol=0.3) else circle
