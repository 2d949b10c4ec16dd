"""The compiled loops, against slow and obvious versions."""

from dataclasses import replace

import numpy as np
import pytest

from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.imaging.view import View
from fundusforge.generator.lesions import spot_painting
from fundusforge.generator.lesions.forms import Look, forms
from fundusforge.generator.lesions.placing import Anatomy
from fundusforge.generator.lesions.spots import SHEARS, Spots, draw_spots
from fundusforge.generator.profile import COLOUR_FLOOR, load_profile
from fundusforge.generator.recipes.parameters import Drawn
from fundusforge.generator.scene import draw_scene

RETINA = 100.0


@pytest.fixture(scope="module")
def scene():
    settings = {"camera.width_px": 700.0, "camera.height_px": 600.0, "view.rotation_deg": 30.0}
    return draw_scene(load_profile(), settings, Streams.of("spots", 0))


def painted(scene, seed, look):
    rng = np.random.default_rng(seed)
    axes = np.exp(2j * np.pi * rng.random(1))
    spots = Spots.unpainted("drusen", np.array([scene.fovea_mm + 0.5j]), axes, np.array([1.6]))
    spots = replace(spots, look=look, colours=np.full((1, 3), 0.3), luck=rng.random((1, SHEARS + 1, 2)))
    view = View.of(scene.drawn)
    canvas, mask = np.full((3, *view.shape), RETINA, np.float32), np.zeros(view.shape, bool)
    spot_painting.paint_spots(canvas, mask, spots, np.full((1, 3), RETINA), view)
    return spots, view, canvas, mask


def slow_rho(spots, view):
    rows, columns = np.indices(view.shape)
    x, y = view.to_scene(columns, rows)
    place = (x + 1j * y - spots.places[0]) / spots.axes[0]
    place = place.real + 1j * place.imag * spots.elongations[0]
    for wave_u, wave_v, phase, sway_u, sway_v in spot_painting._shears(spots)[0]:
        part = (wave_u * place.real + wave_v * place.imag + phase) % 1 - 0.5
        place += complex(sway_u, sway_v) * 8 * part * (1 - 2 * np.abs(part))
    return np.abs(place)


@pytest.mark.parametrize("seed", range(3))
def test_the_mask_is_the_sheared_ellipse_and_keeps_its_area(scene, seed):
    spots, view, _, mask = painted(scene, seed, Look(raggedness=0.4, softness=0.3))
    rho = slow_rho(spots, view)
    assert mask[rho < 0.9999].all() and not mask[rho > 1.0001].any()
    assert mask.sum() * view.mm_per_px**2 == pytest.approx(np.pi / 1.6, rel=0.01)


def test_the_outline_is_at_half_the_depth(scene):
    spots, view, canvas, mask = painted(scene, 0, Look(raggedness=0.3, softness=0.4))
    density = (canvas[1] - RETINA) / ((RETINA + COLOUR_FLOOR) * np.expm1(0.3))
    across = np.clip((1 - slow_rho(spots, view)) / np.hypot(0.4, 0.5 * view.mm_per_px * 1.6), -1, 1)
    np.testing.assert_allclose(density, 0.5 + 0.75 * across - 0.25 * across**3, atol=1e-3)
    assert density[mask].min() > 0.499 and density[~mask].max() < 0.501


def test_texture_varies_the_density_by_its_stated_share(scene):
    spots, view, canvas, _ = painted(scene, 0, Look(softness=0.1, texture=0.2))
    core = canvas[1][slow_rho(spots, view) < 0.8] - RETINA
    assert core.std() / core.mean() == pytest.approx(0.2, rel=0.25)


def test_spots_keep_off_each_other_the_disc_and_the_vessels(scene):
    anatomy = Anatomy(scene.disc, scene.fovea_mm, scene.vasculature.graph)
    drawn = Drawn({**scene.drawn.values, "lesions.microaneurysms": 150.0})
    (spots,) = draw_spots(drawn, anatomy, scene.streams)
    room = next(form.spacing for form in forms() if form.kind == spots.kind) * spots.radii_mm
    clear = np.abs(spots.places - spots.places[:, None]) > room + room[:, None]
    assert (clear | np.eye(150, dtype=bool)).all()
    assert (np.abs(spots.places) >= scene.disc.radius_mm + room).all()
    vessels = anatomy.graph.points @ (1, 1j)
    assert np.quantile(np.abs(spots.places[:, None] - vessels).min(axis=1), 0.02) > 0.05
