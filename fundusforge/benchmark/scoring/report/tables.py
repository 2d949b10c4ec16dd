"""The tables of a score report, which its page, Markdown and LaTeX files share."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from fundusforge.benchmark.report.page import Cell, Table, Tone, number
from fundusforge.benchmark.scoring.entrants import Entrant
from fundusforge.benchmark.scoring.metrics.agreement import Agreement
from fundusforge.benchmark.scoring.results import Scores
from fundusforge.benchmark.scoring.statistics import LEAST_IMAGES, Estimate, Standing
from fundusforge.benchmark.scoring.tasks.base import LABELS, Metric, Task
from fundusforge.benchmark.scoring.tasks.grades import GradeTask
from fundusforge.benchmark.scoring.tasks.measurements import Measurement
from fundusforge.benchmark.scoring.tasks.vessels import BY_LABELS
from fundusforge.datasets.folders.contents import some

Rows = list[list[Cell | str]]

GROSS_BIAS = (
    0.25  # of the true mean: beyond any difference between people, so the tool measures something else
)
_SIGNIFICANT_DIGITS = 3
_TIE_MARK = "*"
_ALGORITHMS_ACROSS = 3  # so many columns of values and intervals fit a page


def main_table(scores: Scores) -> Table:
    """Each task's headline for each algorithm, with the best in bold. The longer side runs down the page."""
    entrants = [entrant for entrant in scores.entrants if entrant.role != "baseline"]
    rows: Rows = []
    for task in scores.distinct_tasks:
        headline, cells = scores.headline(task), _headlines(scores, task)
        count = max(int(entrant.scored(task).sum()) for entrant in entrants)
        label = Cell(task.title, f"{headline.label if headline.better else 'Rank correlation'}, n = {count}")
        rows.append([label, *(cells.get(entrant.name, "") for entrant in entrants)])
    caption = f"Scores on {scores.dataset}" + (
        f", with {scores.labels} vessel labels" if scores.labels else ""
    )
    cells_of_all = [cell for row in rows for cell in row[1:] if isinstance(cell, Cell)]
    if any(cell.detail for cell in cells_of_all):
        caption += ", with 95% intervals" if not scores.labels else " and 95% intervals"
    caption += ". n is the number of images scored."
    if any(cell.tone == "good" for cell in cells_of_all):
        caption += " The best is in bold."
    if any(cell.text.endswith(_TIE_MARK) for cell in cells_of_all):
        caption += f" {_TIE_MARK} marks a score that is not shown to be worse than the best."
    names = [entrant.name for entrant in entrants]
    if len(names) <= max(_ALGORITHMS_ACROSS, len(rows)):
        return Table(["Task", *names], rows, caption)
    tasks, *by_algorithm = zip(*rows, strict=True)
    turned: Rows = [[name, *cells] for name, cells in zip(names, by_algorithm, strict=True)]
    return Table(["Algorithm", *map(str, tasks)], turned, caption)


def ranking_tables(scores: Scores) -> Iterator[Table]:
    """The overall ranking, if there is one."""
    stable = len(scores.ids) >= LEAST_IMAGES
    rows = [
        [str(place.rank), place.algorithm, number(place.mean_rank, 2)]
        + ([f"{place.first_share:.0%}", _span(place.rank_range)] if place.rank_range else [])
        for place in scores.ranking
    ]
    columns = [
        "Rank",
        "Algorithm",
        "Mean rank",
        *(["First in resamples", "Rank in 95% of resamples"] * stable),
    ]
    if rows:
        caption = f"Overall ranking on {scores.dataset}, by the mean rank over the tasks."
        yield Table(
            columns,
            rows,
            caption + ("" if stable else " The images are too few to tell how stable it is."),
            2,
        )


def time_tables(scores: Scores) -> Iterator[Table]:
    """The time that `run` recorded, if it did."""
    rows: Rows = [[e.name, _mean(e.means["seconds"], 2)] for e in scores.entrants if "seconds" in e.means]
    if rows:
        yield Table(["Algorithm", "Seconds an image"], rows, "Time: mean, with its 95% interval")


