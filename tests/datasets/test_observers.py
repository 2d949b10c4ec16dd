import cv2
import numpy as np
import pytest

from fundusforge import InputError, VesselGraph, phantoms
from fundusforge.datasets.observers import Observer, as_observed, has_observer, observed


@pytest.fixture(scope="module")
def eye():
    return phantoms(1, seed=1, profile="drive")[0]


def dice(first, second):
    return 2 * np.sum(first & second) / (first.sum() + second.sum())


def test_a_line_is_widened_and_ends_where_it_grows_too_thin():
    points = np.column_stack([np.arange(10, 191), np.full(181, 20.2)]).astype(np.float32)
    widths = np.where(points[:, 0] < 120, 6, 1).astype(np.float32)
    graph = VesselGraph(points, widths, np.array([0, 181]), np.array([[0, 1]]), np.array([2], np.uint8))
    codes = Observer(widening=1.5, margin_um=20, least_um=15).draw(graph, (40, 200), 10, 0)
    assert set(codes[:, 20:110].sum(axis=0)) == {2 * 11} and not codes[:, 127:].any()


def test_an_exact_observer_draws_the_truth(eye):
    assert dice(observed(eye, Observer()).truth.vessels, eye.truth.vessels) > 0.95


@pytest.mark.parametrize("least_um", [0, 25, 60])
def test_what_an_unsteady_observer_draws_stays_whole(eye, least_um):
    drawn = Observer(0.8, -10, least_um, 15, 20).draw(eye.truth.graph, eye.truth.fov.shape, eye.um_per_px, 0)
    count, pieces = cv2.connectedComponents(drawn)
    border = np.concatenate([pieces[0], pieces[-1], pieces[:, 0], pieces[:, -1]])
    assert drawn.any() and len(set(range(1, count)) - set(border.tolist())) <= 1


def test_only_the_vessel_masks_change_and_only_with_an_observer(eye):
    drawn = as_observed(phantoms(1, seed=1, profile="drive"))[0]
    assert 0.6 < dice(drawn.truth.vessels, eye.truth.vessels) < 0.9
    assert np.array_equal(drawn.image, eye.image) and np.array_equal(drawn.truth.coverage, eye.truth.coverage)
    assert not has_observer(phantoms(1, profile="idrid"))
    with pytest.raises(InputError, match="records no observer"):
        as_observed(phantoms(1, profile="idrid"))
