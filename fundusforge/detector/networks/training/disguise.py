"""Augmentation that changes how an eye looks and leaves its labels alone.

The ranges are ours, and deliberately wider than real eyes and cameras. Lengths are in pixels of a 540 px
field and scale with the network's own. Marks are added to the logarithm of the picture, so that they tint
what lies under them.
"""

import torch
from torch.nn import functional

from fundusforge.detector.networks.specification import (
    ARTERY,
    BLUE,
    DISC,
    DISCS,
    FIELD,
    GREEN,
    LESIONS,
    RED,
    VEIN,
    VESSEL,
    Specification,
)
from fundusforge.detector.networks.training.draws import Draws, blur
from fundusforge.geometry.landmarks import FOVEA, PAPER_FIELD_PX

BLACK = 0.01  # added before the logarithm
_BRIGHTNESS = (0.3, 0.59, 0.11)


def disguise(
    planes: torch.Tensor, points: torch.Tensor, specification: Specification, draws: Draws
) -> torch.Tensor:
    """(B, 3, H, W) the pictures of ``planes``, as other eyes through other cameras."""
    unit = specification.field_px / PAPER_FIELD_PX
    marks = _vessel_marks(planes, draws, unit) + _streaks(planes, draws, unit)
    # Spots would teach the lesion network to pass over what looks like a lesion.
    marks += _artefacts(draws, unit) if specification.name == LESIONS.name else _spots(draws, unit)
    if specification.locates or specification.name == DISCS.name:
        marks += _disc_marks(planes, draws)
    if specification.locates:
        marks += _macula_marks(points, draws)
    colours = (planes[:, :FIELD] + BLACK) * marks.exp()
    mask = planes[:, FIELD:VESSEL]
    return _recorded(_lit(colours, mask, draws, unit), mask, draws, unit)


def _patches(draws: Draws, finest_px: float, coarsest_px: float, rarity: float = 0.0) -> torch.Tensor:
    """Soft patches from 0 to 1, where a smooth noise exceeds ``rarity`` standard deviations."""
    return torch.sigmoid(3 * (draws.field(finest_px, coarsest_px) - rarity))


def _vessel_marks(planes: torch.Tensor, draws: Draws, unit: float) -> torch.Tensor:
    """A reflex along wide vessels, stronger on arteries, and a sheen beside them."""
    vessel, kinds = planes[:, VESSEL:ARTERY], planes[:, ARTERY : VEIN + 1]
    cores = (2 * blur(kinds, unit * draws.uniform(0.8, 1.5), round(3 * unit)) - 1).clamp(min=0) ** 3
    reflex = (
        (cores[:, :1] + cores[:, 1:] * draws.uniform(0, 0.6)) * draws.chance(0.35) * draws.uniform(0, 0.25)
    )
    flanks = (blur(vessel, unit * draws.uniform(1.5, 4), round(8 * unit)) - 0.15).clamp(min=0) * (1 - vessel)
    sheen = flanks * _patches(draws, 2 * unit, 10 * unit) * draws.chance(0.15) * draws.uniform(0, 1.3)
    return (reflex + sheen) * _patches(draws, 20 * unit, 80 * unit, -0.5) * draws.colour(0.4, 1, 1.3)


def _streaks(planes: torch.Tensor, draws: Draws, unit: float) -> torch.Tensor:
    """Winding bands behind the vessels, bright or red like the choroid's, and mottling."""
    bands = sum(
        torch.exp(-((draws.field(10 * unit, 45 * unit) / draws.uniform(0.1, 0.4)) ** 2)) for _ in range(2)
    )
    bands = bands * _patches(draws, 40 * unit, 200 * unit) * draws.chance(0.3) * draws.uniform(0, 0.2)
    mottle = draws.field(1.5 * unit, 12 * unit) * draws.chance(0.4) * draws.uniform(0, 0.035)
    tint = torch.where(draws.chance(0.6) > 0, draws.colour(1, 0.7, 0.5), draws.colour(0.05, -0.8, -0.4))
    return (bands * tint + mottle * draws.colour(1, 0.9, 0.6)) * (1 - 0.7 * planes[:, VESSEL:ARTERY])


