from itertools import product

import numpy as np
import pytest

from fundusforge.generator.fields.lattice import Window
from fundusforge.generator.fields.quilting import DETAIL_STEP, T1, error_surface, quilt, stored_tiles
from fundusforge.generator.fields.textures import Texture

COLOUR = np.array([180.0, 70, 40])
MAP = COLOUR[:, None, None]


def texture_of(detail, colours=COLOUR, places=(0, 0), centres=(COLOUR[:2],)):
    origins = np.column_stack(
        [np.broadcast_to(places, (len(detail), 2)), np.broadcast_to(colours, (len(detail), 3))]
    )
    return Texture.of_tiles(np.array(centres), stored_tiles(detail), origins)


def flat(*shares, side=7):
    return np.ones((3, side, side)) * np.array(shares)[:, None, None, None]


def cheapest_cut(error):
    """By trying every connected path down a 7x3 overlap."""
    paths = [path for path in product(range(3), repeat=7) if abs(np.diff(path)).max() <= 1]
    return np.array(min(paths, key=lambda path: error[range(7), path].sum()))


@pytest.mark.parametrize("seed", range(3))
def test_one_tile_quilts_as_the_paper_says(seed):
    texture = texture_of(np.random.default_rng(seed).normal(0, 0.08, (1, 3, 7, 7)))
    dictionary = texture.dictionary._replace(pools=np.zeros((1, 1, 1, 1), np.int32))
    expected, new = np.zeros((3, 11, 15)), texture.tiles[0].astype(float)
    for top, left in product(range(0, 8, 4), range(0, 12, 4)):
        old = expected[:, top : top + 7, left : left + 7]
        error, kept = (
            error_surface(*(MAP * (1 + DETAIL_STEP * each) for each in (new, old))),
            np.zeros((7, 7), bool),
        )
        if left:
            kept |= np.arange(7) < cheapest_cut(error[:, :3])[:, None]
        if top:
            kept |= (np.arange(7) < cheapest_cut(error[:3].T)[:, None]).T
        old[:, ~kept] = new[:, ~kept]
    assert np.allclose(quilt(dictionary, MAP, Window(0, shape=(11, 15)), 0).detail, expected, atol=1e-3)


def test_the_clustered_map_chooses_the_tiles():
    colours = np.array([COLOUR, (100, 70, 40)])
    texture = texture_of(flat(0.02, -0.02), colours, centres=colours[:, :2])
    detail = quilt(
        texture.dictionary, np.repeat(colours.T[:, None], 3, 2), Window(0, shape=(20, 96)), 0
    ).detail
    assert (detail[:, :, :44] == 8).all() and (detail[:, :, 52:] == -8).all()


def test_t1_bars_tiles_that_were_cut_from_another_colour():
    texture = texture_of(flat(0.02, -0.02), COLOUR + np.array([[T1 - 1], [T1 + 1]]))
    detail, rejected = quilt(texture.dictionary, MAP, Window(0, shape=(40, 40)), 0)
    assert np.mean(detail == 8) > 0.95 and rejected[0] > 50


def test_t2_keeps_clashing_tiles_apart():
    dictionary, changes = texture_of(flat(0.05, -0.05)).dictionary, []
    for t2 in (1.0, 0.01):
        detail, rejected = quilt(dictionary._replace(t2=t2), MAP, Window(0, shape=(7, 4000)), 7)
        changes.append((np.mean(np.diff(detail[0, 0, 3::4]) != 0), rejected[1] > 0))
    assert changes == [(pytest.approx(1 / 2, abs=0.1), False), (pytest.approx(1 / 16, abs=0.04), True)]


def test_real_tiles_serve_near_the_place_that_they_were_cut_from():
    places = np.random.default_rng(0).uniform(-8, 8, (4000, 2))
    texture = texture_of(flat(*np.sign(places[:, 0]) * 0.02), places=places)
    detail = quilt(texture.dictionary, np.broadcast_to(MAP, (3, 101, 125)), Window().at_level(2), 0).detail
    x = Window().at_level(2).coordinates()[0][0]
    assert (detail[..., x < -2] == -8).all() and (detail[..., x > 2] == 8).all()


def test_statistics_keep_the_tiles_spectrum_and_colour_and_no_tile():
    stripes = np.random.default_rng(0).normal(0, 0.05, (300, 1, 16, 1)) * np.array([1, 0.5, 0])[:, None, None]
    real = texture_of(np.broadcast_to(stripes, (300, 3, 16, 16)))
    private = real.statistics_only()
    drawn = private.dictionary.tiles.astype(float)
    assert not len(private.tiles) and not len(private.origins)
    assert drawn.std(axis=(0, 2, 3)) == pytest.approx([20, 10, 0], abs=1)
    assert np.diff(drawn, axis=3).std() < 1 < 10 < np.diff(drawn, axis=2).std()
