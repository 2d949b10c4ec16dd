from dataclasses import replace

import numpy as np
import pytest

from fundusforge.geometry import morphometry
from fundusforge.geometry.graph import ARTERY, VEIN, VesselGraph
from fundusforge.geometry.landmarks import inside, place_landmarks

FOV = np.ones((400, 500), bool)


def graph_of(curves, widths, nodes, kind=VEIN):
    points = np.concatenate(curves)
    sizes = [len(curve) for curve in curves]
    return VesselGraph(
        np.column_stack([points.real, points.imag]).astype(np.float32),
        np.repeat(widths, sizes).astype(np.float32),
        np.cumsum([0, *sizes]),
        np.array(nodes),
        np.full(len(curves), kind),
    )


def test_knudtson_pairs_the_widest_with_the_narrowest():
    def pair(a, b):
        return 0.88 * np.hypot(a, b)

    low, middle, high = sorted([pair(100, 50), pair(90, 60), pair(80, 70)])
    widths = np.array([10, 50, 60, 70, 80, 90, 100.0])
    assert morphometry.knudtson_equivalent(widths, 0.88) == pytest.approx(pair(pair(low, high), middle))
    assert np.isnan(morphometry.knudtson_equivalent(widths[:0], 0.88))


def test_a_trunk_that_forks_in_the_zone_counts_once():
    trunks = [np.linspace(0, 25, 26) + 0j, np.linspace(0, 40j, 41)]
    daughters = [np.linspace(25, 40 + 9j, 20), np.linspace(25, 40 - 9j, 20)]
    graph = graph_of(trunks + daughters, [4, 3, 3.5, 3.5], [(0, 1), (0, 2), (1, 3), (1, 4)])
    assert morphometry.central_equivalent(graph, VEIN, np.zeros(2), 10) == pytest.approx(0.95 * 5)
    assert np.isnan(morphometry.central_equivalent(graph, ARTERY, np.zeros(2), 10))


def test_the_rings_find_a_vessel_that_is_broken_where_it_enters_the_zone():
    whole, inner, outer = np.linspace(0, 40, 41) + 0j, np.linspace(0, 19j, 20), np.linspace(21j, 40j, 20)
    graph, radii = (
        graph_of([whole, inner, outer], [4, 3, 3], [(0, 1), (0, 2), (3, 4)]),
        np.linspace(17, 30, 9),
    )
    assert morphometry.central_equivalent(graph, VEIN, np.zeros(2), 10) == pytest.approx(4)
    assert morphometry.ring_equivalent(graph, VEIN, np.zeros(2), radii) == pytest.approx(0.95 * 5)
    assert np.isnan(morphometry.ring_equivalent(graph, ARTERY, np.zeros(2), radii))


def test_tortuosity_is_weighted_by_length_and_ignores_what_leaves_the_view():
    arc = 200 + 200j + 100 * np.exp(1j * np.linspace(0, np.pi, 500))
    lines = [np.linspace(10 + 10j, 110 + 10j, 50), np.array([5, -50 + 40j, 5 + 80j])]
    ratio, curvature = morphometry.tortuosity(
        graph_of([arc, *lines], [1, 1, 1], [(0, 1), (2, 3), (4, 5)]), FOV
    )
    assert ratio == pytest.approx((np.pi * np.pi / 2 + 1) / (np.pi + 1), rel=1e-4)
    assert curvature == pytest.approx(np.pi / (100 * np.pi + 100), rel=0.01)


def test_the_angle_lies_between_the_daughters_whichever_way_segments_point():
    node = 200 + 100j
    curves = [np.linspace(node - 60, node, 30), np.linspace(node, node + 60 * np.exp(0.3j), 30)]
    curves.append(np.linspace(node + 5 * np.exp(-1j), node, 4))
    found = morphometry.bifurcations(graph_of(curves, [6, 5, 3], [(0, 1), (1, 2), (3, 1)]), FOV)
    assert np.allclose(found, [[200, 100, np.degrees(1.3)]], atol=1e-3)


