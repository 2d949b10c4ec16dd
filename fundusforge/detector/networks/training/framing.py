"""Augmentation that moves the picture and its labels together."""

import math

import torch
from torch.nn import functional

from fundusforge.detector.networks.specification import DISCS, FIELD, Specification
from fundusforge.detector.networks.training.draws import Draws

WINDOW_CROPS = 1.5  # a crop is turned and scaled out of a window so many times its side
MOST_BEND = 0.14  # SD of a displacement, over the distance in which it changes
STRETCH = 0.25  # the most, as a logarithm: a squashed picture that shows no rim cannot be made round again


def window_px(specification: Specification) -> int:
    """The side of the part of an example that one crop is made from."""
    return min(specification.canvas_px, round(WINDOW_CROPS * specification.crop_px))


def reframe_whole(
    planes: torch.Tensor, points: torch.Tensor, specification: Specification, draws: Draws
) -> tuple[torch.Tensor, torch.Tensor]:
    """Another view of each whole eye: mirrored, tilted, stretched, zoomed in, and cut as editors cut it."""
    radius = specification.field_px / specification.canvas_px
    shrink = 1 / (draws.uniform(1, 1.08) + draws.chance(0.2) * draws.uniform(0, 0.5))
    turn = draws.normal() * math.radians(4) + draws.chance(0.15) * draws.uniform(-1, 1) * math.radians(55)
    matrix = _turned(draws, turn, shrink)
    shift = (draws.uniform(-0.7, 0.7, 2) * (1 - shrink) * radius).view(-1, 1, 2)
    grid = _unit_grid(draws)
    planes = _resample(planes, grid.flatten(0, 1) @ matrix.mT + shift, draws)
    half = specification.canvas_px / 2
    points = (((points + 0.5) / half - 1 - shift) @ matrix.mT.inverse() + 1) * half - 0.5

    x, y = (grid / radius).abs().unbind(-1)
    height = 1 - draws.chance(0.45) * draws.uniform(0.1, 0.35)
    width = torch.where(draws.chance(0.12) * (1 - height) > 0, (1 - height**2).sqrt(), 1)
    planes[:, FIELD:] *= (x**2 + y**2 < 1) & (x < width) & (y < height)
    return planes, points


def reframe_crop(planes: torch.Tensor, specification: Specification, draws: Draws) -> torch.Tensor:
    """A crop of each window at any angle and a varied scale, bent so that vessels wind in new ways.

    A disc stays nearly upright and central, as it is shown to its network.
    """
    shrink = draws.side / planes.shape[-1] * draws.log_uniform(0.75, 1.35)
    upright = specification.name == DISCS.name
    matrix = _turned(draws, draws.uniform(-1, 1) * math.radians(25 if upright else 180), shrink)
    grain_px = math.exp(draws.rng.uniform(math.log(24), math.log(96)))
    swing_px = (3.5 if upright else MOST_BEND * grain_px) * draws.chance(0.5) * draws.uniform(0, 1)
    bend = draws.field(grain_px, grain_px, 2) * swing_px * 2 / planes.shape[-1]
    shift = bend + draws.uniform(-0.25, 0.25, 2) * (draws.uniform(0, 0.8) if upright else 1)
    return _resample(planes, _unit_grid(draws).flatten(0, 1) @ matrix.mT + shift.flatten(2).mT, draws)


def _turned(draws: Draws, turn: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    """(B, 2, 2) scaled rotations, half of them mirrored left to right, and a few stretched."""
    cosine, sine, mirror = scale * turn.cos(), scale * turn.sin(), 1 - 2 * draws.chance(0.5)
    stretch = (draws.chance(0.15) * draws.uniform(-STRETCH, STRETCH) / 2).exp()
    across, down = mirror * stretch, 1 / stretch
    return torch.cat([across * cosine, -down * sine, across * sine, down * cosine], 1).view(-1, 2, 2)


def _unit_grid(draws: Draws) -> torch.Tensor:
    """(side, side, 2) pixel centres, with the crop's edges at -1 and 1."""
    steps = (torch.arange(draws.side, device=draws.device) + 0.5) * 2 / draws.side - 1
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)


def _resample(planes: torch.Tensor, positions: torch.Tensor, draws: Draws) -> torch.Tensor:
    grid = positions.view(-1, draws.side, draws.side, 2)
    colours = functional.grid_sample(planes[:, :FIELD], grid, "bicubic", align_corners=False)
    labels = functional.grid_sample(planes[:, FIELD:], grid, align_corners=False)
    labels[:, 0] = labels[:, 0] > 0.5
    return torch.cat([colours.clamp(0, 1), labels], 1)
