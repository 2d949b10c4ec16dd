"""The cup: its contour, what glaucoma takes from the rim, and the wall that falls to the floor."""

from dataclasses import replace

import numpy as np

from fundusforge.generator.disc.outline import BEARINGS, Disc, at_bearings, rising
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.recipes.parameters import Drawn
from fundusforge.generator.tissue import Numbers

_HEALTHY_RATIOS = (0.15, 0.65)  # graders suspect glaucoma from 0.7
_LEAST_RIM = 0.05  # radii
_MOST_WOBBLE = 0.02  # radii
_NOTCH_BEARINGS_DEG = (65, 90)  # from the temporal side
_INFERIOR_FIRST = 0.7  # in 13 of Drishti-GS's 18 glaucomatous eyes the inferior rim is the thinner


def healthy_cup_ratio(pallor_ratio: float, streams: Streams, tissue: Numbers) -> float:
    """The ratio of the contour round a pallor that a profile drew."""
    cup, (low, high) = tissue.disc.cup, _HEALTHY_RATIOS
    ratio = cup.over_pallor * pallor_ratio + streams.generator("cup ratio").normal(0, cup.ratio_sd)
    middle, half = (high + low) / 2, (high - low) / 2
    return float(middle + half * np.tanh((ratio - middle) / half))


def draw_disc(drawn: Drawn, streams: Streams, tissue: Numbers) -> Disc:
    """A disc whose cup has the drawn vertical ratio, less the rim that glaucoma has taken."""
    cup, ratio, glaucoma = tissue.disc.cup, drawn["disc.cup_ratio"], drawn["disc.glaucoma"]
    wobble = min(max(drawn["fitted.disc_wobble"], -_MOST_WOBBLE), _MOST_WOBBLE)
    lobes = min(max(round(drawn["fitted.disc_lobes"]), 3), 5)
    disc = Disc(drawn["disc.diameter_mm"] / 2, drawn["disc.ovality"], wobble, lobes)

    # The rim is widest below, then above, then on the nasal side, and narrowest on the temporal side.
    shape = cup.temporal_shift * np.cos(BEARINGS) - cup.superior_shift * np.sin(BEARINGS)
    shape += cup.flattening * np.cos(2 * BEARINGS) + cup.uneven_sd * waves(streams, "cup contour")
    shares, heights = ratio + 4 * ratio * (1 - ratio) * shape, disc.outline(BEARINGS)[:, 1]
    shares *= ratio * np.ptp(heights) / np.ptp(heights * shares)

    notches, loss = _notches(glaucoma, streams), tissue.disc.glaucoma
    rim = np.maximum(1 - _LEAST_RIM - shares, 0) * (1 - loss.all_round_share * glaucoma)
    for bearing, depth in notches:
        rim *= 1 - depth * np.exp((np.cos(BEARINGS - bearing) - 1) / np.radians(loss.notch_sd_deg) ** 2)
    return replace(disc, cup_shares=1 - _LEAST_RIM - rim, notches=notches)


def _notches(glaucoma: float, streams: Streams) -> tuple[tuple[float, float], ...]:
    """One pole goes first, and the other follows at its own pace."""
    rng = streams.generator("notches")
    bearings = np.radians(rng.uniform(*_NOTCH_BEARINGS_DEG, 2)) * (1, -1)
    depths = [1 - (1 - glaucoma) ** 2, glaucoma**2 * rng.uniform(0, 0.7)]
    bearings = bearings if rng.random() < _INFERIOR_FIRST else bearings[::-1]
    return tuple(zip(bearings.tolist(), depths, strict=True))


def waves(streams: Streams, name: str, orders: range = range(1, 6)) -> np.ndarray:
    """Smooth noise on BEARINGS, of unit variance and within 2. ``orders`` counts its waves in a turn."""
    counts, spectrum = np.array(orders), np.zeros(len(BEARINGS) // 2 + 1, complex)
    spectrum[counts] = (1, 1j) @ streams.generator(name).normal(size=(2, len(orders))) / np.sqrt(counts)
    noise = np.fft.irfft(spectrum, norm="forward") / (2 * np.sqrt(np.sum(1 / counts)))
    return 2 * np.tanh(0.6 * np.append(noise, noise[0]))


def cup_depth(cup_rho: np.ndarray, angles: np.ndarray, drawn: Drawn, streams: Streams) -> np.ndarray:
    """0 on the rim, rising down the wall from the contour, and 1 on the floor.

    It passes a half at ``disc.pallor`` of the way out to the contour, on average. The wall is steepest on
    the nasal side, and glaucoma makes it steeper.
    """
    walls = 2 * (1 - drawn["disc.pallor"]) * (1 - 0.6 * drawn["disc.glaucoma"])
    walls *= np.exp(0.4 * (np.cos(BEARINGS) + waves(streams, "cup wall")))
    return rising((1 - cup_rho) / at_bearings(np.clip(walls, 0.04, 1), angles))
