"""One eye, continuous and in mm, before any camera sees it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from fundusforge.generator.disc.bending import bend_vessels
from fundusforge.generator.disc.cup import draw_disc, healthy_cup_ratio
from fundusforge.generator.disc.outline import Disc
from fundusforge.generator.fields.lattice import Window
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.lesions.drawing import Lesions, draw_lesions
from fundusforge.generator.profile import CHANNELS, COLOUR_FLOOR, Profile, trait
from fundusforge.generator.recipes.distributions import Setting
from fundusforge.generator.recipes.parameters import Drawn, draw_parameters
from fundusforge.generator.tissue import Numbers
from fundusforge.generator.vessels.vasculature import Vasculature, grow_vasculature

_BLUR = "optics.blur_um"
_PIGMENT_LOG_COLOUR = np.array([-0.45, -0.12, -0.12], np.float32)  # our assumption: melanin takes most red


@dataclass(frozen=True)
class Scene:
    """All that the picture and its labels derive from.

    ``colours`` is the correspondence map: (3, rows, columns) grey levels on the coarsest lattice. ``guide``
    is that map plus COLOUR_FLOOR before any parameter changes it, by which tiles are chosen. Finer layers
    are functions of place, fixed by ``streams``.
    """

    profile: Profile
    streams: Streams
    drawn: Drawn
    colours: np.ndarray
    guide: np.ndarray
    disc: Disc
    vasculature: Vasculature
    lesions: Lesions

    @property
    def tissue(self) -> Numbers:
        """The profile's named numbers."""
        return self.profile.tissue

    @property
    def fovea_mm(self) -> float:
        """The fovea's x; its y is 0."""
        return self.drawn["eye.disc_fovea_mm"]

    def fitted_colour(self, name: str) -> np.ndarray:
        """(3, 1, 1) a trait that the profile gave for each channel."""
        return np.array([self.drawn[f"fitted.{name}_{c}"] for c in CHANNELS], np.float32)[:, None, None]


def draw_scene(
    profile: Profile,
    settings: Mapping[str, Setting],
    streams: Streams,
    grow: Callable[..., Vasculature] = grow_vasculature,
) -> Scene:
    """Draw the parameters, and build the anatomy and the lesions that they describe."""
    log_colours, fitted = profile.draw(streams)
    fitted["disc.cup_ratio"] = healthy_cup_ratio(fitted["disc.cup_ratio"], streams, profile.tissue)
    drawn = draw_parameters(settings, fitted, streams, {_BLUR: _blur_quantile(profile, fitted, streams)})
    disc = draw_disc(drawn, streams, profile.tissue)
    colours = np.maximum(np.exp(log_colours + _pigment(drawn, disc)) - COLOUR_FLOOR, 1)
    vasculature = grow(drawn, disc, streams, profile.tissue, fitted)
    vasculature, lesions = draw_lesions(drawn, disc, vasculature, streams)
    vasculature = replace(vasculature, graph=bend_vessels(vasculature.graph, disc, streams, profile.tissue))
    return Scene(profile, streams, drawn, colours, np.exp(log_colours), disc, vasculature, lesions)


def _blur_quantile(profile: Profile, fitted: Mapping[str, float], streams: Streams) -> float:
    """An eye whose vessels are faint for its profile is hazy, and so among the more blurred."""
    depths, tie = trait(profile.eyes, "vessel_depth"), profile.tissue.vessels.darkness.blur_correlation
    faintness = (depths.mean() - np.log(fitted["vessel_depth"])) / (depths.std() + 1e-3)
    own = NormalDist().inv_cdf(streams.quantile(_BLUR))
    return NormalDist().cdf(tie * faintness + np.sqrt(max(1 - tie**2, 0)) * own)


def _pigment(drawn: Drawn, disc: Disc) -> np.ndarray:
    """The change of log colour on the coarsest lattice. The disc's centre keeps the nerve's own colour."""
    retina = 1 - np.exp(-(np.minimum(2 * disc.radii(*Window().coordinates()), 2) ** 4))
    return drawn["retina.pigment"] * _PIGMENT_LOG_COLOUR[:, None, None] * retina
