from dataclasses import replace

import numpy as np
import pytest

from fundusforge import phantoms
from fundusforge.generator.disc.bending import bend_vessels
from fundusforge.generator.disc.cup import cup_depth, draw_disc, healthy_cup_ratio
from fundusforge.generator.disc.outline import BEARINGS, Disc, pallor, plateau
from fundusforge.generator.disc.parameters import DISC_PARAMETERS
from fundusforge.generator.disc.veiling import veil_vessels
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.loading import load_profile
from fundusforge.generator.recipes.parameters import Drawn
from fundusforge.generator.scene import draw_scene
from fundusforge.generator.tissue import usual_tissue
from fundusforge.geometry.graph import VEIN, VesselGraph

POLES_AND_SIDES = np.radians([90, -90, 180, 0])  # inferior, superior, nasal, temporal


def drawn(**changes):
    values = {"diameter_mm": 1.8, "ovality": 1.05, "cup_ratio": 0.5, "glaucoma": 0, "pallor": 0.8} | changes
    fitted = {"fitted.disc_wobble": 0.01, "fitted.disc_lobes": 3}
    return Drawn(fitted | {f"disc.{name}": value for name, value in values.items()})


def discs(count=40, **changes):
    return [draw_disc(drawn(**changes), Streams.of("discs", index), usual_tissue()) for index in range(count)]


def vertical_ratio(disc):
    return np.ptp(disc.cup_outline(BEARINGS)[:, 1]) / np.ptp(disc.outline(BEARINGS)[:, 1])


def rims(disc):
    return np.hypot(*(disc.outline(POLES_AND_SIDES) - disc.cup_outline(POLES_AND_SIDES)).T)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def test_the_disc_model_is_equations_2_and_3():
    a, radius, wobble, k, sigma2 = 0.021, 0.9, 0.02, 63, 0.4
    sigma1, disc = radius / np.sqrt(np.log(1 / a)), Disc(radius, 1, wobble, 4)
    x, y = np.random.default_rng(0).uniform(-2, 2, (2, 200))
    shift = wobble * radius * np.cos(4 * np.arctan2(y, x))
    red = 254 - 1 / (a + np.exp(-(((x + shift) / sigma1) ** 2) - ((y + shift) / sigma1) ** 2))
    assert np.allclose(254 - 1 / a + plateau(disc.rho(x, y), 1 / a), red)
    bell = pallor(disc, x, y, 0j, sigma2 * np.sqrt(np.log(2)) / radius)
    assert np.allclose(k * bell, k * np.exp(-(x**2 + y**2) / sigma2**2))


@pytest.mark.parametrize("ratio", [0.05, 0.4, 0.7, 0.92])
@pytest.mark.parametrize("ovality", [0.75, 1.6])
def test_the_cup_has_its_ratio_and_stays_inside_the_disc(ratio, ovality):
    angles = np.linspace(0, 6, 50)
    for disc in discs(5, cup_ratio=ratio, ovality=ovality):
        assert vertical_ratio(disc) == pytest.approx(ratio, abs=0.002)
        assert np.allclose(disc.rho(*disc.outline(angles).T), 1, atol=1e-5)
        assert np.allclose(disc.cup_rho(*disc.cup_outline(angles).T), 1, atol=0.01)
        assert disc.rho(*disc.cup_outline(angles).T).max() < 0.97


def test_healthy_rims_follow_the_usual_order():
    assert (np.diff(np.mean([rims(disc) for disc in discs()], axis=0)) < 0).all()


def test_glaucoma_only_takes_rim_and_takes_the_poles_first():
    stages = [discs(glaucoma=stage) for stage in (0, 0.3, 0.6, 1)]
    assert (np.diff([[disc.cup_shares for disc in stage] for stage in stages], axis=0) >= 0).all()
    left = np.array([rims(ill) / rims(well) for well, ill in zip(stages[0], stages[2], strict=True)])
    assert (left[:, :2].min(axis=1) < 0.6 * left[:, 2:].min(axis=1)).all()
    assert 0.55 < np.mean(left[:, 0] < left[:, 1]) < 0.9


def test_healthy_ratios_vary_and_stay_under_suspicion():
    ratios = [healthy_cup_ratio(0.44, Streams.of("ratios", index), usual_tissue()) for index in range(200)]
    assert min(ratios) < 0.33 and 0.62 < max(ratios) < 0.66


