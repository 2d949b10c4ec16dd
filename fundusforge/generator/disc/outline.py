"""The optic disc: its outlines, and the paper's intensity model (equations 2 and 3).

In units of the disc's own radius, rho is the root of the exponent of equation 2, with t the polar angle.
The disc's outline is rho = 1, where equation 2 is half way between its two levels: exp(-(R / sigma1)^2) = a.
The cup's outline is where the Gaussian of equation 3 has half its height.
"""

from dataclasses import dataclass

import numpy as np

CUP_LIMIT = 0.95  # the cup stays within this rho
EDGE_WIDTH, NASAL_EDGE_WIDTH = 0.04, 0.085  # in radii; thicker nerve fibres blur the nasal edge
LEAST_RISE = 4.0  # grey levels; below about 1, equation 2 has no plateau


@dataclass(frozen=True)
class Disc:
    """The geometry of a disc centred on the scene's origin.

    ``wobble`` is A of equation 2, in radii, and ``lobes`` its omega. ``ovality`` is height over width, and
    ``cup_ratio`` the cup's radius in the disc's.
    """

    radius_mm: float
    ovality: float
    wobble: float
    lobes: int
    cup_centre_mm: complex
    cup_ratio: float

    def rho(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """0 at the centre and 1 on the outline, for places in mm."""
        shift = self.wobble * self.radius_mm * np.cos(self.lobes * np.arctan2(y, x))
        return self._radii(x + shift, y + shift)

    def cup_rho(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """0 at the cup's centre and 1 on its outline."""
        return self._radii(x - self.cup_centre_mm.real, y - self.cup_centre_mm.imag) / self.cup_ratio

    def outline(self, angles: np.ndarray) -> np.ndarray:
        """(N, 2) points of the disc's outline at polar angles."""
        directions = np.column_stack([np.cos(angles), np.sin(angles)])
        points = self.radius_mm * directions
        for _ in range(4):  # rho is nearly proportional to the distance, so this converges at once
            points = points / self.rho(*points.T)[:, None]
        return points

    def cup_outline(self, angles: np.ndarray) -> np.ndarray:
        """(N, 2) points of the cup's outline."""
        directions = np.column_stack([np.cos(angles), np.sin(angles)])
        centre = np.array([self.cup_centre_mm.real, self.cup_centre_mm.imag])
        return centre + self.cup_ratio * directions / self._radii(*directions.T)[:, None]

    def _radii(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.sqrt(x * x * self.ovality + y * y / self.ovality) / self.radius_mm


def plateau(rho: np.ndarray, rise: float) -> np.ndarray:
    """Equation 2 above its far level z0 - 1/a, where ``rise`` is 1/a in grey levels."""
    a = 1 / max(rise, LEAST_RISE)
    bell = np.exp(rho * rho * float(np.log(a)))
    return rise * bell / (a + bell)


def pallor(cup_rho: np.ndarray, cup_ratio: float) -> np.ndarray:
    """The Gaussian of equation 3, of height 1. A cup of over half the disc gets a steeper wall."""
    steepness = 1 + 5 * max(cup_ratio - 0.5, 0)
    return np.exp2(-((cup_rho * cup_rho) ** steepness))


def within_edge(rho: np.ndarray, temporal: np.ndarray) -> np.ndarray:
    """1 inside the outline and 0 outside, passing 0.5 on it. ``temporal`` is x in radii."""
    width = EDGE_WIDTH + (NASAL_EDGE_WIDTH - EDGE_WIDTH) * np.clip(0.6 - 0.7 * temporal, 0, 1)
    return 0.5 + 0.5 * np.tanh((1 - rho) / width)


LAYER_NAMES = ("edge", "slope", "halo", "side_halo", "cup", "cup_wall")
# What a profile draws for each disc, in the order of its arrays.
DISC_TRAITS = (
    *("disc.ovality", "disc.cup_ratio", "disc_wobble", "disc_lobes", "cup_x", "cup_y"),
    *(f"disc_{part}_{channel}" for part in ("rise", *LAYER_NAMES) for channel in ("red", "green", "blue")),
)


def layers(disc: Disc, x: np.ndarray, rho: np.ndarray, cup_rho: np.ndarray) -> list[np.ndarray]:
    """What real discs have beyond equations 2 and 3, in the order of LAYER_NAMES.

    A sharp edge, a temporal side paler than the nasal one, a halo, the halo's excess on one side,
    the cup, and the steepness of its wall.
    """
    temporal = x / disc.radius_mm
    inside, cup = within_edge(rho, temporal), pallor(cup_rho, disc.cup_ratio)
    halo = np.exp(-(((rho - 1.05) / 0.2) ** 2)) * (1 - inside)
    edge = inside - plateau(rho, 50.0) / 50
    return [
        edge,
        temporal * inside,
        halo,
        halo * temporal,
        cup * inside,
        (pallor(cup_rho, 0.8) - cup) * inside,
    ]
