"""The truth, proved from the pixels."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from fundusforge import phantoms
from fundusforge.generator.vessels.crossings import find_crossings
from fundusforge.geometry.graph import ARTERY, CROSSING, VEIN
from fundusforge.geometry.landmarks import ARCH, RAY_ANGLES_DEG, inside

PLAIN = dict.fromkeys(
    [
        *(f"retina.{name}" for name in ("mottle", "grain", "fibres", "capillaries", "sheen", "tessellation")),
        *("vessels.reflex", "vessels.texture", "camera.noise", "camera.jpeg_quality"),
        *("optics.blur_um", "optics.colour_fringe_um"),
    ],
    0,
)


@pytest.fixture(scope="module")
def eyes():
    return list(phantoms(12, seed="truth", camera="drive"))


def at(array, points):
    return ndimage.map_coordinates(array.astype(float), np.moveaxis(points, -1, 0)[::-1], order=1)


def lone_sections(sample, least_px):
    """Points of the graph with no other vessel near, their widths, and unit normals."""
    graph, marks = sample.truth.graph, sample.truth.landmarks
    segments, tree = graph.point_segments(), KDTree(graph.points)
    room = ndimage.distance_transform_edt(np.pad(sample.truth.fov, 1))[1:-1, 1:-1] > 50
    wanted = (graph.widths >= least_px) & inside(graph.points, room)
    wanted &= np.hypot(*(graph.points - marks.disc).T) > 1.7 * marks.disc_radius_px
    chosen = np.array(
        [
            index
            for index in np.flatnonzero(wanted)[3:-3:2]
            if segments[index - 3] == segments[index + 3]
            and len(set(segments[tree.query_ball_point(graph.points[index], graph.widths[index] + 32)])) == 1
        ]
    )
    tangents = (graph.points[chosen + 1] - graph.points[chosen - 1]) @ (1, 1j)
    normals = 1j * tangents / abs(tangents)
    return graph.points[chosen], graph.widths[chosen], np.column_stack([normals.real, normals.imag])


@pytest.mark.parametrize("side", ["left", "right"])
def test_widths_measured_in_the_picture_are_the_stated_ones(side):
    settings = PLAIN | {"eye.side": side, "camera.field_deg": 24, "view.centre": 0.5}
    sample, bare = (
        phantoms(1, seed=side, camera="1800x1400", overrides=settings | {"vessels.contrast": contrast})[0]
        for contrast in (1.5, 0)
    )
    points, widths, normals = lone_sections(sample, 3)
    offsets = (widths[:, None] + 2) * np.linspace(-1, 1, 401)
    places = points[:, None] + normals[:, None] * offsets[..., None]
    step = offsets[:, 1] - offsets[:, 0]
    darkness = 1 - at(sample.image[..., 1], places) / at(bare.image[..., 1], places)
    from_picture = (darkness > darkness.max(axis=1, keepdims=True) / 2).sum(axis=1) * step
    from_coverage = at(sample.truth.coverage, places).sum(axis=1) * step / 255

    assert len(widths) > 150 and widths.min() < 4 and widths.max() > 15
    assert np.quantile(abs(from_coverage - widths), 0.99) < 0.25
    assert np.mean(abs(from_picture - widths)) < 0.25
    for low, high in ((3, 5), (5, 10), (10, 50)):
        assert abs(np.mean((from_picture - widths)[(widths >= low) & (widths < high)])) < 0.25


def test_masks_agree_with_each_other_and_with_the_graph(eyes):
    for truth in (sample.truth for sample in eyes):
        assert np.array_equal(truth.vessels, truth.artery_vein > 0)
        assert truth.vessels[truth.coverage >= 128].all()
        slight = np.argwhere(truth.vessels & (truth.coverage < 128))[:, ::-1]
        assert KDTree(truth.graph.points).query(slight)[0].max() < 1.5
        assert not truth.coverage[~truth.fov].any()
        assert not (truth.cup & ~truth.disc).any()
        graph = truth.graph
        wide = (graph.widths > 2.5) & inside(graph.points, truth.fov)
        columns, rows = np.rint(graph.points[wide]).astype(int).T
        assert (truth.artery_vein[rows, columns] & graph.kinds[graph.point_segments()][wide]).all()
        assert truth.measurements["vessel_density"] == pytest.approx(truth.coverage[truth.fov].mean() / 255)
        heights = [mask.any(axis=1).sum() for mask in (truth.cup, truth.disc)]
        assert truth.measurements["vertical_cdr"] == pytest.approx(heights[0] / heights[1], abs=0.03)


@pytest.mark.parametrize("camera", ["drive", "300x200"])
def test_a_vessel_in_the_graph_is_whole_in_the_masks(camera):
    two_trees = {"vessels.cilioretinal": "absent"}  # A third need not reach the rim.
    for truth in (sample.truth for sample in phantoms(3, seed="whole", camera=camera, overrides=two_trees)):
        rim = ~ndimage.binary_erosion(truth.fov, np.ones((3, 3)))
        for kind in (ARTERY, VEIN):
            mask, tree = truth.artery_vein & kind > 0, truth.graph.select(truth.graph.kinds == kind)
            assert ndimage.label(mask | rim, np.ones((3, 3)))[1] == 1
            near = ndimage.binary_dilation(mask, np.ones((3, 3)))
            assert inside(tree.points[inside(tree.points, ~rim)], near).all()


def test_crossings_and_bifurcations_lie_on_their_pixels():
    truth = phantoms(1, seed=3, camera="2400x1800")[0].truth
    assert len(truth.crossings) > 30 and len(truth.bifurcations) > 100
    assert inside(truth.crossings, truth.artery_vein == CROSSING).mean() > 0.95
    assert inside(truth.bifurcations[:, :2], truth.vessels).all()
    assert 70 < np.median(truth.bifurcations[:, 2]) < 100


def test_each_tree_is_connected_and_has_no_cycle(eyes):
    for sample in eyes:
        for kind in (ARTERY, VEIN):
            tree = sample.truth.graph.select(sample.truth.graph.kinds == kind)
            count = tree.nodes.max() + 1
            links = coo_array((np.ones(len(tree)), tree.nodes.T), shape=(count, count))
            roots = 1 + (kind == ARTERY and sample.parameters["vessels.cilioretinal"] == "present")
            assert connected_components(links, directed=False)[0] == roots
            assert len(tree) == count - roots
            assert np.bincount(tree.nodes.ravel()).max() == 3
            assert np.array_equal(tree.node_points()[tree.nodes[:, 0]], tree.points[tree.offsets[:-1]])


def test_arteries_cross_veins_and_almost_never_their_own_kind(eyes):
    own = other = 0
    for graph in (sample.truth.graph for sample in eyes):
        kinds = graph.kinds[graph.point_segments()[find_crossings(graph)[1]]]
        own, other = own + np.sum(kinds[:, 0] == kinds[:, 1]), other + np.sum(kinds[:, 0] != kinds[:, 1])
    assert other > 50 * len(eyes)
    assert own < 0.03 * other


def test_trees_fill_the_retina_and_leave_the_fovea_free(eyes):
    for sample in eyes:
        truth, mm = sample.truth, 1000 / sample.um_per_px
        assert ndimage.distance_transform_edt(truth.coverage == 0)[truth.fov].max() < 1.5 * mm
        assert 0.28 * mm < np.hypot(*(truth.graph.points - truth.landmarks.fovea).T).min() < 0.9 * mm


@pytest.mark.parametrize("camera", ["drive", "300x200", "901x1203"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_landmarks_lie_on_their_structures(camera, side):
    sample = phantoms(1, seed=camera, camera=camera, overrides=PLAIN | {"eye.side": side})[0]
    truth, marks = sample.truth, sample.truth.landmarks
    assert marks.eye == side and (marks.disc[0] < marks.fovea[0]) == (side == "left")

    assert np.allclose(ndimage.center_of_mass(truth.disc)[::-1], marks.disc, atol=0.6)
    assert np.sqrt(truth.disc.sum() / np.pi) == pytest.approx(marks.disc_radius_px, rel=0.03)
    inward = ndimage.distance_transform_edt(truth.disc) - ndimage.distance_transform_edt(~truth.disc)
    assert abs(at(inward, marks.points[2:6])).max() < 1.3
    assert np.hypot(*(marks.points[2] - marks.fovea)) < np.hypot(*(marks.points[4] - marks.fovea))

    green = ndimage.gaussian_filter(sample.image[..., 1].astype(float), marks.disc_radius_px / 6)
    y, x = np.indices(green.shape)
    near = np.hypot(x - marks.fovea[0], y - marks.fovea[1]) < 1.5 * marks.disc_radius_px
    darkest = np.argmin(green[near])
    assert (
        np.hypot(x[near][darkest] - marks.fovea[0], y[near][darkest] - marks.fovea[1])
        < marks.disc_radius_px / 4
    )
    assert green[truth.disc].mean() > 1.3 * green[truth.fov].mean()

    on_veins = np.r_[3, 5, 6:16]
    veins = truth.graph.select(truth.graph.kinds == VEIN)
    seen = marks.points[on_veins][marks.visible[on_veins]]
    midpoints = ((veins.points[1:] + veins.points[:-1]) / 2)[veins.steps()[1:] > 0]
    assert KDTree(np.vstack([veins.points, midpoints])).query(seen)[0].max() < 20 / sample.um_per_px
    assert at(truth.coverage, seen).min() > 60
    rays = (marks.points[ARCH] - marks.fovea) @ (1, 1j) / ((marks.disc - marks.fovea) @ (1, 1j))
    assert np.allclose(abs(np.angle(rays, deg=True)), RAY_ANGLES_DEG * 2)
    assert (marks.points[7:11, 1] < marks.fovea[1]).all() and (marks.points[12:, 1] > marks.fovea[1]).all()


def test_calibres_are_the_drawn_ones(eyes):
    for sample in eyes:
        for column, name in (("crae_um", "artery"), ("crve_um", "vein")):
            drawn = 1000 * sample.parameters[f"fitted.{name}_equivalent_mm"]
            assert sample.truth.measurements[column] == pytest.approx(drawn, rel=0.01)


@pytest.mark.parametrize("exponent", [2.0, 3.0])
def test_wide_forks_follow_the_bifurcation_law(exponent):
    settings = {"vessels.vein_exponent": exponent, "vessels.least_calibre_um": 12}
    sample = phantoms(1, seed=1, camera="drive", overrides=settings)[0]
    veins = sample.truth.graph.select(sample.truth.graph.kinds == VEIN)
    parents = veins.widths[veins.offsets[1:] - 1]
    daughters = np.bincount(veins.nodes[:, 0], veins.widths[veins.offsets[:-1]] ** exponent, len(veins) + 1)
    forks = (np.bincount(veins.nodes[:, 0], minlength=len(veins) + 1)[veins.nodes[:, 1]] == 2) & (
        parents * sample.um_per_px > 70
    )
    forks[0] = False  # the stem dives into the nerve
    assert forks.sum() > 10
    assert np.allclose(daughters[veins.nodes[forks, 1]] ** (1 / exponent), parents[forks], rtol=0.02)


def test_arteries_are_paler_than_veins_of_their_width_above_all_in_red():
    contrasts = {ARTERY: [], VEIN: []}
    for index in range(3):
        sample, bare = (
            phantoms(3, seed="kinds", camera="1800x1400", overrides={"vessels.contrast": contrast})[index]
            for contrast in (1, 0)
        )
        graph = sample.truth.graph
        wanted = (
            (graph.widths > 6)
            & (graph.widths < 9)
            & inside(graph.points, sample.truth.fov & ~sample.truth.disc)
        )
        for kind, found in contrasts.items():
            points = graph.points[wanted & (graph.kinds[graph.point_segments()] == kind)]
            found.append(
                [np.mean(at(bare.image[..., c], points) - at(sample.image[..., c], points)) for c in (0, 1)]
            )
    red, green = np.mean(contrasts[ARTERY], axis=0) / np.mean(contrasts[VEIN], axis=0)
    assert red < 0.75 and red < green < 1
