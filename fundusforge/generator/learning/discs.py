"""Equations 2 and 3 fitted to each disc, and the joint distribution of their parameters."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from fundusforge.errors import InputError
from fundusforge.generator.disc.outline import LEAST_RISE, Disc, pallor, plateau, rim_layers, within_edge
from fundusforge.generator.fields.lattice import Window
from fundusforge.generator.learning.registration import Registered
from fundusforge.generator.profile import COLOUR_FLOOR, DISC_TRAITS

_LEVEL = 1
_REACH_RADII = 1.55
_SURROUND_RADII = 1.25  # the retina's own colour is taken beyond this
_LEAST_NODES = 30  # on the disc, and round it
_CHANNEL_WEIGHTS = (0.35, 0.8, 1.0)  # about the slope of the tone curve on the disc
_LOBES = (3, 4, 5)
_FLAT_POWER = 2.5  # on the exponent of equation 3, for a pallor with a flat floor and a steep wall
_LAYER_PENALTY = 0.004  # per unit of weight; leaves to equations 2 and 3 all that they can explain
_RED_TRUST = 0.55  # red nearly clips on a disc, so this share of each fit's departure from the mean is kept
_COLOUR_PENALTY = 0.002  # per disc; holds the regression steady where eyes are few or alike
# About how much of each of these layers lies in each of the `disc_zones`.
_ZONE_LAYERS = ("cup", "rise", "slope", "halo")
_ZONE_SHARES = np.array([[0.75, 1, 0.25, 0], [0.1, 0.9, 0.45, 0], [0, 0.9, -0.45, 0], [0, 0.1, 0, 0.7]])


@dataclass(frozen=True)
class DiscFit:
    """``traits`` follow DISC_TRAITS. ``surround`` is the log of the colour z0 - 1/a round the disc."""

    traits: np.ndarray
    surround: np.ndarray


def fit_disc(eye: Registered) -> DiscFit:
    """Weighted non-linear least squares, with each pixel's weight its share of vessel-free area."""
    radius = eye.disc_radius_mm
    window = Window.around(_REACH_RADII * radius * np.array([[-1, -1], [1, 1]]), _LEVEL)
    colours, weights = eye.resampled(eye.clear, window)
    x, y = np.broadcast_arrays(*window.coordinates())
    used = (weights > 0.3) & (np.hypot(x, y) < _REACH_RADII * radius)
    used[1::2] = False
    x, y, colours, weights = (array[used].astype(np.float64) for array in (x, y, colours, weights))
    outer = np.hypot(x, y) > _SURROUND_RADII * radius
    if min(outer.sum(), np.sum(np.hypot(x, y) < radius)) < _LEAST_NODES:
        raise InputError(f"{eye.sample.id}: too little of its disc is in view to learn from")
    plane = np.column_stack([np.ones(len(x)), x, y])
    retina = np.linalg.lstsq(plane[outer], colours[outer])[0]
    return fit_disc_model(
        x, y, colours - plane @ retina, weights, radius, np.log(retina[0].clip(0) + COLOUR_FLOOR)
    )


