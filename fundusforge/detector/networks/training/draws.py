"""Random numbers and filters for a batch of pictures, with other values for each picture."""

import math

import numpy as np
import torch
from torch.nn import functional


class Draws:
    """Seeded draws that broadcast against a (batch, channels, side, side) tensor."""

    def __init__(self, rng: np.random.Generator, batch: int, side: int, device: torch.device) -> None:
        self.rng, self.batch, self.side, self.device = rng, batch, side, device
        self._generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))

    def uniform(self, low: float, high: float, channels: int = 1) -> torch.Tensor:
        values = torch.empty(self.batch, channels, 1, 1, device=self.device)
        return values.uniform_(low, high, generator=self._generator)

    def log_uniform(self, low: float, high: float, channels: int = 1) -> torch.Tensor:
        return self.uniform(math.log(low), math.log(high), channels).exp()

    def normal(self, channels: int = 1, side: int = 1) -> torch.Tensor:
        return torch.randn(self.batch, channels, side, side, generator=self._generator, device=self.device)

    def chance(self, probability: float) -> torch.Tensor:
        """1 with this probability, else 0."""
        return (self.uniform(0, 1) < probability).float()

    def colour(self, red: float, green: float, blue: float, scatter: float = 0.25) -> torch.Tensor:
        """This colour, each channel varied by a relative ``scatter``."""
        return torch.cat([level * (1 + scatter * self.normal()) for level in (red, green, blue)], 1)

    def field(self, finest_px: float, coarsest_px: float, channels: int = 1) -> torch.Tensor:
        """Smooth noise of about unit variance, whose grain is drawn between the two sizes."""
        grain = math.exp(self.rng.uniform(math.log(finest_px), math.log(coarsest_px)))
        coarse = self.normal(channels, math.ceil(self.side / grain) + 1)
        cells = coarse.shape[-1]  # Enlarging each axis by a matrix is far quicker than interpolating in two.
        identity = torch.eye(cells, device=self.device)[None, None]
        enlarge = functional.interpolate(identity, size=(self.side, cells), mode="bicubic")[0, 0]
        return enlarge @ (1.15 * coarse) @ enlarge.T


def blur(planes: torch.Tensor, sigma_px: torch.Tensor, reach_px: int) -> torch.Tensor:
    """A Gaussian blur with a (batch, 1, 1, 1) sigma, cut off at ``reach_px``."""
    batch, channels, height, width = planes.shape
    offsets = torch.arange(-reach_px, reach_px + 1, device=planes.device)
    taps = torch.softmax(-0.5 * (offsets / (sigma_px + 1e-3)) ** 2, -1).repeat_interleave(channels, 0)
    flat = planes.reshape(1, batch * channels, height, width)
    flat = functional.conv2d(flat, taps, padding=(0, reach_px), groups=len(taps))
    return functional.conv2d(flat, taps.mT, padding=(reach_px, 0), groups=len(taps)).view_as(planes)
