"""What the disc does to the look of the vessels that cross it."""

from dataclasses import dataclass

import numpy as np

from fundusforge.generator.scene import Scene


@dataclass(frozen=True)
class Veil:
    """(N,) factors on the darkness and on the reflex, and half the width of the blur that depth adds."""

    darkness: np.ndarray
    reflex: np.ndarray
    blur_mm: np.ndarray


def veil_vessels(scene: Scene, chosen: np.ndarray) -> Veil:
    """The veil over the ``chosen`` points of the scene's vessels: each stem rises out of the nerve."""
    look, graph = scene.tissue.disc.vessels, scene.vasculature.graph
    sunk = np.zeros(len(graph.points))
    for stem in np.flatnonzero(scene.vasculature.parents < 0).tolist():
        span = graph.span(stem)
        sunk[span] = np.linspace(1, 0, span.stop - span.start)
    sunk = sunk[chosen]
    return Veil(1 - look.hidden_share * sunk, 1 - sunk, look.blur_mm * scene.drawn["disc.depth"] * sunk)
