"""All of one eye's lesions, and what they do to its vessels."""

from dataclasses import replace

import numpy as np

from fundusforge.generator.disc.outline import Disc
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.lesions.forms import forms
from fundusforge.generator.lesions.placing import Anatomy
from fundusforge.generator.lesions.spots import Spots, draw_spots
from fundusforge.generator.lesions.veins import bead_veins, nick_veins
from fundusforge.generator.recipes.parameters import Drawn
from fundusforge.generator.vessels.vasculature import Vasculature

Lesions = tuple[Spots, ...]


def draw_lesions(
    drawn: Drawn, disc: Disc, vasculature: Vasculature, streams: Streams
) -> tuple[Vasculature, Lesions]:
    """The vessels as disease leaves them, and the lesions."""
    level = complex(np.exp(-1j * np.radians(drawn["eye.disc_fovea_deg"])))
    anatomy = Anatomy(disc, drawn["eye.disc_fovea_mm"], level, vasculature)
    lesions = [spots for form in forms().values() if (spots := draw_spots(form, drawn, anatomy, streams))]
    changes = []
    if nicks := round(drawn["lesions.nicked_crossings"]):
        changes.append(nick_veins(anatomy, nicks, drawn["lesions.nicking_depth"]))
    if stretches := round(drawn["lesions.beaded_veins"]):
        changes.append(bead_veins(anatomy, stretches, streams))
    for factors, marks in changes:
        graph = vasculature.graph
        vasculature = replace(vasculature, graph=replace(graph, widths=graph.widths * factors))
        lesions.append(marks)
    return vasculature, tuple(lesions)