def task_tables(scores: Scores, task: Task) -> Iterator[Table]:
    """A task's means, pooled values, ranking and populations."""
    entrants = scores.entrants_in(task)
    known = {name for entrant in entrants for name in scores.estimates(entrant)}
    shown = [metric for metric in (*task.set_metrics, *task.metrics) if metric.name in known]
    captions = dict.fromkeys(metric.table for metric in shown if metric.table is not None)
    for caption in sorted(captions, key=bool):
        yield _means_table(scores, task, [metric for metric in shown if metric.table == caption], caption)
        if not caption and task.pooled_metrics:
            yield _pooled_table(task, entrants)
    if task.part == "vessels" and scores.labels:
        yield _labels_table(scores, entrants)
    if isinstance(task, GradeTask) and not scores.withholds(int(entrants[0].scored(task).sum())):
        yield _confusion_table(task, entrants)
    if places := scores.standings(task):
        yield _leaderboard(scores, task, places)
    groups = [scores.by_population(task, entrant) for entrant in entrants]
    for metric in dict.fromkeys([scores.headline(task), task.metrics[0]]):
        found = [group.get(metric.name, {}) for group in groups]
        if counts := {name: estimate.count for own in found[::-1] for name, estimate in own.items()}:
            rows: Rows = [
                [label_of(entrant), *(_mean(own.get(name), metric.digits) for name in counts)]
                for entrant, own in zip(entrants, found, strict=True)
            ]
            columns = [f"{name} (n = {count})" for name, count in counts.items()]
            yield Table(["Algorithm", *columns], rows, f"{task.title}, by population: {metric.label}")


def agreement_table(scores: Scores, tasks: Sequence[Measurement]) -> Table:
    """Every measurement's agreement with the truth."""
    rows: Rows = []
    for task in tasks:
        for entrant in scores.entrants_in(task):
            found, count = scores.agreement(task, entrant), int(entrant.scored(task).sum())
            true, own = (_value(scores, entrant, f"{task.column}_{side}") for side in ("true", "predicted"))
            cells = (
                _agreement_cells(found, _digits(true)) if task.comparable else [Cell("n/a", tone="muted")] * 3
            )
            measured = Cell(f"{found.count} of {count}", tone="bad" if found.count < count else "")
            means = [number(mean, _digits(mean)) for mean in (true, own)]
            rows.append([task.title, entrant.name, measured, *means, *cells, number(found.spearman)])
    columns = ["Measurement", "Algorithm", "Measured", "True mean", "Its mean", "Bias", "Limits of agreement"]
    caption = "Measurements: bias is measured minus true, and the limits hold 95% of the errors"
    return Table([*columns, "ICC(A,1)", "Rank correlation"], rows, caption, text_columns=2)


def gross_biases(scores: Scores) -> Iterator[str]:
    """A line for each measurement that is far from the truth on average."""
    for task in scores.distinct_tasks:
        if isinstance(task, Measurement) and task.comparable:
            for entrant in scores.entrants_in(task):
                found = scores.agreement(task, entrant)
                if abs(found.relative_bias) > GROSS_BIAS:
                    true, own = (
                        _value(scores, entrant, f"{task.column}_{side}") for side in ("true", "predicted")
                    )
                    yield (
                        f"{entrant.name}: reports {task.column} of {own:.3g} for a true {true:.3g} "
                        f"({found.relative_bias:+.0%}). If its definition or unit differs, only the rank "
                        f"correlation, {number(found.spearman, 2)}, is a fair comparison. {task.method}"
                    )


def confusion_matrix(task: GradeTask, entrant: Entrant) -> list[list[int]]:
    """The number of images by true level, and then by predicted level."""
    answers = entrant.gradings(task)
    return task.confusions(answers)(np.ones((1, len(answers.true))))[0].astype(int).tolist()


def label_of(entrant: Entrant) -> str:
    """An entrant's name in tables and legends."""
    return f"{entrant.name} (baseline)" if entrant.role == "baseline" else entrant.name


def _means_table(scores: Scores, task: Task, metrics: Sequence[Metric], caption: str) -> Table:
    rows: Rows = []
    for entrant in scores.entrants_in(task):
        failed = Counter(failure.part for failure in entrant.failures)[task.part]
        counts: list[Cell | str] = [
            str(entrant.scored(task).sum()),
            Cell(str(failed), tone="bad" if failed else ""),
        ]
        cells = [_mean(scores.estimates(entrant).get(metric.name), metric.digits) for metric in metrics]
        rows.append([label_of(entrant), *([] if caption else counts), *cells])
    columns = ["Algorithm", *([] if caption else ["Images", "Failed"]), *(metric.label for metric in metrics)]
    title = f"{task.title}. {caption}" if caption else task.title
    kind = "over all images" if task.set_metrics else "mean per image"
    return Table(columns, rows, f"{title}: {kind}, with 95% intervals")


