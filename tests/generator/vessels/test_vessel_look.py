import numpy as np
import pytest
from scipy import ndimage

from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.imaging.view import View
from fundusforge.generator.loading import load_profile
from fundusforge.generator.recipes.recipe import resolve
from fundusforge.generator.rendering import in_pixels
from fundusforge.generator.scene import draw_scene
from fundusforge.generator.vessels.look.painting import paint_vessels
from fundusforge.geometry.graph import ARTERY, VEIN
from fundusforge.geometry.landmarks import inside


def painted(camera, **look):
    """The share of an even ground's green that the vessels take, their graph, and their labels."""
    settings = {f"vessels.{name}": value for name, value in look.items()} | {"optics.blur_um": 5}
    scene = draw_scene(load_profile(), resolve("healthy", camera, settings)[0].settings, Streams.of("1", 0))
    view = View.of(scene.drawn)
    canvas, graph = np.full((3, *view.shape), 60, np.float32), in_pixels(scene.vasculature.graph, view)
    labels = paint_vessels(canvas, scene, view, graph)
    return (1 - canvas[1] / 60) * (view.aperture >= 128), graph, labels


def test_vessels_take_the_same_light_at_every_pixel_size():
    coarse, middle, fine = (painted(f"{side}x{side}")[0].mean() for side in (250, 560, 1800))
    assert coarse == pytest.approx(fine, rel=0.08) and middle == pytest.approx(fine, rel=0.04)


@pytest.mark.parametrize("kind", [ARTERY, VEIN])
def test_a_broad_reflex_gives_back_much_of_a_wide_vessel(kind):
    (plain, graph, labels), (shiny, *_) = (painted("chase", reflex=r, reflex_width=0.4) for r in (0, 4))
    tree = graph.select(graph.kinds == kind)
    wide = inside(tree.points, labels.artery_vein == kind) & (tree.widths > np.quantile(tree.widths, 0.97))
    centres = [ndimage.map_coordinates(each, tree.points[wide].T[::-1], order=1) for each in (plain, shiny)]
    assert np.median(centres[1] / centres[0]) < 0.75
