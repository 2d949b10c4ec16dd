import numpy as np
import pytest
from scipy.spatial import KDTree

from fundusforge.geometry.graph import ARTERY, UNKNOWN, VEIN
from fundusforge.geometry.morphometry import bifurcations, tortuosity
from fundusforge.geometry.tracing import trace_vessels

SHAPE = (180, 260)
EVERYWHERE = np.ones(SHAPE, bool)
PIXELS = np.indices(SHAPE)[::-1].reshape(2, -1).T


def distances(curve, points=PIXELS, reach=np.inf):
    return KDTree(np.column_stack([curve.real, curve.imag])).query(points, distance_upper_bound=reach)[0]


def tube(curve, width):
    return distances(curve, reach=width).reshape(SHAPE) <= width / 2


def ray(start, degrees, length):
    return start + np.linspace(0, length, 4 * length) * np.exp(1j * np.radians(degrees))


@pytest.mark.parametrize("width", [3, 4.5, 8, 17.3])
@pytest.mark.parametrize("degrees", [7, 20, 33])
def test_a_straight_vessel_has_its_width_and_centre(width, degrees):
    curve = ray(25.3 + 30.6j, degrees, 210)
    graph = trace_vessels(tube(curve, width))
    assert graph.kinds.tolist() == [UNKNOWN]
    assert np.median(graph.widths) == pytest.approx(width, abs=0.2)
    assert np.median(distances(curve, graph.points)) < 0.2
    assert tortuosity(graph, EVERYWHERE)[0] < 1.005


def test_a_winding_vessel_has_its_tortuosity():
    x = np.linspace(20, 240, 1500)
    curve = x + 1j * (90 + 14 * np.sin((x - 20) * 2 * np.pi / 110))
    true = np.abs(np.diff(curve)).sum() / 220
    assert tortuosity(trace_vessels(tube(curve, 6)), EVERYWHERE)[0] == pytest.approx(true, abs=0.01)


@pytest.mark.parametrize("turns", [(-25, 35), (-10, 70), (-45, 50)])
def test_a_fork_has_its_place_angle_and_widths_at_the_node(turns):
    node = 120.4 + 80.2j
    arms = zip((184, *turns), (13, 10.5, 7), strict=True)
    mask = np.any([tube(ray(node, degrees, 90), width) for degrees, width in arms], axis=0)
    graph = trace_vessels(mask)
    ((x, y, angle),) = bifurcations(graph, EVERYWHERE)
    assert abs(complex(x, y) - node) < 2
    assert angle == pytest.approx(turns[1] - turns[0], abs=3)
    at_node = np.hypot(*(graph.points - (x, y)).T) < 1e-3
    assert np.sort(graph.widths[at_node]) == pytest.approx([7, 10.5, 13], abs=0.6)


def test_labels_part_vessels_that_touch_and_widths_hold_through_a_crossing():
    artery, vein = tube(ray(20 + 70j, 9, 220), 8), tube(ray(20 + 110j, -9, 220), 12)
    labels = (ARTERY * artery | VEIN * vein).astype(np.uint8)
    labels[::7, ::5] = 0
    graph = trace_vessels(artery | vein, np.where(artery & vein, ARTERY | VEIN, labels).astype(np.uint8))
    for kind, width in ((ARTERY, 8), (VEIN, 12)):
        (segment,) = np.flatnonzero(graph.kinds == kind)
        assert graph.widths[graph.span(segment)][10:-10] == pytest.approx(width, abs=1)


def test_an_empty_mask_gives_an_empty_graph():
    graph = trace_vessels(np.zeros((5, 7), bool))
    assert len(graph) == 0
    assert graph.points.shape == graph.nodes.shape == (0, 2)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_any_mask_gives_a_sound_graph(share):
    graph = trace_vessels(np.random.default_rng(0).random((40, 50)) < share)
    assert (np.diff(graph.offsets) >= 2).all()
    assert (graph.widths > 0).all()
    ends = graph.points[np.column_stack([graph.offsets[:-1], graph.offsets[1:] - 1])]
    assert graph.node_points()[graph.nodes] == pytest.approx(ends)
