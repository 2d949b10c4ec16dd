import cv2
import numpy as np
import pytest

from fundusforge import InputError, Sample, Truth, VesselGraph, phantoms
from fundusforge.datasets.observers import Observer, as_observed, clarities_of, has_observer, observed


@pytest.fixture(scope="module")
def eye():
    return phantoms(1, seed=1, profile="drive")[0]


def dice(first, second):
    return 2 * np.sum(first & second) / (first.sum() + second.sum())


def line(green):
    """A straight vein, 6 px wide, on a picture with these levels of green."""
    points = np.column_stack([np.arange(10, 191), np.full(181, 20.2)]).astype(np.float32)
    widths = np.full(181, 6, np.float32)
    graph = VesselGraph(points, widths, np.array([0, 181]), np.array([[0, 1]]), np.array([2], np.uint8))
    return Sample("line", np.dstack([green] * 3), Truth(fov=np.ones(green.shape, bool), graph=graph), 10)


def test_a_line_is_widened_and_drawn_whole_as_far_as_it_can_be_seen():
    green = np.full((40, 200), 90, np.uint8)
    green[18:24, 10:50] = green[18:24, 80:120] = 70
    eye = line(green)
    assert clarities_of(eye)[0] == pytest.approx(20 * np.sqrt(60 / 100), rel=0.02)
    codes = observed(eye, Observer(widening=1.5, margin_um=20, least_clarity=8)).truth.artery_vein
    assert set(codes[:, 20:110].sum(axis=0)) == {2 * 11} and not codes[:, 127:].any()


def test_an_observer_draws_less_of_a_hazy_eye():
    clear, hazy = (
        as_observed(phantoms(1, seed=1, profile="drive", overrides={"optics.haze": haze}))[0]
        for haze in (0, 0.7)
    )
    assert 0.2 < hazy.truth.vessels.sum() / clear.truth.vessels.sum() < 0.9


def test_an_exact_observer_draws_the_truth(eye):
    assert dice(observed(eye, Observer()).truth.vessels, eye.truth.vessels) > 0.95


@pytest.mark.parametrize("least", [0, 2, 6])
def test_what_an_unsteady_observer_draws_stays_whole(eye, least):
    drawn = Observer(0.8, -10, least, 15, 20).draw(
        eye.truth.graph, clarities_of(eye), eye.truth.fov.shape, eye.um_per_px, 0
    )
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