@pytest.mark.parametrize("share", [0.7, 0.9])
def test_the_wall_falls_from_the_contour_and_is_half_way_down_at_the_pallor(share):
    def depth(cup_rho):
        places = np.full(len(BEARINGS), cup_rho)
        return [cup_depth(places, BEARINGS, drawn(pallor=share), Streams.of("wall", n)) for n in range(10)]

    assert not np.any(depth(1)) and np.all(np.equal(depth(0), 1))
    assert np.median(depth(share)) == pytest.approx(0.5, abs=0.12)


def test_vessels_kink_at_the_contour_and_stay_put_beyond_the_disc():
    angles, radii = np.linspace(-3, 3, 24), np.linspace(0, 2, 201)
    spokes = np.exp(1j * angles)[:, None] * radii
    points = np.column_stack([spokes.real.ravel(), spokes.imag.ravel()])
    ends = np.column_stack([np.zeros(24, int), np.arange(1, 25)])
    graph = VesselGraph(points, np.ones(len(points)), 201 * np.arange(25), ends, np.full(24, VEIN))
    for ratio in (0.5, 0.8):
        disc = replace(Disc(0.9, 1, 0, 3), cup_shares=np.full(len(BEARINGS), ratio))
        bent = bend_vessels(graph, disc, Streams.of("spokes", 0), usual_tissue()).points @ (1, 1j)
        bent = bent.reshape(spokes.shape)
        assert np.allclose(bent[:, radii > 1.3], spokes[:, radii > 1.3]) and np.ptp(bent[:, 0].real) == 0
        turns = abs(np.angle(np.diff(bent)[:, 1:] / np.diff(bent)[:, :-1]))
        sharpest = abs(bent[np.arange(24), 1 + turns.argmax(axis=1)])
        assert 0.9 * ratio - 0.15 < np.median(sharpest) < 0.9 * ratio + 0.02


def test_the_disc_hides_the_roots_and_leaves_the_retinas_vessels_alone():
    scene = draw_scene(load_profile(), {"disc.cup_ratio": 0.7}, Streams.of("veil", 0))
    graph = scene.vasculature.graph
    veil = veil_vessels(scene, np.arange(len(graph.points)))
    assert (veil.darkness[graph.offsets[:-1][scene.vasculature.parents < 0]] < 0.5).all()
    away = scene.disc.rho(*graph.points.T) > 1.15
    assert (
        (veil.darkness[away] == 1).all() and (veil.reflex[away] == 1).all() and not veil.blur_mm[away].any()
    )


@pytest.mark.parametrize("camera", ["drive", "chase"])
def test_the_cup_changes_little_of_the_vessels(camera):
    small, large = (phantoms(3, seed=5, camera=camera, overrides={"disc.cup_ratio": r}) for r in (0.4, 0.7))
    for first, second in zip(small, large, strict=True):
        assert 0.95 < dice(first.truth.vessels, second.truth.vessels) < 1


def test_glaucoma_is_the_same_eye_with_a_larger_cup_and_no_dimmer_disc():
    well, ill = (phantoms(3, seed=6, camera="drive", population=name) for name in ("healthy", "glaucoma"))
    for first, second in zip(well, ill, strict=True):
        assert dice(first.truth.vessels, second.truth.vessels) > 0.85
        assert np.array_equal(first.truth.disc, second.truth.disc)
        assert second.truth.cup[first.truth.cup].all() and second.truth.cup.sum() > first.truth.cup.sum()
        rim = second.truth.disc & ~second.truth.cup & (first.truth.coverage == 0)
        assert second.image[rim].mean() > 0.98 * first.image[rim].mean()


def test_a_small_change_of_a_disc_parameter_is_a_small_change_of_the_picture():
    settings = {"camera.noise": 0, "camera.jpeg_quality": 0, "view.centre": 0, "camera.field_deg": 15}
    settings |= {key: 0.7 if each.low < 0.7 else each.low + 0.4 for key, each in DISC_PARAMETERS.items()}

    def picture(changes):
        return phantoms(1, seed=7, camera="200x200", overrides=settings | changes)[0].image.astype(int)

    plain = picture({})
    for key in DISC_PARAMETERS:
        nudged, moved = (abs(picture({key: settings[key] + step}) - plain).mean() for step in (0.002, 0.2))
        assert nudged < 0.1 * moved, key
