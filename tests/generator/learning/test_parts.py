import numpy as np
import pytest

from fundusforge.generator.disc.outline import Disc, pallor, plateau
from fundusforge.generator.learning.discs import fit_disc_model
from fundusforge.generator.learning.retina.colour_maps import colour_modes
from fundusforge.generator.learning.retina.inpainting import inpaint
from fundusforge.generator.learning.retina.tiles import cluster_colours
from fundusforge.generator.profile import DISC_TRAITS


def test_inpainting_carries_an_edge_through_a_hole():
    image = np.where(np.arange(60)[:, None, None] < 30, (200.0, 90, 30), (120.0, 40, 20)) * np.ones(
        (60, 70, 1)
    )
    hole = np.zeros((60, 70), bool)
    hole[20:40, 25:45] = True
    assert np.array_equal(inpaint(image * ~hole[..., None], ~hole, hole), image)


def test_inpainting_leaves_what_it_was_not_asked_for():
    known = np.ones((30, 30), bool)
    known[:, 20:] = False
    hole = ~known & (np.arange(30) < 25)
    filled = inpaint(np.ones((30, 30, 3)), known, hole)
    assert (filled[:, :25] == 1).all() and np.isnan(filled[:, 25:]).all()


def test_the_fit_recovers_a_disc_despite_pixels_of_no_weight():
    x, y = (axis.ravel() for axis in np.meshgrid(*[np.linspace(-1.4, 1.4, 45)] * 2))
    disc = Disc(0.93, 1.12, 0.02, 4)
    rho, cup = disc.rho(x - 0.03, y), pallor(disc, x - 0.03, y, 0.15 - 0.05j, 0.35)
    above = np.column_stack([plateau(rho, 50), plateau(rho, 70) + 63 * cup, plateau(rho, 30) + 40 * cup])
    vessel = abs(x + 0.3) < 0.08
    above[vessel] = -40
    traits = dict(
        zip(DISC_TRAITS, fit_disc_model(x, y, above, 1.0 - vessel, 0.9, np.zeros(3)).traits, strict=True)
    )
    expected = {
        "disc.ovality": 1.12,
        "disc.cup_ratio": 0.35,
        "disc_lobes": 4,
        "disc_wobble": 0.02,
        "cup_x": 0.15,
    }
    expected |= {"disc_rise_red": 50, "disc_rise_green": 70, "disc_cup_green": 63, "disc_cup_blue": 40}
    assert {name: traits[name] for name in expected} == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("asked", [3, None])
def test_colours_fall_into_their_clusters(asked):
    centres = np.array([[60, 20, 9], [140, 60, 9], [230, 120, 9]])
    found = cluster_colours(
        centres[np.arange(900) % 3] + np.random.default_rng(0).normal(0, 3, (900, 3)), asked
    )
    assert np.sort(found, axis=0) == pytest.approx(centres[:, :2], abs=1)


def test_modes_and_loadings_give_each_map_back():
    maps = np.random.default_rng(0).normal(size=(5, 3, 4, 6))
    mean, modes, loadings = colour_modes(maps)
    assert np.allclose(mean + np.tensordot(loadings, modes, 1), maps)
