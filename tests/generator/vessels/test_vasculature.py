"""The trees: their anatomy, and that they stay the same trees."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial import KDTree

from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.loading import load_profile
from fundusforge.generator.recipes.parameters import PARAMETERS
from fundusforge.generator.scene import draw_scene
from fundusforge.generator.vessels.atlas import ARCADE_MM, DISC_RADIUS_MM, FOVEA_MM, table_weights
from fundusforge.generator.vessels.bending import proportioned
from fundusforge.generator.vessels.centrelines import splined
from fundusforge.generator.vessels.parameters import VESSEL_PARAMETERS
from fundusforge.geometry.graph import ARTERY
from fundusforge.geometry.landmarks import place_landmarks


def scene(index=0, **settings):
    named = {key if "." in key else f"vessels.{key}": value for key, value in settings.items()}
    return draw_scene(load_profile(None), named, Streams.of("trees", index))


def graph(index=0, **settings):
    return scene(index, **settings).vasculature.graph


def test_calibres_leave_the_layout_alone():
    wider = graph(
        artery_scale=1.4, vein_scale=0.7, vein_exponent=2, least_calibre_um=30, calibre_variation=0.2
    )
    assert np.array_equal(wider.points, graph().points)


def test_a_sparser_eye_has_some_of_the_same_vessels():
    graphs = [
        graph(gap_mm=gap, twigs_per_mm=twigs) for gap, twigs in ((0.42, 4), (0.55, 4), (0.55, 1), (1.5, 1))
    ]
    for dense, sparse in pairwise(graphs):
        assert len(sparse) < len(dense)
        assert KDTree(dense.points).query(sparse.points)[0].max() < 0.02


@pytest.mark.parametrize("index", range(6))
def test_a_cilioretinal_artery_has_its_own_root_in_the_temporal_disc(index):
    eye, plain = scene(index, cilioretinal="present"), graph(index, cilioretinal="absent")
    vessels = eye.vasculature
    roots = np.flatnonzero(vessels.parents < 0)
    assert len(roots) == 3 and vessels.graph.kinds[roots[1]] == ARTERY
    x, y = vessels.graph.points[vessels.graph.offsets[roots[1]]] / eye.disc.radius_mm
    assert x > 0.2 and 0.55 < np.hypot(x, y) < 1.1
    beyond = vessels.graph.points[np.hypot(*vessels.graph.points.T) > 1.5 * eye.disc.radius_mm]
    assert KDTree(plain.points).query(beyond)[0].max() < 1e-5


@pytest.mark.parametrize("index", range(25))
def test_any_settings_give_whole_trees_with_every_landmark(index):
    rng = np.random.default_rng(index)
    keys = [key for key, one in VESSEL_PARAMETERS.items() if not one.words]
    keys += ["eye.disc_fovea_mm", "disc.diameter_mm"]
    eye = scene(index, **{key: rng.choice([PARAMETERS[key].low, PARAMETERS[key].high]) for key in keys})
    vessels, found = eye.vasculature, eye.vasculature.graph
    assert np.isfinite(found.points).all() and (found.widths > 0).all() and found.widths.max() < 1.2
    assert (vessels.parents < np.arange(len(found))).all()
    joined = vessels.parents >= 0
    ends = found.points[found.offsets[1:] - 1]
    assert np.array_equal(found.points[found.offsets[:-1]][joined], ends[vessels.parents[joined]])
    arch = tuple(np.concatenate([found.points[found.span(s)] for s in vein]) for vein in vessels.main_veins)
    outline = eye.disc.outline(np.linspace(0, 2 * np.pi, 90))
    assert np.isfinite(place_landmarks(np.zeros(2), np.array([eye.fovea_mm, 0]), outline, arch)).all()


@pytest.mark.parametrize("index", range(4))
def test_the_main_veins_are_the_wider_daughters(index):
    vessels = scene(index).vasculature
    for vein in vessels.main_veins:
        assert np.array_equal(vessels.parents[vein[1:]], vein[:-1])
        assert len(set(vessels.lineages()[vein])) == 1


def test_proportions_carry_the_fovea_the_rim_and_the_arcade_to_their_places():
    usual = np.full(2, ARCADE_MM)
    places = np.array([FOVEA_MM, -DISC_RADIUS_MM, 3 + 2j * np.sqrt(3 * ARCADE_MM)])
    assert np.allclose(proportioned(places, FOVEA_MM, DISC_RADIUS_MM, usual, usual), places)
    assert proportioned(places, 5.5, DISC_RADIUS_MM, usual, usual)[0] == pytest.approx(5.5, abs=0.04)
    assert proportioned(places, FOVEA_MM, 1.2, usual, usual)[1] == pytest.approx(-1.2, abs=0.04)
    arcade = proportioned(places, FOVEA_MM, DISC_RADIUS_MM, usual, np.array([1, 0.6]))[2]
    assert arcade.imag**2 / (4 * arcade.real) == pytest.approx(0.6, abs=0.04)


def test_table_weights_interpolate_alike_above_and_below():
    places = FOVEA_MM * 0.65 * np.exp(1j * np.radians([19, -19]))
    entries, weights = table_weights(places)
    assert entries.tolist() == [[9, 10, 17, 18]] * 2 and np.allclose(weights, 0.25)


def test_the_spline_follows_a_circle_between_its_nodes():
    nodes, ones = np.arange(12), np.ones(12)
    points, _, offsets, parents, _ = splined(
        nodes, nodes - 1, np.exp(0.3j * nodes), ones, ones, np.full(12, 4)
    )
    assert offsets.tolist() == [0, 45] and parents.tolist() == [-1]
    assert np.allclose(abs(points[4:-4]), 1, atol=3e-4)  # straight pieces would be 0.011 inside


def test_a_wide_artery_does_not_lie_along_on_top_of_a_vein():
    def longest_overlap_mm(trees):
        kinds, places = trees.kinds[trees.point_segments()], trees.points
        wide = (trees.widths > 0.08) & (np.hypot(*places.T) > 1.3)
        arteries, veins = wide & (kinds == ARTERY), wide & (kinds != ARTERY)
        hidden = np.zeros(len(places))
        hidden[arteries] = KDTree(places[veins]).query(places[arteries])[0] < 0.05
        centres = places[hidden > 0]
        nearby = KDTree(places).query_ball_point(centres, 0.7) if len(centres) else []
        return max(((hidden * trees.steps())[each].sum() for each in nearby), default=0)

    assert np.quantile([longest_overlap_mm(graph(index)) for index in range(20)], 0.9) < 0.6