def _labels_table(scores: Scores, entrants: Sequence[Entrant]) -> Table:
    rows: Rows = [
        [
            e.name,
            labels,
            *(_mean(scores.estimates(e).get(f"vessels_{name}_{labels}"), 3) for name in BY_LABELS),
        ]
        for e in entrants
        for labels in LABELS
    ]
    caption = (
        "Vessels, against both kinds of label. The observer labels compare with published figures, since "
        "people drew the masks of real databases"
    )
    return Table(["Algorithm", "Labels", *BY_LABELS.values()], rows, caption, text_columns=2)


def _confusion_table(task: GradeTask, entrants: Sequence[Entrant]) -> Table:
    rows = [
        ["" if level else entrant.name, str(level), *map(str, counts)]
        for entrant in entrants
        for level, counts in enumerate(confusion_matrix(task, entrant))
    ]
    columns = ["Algorithm", "True level", *(f"Called {level}" for level in range(task.levels))]
    return Table(columns, rows, f"{task.title}: confusion matrix", text_columns=2)


def _pooled_table(task: Task, entrants: Sequence[Entrant]) -> Table:
    rows = []
    for entrant in entrants:
        values = task.pooled(entrant.tallies[task.part])
        rows.append([label_of(entrant), *(number(values[m.name], m.digits) for m in task.pooled_metrics)])
    columns = ["Algorithm", *(metric.label for metric in task.pooled_metrics)]
    return Table(columns, rows, f"{task.title}: pooled over all images")


def _leaderboard(scores: Scores, task: Task, places: Sequence[Standing]) -> Table:
    headline, entrants = scores.headline(task), scores.entrants_in(task)
    rows = [
        [
            _rank(place),
            Cell(label_of(entrant), _ties(place, entrants)),
            number(_value(scores, entrant, headline.name), headline.digits),
            _mean(place.behind_best, headline.digits) if entrant is not entrants[0] else "",
            f"{place.first_share:.0%}",
            _span(place.rank_range),
        ]
        for entrant, place in zip(entrants, places, strict=True)
    ]
    columns = ["Rank", "Algorithm", headline.label, "Paired difference from the best"]
    columns += ["First in resamples", "Rank in 95% of resamples"]
    return Table(columns, rows, f"{task.title}: leaderboard", text_columns=2)


def _headlines(scores: Scores, task: Task) -> dict[str, Cell]:
    """The main table's cell of each entrant, by its name."""
    headline, entrants = scores.headline(task), scores.entrants_in(task)
    if isinstance(task, Measurement) and not task.comparable:
        return {entrant.name: Cell(number(scores.agreement(task, entrant).spearman)) for entrant in entrants}
    cells = {e.name: _mean(scores.estimates(e)[headline.name], headline.digits) for e in entrants}
    rivals = [place for place, entrant in enumerate(entrants) if entrant.role != "baseline"]
    if len(rivals) > 1:
        best, standing = cells[entrants[rivals[0]].name], scores.standings(task)[rivals[0]]
        for place in rivals:
            cell = cells[name := entrants[place].name]
            if cell.text == best.text:
                cells[name] = Cell(cell.text, cell.detail, "good")
            elif place in standing.tied_with:
                cells[name] = Cell(cell.text + _TIE_MARK, cell.detail)
    return cells


def _ties(place: Standing, entrants: Sequence[Entrant]) -> str:
    return f"tied with {some([entrants[other].name for other in place.tied_with])}" if place.tied_with else ""


def _value(scores: Scores, entrant: Entrant, metric: str) -> float:
    estimate = scores.estimates(entrant).get(metric)
    return estimate.mean if estimate else math.nan


def _span(ranks: tuple[int, int]) -> str:
    return " to ".join(map(str, dict.fromkeys(ranks)))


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
    return max(_SIGNIFICANT_DIGITS - (math.floor(math.log10(abs(value))) if abs(value) > 0 else 0), 0)