def _spots(draws: Draws, unit: float) -> torch.Tensor:
    """Ragged spots of three sizes, in the colours of exudate, of blood and of pigment."""
    ragged = draws.field(1.5 * unit, 4 * unit)
    marks = torch.zeros((), device=draws.device)
    for size_px, rarity in ((2.5, 2.3), (8, 2.3), (45, 1.8)):
        relief = draws.field(size_px * unit, 2.5 * size_px * unit) + ragged * draws.uniform(0, 0.35)
        relief = relief + 0.5 * draws.field(50 * unit, 150 * unit)
        edge, level = draws.log_uniform(3, 15), rarity + draws.uniform(-0.4, 1)
        bright = draws.colour(0.5, 0.9, 0.6) * draws.chance(0.25) * draws.uniform(0.1, 0.7)
        dark = torch.where(draws.chance(0.7) > 0, draws.colour(0.35, 1, 0.6), draws.colour(1, 0.8, 0.4))
        dark = dark * draws.chance(0.25) * draws.uniform(0.1, 0.6)
        marks = (
            marks
            + bright * torch.sigmoid(edge * (relief - level))
            - dark * torch.sigmoid(edge * (-relief - level))
        )
    return marks


def _artefacts(draws: Draws, unit: float) -> torch.Tensor:
    """Marks that are no lesion: the lens's pale ghosts, streaks of glare, grey smudges and faint blotches."""

    def oval(radius_px: tuple[float, float], length: tuple[float, float], edge: float) -> torch.Tensor:
        steps = torch.arange(draws.side, device=draws.device)
        x, y = steps - draws.uniform(0, draws.side), steps[:, None] - draws.uniform(0, draws.side)
        turn, radius = draws.uniform(0, torch.pi), unit * draws.log_uniform(*radius_px)
        along = (x * turn.cos() + y * turn.sin()) / draws.uniform(*length)
        reach = torch.hypot(along, y * turn.cos() - x * turn.sin()) / radius
        return torch.sigmoid(edge * (1 - reach.clamp(max=4)))

    ghost = oval((6, 18), (1, 1.4), 7) * draws.chance(0.35) * draws.uniform(0.02, 0.16)
    glare = oval((1.5, 7), (6, 25), 3) * draws.chance(0.2) * draws.uniform(0.04, 0.35)
    smudge = oval((2, 10), (1, 2), 2.5) * draws.chance(0.5) * draws.uniform(0.04, 0.35)
    blotches = draws.field(7 * unit, 25 * unit) * draws.chance(0.5) * draws.uniform(0, 0.035)
    pale = (ghost + glare) * draws.colour(0.35, 1, 1.6)
    return pale + blotches * draws.colour(0.6, 1, 1) - smudge * draws.colour(1, 0.9, 0.5, 0.15)


def _disc_marks(planes: torch.Tensor, draws: Draws) -> torch.Tensor:
    """A disc of another tint, and an uneven halo round it."""
    disc = planes[:, DISC : DISC + 1]
    glow = blur(disc, draws.uniform(0.5, 5), 10) * (1 + 0.4 * draws.field(25, 60))
    tint = torch.cat([draws.uniform(-0.05, 0.4), draws.uniform(-0.25, 0.3).expand(-1, 2, -1, -1)], 1)
    ring = (4 * blur(disc, draws.uniform(2, 9), 18)).clamp(max=1) * (1 - disc) * _patches(draws, 30, 90)
    halo = ring * draws.chance(0.35) * draws.uniform(-0.3, 0.4)
    return glow * tint * draws.chance(0.65) + halo * draws.colour(0.7, 1, 1)


def _macula_marks(points: torch.Tensor, draws: Draws) -> torch.Tensor:
    """A fainter or darker macula."""
    steps = torch.arange(draws.side, device=draws.device)
    x, y = points[:, FOVEA].nan_to_num(-1e4).view(-1, 2, 1, 1, 1).unbind(1)
    macula = torch.exp(-((steps - x) ** 2 + (steps[:, None] - y) ** 2) / (2 * draws.log_uniform(10, 55) ** 2))
    return macula * draws.chance(0.5) * draws.uniform(-0.3, 0.15) * draws.colour(1, 1, 0.7)


