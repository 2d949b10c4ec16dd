"""The tables of a score report, which its page, Markdown and LaTeX files share."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from fundusforge.benchmark.report.page import Cell, Table, Tone, number
from fundusforge.benchmark.scoring.metrics.agreement import Agreement
from fundusforge.benchmark.scoring.results import Entrant, Scores
from fundusforge.benchmark.scoring.statistics import LEAST_IMAGES, Estimate, Standing
from fundusforge.benchmark.scoring.tasks.base import Metric, Task
from fundusforge.benchmark.scoring.tasks.measurements import Measurement

Rows = list[list[Cell | str]]

GROSS_BIAS = (
    0.25  # of the true mean: beyond any difference between people, so the tool measures something else
)
_SIGNIFICANT_DIGITS = 3


def summary_table(scores: Scores) -> Table:
    """Each task's headline for each entrant, with its rank if there are rivals."""
    rows = []
    for task in scores.tasks:
        entrants, places = scores.entrants_in(task), scores.standings(task)
        cells = {
            e.name: _headline(scores, task, e, places[i] if places else None) for i, e in enumerate(entrants)
        }
        label = task.metrics[0].label if task.metrics[0].better else "Rank correlation"
        rows.append([task.title, label, *(cells.get(entrant.name, "") for entrant in scores.entrants)])
    if any("seconds" in entrant.means for entrant in scores.entrants):
        rows.append(
            ["Time", "Seconds an image", *(_mean(e.means.get("seconds"), 2) for e in scores.entrants)]
        )
    columns = ["Task", "Metric", *map(label_of, scores.entrants)]
    return Table(columns, rows, "Mean per image, with its 95% interval", text_columns=2)


def task_tables(scores: Scores, task: Task) -> Iterator[Table]:
    """A task's means, pooled values, ranking and populations."""
    entrants = scores.entrants_in(task)
    shown = [metric for metric in task.metrics if any(metric.name in entrant.means for entrant in entrants)]
    for caption in dict.fromkeys(metric.table for metric in shown if metric.table is not None):
        metrics = [metric for metric in shown if metric.table == caption]
        yield _means_table(task, entrants, metrics, caption)
        if not caption and task.pooled_metrics:
            yield _pooled_table(task, entrants)
    if places := scores.standings(task):
        yield _ranking_table(task, entrants, places)
    groups = [scores.by_population(task, entrant) for entrant in entrants]
    if groups[0]:
        headline = task.metrics[0]
        columns = [f"{name} (n = {max(group[name].count for group in groups)})" for name in groups[0]]
        rows: Rows = [
            [label_of(entrant), *(_mean(estimate, headline.digits) for estimate in group.values())]
            for entrant, group in zip(entrants, groups, strict=True)
        ]
        yield Table(["Algorithm", *columns], rows, f"{task.title}, by population: {headline.label}")


def agreement_table(scores: Scores, tasks: Sequence[Measurement]) -> Table:
    """Every measurement's agreement with the truth."""
    rows: Rows = []
    for task in tasks:
        for entrant in scores.entrants_in(task):
            found, true = scores.agreement(task, entrant), entrant.means[f"{task.column}_true"]
            measured = entrant.means.get(f"{task.column}_predicted")
            digits = _digits(true.mean)
            rows.append(
                [
                    task.column,
                    entrant.name,
                    Cell(f"{found.count} of {true.count}", tone="bad" if found.count < true.count else ""),
                    number(true.mean, digits),
                    number(measured.mean, _digits(measured.mean)) if measured else "n/a",
                    *(
                        _agreement_cells(found, digits)
                        if task.comparable
                        else [Cell("n/a", tone="muted")] * 3
                    ),
                    number(found.spearman),
                ]
            )
    columns = ["Measurement", "Algorithm", "Measured", "True mean", "Its mean", "Bias", "Limits of agreement"]
    caption = "Measurements: bias is measured minus true, and the limits hold 95% of the errors"
    return Table([*columns, "ICC(A,1)", "Rank correlation"], rows, caption, text_columns=2)


def gross_biases(scores: Scores) -> Iterator[str]:
    """A line for each measurement that is far from the truth on average."""
    for task in scores.tasks:
        if isinstance(task, Measurement) and task.comparable:
            for entrant in scores.entrants_in(task):
                found = scores.agreement(task, entrant)
                if abs(found.relative_bias) > GROSS_BIAS:
                    true, own = (
                        entrant.means[f"{task.column}_{side}"].mean for side in ("true", "predicted")
                    )
                    yield (
                        f"{entrant.name}: reports {task.column} of {own:.3g} for a true {true:.3g} "
                        f"({found.relative_bias:+.0%}). If its definition or unit differs, only the rank "
                        f"correlation, {number(found.spearman, 2)}, is a fair comparison. {task.method}"
                    )


