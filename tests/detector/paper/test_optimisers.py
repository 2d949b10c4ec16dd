import numpy as np
import pytest

from fundusforge.detector.paper.energy import PROBES
from fundusforge.detector.paper.optimisers import OPTIMISERS, search, simplex


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_finds_the_bottom_of_a_bowl_within_the_limits(optimiser):
    bottom = np.array([1, -1, 0.5, 0, 2, -2, 0.3, 4])
    found = search(lambda parameters: float(((parameters - bottom) ** 2).sum()), optimiser, PROBES)
    assert found.parameters == pytest.approx(np.minimum(bottom, 3), abs=0.2)


def test_six_starts_escape_a_hollow_that_traps_one():
    def energy(parameters):
        return min((parameters**2).sum() / 100, ((parameters - PROBES[7]) ** 2).sum() * 5 - 1)

    assert simplex(energy, np.zeros(8)).energy == pytest.approx(0, abs=0.01)
    assert search(energy, "simplex", PROBES).energy == pytest.approx(-1, abs=0.01)