def fit_disc_model(
    x: np.ndarray,
    y: np.ndarray,
    above: np.ndarray,
    weights: np.ndarray,
    radius_mm: float,
    surround: np.ndarray,
) -> DiscFit:
    """Fit (N, 3) grey levels ``above`` the retina at N places, starting from a disc at the origin."""
    root_weights = np.sqrt(weights)[:, None]

    def solved(values: np.ndarray, lobes: int) -> tuple[np.ndarray, np.ndarray]:
        """The residuals, and the layers' colours, which are linear and so need no search."""
        x0, y0, radius, ovality, wobble, cup_x, cup_y, cup_ratio, *rises = values
        disc = Disc(radius * radius_mm, ovality, wobble, lobes)
        u, v = x - x0 * radius_mm, y - y0 * radius_mm
        rho, temporal = disc.rho(u, v), u / disc.radius_mm
        inside, bell = within_edge(rho, temporal), pallor(disc, u, v, complex(cup_x, cup_y), cup_ratio)
        flatter = np.exp2(-((-np.log2(bell)) ** _FLAT_POWER)) - bell
        rest = (above - np.column_stack([plateau(rho, rise) for rise in rises])) * root_weights
        design = np.column_stack([*rim_layers(rho, temporal, inside), bell * inside, flatter * inside])
        design *= root_weights
        penalty = _LAYER_PENALTY * weights.sum() * np.array([0.1, 0.1, 1, 1, 0.02, 0.05])
        colours = np.linalg.solve(design.T @ design + np.diag(penalty), design.T @ rest)
        residuals = np.vstack([rest - design @ colours, np.sqrt(penalty)[:, None] * colours])
        return (residuals * _CHANNEL_WEIGHTS).ravel(), colours

    start = [0, 0, 1, 1.05, 0, 0.1, 0, 0.4, 40, 40, 20]
    low = [-0.1, -0.1, 0.9, 0.85, -0.03, -0.3, -0.25, 0.2, *[LEAST_RISE] * 3]
    high = [0.1, 0.1, 1.1, 1.3, 0.03, 0.4, 0.25, 0.7, *[600] * 3]
    fits = {
        lobes: least_squares(
            lambda values, lobes=lobes: solved(values, lobes)[0],
            start,
            bounds=(low, high),
            x_scale="jac",
            ftol=1e-4,
        )
        for lobes in _LOBES
    }
    lobes = min(fits, key=lambda count: fits[count].cost)
    *_, ovality, wobble, cup_x, cup_y, cup_ratio = fits[lobes].x[:-3]
    colours = solved(fits[lobes].x, lobes)[1]
    traits = np.concatenate(
        [[ovality, cup_ratio, wobble, lobes, cup_x, cup_y], fits[lobes].x[-3:], colours.ravel()]
    )
    return DiscFit(traits, surround)


def disc_zones(eye: Registered) -> np.ndarray:
    """(4, 3) how much brighter than the retina the cup, the temporal and nasal rim and the margin are."""
    radius = eye.disc_radius_mm
    window = Window.around(2 * radius * np.array([[-1, -1], [1, 1]]), _LEVEL + 1)
    light, share = eye.resampled(eye.clear, window)
    x, y = (axis / radius for axis in window.coordinates())
    radii = np.hypot(x, y)
    rim = np.abs(radii - 0.7) < 0.2
    zones = np.hypot(x - 0.2, y) < 0.3, rim & (x > 0), rim & (x < 0), np.abs(radii - 1.15) < 0.1
    *inner, outer = (
        np.average(light.reshape(-1, 3), axis=0, weights=(share * zone).ravel() + 1e-9)
        for zone in (*zones, np.abs(radii - 1.65) < 0.3)
    )
    return (np.array(inner) - outer) / (outer + COLOUR_FLOOR)


def brightened(regression: np.ndarray, light: np.ndarray) -> np.ndarray:
    """A regression whose mean disc has this much more (4, 3) ``light`` in each of the `disc_zones`."""
    changed = regression.copy()
    for name, colour in zip(_ZONE_LAYERS, np.linalg.solve(_ZONE_SHARES, light), strict=True):
        first = DISC_TRAITS.index(f"disc_{name}_red")
        changed[0, first : first + 3] += colour
    return changed


def disc_distribution(fits: list[DiscFit], typical: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The regression of the traits on the surrounding colour, and a factor of the covariance that is left.

    All the discs give the slopes and the spread. The mean is that of the ``typical`` ones, if there are any:
    those of the eyes that the rest of the profile describes.
    """
    traits, surrounds = np.array([fit.traits for fit in fits]), np.array([fit.surround for fit in fits])
    red = [name.endswith("_red") for name in DISC_TRAITS]
    typical = typical if typical.any() else ~typical
    traits[:, red] += (1 - _RED_TRUST) * (traits[typical][:, red].mean(axis=0) - traits[:, red])
    centred, departures = surrounds.copy(), traits.copy()
    for group in filter(np.any, (typical, ~typical)):
        centred[group] -= surrounds[group].mean(axis=0)
        departures[group] -= traits[group].mean(axis=0)
    slopes = np.linalg.solve(
        centred.T @ centred + _COLOUR_PENALTY * len(fits) * np.eye(3), centred.T @ departures
    )
    _, sizes, axes = np.linalg.svd(departures - centred @ slopes, full_matrices=False)
    regression = np.vstack([traits[typical].mean(axis=0) - surrounds[typical].mean(axis=0) @ slopes, slopes])
    return regression, sizes[:, None] * axes / np.sqrt(max(len(fits) - 1, 1))