def label_of(entrant: Entrant) -> str:
    """An entrant's name in tables and legends."""
    return f"{entrant.name} (baseline)" if entrant.role == "baseline" else entrant.name


def _means_table(task: Task, entrants: Sequence[Entrant], metrics: Sequence[Metric], caption: str) -> Table:
    rows: Rows = []
    for entrant in entrants:
        failed = Counter(failure.part for failure in entrant.failures)[task.part]
        counts: list[Cell | str] = [
            str(entrant.means[task.metrics[0].name].count),
            Cell(str(failed), tone="bad" if failed else ""),
        ]
        cells = [_mean(entrant.means.get(metric.name), metric.digits) for metric in metrics]
        rows.append([label_of(entrant), *([] if caption else counts), *cells])
    columns = ["Algorithm", *([] if caption else ["Images", "Failed"]), *(metric.label for metric in metrics)]
    title = f"{task.title}. {caption}" if caption else task.title
    return Table(columns, rows, f"{title}: mean per image, with its 95% interval")


def _pooled_table(task: Task, entrants: Sequence[Entrant]) -> Table:
    rows = []
    for entrant in entrants:
        values = task.pooled(entrant.tallies[task.part])
        rows.append([label_of(entrant), *(number(values[m.name], m.digits) for m in task.pooled_metrics)])
    columns = ["Algorithm", *(metric.label for metric in task.pooled_metrics)]
    return Table(columns, rows, f"{task.title}: pooled over all images")


def _ranking_table(task: Task, entrants: Sequence[Entrant], places: Sequence[Standing]) -> Table:
    headline = task.metrics[0]
    rows = [
        [
            _rank(place),
            label_of(entrant),
            ", ".join(entrants[other].name for other in place.tied_with),
            number(entrant.means[headline.name].mean, headline.digits),
            _mean(place.behind_best, headline.digits) if entrant is not entrants[0] else "",
            f"{place.first_share:.0%}",
            " to ".join(map(str, dict.fromkeys(place.rank_range))),
        ]
        for entrant, place in zip(entrants, places, strict=True)
    ]
    columns = ["Rank", "Algorithm", "Tied with", headline.label, "Paired difference from the best"]
    columns += ["First in resamples", "Rank in 95% of resamples"]
    return Table(columns, rows, f"{task.title}: leaderboard", text_columns=3)


def _headline(scores: Scores, task: Task, entrant: Entrant, place: Standing | None) -> Cell:
    tone: Tone = "good" if place and place.rank == 1 and place.behind_best.count >= LEAST_IMAGES else ""
    if isinstance(task, Measurement):
        found = scores.agreement(task, entrant)
        if not task.comparable:
            return Cell(number(found.spearman))
        tone = "bad" if abs(found.relative_bias) > GROSS_BIAS else tone
    cell = _mean(entrant.means[task.metrics[0].name], task.metrics[0].digits)
    return Cell(
        cell.text, "; ".join(filter(None, [cell.detail, f"rank {_rank(place)}" if place else ""])), tone
    )


def _agreement_cells(found: Agreement, digits: int) -> list[Cell]:
    tone: Tone = "bad" if abs(found.relative_bias) > GROSS_BIAS else ""
    share = "" if math.isnan(found.relative_bias) else f"{found.relative_bias:+z.1%}"
    limits = f"{number(found.lower_limit, digits)} to {number(found.upper_limit, digits)}"
    return [Cell(number(found.bias, digits), share, tone), Cell(limits), Cell(number(found.icc), tone=tone)]


def _rank(place: Standing) -> str:
    if place.behind_best.count < LEAST_IMAGES:
        return "undecided"
    return f"{place.rank} (tie)" if place.tied_with else str(place.rank)


def _mean(estimate: Estimate | None, digits: int) -> Cell:
    if estimate is None or not estimate.count:
        return Cell("n/a", tone="muted")
    # Equal values show no spread, which is not the same as certainty.
    interval = f"{number(estimate.low, digits)} to {number(estimate.high, digits)}"
    return Cell(number(estimate.mean, digits), interval if estimate.high - estimate.low > 1e-9 else "")


def _digits(value: float) -> int:
    """Decimals that show a value to one digit more than _SIGNIFICANT_DIGITS."""
    return max(_SIGNIFICANT_DIGITS - math.floor(math.log10(abs(value))), 0) if value else _SIGNIFICANT_DIGITS
