"""The HTML report of a validation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fundusforge.benchmark.realism.comparison import values_of
from fundusforge.benchmark.realism.measures.segmenters import SEGMENTERS
from fundusforge.benchmark.realism.records import MeasuredPicture
from fundusforge.benchmark.realism.result import Validation
from fundusforge.benchmark.realism.rows import SPREAD_LIMITS, Row, SideValue, Verdict
from fundusforge.benchmark.report.figures import colour, photo, plot
from fundusforge.benchmark.report.page import (
    Block,
    Cell,
    Details,
    Gallery,
    Notice,
    Section,
    Table,
    Tone,
    number,
    save_figures,
    write_page,
)
from fundusforge.benchmark.scoring.statistics import LEAST_IMAGES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PAGE = "report.html"
PAIR_GAP_PX = 6
_LEGEND_LETTERS = 22
_CROSSING = "Lines that cross are pairs in opposite orders."
_SIDES = ("real", "phantoms")
_TONES: dict[Verdict, Tone] = {"pass": "good", "fail": "bad", "not measured": "muted", "no verdict": "muted"}
_MEASURE_RULE = (
    "The phantoms' mean must lie within one real SD of the real mean, and their SD between "
    f"{SPREAD_LIMITS[0]:g} and {SPREAD_LIMITS[1]:g} times the real one."
)
_INTRODUCTIONS = {
    "algorithms": (
        "Your algorithms",
        "Each algorithm's mean score on both sides, in which a missing answer counts as the worst result. "
        "For the mean error, the real column is the gap between two random halves of the real people. For "
        "the order, it is the agreement of the real eyes with resamples of themselves.",
    ),
    "features": (
        "Network features",
        "How a general-purpose network, which never saw a phantom, sees the middle of each picture. The "
        "distance is near 0 for two halves of one database; its columns are the mean gap from a real picture "
        "to another, and to a phantom. The spread's columns are the median gap within each side.",
    ),
    "noise": (
        "Noise",
        "Garcia's estimate of noise variance, in squared grey levels. Fiorini et al. report 0.020 on HRF and "
        "0.022 on their phantoms. It mostly reflects JPEG coding, and says little of realism by itself.",
    ),
    "segmenters": (
        "Segmenters",
        "Classical filters, none trained on phantoms, scored inside the field of view. Sensitivity is taken "
        "on the true centreline. Fiorini et al. report a false-positive rate of 0.0214 on HRF and 0.0138 on "
        "their phantoms, with another segmenter.",
    ),
    "measures": ("Vessels, texture and colour", _MEASURE_RULE),
    "shapes": (
        "Vessel shape",
        f"Traced from the masks. Orientation is the angle to the line from the disc. {_MEASURE_RULE}",
    ),
    "patches": (
        "Patch classifier",
        "The cross-validated AUC of a classifier that tries to tell the sides apart: 0.5 is chance. "
        "The real column is the control, one random half of the real people against the other.",
    ),
    "rank": (
        "Rank agreement",
        "Whether the segmenters come in the same order on both sides. The real column is the agreement of "
        "the real eyes with resamples of themselves.",
    ),
}


def write_report(folder: Path, validation: Validation) -> None:
    """Write the page (a summary, a section for each check that ran, and crops) and its figures."""
    sections = [_summary(validation)]
    for check, rows in _by_check(validation).items():
        title, introduction = _INTRODUCTIONS[check]
        figures = _FIGURES[check](validation, rows) if check in _FIGURES else []
        sections.append(Section(title, [introduction, *figures, rows_table(rows)]))
    sections.append(_crops(validation.real.records, validation.phantoms.records))
    write_page(folder / PAGE, "Do the phantoms pass for real?", sections, validation.subject)
    save_figures(folder, sections)


def significant(value: float) -> str:
    """A value to three significant digits, or whole if it has more; "n/a" for NaN."""
    if not np.isfinite(value):
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z#.3g}"


def summary_table(validation: Validation) -> Table:
    """For each check, how many of its rows with a verdict passed, and which failed."""
    lines: list[list[Cell | str]] = []
    for check, rows in _by_check(validation).items():
        failed = [row.label for row in rows if row.verdict == "fail"]
        passed = sum(row.verdict == "pass" for row in rows)
        tone: Tone = "bad" if failed else "good" if passed else "muted"
        count = f"{passed} of {passed + len(failed)}" if passed or failed else "no verdict"
        lines.append([_INTRODUCTIONS[check][0], Cell(count, tone=tone), "; ".join(failed)])
    return Table(("Check", "Rows passed", "Failed"), lines, validation.headline, text_columns=3)


def forecast_table(validation: Validation) -> Table:
    """Each algorithm's real and phantom scores, with their difference and its rank on both sides."""
    lines: list[list[Cell | str]] = [
        [
            each.algorithm,
            each.label,
            *(number(side.value) for side in (each.row.real, each.row.phantom, each.row.result)),
            *(number(rank, 0) for rank in (each.real_rank, each.phantom_rank)),
        ]
        for each in validation.forecasts
    ]
    columns = "Algorithm", "Metric", "Real", "Phantoms", "Error", "Real rank", "Phantom rank"
    return Table(columns, lines, text_columns=2)


