"""All of one eye's lesions, and what they do to its vessels."""

from dataclasses import replace

from fundusforge.generator.disc.outline import Disc
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.lesions.nicking import nick_veins
from fundusforge.generator.lesions.placing import Anatomy
from fundusforge.generator.lesions.spots import Spots, draw_spots
from fundusforge.generator.recipes.parameters import Drawn
from fundusforge.generator.vessels.vasculature import Vasculature

Lesions = tuple[Spots, ...]


def draw_lesions(
    drawn: Drawn, disc: Disc, vasculature: Vasculature, streams: Streams
) -> tuple[Vasculature, Lesions]:
    """The vessels as disease leaves them, and the lesions."""
    anatomy = Anatomy(disc, drawn["eye.disc_fovea_mm"], vasculature.graph)
    spots = draw_spots(drawn, anatomy, streams)
    if nicks := round(drawn["lesions.nicked_crossings"]):
        graph, marks = nick_veins(anatomy, nicks, drawn["lesions.nicking_depth"], streams)
        vasculature, spots = replace(vasculature, graph=graph), [*spots, marks]
    return vasculature, tuple(spots)
