"""The optic disc's two outlines, and the paper's intensity model (equations 2 and 3).

In units of the disc's own radius, rho is the root of the exponent of equation 2, with t the polar angle.
The disc's outline is rho = 1, where equation 2 is half way between its two levels: exp(-(R / sigma1)^2) = a.
The cup's outline is the contour where the rim turns down. The pallor of equation 3 lies inside it.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

BEARINGS = np.linspace(-np.pi, np.pi, 721)  # 0 is temporal, and pi / 2 inferior
EDGE_WIDTH, NASAL_EDGE_WIDTH = 0.03, 0.07  # in radii; thicker nerve fibres blur the nasal edge
LEAST_RISE = 4.0  # grey levels; below about 1, equation 2 has no plateau

RIM_LAYERS = ("edge", "slope", "halo", "side_halo")
# What a profile draws for each disc, in the order of its arrays. Its cup is the pallor.
DISC_TRAITS = (
    *("disc.ovality", "disc.cup_ratio", "disc_wobble", "disc_lobes", "cup_x", "cup_y"),
    *(
        f"disc_{part}_{channel}"
        for part in ("rise", *RIM_LAYERS, "cup", "cup_wall")
        for channel in ("red", "green", "blue")
    ),
)


@dataclass(frozen=True)
class Disc:
    """The geometry of a disc centred on the scene's origin.

    Attributes
    ----------
    ovality
        Height over width.
    wobble, lobes
        A of equation 2, in radii, and its omega.
    cup_shares
        At each of BEARINGS, the distance to the cup's outline over the distance to the disc's.
    notches
        For each pole, the worse first, the bearing of its notch and the share of the rim lost there.
    """

    radius_mm: float
    ovality: float
    wobble: float
    lobes: int
    cup_shares: np.ndarray = field(default_factory=lambda: np.full(len(BEARINGS), 0.45))
    notches: tuple[tuple[float, float], ...] = ()

    @property
    def reach_mm(self) -> float:
        """The longer half axis."""
        return self.radius_mm * max(self.ovality, 1 / self.ovality) ** 0.5

    @cached_property
    def contour_mm(self) -> np.ndarray:
        """At each of BEARINGS, the distance to the cup's outline."""
        return np.hypot(*self.outline(BEARINGS).T) * self.cup_shares

    def radii(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """`rho` without the wobble."""
        return np.sqrt(x * x * self.ovality + y * y / self.ovality) / self.radius_mm

    def rho(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """0 at the centre and 1 on the outline, for places in mm."""
        shift = self.wobble * self.radius_mm * np.cos(self.lobes * np.arctan2(y, x))
        return self.radii(x + shift, y + shift)

    def cup_rho(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """0 at the disc's centre and 1 on the cup's outline."""
        return np.sqrt(x * x + y * y) / at_bearings(self.contour_mm, np.arctan2(y, x))

    def outline(self, angles: np.ndarray) -> np.ndarray:
        """(N, 2) points of the disc's outline at polar angles."""
        directions = np.column_stack([np.cos(angles), np.sin(angles)])
        points = self.radius_mm * directions
        for _ in range(4):  # rho is nearly proportional to the distance, so this converges at once
            points = points / self.rho(*points.T)[:, None]
        return points

    def cup_outline(self, angles: np.ndarray) -> np.ndarray:
        """(N, 2) points of the cup's outline at polar angles."""
        return self.outline(angles) * np.interp(angles, BEARINGS, self.cup_shares, period=2 * np.pi)[:, None]


def at_bearings(table: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """The float32 values of a table on BEARINGS that are nearest to ``angles`` from -pi to pi."""
    steps = (len(BEARINGS) - 1) / (2 * np.pi)
    return table.astype(np.float32).take((angles * steps + len(BEARINGS) / 2).astype(np.intp))


def plateau(rho: np.ndarray, rise: float) -> np.ndarray:
    """Equation 2 above its far level z0 - 1/a, where ``rise`` is 1/a in grey levels."""
    a = 1 / max(rise, LEAST_RISE)
    bell = np.exp(rho * rho * float(np.log(a)))
    return rise * bell / (a + bell)


def pallor(disc: Disc, x: np.ndarray, y: np.ndarray, centre: complex, ratio: float) -> np.ndarray:
    """The Gaussian of equation 3, of height 1, which halves ``ratio`` radii from its ``centre`` in radii."""
    radii = disc.radii(x - centre.real * disc.radius_mm, y - centre.imag * disc.radius_mm)
    return np.exp2(-np.minimum((radii / ratio) ** 2, 60))


def within_edge(rho: np.ndarray, temporal: np.ndarray, softness: float = 1.0) -> np.ndarray:
    """1 inside the outline and 0 outside, passing 0.5 on it. ``temporal`` is x in radii."""
    width = EDGE_WIDTH + (NASAL_EDGE_WIDTH - EDGE_WIDTH) * np.clip(0.6 - 0.7 * temporal, 0, 1)
    return 0.5 + 0.5 * np.tanh((1 - rho) / (softness * width))


def rim_layers(rho: np.ndarray, temporal: np.ndarray, inside: np.ndarray) -> list[np.ndarray]:
    """What real discs have beyond equation 2, in the order of RIM_LAYERS.

    A sharp edge, a temporal side paler than the nasal one, a halo, and the halo's excess on one side.
    """
    halo = np.exp(-(((rho - 1.05) / 0.2) ** 2)) * (1 - inside)
    return [inside - plateau(rho, 50.0) / 50, temporal * inside, halo, halo * temporal]


def rising(values: np.ndarray) -> np.ndarray:
    """A smooth step from 0 at 0 to 1 at 1."""
    values = np.clip(values, 0, 1)
    return values * values * (3 - 2 * values)
