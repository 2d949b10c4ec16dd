"""The tables of a study's report."""

from collections import Counter
from collections.abc import Mapping

from fundusforge.benchmark.algorithms.yardsticks import Yardstick
from fundusforge.benchmark.report.page import Cell, Table, number
from fundusforge.benchmark.scoring.statistics import LEAST_IMAGES, Estimate
from fundusforge.benchmark.stress.findings import Effect, Reading, Study
from fundusforge.benchmark.stress.responses import flip_table, turning_table

_CAUSES_SHOWN = 3


def summary_tables(study: Study) -> list[Table]:
    """The tables that say most, for the terminal and for a notebook."""
    graded = turning_table(study.responses), flip_table(study.responses)
    return [table for table in (ranking_table(study), *graded, population_table(study)) if table.rows]


def ranking_table(study: Study) -> Table:
    """The factors, the most harmful first."""
    rows: list[list[Cell | str]] = [
        [
            effect.factor.name,
            Cell(effect.factor.range_text, effect.factor.basis),
            _estimate_cell(effect.harm, 3),
            _breaking_cell(effect, None),
        ]
        for effect in study.effects.values()
    ]
    caption = "Factors by harm: the mean drop over the real-world range, averaged over the metrics."
    return Table(["Factor", "Real-world range", "Harm", "Breaks at"], rows, caption, text_columns=2)


def breaking_table(study: Study) -> Table:
    """Where each metric breaks, for the factors that break any."""
    rows: list[list[Cell | str]] = [
        [name, *(_breaking_cell(effect, each.name) for each in study.yardsticks)]
        for name, effect in study.effects.items()
        if effect.breaking_level() is not None
    ]
    caption = "The level at which each metric breaks. Red is inside the real-world range."
    return Table(["Factor", *(each.label for each in study.yardsticks)], rows, caption)


def population_table(study: Study) -> Table:
    """Each population's scores."""
    rows: list[list[Cell | str]] = [
        [name, *(_score_cell(readings[each.name], each) for each in study.yardsticks)]
        for name, readings in study.populations.items()
    ]
    own = study.design.population
    caption = f"Each population's scores. Red is shown to be worse than {own} by {study.drop:g} or more."
    return Table(["Population", *(each.label for each in study.yardsticks)], rows, caption)


def readings_table(heading: str, readings: Mapping[str, Reading], yardstick: Yardstick) -> Table:
    """One metric in full, with a row for each named condition."""
    columns = [heading, "Cases scored", yardstick.metric.label, "Paired drop"]
    if yardstick.error:
        columns += [yardstick.error.label, "Its median"]
    rows = [
        [
            name,
            str(reading.score.count),
            _score_cell(reading, yardstick),
            _estimate_cell(reading.drop, yardstick.metric.digits, bad=reading.broken),
            _estimate_cell(reading.error_um, 0),
            number(reading.median_error_um, 0),
        ][: len(columns)]
        for name, reading in readings.items()
    ]
    return Table(columns, rows, yardstick.task.title)  # type: ignore[arg-type]


def notes(study: Study) -> list[str]:
    """What a reader must see before trusting the numbers."""
    trials = [trial for own in study.trials.values() for trial in own]
    unchanged = study.trials[study.design.conditions[0].identity]
    hints = Counter(hint for trial in unchanged for hint in trial.hints)
    lines = [f"{hint} (on {count} of the {len(unchanged)} unchanged eyes)" for hint, count in hints.items()]
    if causes := Counter(trial.failure for trial in trials if trial.failure):
        commonest = "; ".join(f"{cause} ({count})" for cause, count in causes.most_common(_CAUSES_SHOWN))
        lines.append(
            f"No answer for {causes.total()} of {len(trials)} photographs, which count as the worst result: "
            f"{commonest}"
        )
    if study.design.eyes < LEAST_IMAGES:
        lines.append(f"Fewer than {LEAST_IMAGES} eyes give no interval, so no level can be shown to break.")
    return lines


def _breaking_cell(effect: Effect, metric: str | None) -> Cell:
    factor, level = effect.factor, effect.breaking_level(metric)
    if level is None:
        return Cell("none shown", tone="muted")
    return Cell(factor.text(level), tone="bad" if factor.is_realistic(level) else "")


def _score_cell(reading: Reading, yardstick: Yardstick) -> Cell:
    return _estimate_cell(reading.score, yardstick.metric.digits, bad=reading.broken)


def _estimate_cell(estimate: Estimate, digits: int, *, bad: bool = False) -> Cell:
    interval = f"{number(estimate.low, digits)} to {number(estimate.high, digits)}"
    detail = interval if estimate.count >= LEAST_IMAGES else ""
    return Cell(number(estimate.mean, digits), detail, "bad" if bad else "")
