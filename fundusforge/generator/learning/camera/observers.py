"""How a database's observers draw vessels, from their masks and the pictures under them."""

from typing import NamedTuple

import numpy as np

from fundusforge.datasets.observers import Observer, clarities_of
from fundusforge.datasets.types import Sample
from fundusforge.geometry.landmarks import inside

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


class TrueVessels(NamedTuple):
    """(P,) for phantoms' points in view: the width, the length for each square mm, and `clarities_of`."""

    widths_mm: np.ndarray
    lengths: np.ndarray
    clarities: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> "TrueVessels":
        graph, fov = sample.truth.graph, sample.truth.fov
        assert graph is not None and fov is not None and sample.um_per_px is not None
        seen, mm_per_px = inside(graph.points, fov), sample.um_per_px / 1000
        lengths = graph.steps() / (np.count_nonzero(fov) * mm_per_px)
        return cls(graph.widths[seen] * mm_per_px, lengths[seen], clarities_of(sample)[seen])

    @classmethod
    def pooled(cls, parts: list["TrueVessels"]) -> "TrueVessels":
        widths_mm, lengths, clarities = map(np.concatenate, zip(*parts, strict=True))
        return cls(widths_mm, lengths / len(parts), clarities)

    def drawn(self, least_clarity: float) -> tuple[np.ndarray, np.ndarray]:
        """The widths and lengths of those that an observer draws."""
        kept = self.clarities >= least_clarity
        return self.widths_mm[kept], self.lengths[kept]


def observer_who_draws(wanted: Drawing, vessels: TrueVessels) -> Observer:
    """The one who would, if pixels and tracing added no errors of their own."""
    order = np.argsort(-vessels.clarities)
    least = np.interp(wanted.length_per_mm, np.cumsum(vessels.lengths[order]), vessels.clarities[order])
    true = drawing_of(*vessels.drawn(least))
    widening = np.clip((wanted.widest_mm - wanted.width_mm) / (true.widest_mm - true.width_mm), *_WIDENINGS)
    lengths_mm = wanted.width_mm - widening * true.width_mm, wanted.wander_mm, wanted.unevenness_mm
    margin_um, wander_um, unevenness_um = (round(1000 * float(each), 2) for each in lengths_mm)
    return Observer(round(float(widening), 3), margin_um, round(float(least), 3), wander_um, unevenness_um)
