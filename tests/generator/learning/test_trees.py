"""Fitting the trees recovers what grew them, and is not misled by what a mask leaves out."""

from dataclasses import replace

import numpy as np
import pytest

from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.learning.trees import fit_trees, measure_tree
from fundusforge.generator.loading import load_profile
from fundusforge.generator.recipes.parameters import PARAMETERS
from fundusforge.generator.scene import draw_scene
from fundusforge.generator.tissue import usual_tissue
from fundusforge.generator.vessels.parameters import VESSEL_PARAMETERS
from fundusforge.geometry.graph import VesselGraph

USUAL = usual_tissue().trees


def measured(settings=None, tissue=None, mm_per_px=0.0047, least_mm=0, centre=1, radius_mm=7, count=8):
    """What a camera of that pitch and field shows of some phantoms' trees, down to ``least_mm``."""
    profile = load_profile(None)
    profile = replace(profile, tissue=profile.tissue.changed(tissue or {}))
    eyes = []
    for index in range(count):
        scene = draw_scene(profile, settings or {}, Streams.of("fitting", index))
        graph, middle = scene.vasculature.graph, (centre * scene.fovea_mm, 0)

        def seen(points, middle=middle):
            return np.hypot(*(points - middle).T) < radius_mm

        starts = graph.offsets[:-1]
        graph = graph.select(seen(graph.points[starts]) & (graph.widths[starts] > least_mm))
        eyes.append(measure_tree(graph, seen, scene.disc.radius_mm, scene.fovea_mm, mm_per_px, labelled=True))
    return eyes


@pytest.fixture(scope="module")
def plain():
    return fit_trees(measured())


def test_the_fit_is_valid_as_tissue_and_as_settings(plain):
    changes, settings = plain
    assert set(changes) == {name for name, _ in USUAL.flat("trees.")}
    usual_tissue().changed(changes)
    assert len(settings) == 4
    for key, setting in settings.items():
        assert PARAMETERS[key].checked(setting) == setting


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("vessels.gap_mm", 1.0),
        ("vessels.twigs_per_mm", 0.5),
        ("vessels.least_calibre_um", 9),
        ("vessels.control_spacing_mm", 0.6),
    ],
)
def test_a_parameter_is_followed(key, value, monkeypatch):
    # Exact centrelines are rougher than traced ones, so the plain fit would rest on the lower limit.
    monkeypatch.setitem(VESSEL_PARAMETERS, key, replace(VESSEL_PARAMETERS[key], low=0))
    plain = fit_trees(measured())
    wanted = np.log(value / PARAMETERS[key].default["lognormal"][0])
    found = np.log(fit_trees(measured({key: value}))[1][key]["lognormal"][0] / plain[1][key]["lognormal"][0])
    assert 0.3 < found / wanted < 1.5


@pytest.mark.parametrize(
    ("name", "value"),
    [("fork_angle_deg", 62), ("fork_ratio", 0.62), ("turn_deg", 32), ("artery_arcade.a_mm", 0.5)],
)
def test_a_tissue_number_is_followed(plain, name, value):
    key = f"trees.{name}"
    wanted = np.log(value / dict(USUAL.flat())[name])
    assert 0.15 < np.log(fit_trees(measured(tissue={key: value}))[0][key] / plain[0][key]) / wanted < 1.5


@pytest.mark.parametrize("mm_per_px", [0.021, 0.0047])
def test_unseen_thin_vessels_do_not_thin_the_tree(mm_per_px):
    changes, settings = fit_trees(measured(mm_per_px=mm_per_px, least_mm=0.04))
    assert not settings
    assert changes["trees.density"] == USUAL.density
    assert changes["trees.flow.thin.coherence"] == USUAL.flow.thin.coherence
    assert changes["trees.flow.wide.coherence"] != USUAL.flow.wide.coherence


def test_a_narrow_field_leaves_the_far_retina_as_usual():
    changes = fit_trees(measured(centre=0, radius_mm=4))[0]
    assert changes["trees.density"][-1] == USUAL.density[-1]
    assert changes["trees.density"][1] != USUAL.density[1]


def test_no_evidence_gives_the_usual_numbers():
    stub = VesselGraph(
        np.array([[2, 0], [2.1, 0]], np.float32),
        np.full(2, 0.1, np.float32),
        np.array([0, 2]),
        np.array([[0, 1]]),
        np.zeros(1, np.uint8),
    )
    lost = measure_tree(stub, lambda points: np.ones(len(points), bool), 0.9, 12.0, 0.0047)
    for eyes in ([], [lost]):
        changes, settings = fit_trees(eyes)
        assert not settings
        for name, value in USUAL.flat("trees."):
            assert np.allclose(changes[name], value), name
