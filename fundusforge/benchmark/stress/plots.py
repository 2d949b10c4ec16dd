"""The curves of a study's report."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fundusforge.benchmark.algorithms.yardsticks import Yardstick
from fundusforge.benchmark.report.figures import colour, plot
from fundusforge.benchmark.report.page import Picture
from fundusforge.benchmark.scoring.statistics import Estimate
from fundusforge.benchmark.stress.factors import Factor
from fundusforge.benchmark.stress.findings import Effect
from fundusforge.benchmark.stress.responses import Response

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVES_A_PANEL = 4
_LINEAR_UP_TO_UM = 10  # the axis of errors is logarithmic above this
_RANGE_COLOUR = "#e9f1e4"


def effect_plot(effect: Effect, yardsticks: Sequence[Yardstick]) -> Picture:
    """A factor's curves: the metrics, and beside them the errors in microns."""
    panels: list[Callable[[Axes], None]] = []
    for start in range(0, len(yardsticks), _CURVES_A_PANEL):
        group = yardsticks[start : start + _CURVES_A_PANEL]
        panels.append(partial(_draw_scores, effect, group))
        if any(each.error for each in group):
            panels.append(partial(_draw_errors, effect, group))
    caption = (
        "Bands are 95% intervals, a cross marks where a metric breaks, and the real-world range is green. "
        "Under each level is the number of cases scored."
    )
    return plot(panels, caption, name=effect.factor.name)


def response_plot(factor: Factor, responses: Iterable[Response]) -> Picture:
    """For each grade, the share of the eyes that reach it at each level."""
    caption = "Solid lines are the grader's answers, and dashed ones the truth."
    return plot([partial(_draw_response, each) for each in responses], caption, name=f"{factor.name}-grades")


def _draw_response(response: Response, axes: "Axes") -> None:
    for index, cut in enumerate(response.cuts):
        axes.plot(response.shares(cut), "o-", color=colour(index), markersize=3, label=response.label(cut))
        axes.plot(response.shares(cut, true=True), "--", color=colour(index), linewidth=1)
    axes.set(ylim=(-0.03, 1.03), ylabel="Share of the eyes")
    _draw_levels(response.factor, response.counts[None], axes)


def _draw_scores(effect: Effect, yardsticks: Sequence[Yardstick], axes: "Axes") -> None:
    for index, yardstick in enumerate(yardsticks):
        scores = [reading.score for reading in effect.curves[yardstick.name]]
        _draw_curve(axes, scores, index, yardstick.label)
        if (level := effect.breaking_level(yardstick.name)) is not None:
            place = effect.factor.levels.index(level)
            axes.plot(place, scores[place].mean, "X", color=colour(index), markersize=10)
    if axes.dataLim.y0 >= 0 and axes.dataLim.y1 <= 1:  # shares keep one scale from factor to factor
        axes.set_ylim(-0.03, 1.03)
    _draw_frame(effect, yardsticks, axes)


def _draw_errors(effect: Effect, yardsticks: Sequence[Yardstick], axes: "Axes") -> None:
    from matplotlib.ticker import SymmetricalLogLocator

    for index, yardstick in enumerate(yardsticks):
        if yardstick.error:
            errors = [reading.error_um for reading in effect.curves[yardstick.name]]
            _draw_curve(axes, errors, index, yardstick.task.title)
    axes.set_yscale("symlog", linthresh=_LINEAR_UP_TO_UM, linscale=0.3)
    axes.set_ylim(0, 2 * max(axes.dataLim.y1, _LINEAR_UP_TO_UM))
    axes.yaxis.set_major_locator(SymmetricalLogLocator(subs=(1, 3), linthresh=_LINEAR_UP_TO_UM, base=10))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_ylabel("Mean error, µm")
    _draw_frame(effect, [each for each in yardsticks if each.error], axes)


def _draw_curve(axes: "Axes", curve: Sequence[Estimate], index: int, label: str) -> None:
    means, lows, highs = np.array([(point.mean, point.low, point.high) for point in curve]).T
    axes.plot(means, "o-", color=colour(index), markersize=3, label=label)
    axes.fill_between(np.arange(len(curve)), lows, highs, color=colour(index), alpha=0.15, linewidth=0)


def _draw_frame(effect: Effect, yardsticks: Sequence[Yardstick], axes: "Axes") -> None:
    counts = np.array([[reading.score.count for reading in effect.curves[each.name]] for each in yardsticks])
    _draw_levels(effect.factor, counts, axes)


def _draw_levels(factor: Factor, counts: np.ndarray, axes: "Axes") -> None:
    places = np.arange(len(factor.levels))
    scored = [f"{min(own)}-{max(own)}" if np.ptp(own) else f"{own[0]}" for own in counts.T]
    axes.set_xticks(places, [f"{level}\nn={n}" for level, n in zip(factor.level_names, scored, strict=True)])
    axes.axvspan(*factor.between(np.array(factor.real_world), places), color=_RANGE_COLOUR, zorder=0)
    axes.set_xlabel(factor.key)
    axes.legend(fontsize=8)
