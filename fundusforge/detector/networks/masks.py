"""Running the networks that draw masks, each on the view that suits it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from fundusforge.datasets.types import Prediction
from fundusforge.detector.canvas import Canvas, standard_view
from fundusforge.detector.networks.kinds import tree_kinds
from fundusforge.detector.networks.peaks import Ellipse, disc_outline, disc_region
from fundusforge.detector.networks.runtime import Layout, Maps, field_view, mask_maps
from fundusforge.detector.networks.specification import (
    COARSEST_STRIDE,
    CUP,
    DISC,
    DISC_RADIUS_PX,
    DISCS,
    FIRST_LESION,
    LESION_KINDS,
    LESIONS,
    VESSEL,
    VESSELS,
)
from fundusforge.geometry.morphometry import vertical_ratio

MOST_DISC_RADIUS_PX = 100  # a narrow field or a crop is shown smaller, so that its vessels have usual widths
LEAST_DISC_RADIUS = 0.02  # of the field's diameter
OUTLINE_SIGMA_PX = 2.0
SECOND_SCALE = 0.7  # of the vessel network's second look, against its first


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
        diameter_px = VESSELS.field_for(fov.diameter_px)
        if self.disc_in_view > 0:
            radius_px = self.outline.radius / self.layout.view.zoom
            diameter_px = min(diameter_px, MOST_DISC_RADIUS_PX * fov.diameter_px / radius_px)
        return field_view(self.image, fov, diameter_px)

    @cached_property
    def vessels(self) -> Maps:
        """The mean of two looks. The second is smaller and mirrored, and so errs in other places."""
        view, shape = self.view, np.array(self.view.mask.shape[::-1])
        size = [COARSEST_STRIDE * max(round(SECOND_SCALE * side / COARSEST_STRIDE), 2) for side in shape]
        image = cv2.resize(cv2.flip(view.image, 0), size, interpolation=cv2.INTER_AREA)
        mask = cv2.resize(cv2.flip(view.mask.view(np.uint8), 0), size, interpolation=cv2.INTER_NEAREST_EXACT)
        second = mask_maps(VESSELS, replace(view, image=image, mask=mask.view(bool)), self.networks)
        maps = mask_maps(VESSELS, view, self.networks)
        for plane, other in zip(maps.logits, second.logits, strict=True):
            enlarged = cv2.resize(cv2.flip(other, 0), shape.tolist(), interpolation=cv2.INTER_CUBIC)
            cv2.addWeighted(plane, 0.5, enlarged, 0.5, 0, plane)
        return maps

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
        """A close view, and the probabilities in it of the disc and of the cup.

        The layout network says where to look. A first look corrects the place and the size for a second,
        which is averaged with its mirror image.
        """
        layout = self.layout.view
        centre, radius_px = layout.to_picture(self.outline.centre), self.outline.radius / layout.zoom
        view, disc, cup = self._close_look(centre, radius_px)
        if self.disc_in_view == 0:
            return view, 0 * disc, 0 * cup
        if self.disc_in_view == 1 and (area := cv2.moments((disc > 0.5).view(np.uint8), True))["m00"]:
            centre = view.to_picture(np.array([area["m10"], area["m01"]]) / area["m00"])
            view, disc, cup = self._close_look(
                centre, np.sqrt(area["m00"] / np.pi) / view.zoom, both_ways=True
            )
        return view, disc, cup

    def _close_look(
        self, centre: np.ndarray, radius_px: float, both_ways: bool = False
    ) -> tuple[Canvas, np.ndarray, np.ndarray]:
        fov = self.layout.view.fov
        diameter_px = fov.diameter_px * DISC_RADIUS_PX / max(radius_px, LEAST_DISC_RADIUS * fov.diameter_px)
        view = standard_view(self.image, fov, diameter_px, (DISCS.crop_px, DISCS.crop_px), centre)
        maps = mask_maps(DISCS, view, self.networks)
        if both_ways:
            mirrored = replace(view, image=view.image[:, ::-1].copy(), mask=view.mask[:, ::-1].copy())
            maps = Maps(view, (maps.logits + mask_maps(DISCS, mirrored, self.networks).logits[..., ::-1]) / 2)
        disc = _one_piece(maps.probability(DISC))
        return view, disc, _one_piece(np.minimum(maps.probability(CUP), disc))

    @cached_property
    def lesions(self) -> dict[str, np.ndarray]:
        """(h, w) float32 probability of each kind of lesion, in `view`. The disc has none."""
        maps = mask_maps(LESIONS, self.view, self.networks)
        retina, (centre, radius_px) = self.view.mask.astype(np.uint8), self.disc_in(self.view)
        if self.disc_in_view > 0:
            cv2.circle(retina, np.rint(centre).astype(int).tolist(), round(radius_px), 0, cv2.FILLED)
        return {kind: maps.probability(at) * retina for at, kind in enumerate(LESION_KINDS, FIRST_LESION)}

    def vessel_probability(self) -> np.ndarray:
        """(H, W) uint8 in the photograph's pixels; 128 or more is vessel.

        A true mask keeps every centreline, so in a small photograph it holds pixels that are less than half
        covered. Raising the log odds by the enlargement best matches the masks of `drive` phantoms.
        """
        gain = float(np.clip(self.view.zoom - 1, 0, 1))
        return self.view.restore(0.5 + 0.5 * np.tanh((self.vessels.logits[0] + gain) / 2))

    def vertical_cdr(self) -> float:
        """The vertical cup/disc ratio, to a fraction of a pixel."""
        _, disc, cup = self.disc_and_cup
        return vertical_ratio(*(cv2.resize(part, None, fx=1, fy=4) > 0.5 for part in (cup, disc)))

    def prediction(self, lesions: bool = False) -> Prediction:
        """Every mask, with those of lesions if asked for, in the photograph's own pixels."""
        vessels, (view, *parts) = self.vessel_probability(), self.disc_and_cup
        disc, cup = (view.restore(part) > 127 for part in parts)
        artery_vein = self.view.restore_labels(self.kinds) * (vessels > 127)
        spots = {kind: self.view.restore(part) for kind, part in self.lesions.items()} if lesions else {}
        return Prediction(vessels=vessels, artery_vein=artery_vein, disc=disc, cup=cup, lesions=spots)


def _one_piece(probability: np.ndarray) -> np.ndarray:
    """The map with only its largest piece, smoothed and without holes: vessels hide parts of disc and cup."""
    smooth = cv2.GaussianBlur(probability, (0, 0), OUTLINE_SIGMA_PX)
    outlines = cv2.findContours((smooth > 0.5).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    piece = cv2.fillPoly(np.zeros_like(smooth), sorted(outlines, key=cv2.contourArea)[-1:], 1)
    return np.clip(smooth, cv2.erode(piece, None), cv2.dilate(piece, None))
