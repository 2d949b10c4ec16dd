"""A phantom with two straight vessels, which compiles the painting of an eye without growing its trees."""

import numpy as np

from fundusforge.datasets.types import Sample
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.imaging.view import View
from fundusforge.generator.loading import load_profile
from fundusforge.generator.rendering import render
from fundusforge.generator.scene import draw_scene
from fundusforge.generator.vessels.vasculature import Vasculature
from fundusforge.geometry.graph import ARTERY, VEIN, VesselGraph

_POINTS = 200  # of each vessel


def sketch() -> Sample:
    """A small one. A process can draw it while another compiles the growth of trees."""
    profile, size = load_profile(), {"camera.width_px": 192.0, "camera.height_px": 192.0}
    scene = draw_scene(profile, size, Streams.of("sketch", 0), _crossed_lines)
    view = View.of(scene.drawn)
    return Sample("sketch", *render(scene, view), 1000 * view.mm_per_px)


def _crossed_lines(*_: object) -> Vasculature:
    lines = [np.linspace((0, -y), (6, 9 * y), _POINTS) for y in (0.3, -0.3)]
    points = np.concatenate(lines, dtype=np.float32)
    offsets, nodes = _POINTS * np.arange(3, dtype=np.int32), np.arange(4, dtype=np.int32).reshape(2, 2)
    widths, kinds = np.full(len(points), 0.1, np.float32), np.array([ARTERY, VEIN], np.uint8)
    graph = VesselGraph(points, widths, offsets, nodes, kinds)
    return Vasculature(graph, np.array([-1, -1]), (np.array([0]), np.array([1])))
