"""The compiled loops against slow and obvious versions, and how lesions are placed."""

from dataclasses import replace

import numpy as np
import pytest

from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.imaging.view import View
from fundusforge.generator.lesions.forms import Look, forms
from fundusforge.generator.lesions.placing import Anatomy
from fundusforge.generator.lesions.spot_painting import paint_spots
from fundusforge.generator.lesions.spots import draw_spots
from fundusforge.generator.loading import load_profile
from fundusforge.generator.profile import COLOUR_FLOOR
from fundusforge.generator.recipes.parameters import Drawn
from fundusforge.generator.scene import draw_scene

RETINA = 100.0
COUNTED = [name for name in forms() if name != "atrophy_mm"]


@pytest.fixture(scope="module")
def scene():
    settings = {"camera.width_px": 500.0, "camera.height_px": 460.0, "view.rotation_deg": 30.0}
    return draw_scene(load_profile(), settings, Streams.of("spots", 0))


def spots_of(scene, name, count, shift=0, **others):
    graph = scene.vasculature.graph
    vasculature = replace(scene.vasculature, graph=replace(graph, points=graph.points + np.float32(shift)))
    values = {f"lesions.{key}": value for key, value in (others | {name: count}).items()}
    anatomy = Anatomy(scene.disc, scene.fovea_mm, 1 + 0j, vasculature)
    return draw_spots(forms()[name], Drawn({**scene.drawn.values, **values}), anatomy, scene.streams)


def painted(scene, spots, look):
    spots = replace(
        spots, form=replace(spots.form, look=look), contrasts=np.array([0.3]), pigment=np.zeros(1)
    )
    view = View.of(scene.drawn)
    canvas, mask = np.full((3, *view.shape), RETINA, np.float32), np.zeros(view.shape, bool)
    paint_spots(canvas, mask, mask.copy(), spots, np.full((1, 3), RETINA), view)
    return view, (canvas[1] - RETINA) / ((RETINA + COLOUR_FLOOR) * np.expm1(0.3)), mask


def slow_thickness(spots, view):
    rows, columns = np.indices(view.shape)
    (x, y), thickness = view.to_scene(columns, rows), 0
    for centre, axis, short in spots.grains:
        place, height = (x + 1j * y - centre) / axis, 1 + short.imag
        squared = place.real**2 + (place.imag * abs(axis) / short.real) ** 2
        thickness += height * np.maximum(1 - squared * (1 - np.sqrt(0.5 / height)), 0) ** 2
    return thickness


@pytest.mark.parametrize("name", ["geographic_atrophy", "fibrous_scars", "subretinal_haemorrhages"])
def test_the_mask_is_where_the_grains_add_up_to_a_half_and_so_is_half_the_density(scene, name):
    spots = spots_of(scene, name, 1)
    view, density, mask = painted(scene, spots, Look(softness=0.5))
    thickness = slow_thickness(spots, view)
    assert mask.sum() > 100 and mask[thickness > 0.5001].all() and not mask[thickness < 0.4999].any()
    across = np.clip(2 * thickness - 1, -1, 1)
    np.testing.assert_allclose(density, 0.5 + 0.75 * across - 0.25 * across**3, atol=1e-3)


def test_a_grain_finer_than_a_pixel_keeps_its_light_and_a_pixel_of_mask(scene):
    spots = spots_of(scene, "medium_drusen", 1)
    view, large, _ = painted(scene, spots_of(scene, "medium_drusen", 1, size_scale=3), Look())
    _, small, mask = painted(scene, replace(spots, grains=spots.grains * (1, 0.25, 0.25)), Look())
    assert spots.grains[0, 1] and abs(spots.grains[0, 1]) / 4 < view.mm_per_px
    assert small.sum() * 12**2 == pytest.approx(large.sum(), rel=0.1) and 1 <= mask.sum() <= 2


def test_mottle_varies_the_density_by_its_stated_share(scene):
    spots = spots_of(scene, "geographic_atrophy", 1, size_scale=2)
    view, density, _ = painted(scene, spots, Look(softness=0.1, mottle=0.2))
    core = density[slow_thickness(spots, view) > 0.7]
    assert core.std() / core.mean() == pytest.approx(0.2, rel=0.25)


@pytest.mark.parametrize("name", COUNTED)
def test_a_higher_count_only_adds_and_a_small_change_moves_little(scene, name):
    few, many = spots_of(scene, name, 2), spots_of(scene, name, 3)
    assert (len(few.places), len(many.places)) == (2, 3)
    np.testing.assert_allclose(many.grains[: len(few.grains)], few.grains, atol=1e-9)
    np.testing.assert_array_equal(many.contrasts[:2], few.contrasts)
    for changed in (spots_of(scene, name, 3, size_scale=1.005), spots_of(scene, name, 3, shift=0.003)):
        jumps = np.abs(changed.grains - many.grains).max(axis=1) >= 0.06
        assert jumps.sum() <= forms()[name].place.off_vessels  # one on a centreline may step to either side


def test_microaneurysms_keep_off_the_disc_and_wide_vessels(scene):
    places, graph = spots_of(scene, "microaneurysms", 200).places, scene.vasculature.graph
    wide = graph.widths > 0.05
    clearance = (np.abs(places[:, None] - graph.points[wide] @ (1, 1j)) - graph.widths[wide] / 2).min(axis=1)
    assert np.quantile(clearance, 0.02) > 0.01
    assert np.quantile(scene.disc.rho(places.real, places.imag), 0.02) > 1


def test_laser_scars_keep_apart_and_outside_the_arcades(scene):
    places, graph = spots_of(scene, "laser_scars", 500).places, scene.vasculature.graph
    assert np.sort(np.abs(places - places[:, None]))[:, 1].min() >= forms()["laser_scars"].place.gap_mm
    assert np.abs(places - scene.fovea_mm).min() > 3
    for side, vein in zip((-1, 1), scene.vasculature.main_veins, strict=True):
        x, y = np.concatenate([graph.points[graph.span(segment)] for segment in vein]).T
        beside = places[(places.real > 0.5) & (places.real < scene.fovea_mm) & (side * places.imag > 0)]
        assert (side * beside.imag > side * np.interp(beside.real, np.maximum.accumulate(x), y)).all()