def _mean(colours: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return (colours * mask).sum((2, 3), keepdim=True) / (mask.sum((2, 3), keepdim=True) + 1) + 1e-3


def _lit(colours: torch.Tensor, mask: torch.Tensor, draws: Draws, unit: float) -> torch.Tensor:
    """Another contrast, white balance and exposure, under uneven light, shadow and veiling glare."""
    level = _mean(colours, mask)
    power = draws.log_uniform(0.7, 1.3) * draws.log_uniform(0.8, 1.25, 3)
    light = draws.field(120 * unit, 400 * unit) * draws.uniform(0, 0.2)
    light = light - _patches(draws, 120 * unit, 300 * unit, 1.0) * draws.chance(0.15) * draws.uniform(0, 1.6)
    logs = (colours / level).log() * power
    # How much red a vessel takes depends on the pigment behind it, so only its neighbours tell its kind.
    leak = draws.uniform(-0.1, 0.15) + draws.field(80 * unit, 300 * unit) * draws.uniform(0, 0.1)
    logs[:, :GREEN] += leak * logs[:, GREEN:BLUE]
    # Blue is nearly empty in many cameras, and their colour matrices add green to it or take green from it.
    blue = logs[:, BLUE:] * draws.uniform(0, 1) + logs[:, GREEN:BLUE] * draws.uniform(-0.4, 0.9)
    logs[:, BLUE:] = torch.lerp(logs[:, BLUE:], blue, draws.chance(0.6))
    relative = (logs + light + draws.field(150 * unit, 400 * unit, 3) * draws.uniform(0, 0.07)).exp()
    veil = _patches(draws, 60 * unit, 300 * unit, 0.5) * draws.chance(0.3) * draws.uniform(0, 0.7)
    relative = torch.lerp(relative, draws.uniform(0.9, 1.6) * draws.colour(1, 1.1, 1.3, 0.15), veil)

    green = draws.uniform(0.3, 0.75)
    palette = torch.cat([torch.ones_like(green), green, green * draws.log_uniform(0.08, 1)], 1)
    palette = torch.where(draws.chance(0.7) > 0, palette * draws.uniform(0.4, 0.85), level)
    colours = relative * palette * torch.where(draws.chance(0.2) > 0, draws.log_uniform(0.25, 1.6), 1)
    colours[:, RED] = torch.maximum(
        colours[:, RED], 0.95 * colours[:, GREEN]
    )  # Highlights turn yellow, not green.
    grey = torch.lerp(colours.mean(1, keepdim=True), colours[:, GREEN : GREEN + 1], draws.uniform(0, 1))
    return torch.lerp(colours, grey, draws.chance(0.05))


def _recorded(colours: torch.Tensor, mask: torch.Tensor, draws: Draws, unit: float) -> torch.Tensor:
    """Blurred or sharpened, with colour less sharp than brightness, and with noise of two grains."""
    colours = torch.lerp(_mean(colours, mask), colours, mask)
    sigma = draws.chance(0.6) * draws.uniform(0, 0.7 * unit) + draws.chance(0.1) * draws.uniform(
        0, 1.5 * unit
    )
    blurred = blur(colours, sigma, round(5 * unit))
    colours = torch.lerp(colours, blurred, 1 - draws.chance(0.2) * draws.uniform(1, 2))
    luma = (colours * colours.new_tensor(_BRIGHTNESS).view(3, 1, 1)).sum(1, keepdim=True)
    sigma = unit * draws.chance(0.35) * draws.uniform(0.2, 0.8)
    colours = luma + blur(colours - luma, sigma, round(2 * unit))
    grain = functional.interpolate(
        draws.normal(3, round(draws.side / draws.rng.uniform(1, 2.5))), draws.side, mode="bilinear"
    )
    noise = grain * draws.log_uniform(0.001, 0.015) + draws.normal(1, draws.side) * draws.log_uniform(
        0.0005, 0.008
    )
    return ((colours + noise).clamp(0, 1) * 255).round() / 255
