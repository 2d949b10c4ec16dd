"""Running the networks that draw masks, each on the view that suits it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from fundusforge.datasets.types import Prediction
from fundusforge.detector.canvas import Canvas
from fundusforge.detector.networks.kinds import tree_kinds
from fundusforge.detector.networks.peaks import Ellipse, disc_outline, disc_region
from fundusforge.detector.networks.runtime import Layout, Maps, field_view, mask_maps
from fundusforge.detector.networks.specification import CUP, DISC, VESSEL, VESSELS
from fundusforge.geometry.morphometry import vertical_ratio

ENLARGEMENT, LEAST_FIELD_PX = 1.4, 760  # of a small photograph, so that its finest vessels have room
MOST_DISC_RADIUS_PX = 100  # a narrow field or a crop is shown smaller, so that its vessels have usual widths


@dataclass(frozen=True)
class Segmentation:
    """What the networks find in one eye. Each network runs when its result is first asked for."""

    image: np.ndarray
    layout: Layout
    networks: str | Path | None = None

    @cached_property
    def outline(self) -> Ellipse:
        """The disc, in the layout's view."""
        return disc_outline(self.layout)

    def disc_in(self, view: Canvas) -> tuple[np.ndarray, float]:
        """The disc's centre and radius in another view."""
        centre = view.from_picture(self.layout.view.to_picture(self.outline.centre))
        return centre, self.outline.radius * view.zoom / self.layout.view.zoom

    @cached_property
    def disc_in_view(self) -> float:
        """The share of the disc's outline that the picture shows; 0 if no disc is found."""
        turns = np.exp(1j * np.linspace(0, 2 * np.pi, 100, endpoint=False)) * self.outline.radius
        x, y = self.layout.view.to_picture(self.outline.centre + np.column_stack([turns.real, turns.imag])).T
        return float(self.layout.view.fov.contains(x, y).mean()) * bool(disc_region(self.layout).any())

    @cached_property
    def view(self) -> Canvas:
        """The whole field, as fine as its vessels need."""
        fov = self.layout.view.fov
        diameter_px = float(np.clip(ENLARGEMENT * fov.diameter_px, LEAST_FIELD_PX, VESSELS.field_px))
        if self.disc_in_view > 0:
            radius_px = self.outline.radius / self.layout.view.zoom
            diameter_px = min(diameter_px, MOST_DISC_RADIUS_PX * fov.diameter_px / radius_px)
        return field_view(self.image, fov, diameter_px)

    @cached_property
    def vessels(self) -> Maps:
        return mask_maps(VESSELS, self.view, self.networks)

    @cached_property
    def coverage(self) -> np.ndarray:
        """(h, w) float32 probability of vessel, in `view`."""
        return self.vessels.probability(VESSEL)

    @cached_property
    def kinds(self) -> np.ndarray:
        """(h, w) uint8 in `view`: ARTERY, VEIN or CROSSING for every pixel, supposing that it is vessel."""
        return tree_kinds(self.vessels, *self.disc_in(self.view))

    @cached_property
    def disc_and_cup(self) -> tuple[Canvas, np.ndarray, np.ndarray]:
        """A view, and the probabilities in it of the disc and of the cup."""
        near = cv2.dilate(disc_region(self.layout).view(np.uint8), None, iterations=2)
        disc, cup = (self.layout.probability(plane) * near for plane in (DISC, CUP))
        return self.layout.view, disc, np.minimum(cup, disc)

    def vertical_cdr(self) -> float:
        """The vertical cup/disc ratio, to a fraction of a pixel."""
        _, disc, cup = self.disc_and_cup
        return vertical_ratio(*(cv2.resize(part, None, fx=1, fy=4) > 0.5 for part in (cup, disc)))

    def prediction(self) -> Prediction:
        """The vessels' probability and kinds, the disc and the cup, in the photograph's own pixels."""
        vessels, (view, *parts) = self.view.restore(self.coverage), self.disc_and_cup
        disc, cup = (view.restore(part) > 127 for part in parts)
        artery_vein = self.view.restore_labels(self.kinds) * (vessels > 127)
        return Prediction(vessels=vessels, artery_vein=artery_vein, disc=disc, cup=cup)