def test_inside_rounds_to_pixels_and_refuses_nan():
    points = np.array([[-0.4, 0], [-0.6, 0], [499.4, 399.4], [399, 499], [np.nan, 3]])
    assert inside(points, FOV).tolist() == [True, False, True, False, False]


@pytest.mark.parametrize("mirror", [1, -1])
def test_landmarks_of_a_round_arch(mirror):
    def xy(places):
        return np.column_stack([mirror * places.real, places.imag])

    turns = np.exp(1j * np.linspace(0, 2, 2000))
    arch = xy(10 - 10 * turns), xy(10 - 10 / turns)
    outline = xy(2 * np.exp(1j * np.linspace(0, 2 * np.pi, 721)))
    points = place_landmarks(np.zeros(2), np.array([10.0 * mirror, 0]), outline, arch)
    edge = [(2 * mirror, 0), (0.2 * mirror, -1.99), (-2 * mirror, 0), (0.2 * mirror, 1.99)]
    assert np.allclose(points[2:6], edge, atol=1e-3)
    assert np.allclose(points[6:11], xy(10 - 10 * np.exp(1j * np.radians([20, 40, 60, 80, 100]))), atol=1e-3)
    assert np.allclose(points[11:], points[6:11] * (1, -1), atol=1e-3)


def test_the_vertical_ratio_takes_the_tallest_column_and_so_ignores_a_speck():
    disc, cup = np.zeros((2, 100, 80), bool)
    disc[10:90, 10:70] = cup[30:70, 30:50] = True
    cup[12:16, 15:19] = True
    assert morphometry.vertical_ratio(cup, disc) == 0.5
    assert morphometry.vertical_ratio(cup & False, disc) == 0
    assert np.isnan(morphometry.vertical_ratio(cup, disc & False))


@pytest.mark.parametrize(("x", "share"), [(250, 1), (-0.5, 0.5), (-100, 0), (np.nan, 0)])
def test_the_share_of_the_zone_in_view(x, share):
    assert morphometry.zone_in_view(FOV, np.array([x, 200]), 30) == pytest.approx(share, abs=0.01)


def test_the_fractal_dimension_of_a_line_a_plane_and_sierpinskis_triangle():
    grid = np.indices((256, 256)).reshape(2, -1).T
    x, y = grid.T
    for chosen, dimension in ((y == 0, 1), (y >= 0, 2), (x & y == 0, np.log2(3))):
        assert morphometry.fractal_dimension(3.0 * grid[chosen], 768) == pytest.approx(dimension, abs=0.01)


def test_arteries_and_veins_are_measured_apart():
    curves = [
        200 + 200j + 100 * np.exp(1j * np.linspace(0, np.pi, 500)),
        np.linspace(10 + 10j, 110 + 10j, 50),
    ]
    graph = replace(graph_of(curves, [2, 4], [(0, 1), (2, 3)]), kinds=np.array([ARTERY, VEIN]))
    found = morphometry.vessel_measurements(
        graph, np.full(FOV.shape, 51, np.uint8), FOV, np.zeros(2), 9, None
    )
    assert (found["artery_tortuosity"], found["vein_tortuosity"]) == pytest.approx((np.pi / 2, 1), rel=1e-4)
    assert found["artery_density"] / found["vein_density"] == pytest.approx(np.pi / 2, rel=1e-4)
    assert found["artery_density"] + found["vein_density"] == pytest.approx(0.2)


def test_a_graph_without_vessels_has_no_measurements():
    empty = graph_of([np.array([0, 1j])], [1], [(0, 1)]).select(np.array([False]))
    found = morphometry.vessel_measurements(empty, ~FOV, FOV, np.zeros(2), 9, 5)
    assert {key for key, value in found.items() if np.isfinite(value)} == {
        f"{name}_density" for name in ("vessel", "artery", "vein")
    }
