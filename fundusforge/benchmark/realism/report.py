"""The HTML report of a validation."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fundusforge.benchmark.realism.comparison import values_of
from fundusforge.benchmark.realism.measures.segmenters import SEGMENTERS
from fundusforge.benchmark.realism.records import Measured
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
    write_page,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PAIR_GAP_PX = 6
_SIDES = ("real", "phantoms")
_TONES: dict[Verdict, Tone] = {"pass": "good", "fail": "bad", "not measured": "muted"}
_MEASURE_RULE = (
    "The phantoms' mean must lie within one real SD of the real mean, and their SD between "
    f"{SPREAD_LIMITS[0]:g} and {SPREAD_LIMITS[1]:g} times the real one."
)
_INTRODUCTIONS = {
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


def write_report(path: Path, validation: Validation) -> None:
    """Write the page: a summary, a section for each check that ran, and crops."""
    checks: dict[str, list[Row]] = {}
    for row in validation.rows:
        checks.setdefault(row.check, []).append(row)
    sections = [_summary(validation, checks)]
    for check, rows in checks.items():
        title, introduction = _INTRODUCTIONS[check]
        sections.append(Section(title, [introduction, *_FIGURES[check](validation, rows), rows_table(rows)]))
    sections.append(_crops(validation.real.records, validation.phantoms.records))
    subtitle = " against ".join(
        f"{side.name} ({len(side.records)} pictures)" for side in (validation.phantoms, validation.real)
    )
    write_page(path, "Do the phantoms pass for real?", sections, subtitle)


def significant(value: float) -> str:
    """A value to three significant digits, or whole if it has more; "n/a" for NaN."""
    if not np.isfinite(value):
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z#.3g}"


def _summary(validation: Validation, checks: dict[str, list[Row]]) -> Section:
    lines: list[list[Cell | str]] = []
    for check, rows in checks.items():
        failed = [row.label for row in rows if row.verdict == "fail"]
        passed = sum(row.verdict == "pass" for row in rows)
        tone: Tone = "bad" if failed else "good" if passed else "muted"
        lines.append(
            [_INTRODUCTIONS[check][0], Cell(f"{passed} of {len(rows)}", tone=tone), "; ".join(failed)]
        )
    return Section(
        "Summary",
        [
            Notice(validation.headline, "good" if validation.passed else "bad"),
            *(Notice(note, "muted") for note in validation.notes),
            Table(("Check", "Rows passed", "Failed"), lines, text_columns=3),
            f"Both sides were measured with a field of view {validation.field_px:.0f} px across. "
            "Intervals are 95% bootstrap intervals over people.",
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
        line.append(Cell("{:.2g} to {:.2g}".format(*row.limits), row.statistic))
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
    return [plot([partial(_draw_values, validation, row) for row in rows], "One point for each picture.")]


def _measure_figures(validation: Validation, rows: Sequence[Row]) -> list[Block]:
    halves = rows[: (len(rows) + 1) // 2], rows[(len(rows) + 1) // 2 :]
    caption = "The phantoms' mean less the real one, with its interval. The shaded band passes."
    pictures = plot([partial(_draw_values, validation, row) for row in rows])
    return [
        plot([partial(_draw_results, half) for half in halves], caption),
        Details("Every picture", [pictures]),
    ]


def _segmenter_figures(validation: Validation, rows: Sequence[Row]) -> list[Block]:
    scores = [rows[start : start + len(SEGMENTERS)] for start in range(0, len(rows), len(SEGMENTERS))]
    return [plot([partial(_draw_sides, score) for score in scores], "Means, with their intervals.")]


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
    return [plot([partial(_draw_results, rows)]), Details("The features that give phantoms away", [table])]


def _rank_figures(validation: Validation, rows: Sequence[Row]) -> list[Block]:
    def draw(axes: "Axes") -> None:
        for number, name in enumerate(SEGMENTERS):
            sides = validation.real, validation.phantoms
            dice = [values_of(side.records, f"{name}_dice").mean() for side in sides]
            axes.plot(_SIDES, dice, "o-", color=colour(number), label=name)
        axes.set_ylabel("mean Dice")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))

    return [plot([draw], "Lines that cross are pairs in opposite orders.")]


_FIGURES: dict[str, Callable[[Validation, Sequence[Row]], list[Block]]] = {
    "noise": _noise_figures,
    "segmenters": _segmenter_figures,
    "measures": _measure_figures,
    "shapes": _measure_figures,
    "patches": _patch_figures,
    "rank": _rank_figures,
}


def _draw_values(validation: Validation, row: Row, axes: "Axes") -> None:
    for number, side in enumerate((validation.real, validation.phantoms)):
        values = values_of(side.records, row.name)
        axes.plot(number + np.linspace(-0.2, 0.2, len(values)), values, "o", color=colour(number), ms=3.5)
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
        for number, estimate in enumerate((row.real, row.phantom)):
            _draw_estimate(axes, estimate, place + 0.3 * number - 0.15, colour(number))
    axes.set_yticks(range(len(rows)), SEGMENTERS)
    axes.set(xlabel=rows[0].label.partition(": ")[2], ylim=(len(rows) - 0.5, -0.5))
    axes.legend(axes.lines[: len(_SIDES)], _SIDES, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))


def _draw_estimate(axes: "Axes", estimate: SideValue, place: float, shade: str) -> None:
    axes.plot(estimate.value, place, "o", color=shade, ms=4)
    axes.hlines(place, *estimate.interval, color=shade)


def _crops(real: Sequence[Measured], phantoms: Sequence[Measured]) -> Section:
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