def _by_check(validation: Validation) -> dict[str, list[Row]]:
    checks: dict[str, list[Row]] = {}
    for row in validation.rows:
        checks.setdefault(row.check, []).append(row)
    return checks


def _summary(validation: Validation) -> Section:
    scale = f"Both sides were measured with a field of view {validation.field_px:.0f} px across. "
    return Section(
        "Summary",
        [
            Notice(
                validation.headline, "good" if validation.passed else "bad" if validation.failed else "muted"
            ),
            *(Notice(note, "muted") for note in validation.notes),
            replace(summary_table(validation), caption=""),
            (scale if np.isfinite(validation.field_px) else "")
            + f"Intervals are 95% bootstrap intervals over people, and need {LEAST_IMAGES} on each side.",
        ],
    )


def rows_table(rows: Sequence[Row]) -> Table:
    """The rows of one check: both sides, the result with its interval, the limits and the verdict."""
    spread = rows[0].spread_ratio is not None
    columns = ["", "Real", "Phantoms", "Result", "Limits", *["SD ratio"] * spread, "Verdict"]
    lines: list[list[Cell | str]] = []
    for row in rows:
        result = _cell(row.result, "" if row.within_limits else _TONES[row.verdict])
        line: list[Cell | str] = [row.label, _cell(row.real), _cell(row.phantom), result]
        line.append(Cell("{:.2g} to {:.2g}".format(*row.limits).replace("-inf to", "at most"), row.statistic))
        if row.spread_ratio is not None:
            line.append(Cell(significant(row.spread_ratio), tone="" if row.spread_within_limits else "bad"))
        lines.append([*line, Cell(row.verdict, tone=_TONES[row.verdict])])
    return Table(columns, lines)


def _cell(estimate: SideValue, tone: Tone = "") -> Cell:
    if np.isnan(estimate.value):
        return Cell("n/a", tone=tone)
    interval = " to ".join(map(significant, estimate.interval))
    detail = interval.replace("n/a to n/a", "") if np.isnan(estimate.sd) else f"SD {significant(estimate.sd)}"
    return Cell(significant(estimate.value), detail, tone)


def _noise_figures(validation: Validation, rows: Sequence[Row]) -> list[Block]:
    return [
        plot(
            [partial(_draw_values, validation, row) for row in rows],
            "One point for each picture.",
            name="noise",
        )
    ]


def _measure_figures(validation: Validation, rows: Sequence[Row]) -> list[Block]:
    halves = rows[: (len(rows) + 1) // 2], rows[(len(rows) + 1) // 2 :]
    caption = "The phantoms' mean less the real one, with its interval. The shaded band passes."
    pictures = plot([partial(_draw_values, validation, row) for row in rows])
    return [
        plot([partial(_draw_results, half) for half in halves], caption, name=rows[0].check),
        Details("Every picture", [pictures]),
    ]


def _segmenter_figures(validation: Validation, rows: Sequence[Row]) -> list[Block]:
    scores = [rows[start : start + len(SEGMENTERS)] for start in range(0, len(rows), len(SEGMENTERS))]
    return [
        plot(
            [partial(_draw_sides, score) for score in scores],
            "Means, with their intervals.",
            name="segmenters",
        )
    ]


def _patch_figures(validation: Validation, rows: Sequence[Row]) -> list[Block]:
    lines: list[list[Cell | str]] = [
        [
            tell.kind,
            tell.feature,
            significant(tell.auc),
            Cell(significant(tell.real_mean), f"SD {significant(tell.real_sd)}"),
            Cell(significant(tell.phantom_mean), f"SD {significant(tell.phantom_sd)}"),
        ]
        for tell in validation.tells
    ]
    table = Table(("Patch", "Feature", "AUC alone", "Real", "Phantoms"), lines, text_columns=2)
    return [
        plot([partial(_draw_results, rows)], name="patches"),
        Details("The features that give phantoms away", [table]),
    ]


def _rank_figures(validation: Validation, rows: Sequence[Row]) -> list[Block]:
    sides = validation.real.records, validation.phantoms.records
    dice = {name: [np.nanmean(values_of(side, f"{name}_dice")) for side in sides] for name in SEGMENTERS}
    return [plot([partial(_draw_orders, dice, "mean Dice")], _CROSSING, name="rank")]


def _algorithm_figures(validation: Validation, rows: Sequence[Row]) -> list[Block]:
    means: dict[str, dict[str, list[float]]] = {}
    for each in validation.forecasts:
        name = (
            each.algorithm
            if len(each.algorithm) <= _LEGEND_LETTERS
            else f"…{each.algorithm[-_LEGEND_LETTERS:]}"
        )
        means.setdefault(each.label, {})[name] = [each.row.real.value, each.row.phantom.value]
    panels = [partial(_draw_orders, own, label) for label, own in means.items()]
    return [forecast_table(validation), plot(panels, _CROSSING, name="algorithms")]


def _draw_orders(means: Mapping[str, Sequence[float]], label: str, axes: "Axes") -> None:
    for index, (name, pair) in enumerate(means.items()):
        axes.plot(_SIDES, pair, "o-", color=colour(index), label=name)
    axes.set_ylabel(label)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8)


