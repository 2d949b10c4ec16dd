from itertools import product

import numpy as np
import pytest

from fundusforge.generator.fields.quilting import DETAIL_STEP, T1, Dictionary, quilt, stored_tiles

COLOUR = np.array([180.0, 70, 40])
CENTRE = COLOUR[None, :2]


def canvas_of(height, width, colour=COLOUR):
    return np.tile(colour.astype(np.float32)[:, None, None], (1, height, width))


def error_surface(first, second):
    cosine = (first * second).sum(-1) / np.linalg.norm(first, axis=-1) / np.linalg.norm(second, axis=-1)
    return 1 - (1 - abs(first.sum(-1) - second.sum(-1)) / 765) * cosine


def cheapest_cut(error):
    """By trying every connected path down a 7x3 overlap."""
    paths = [path for path in product(range(3), repeat=7) if abs(np.diff(path)).max() <= 1]
    return np.array(min(paths, key=lambda path: error[range(7), path].sum()))


@pytest.mark.parametrize("seed", range(3))
def test_one_tile_quilts_as_the_paper_says(seed):
    tile = stored_tiles(np.random.default_rng(seed).normal(0, 4, (7, 7, 3)))
    canvas = canvas_of(10, 13)
    quilt(canvas, Dictionary.index(tile[None], np.zeros(1, int), CENTRE), 1, 0)

    expected, new = np.zeros((15, 19, 3)), COLOUR + tile * DETAIL_STEP
    for top, left in product(range(0, 10, 4), range(0, 13, 4)):
        old = expected[top : top + 7, left : left + 7]
        error, kept = error_surface(new, old + 1e-9), np.zeros((7, 7), bool)
        if left:
            kept |= np.arange(7) < cheapest_cut(error[:, :3])[:, None]
        if top:
            kept |= (np.arange(7) < cheapest_cut(error[:3].T)[:, None]).T
        old[~kept] = new[~kept]
    assert np.allclose(canvas.transpose(1, 2, 0), expected[:10, :13], atol=1e-3)


def flat_tiles(*levels):
    return stored_tiles(np.ones((7, 7, 3)) * np.array(levels)[:, None, None, None])


def test_the_clustered_map_chooses_the_tiles():
    canvas = canvas_of(20, 80)
    canvas[0, :, 40:] = 100
    before = canvas.copy()
    quilt(canvas, Dictionary.index(flat_tiles(2, -2), np.arange(2), np.array([[180, 70], [100, 70]])), 0.5, 0)
    assert (canvas - before)[:, :, :36].ravel() == pytest.approx(1)
    assert (canvas - before)[:, :, 44:].ravel() == pytest.approx(-1)


def test_t1_bars_tiles_far_from_the_map():
    limit = T1 / np.sqrt(3)
    assert len(Dictionary.index(flat_tiles(0, limit - 0.3, limit + 0.3), np.zeros(3, int), CENTRE).tiles) == 2


def test_t2_keeps_clashing_tiles_apart():
    tiles = stored_tiles(np.ones((2, 7, 7, 1)) * np.array([[5, -5, 0], [-5, 5, 0]])[:, None, None])
    changes = []
    for colour in (np.array([200.0, 200, 200]), np.array([12.0, 12, 12])):  # they clash in hue only when dark
        canvas = canvas_of(4, 4000, colour)
        quilt(canvas, Dictionary.index(tiles, np.zeros(2, int), CENTRE), 1, 7)
        changes.append(np.mean(np.diff(canvas[0, 0, 3::4]) != 0))
    assert changes[0] == pytest.approx(1 / 2, abs=0.06)
    assert changes[1] == pytest.approx(1 / 16, abs=0.03)
