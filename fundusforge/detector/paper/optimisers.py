"""The paper's three ways to search the shape space."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize

from fundusforge.detector.paper.shape import LIMIT_SD, MODES

Function = Callable[[np.ndarray], float]

BOUNDS = optimize.Bounds(np.full(MODES, -LIMIT_SD), np.full(MODES, LIMIT_SD))
SIMPLEX_STARTS = 6  # the paper's
SIMPLEX_SIZE_SD, TOLERANCE_SD = 1.0, 0.02  # the tolerance is under a pixel in every mode
SIMPLEX_EVALUATIONS, ANNEALING_EVALUATIONS = 400, 6000


class Minimum(NamedTuple):
    """Minima compare by their energy."""

    energy: float
    parameters: np.ndarray


def lowest(*minima: Minimum) -> Minimum:
    return min(minima, key=lambda minimum: minimum.energy)


def simplex(energy: Function, start: np.ndarray, tolerance_sd: float = TOLERANCE_SD) -> Minimum:
    """Nelder and Mead's method."""
    corners = start + SIMPLEX_SIZE_SD * np.vstack([np.zeros(MODES), np.diag(np.where(start > 0, -1, 1))])
    options = {
        "initial_simplex": corners,
        "xatol": tolerance_sd,
        "fatol": np.inf,
        "maxfev": SIMPLEX_EVALUATIONS,
    }
    result = optimize.minimize(energy, start, method="Nelder-Mead", bounds=BOUNDS, options=options)
    return Minimum(result.fun, result.x)


def powell(energy: Function, start: np.ndarray, tolerance_sd: float = TOLERANCE_SD) -> Minimum:
    """Powell's method. Its bounded line searches may end above the start, which is then kept."""
    result = optimize.minimize(energy, start, method="Powell", bounds=BOUNDS, options={"xtol": tolerance_sd})
    return lowest(Minimum(result.fun, result.x), Minimum(energy(start), start))


def annealing(energy: Function, start: np.ndarray, tolerance_sd: float = TOLERANCE_SD) -> Minimum:
    """Simulated annealing, with a fixed seed and no gradient steps. It has no use for a tolerance."""
    rng = np.random.default_rng(0)
    result = optimize.dual_annealing(
        energy, BOUNDS, maxfun=ANNEALING_EVALUATIONS, seed=rng, no_local_search=True, x0=start
    )
    return Minimum(result.fun, result.x)


OPTIMISERS = {"simplex": simplex, "powell": powell, "annealing": annealing}


def search(energy: Function, optimiser: str, probes: np.ndarray) -> Minimum:
    """Start from the mean shape, and the simplex also from the five best ``probes``."""
    starts = [np.zeros(MODES)]
    if optimiser == "simplex":
        starts += sorted(probes, key=energy)[: SIMPLEX_STARTS - 1]
    return lowest(*(OPTIMISERS[optimiser](energy, start) for start in starts))