_FIGURES: dict[str, Callable[[Validation, Sequence[Row]], list[Block]]] = {
    "algorithms": _algorithm_figures,
    "noise": _noise_figures,
    "segmenters": _segmenter_figures,
    "measures": _measure_figures,
    "shapes": _measure_figures,
    "patches": _patch_figures,
    "rank": _rank_figures,
}


def _draw_values(validation: Validation, row: Row, axes: "Axes") -> None:
    for index, side in enumerate((validation.real, validation.phantoms)):
        values = values_of(side.records, row.name)
        axes.plot(index + np.linspace(-0.2, 0.2, len(values)), values, "o", color=colour(index), ms=3.5)
    axes.set_xticks(range(len(_SIDES)), _SIDES)
    axes.set(title=row.label, xlim=(-0.5, 1.5))


def _draw_results(rows: Sequence[Row], axes: "Axes") -> None:
    axes.axvspan(*rows[0].limits, color=colour(2), alpha=0.15, linewidth=0)
    for place, row in enumerate(rows):
        _draw_estimate(axes, row.result, place, colour(0 if row.within_limits else 1))
    axes.set_yticks(range(len(rows)), [row.label.split(" (")[0] for row in rows])
    axes.set(xlabel=rows[0].statistic, ylim=(len(rows) - 0.5, -0.5))


def _draw_sides(rows: Sequence[Row], axes: "Axes") -> None:
    for place, row in enumerate(rows):
        for index, estimate in enumerate((row.real, row.phantom)):
            _draw_estimate(axes, estimate, place + 0.3 * index - 0.15, colour(index))
    axes.set_yticks(range(len(rows)), SEGMENTERS)
    axes.set(xlabel=rows[0].label.partition(": ")[2], ylim=(len(rows) - 0.5, -0.5))
    axes.legend(axes.lines[: len(_SIDES)], _SIDES, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))


def _draw_estimate(axes: "Axes", estimate: SideValue, place: float, shade: str) -> None:
    axes.plot(estimate.value, place, "o", color=shade, ms=4)
    axes.hlines(place, *estimate.interval, color=shade)


def _crops(real: Sequence[MeasuredPicture], phantoms: Sequence[MeasuredPicture]) -> Section:
    """Each place of the first few pictures: a real one and a phantom in one picture, or phantoms alone."""
    shown = [[record for record in side if record.crops] for side in (real, phantoms)]
    pairs = list(zip(*filter(None, shown), strict=False))
    galleries: list[Block] = [
        Gallery(
            [
                photo(_side_by_side([r.crops[place] for r in pair]), " | ".join(r.id for r in pair))
                for pair in pairs
            ],
            place.capitalize(),
        )
        for place in phantoms[0].crops
    ]
    layout = "Real on the left and phantom on the right" if shown[0] else "Phantoms alone"
    return Section("Crops", [f"{layout}. Click a crop to enlarge it.", *galleries])


def _side_by_side(pictures: Sequence[np.ndarray]) -> np.ndarray:
    height = max(len(picture) for picture in pictures)
    padded = [
        np.pad(p, ((0, height - len(p)), (PAIR_GAP_PX, 0), (0, 0)), constant_values=255) for p in pictures
    ]
    return np.hstack(padded)[:, PAIR_GAP_PX:]
