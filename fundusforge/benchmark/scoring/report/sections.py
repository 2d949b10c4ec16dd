"""What a score report says, in the order in which it says it."""

from collections.abc import Iterator
from dataclasses import asdict

from fundusforge.benchmark.report.page import Block, Details, Gallery, Notice, Section, Table
from fundusforge.benchmark.scoring.report import plots, tables
from fundusforge.benchmark.scoring.report.worst_cases import Pictures
from fundusforge.benchmark.scoring.results import Scores
from fundusforge.benchmark.scoring.statistics import LEAST_IMAGES, RESAMPLES
from fundusforge.benchmark.scoring.tasks.base import Task
from fundusforge.benchmark.scoring.tasks.measurements import Measurement

_FAILURES_SHOWN = 200
_STATISTICS = (
    f"Intervals come from {RESAMPLES:,} bootstrap resamples of the images. Two algorithms tie unless "
    "the 95% interval of their paired difference excludes 0. "
    f"Fewer than {LEAST_IMAGES} images give no interval, and fewer that differ give a tie. "
    "A rank within a task is 1 plus the number of algorithms that are shown to be better."
)


def sections_of(scores: Scores, pictures: Pictures) -> Iterator[Section]:
    """The summary, which begins with the main table and the overall ranking, and then each task."""
    summary: list[Block] = [*map(Notice, warnings_of(scores)), tables.main_table(scores)]
    summary += [*tables.ranking_tables(scores), *tables.time_tables(scores), _STATISTICS]
    if advice := labels_advice(scores):
        summary.append(advice)
    yield Section("Summary", summary)
    measurements = [task for task in scores.distinct_tasks if isinstance(task, Measurement)]
    for task in scores.tasks:
        if not isinstance(task, Measurement):
            yield Section(task.title, list(_task_blocks(scores, task, pictures)))
    if measurements:
        yield Section("Measurements", list(_measurement_blocks(scores, measurements)))
    if not scores.public and (failures := [list(row.values()) for row in failure_rows(scores)]):
        caption = f"{len(failures)} failures, of which failures.csv lists every one"
        table = Table(["Algorithm", "Image", "Task", "Reason"], failures[:_FAILURES_SHOWN], caption, 4)
        yield Section("Failures", [table])


def warnings_of(scores: Scores) -> list[str]:
    """Everything that a reader must see before trusting the numbers."""
    return [*tables.gross_biases(scores), *scores.notes]


def labels_advice(scores: Scores) -> str:
    """Which vessel labels compare with published figures, if there is a choice."""
    if not scores.labels:
        return ""
    other = "exact" if scores.labels == "observer" else "observer"
    dice = ", ".join(
        f"{entrant.name} {entrant.means[name].mean:.3f}"
        for entrant in scores.algorithms
        if (name := f"vessels_dice_{other}") in entrant.means
    )
    return (
        f"Vessels are scored against the {scores.labels} labels. Dice against the {other} labels: {dice}. "
        "The observer labels are the ones that compare with published figures."
    )


def failure_rows(scores: Scores) -> Iterator[dict[str, str]]:
    """The rows of failures.csv.

    An empty answer fails only where there was something to find, so the public rows are the files' faults.
    """
    for entrant in scores.entrants:
        for failure in entrant.faults if scores.public else entrant.failures:
            yield {"algorithm": entrant.name, **asdict(failure)}


def _measurement_blocks(scores: Scores, tasks: list[Measurement]) -> Iterator[Block]:
    yield tables.agreement_table(scores, tasks)
    yield from filter(None, (task.method for task in tasks))
    if not scores.public:
        yield plots.measurement_plots(scores, tasks)
    if rankings := [table for task in tasks for table in tables.task_tables(scores, task)]:
        yield Details("Leaderboards and populations", rankings)


def _task_blocks(scores: Scores, task: Task, pictures: Pictures) -> Iterator[Block]:
    yield task.method
    yield from tables.task_tables(scores, task)
    if curves := plots.task_plot(scores, task):
        yield curves
    shown = [
        (e.name, pictures[key]) for e in scores.entrants_in(task) if (key := (task.part, e.name)) in pictures
    ]
    for place, (name, worst) in enumerate(shown):
        title = f"Worst cases of {name}"
        yield (
            Details(title, [Gallery(worst, task.picture_key)])
            if place
            else Gallery(worst, f"{title}. {task.picture_key}")
        )
