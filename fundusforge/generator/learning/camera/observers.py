"""How a database's observers draw vessels, from their masks and the pictures under them."""

from typing import NamedTuple

import numpy as np

from fundusforge.datasets.observers import Observer

_WIDEST_SHARE = 0.2  # of the length
_WIDENINGS = (0.5, 2.0)


class Drawing(NamedTuple):
    """A mask's length of vessel for each square mm, its mean width, and that of its widest fifth.

    The last two numbers are the SDs of its centreline and of its width, against those of the picture.
    """

    length_per_mm: float
    width_mm: float
    widest_mm: float
    wander_mm: float = 0.0
    unevenness_mm: float = 0.0


def drawing_of(widths_mm: np.ndarray, lengths: np.ndarray) -> Drawing:
    """From (P,) widths along centrelines, and the length for each square mm that each stands for."""
    order = np.argsort(-widths_mm)
    widest = order[np.cumsum(lengths[order]) <= _WIDEST_SHARE * lengths.sum()]
    means = (np.average(widths_mm[part], weights=lengths[part] + 1e-12) for part in (order, widest))
    return Drawing(float(lengths.sum()), *map(float, means))


def ideal_drawing(observer: Observer, widths_mm: np.ndarray, lengths: np.ndarray) -> Drawing:
    """What an observer would draw of true vessels, before pixels and tracing add their own errors."""
    kept = widths_mm >= observer.least_um / 1000
    drawn = drawing_of(observer.widening * widths_mm[kept] + observer.margin_um / 1000, lengths[kept])
    return drawn._replace(wander_mm=observer.wander_um / 1000, unevenness_mm=observer.unevenness_um / 1000)


def observer_who_draws(wanted: Drawing, widths_mm: np.ndarray, lengths: np.ndarray) -> Observer:
    """The inverse of `ideal_drawing`."""
    order = np.argsort(-widths_mm)
    least_mm = float(np.interp(wanted.length_per_mm, np.cumsum(lengths[order]), widths_mm[order]))
    true = ideal_drawing(Observer(least_um=1000 * least_mm), widths_mm, lengths)
    widening = np.clip((wanted.widest_mm - wanted.width_mm) / (true.widest_mm - true.width_mm), *_WIDENINGS)
    lengths_mm = wanted.width_mm - widening * true.width_mm, least_mm, wanted.wander_mm, wanted.unevenness_mm
    return Observer(round(float(widening), 3), *(round(1000 * float(each), 2) for each in lengths_mm))
