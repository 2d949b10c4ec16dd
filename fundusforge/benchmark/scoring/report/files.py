"""The files of a score report: the page, JSON, CSV, and Markdown and LaTeX tables."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from fundusforge.benchmark.report.page import Block, Details, Gallery, Notice, Section, Table, write_page
from fundusforge.benchmark.scoring.report import plots
from fundusforge.benchmark.scoring.report.tables import (
    agreement_table,
    gross_biases,
    summary_table,
    task_tables,
)
from fundusforge.benchmark.scoring.report.worst_cases import Pictures
from fundusforge.benchmark.scoring.results import Entrant, Scores
from fundusforge.benchmark.scoring.statistics import LEAST_IMAGES, RESAMPLES
from fundusforge.benchmark.scoring.tasks.base import Task
from fundusforge.benchmark.scoring.tasks.measurements import Measurement
from fundusforge.datasets.formats.documents import json_text
from fundusforge.datasets.formats.outputs import new_file, refuse_existing
from fundusforge.datasets.formats.tables import Row, write_table
from fundusforge.errors import InputError

FORMAT_VERSION = 1  # of scores.json
FILES = (
    *("report.html", "scores.json", "per_image.csv", "baseline.csv", "summary.csv", "failures.csv"),
    *("tables.md", "tables.tex"),
)
_FAILURES_SHOWN = 200
_LATEX_PACKAGES = "% Needs \\usepackage{booktabs,adjustbox}\n"


def refuse_old_report(folder: Path, overwrite: bool) -> None:
    """Fail early if a report in ``folder`` would replace a file unasked."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give the name of a folder")
    for name in FILES:
        refuse_existing(folder / name, overwrite)


def write_report(folder: Path, scores: Scores, pictures: Pictures, overwrite: bool = False) -> None:
    """Write every one of FILES."""
    sections = list(_sections(scores, pictures))
    tables = [table for section in sections for table in _tables_in(section.blocks)]
    texts = {
        "scores.json": json_text(_document(scores)),
        "tables.md": "\n".join(table.markdown() for table in tables),
        "tables.tex": "\n".join([_LATEX_PACKAGES, *(table.latex() for table in tables)]),
    }
    if scores.entrants[-1].role == "baseline":
        _write_per_image(folder / "baseline.csv", scores, scores.entrants[-1:], overwrite)
    elif overwrite:
        (folder / "baseline.csv").unlink(missing_ok=True)
    rivals = [entrant for entrant in scores.entrants if entrant.role != "baseline"]
    _write_per_image(folder / "per_image.csv", scores, rivals, overwrite)
    write_table(folder / "summary.csv", _summary_rows(scores), overwrite=overwrite)
    failures = ({"algorithm": e.name, **asdict(failure)} for e in scores.entrants for failure in e.failures)
    write_table(
        folder / "failures.csv", failures, ("algorithm", "image", "part", "reason"), overwrite=overwrite
    )
    for name, text in texts.items():
        with new_file(folder / name, overwrite=overwrite) as path:
            path.write_text(text, encoding="utf-8", errors="replace")
    with new_file(folder / "report.html", overwrite=overwrite) as path:
        subtitle = (
            f"{len(scores.ids)} images, threshold {scores.threshold:g}. Fundusforge {version('fundusforge')}."
        )
        write_page(path, "Scores", sections, subtitle)


def warnings_of(scores: Scores) -> list[str]:
    """Everything that a reader must see before trusting the numbers."""
    return [*gross_biases(scores), *scores.notes]


def _sections(scores: Scores, pictures: Pictures) -> Iterator[Section]:
    statistics = (
        f"Intervals come from {RESAMPLES:,} bootstrap resamples of the images. Two algorithms tie unless "
        f"the 95% interval of their paired difference excludes 0. "
        f"Fewer than {LEAST_IMAGES} images give no interval, and fewer that differ give a tie. "
        "A rank is 1 plus the number of algorithms that are shown to be better."
    )
    yield Section("Summary", [*map(Notice, warnings_of(scores)), summary_table(scores), statistics])
    measurements = [task for task in scores.tasks if isinstance(task, Measurement)]
    for task in scores.tasks:
        if task not in measurements:
            yield Section(task.title, list(_task_blocks(scores, task, pictures)))
    if measurements:
        blocks: list[Block] = [
            agreement_table(scores, measurements),
            *filter(None, (t.method for t in measurements)),
        ]
        blocks.append(plots.measurement_plots(scores, measurements))
        if rankings := [table for task in measurements for table in task_tables(scores, task)]:
            blocks.append(Details("Leaderboards and populations", rankings))
        yield Section("Measurements", blocks)
    failures = [[e.name, one.image, one.part, one.reason] for e in scores.entrants for one in e.failures]
    if failures:
        caption = f"{len(failures)} failures, of which failures.csv lists every one"
        table = Table(
            ["Algorithm", "Image", "Task", "Reason"], failures[:_FAILURES_SHOWN], caption, text_columns=4
        )
        yield Section("Failures", [table])


def _task_blocks(scores: Scores, task: Task, pictures: Pictures) -> Iterator[Block]:
    yield task.method
    yield from task_tables(scores, task)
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


def _tables_in(blocks: Sequence[Block]) -> Iterator[Table]:
    for block in blocks:
        if isinstance(block, Details):
            yield from _tables_in(block.blocks)
        elif isinstance(block, Table):
            yield block


def _write_per_image(path: Path, scores: Scores, entrants: Sequence[Entrant], overwrite: bool) -> None:
    names = [*(metric.name for task in scores.tasks for metric in task.metrics), "seconds"]
    used = [name for name in names if any(name in entrant.values for entrant in entrants)]
    columns = ["algorithm", "image", *(["population"] if any(scores.populations) else []), *used, "failed"]
    write_table(path, scores.rows(entrants), columns, overwrite=overwrite)


def _summary_rows(scores: Scores) -> Iterator[Row]:
    for entrant in scores.entrants:
        pooled = scores.pooled(entrant)
        for name in dict.fromkeys([*entrant.means, *pooled]):
            mean = asdict(entrant.means[name]) if name in entrant.means else {}
            yield {"algorithm": entrant.name, "metric": name, **mean, "pooled": pooled.get(name)}


def _document(scores: Scores) -> dict[str, object]:
    return {
        "format_version": FORMAT_VERSION,
        "fundusforge": version("fundusforge"),
        "images": len(scores.ids),
        "threshold": scores.threshold,
        "notes": warnings_of(scores),
        "algorithms": {entrant.name: _entrant_document(scores, entrant) for entrant in scores.entrants},
        "leaderboards": {task.part: board for task in scores.tasks if (board := _leaderboard(scores, task))},
    }


def _entrant_document(scores: Scores, entrant: Entrant) -> dict[str, object]:
    tasks = [task for task in scores.tasks if task.part in entrant.tallies]
    groups = {task.metrics[0].name: scores.by_population(task, entrant) for task in tasks}
    return {
        "role": entrant.role,
        "per_image": {name: asdict(estimate) for name, estimate in entrant.means.items()},
        "pooled": scores.pooled(entrant),
        "by_population": {
            metric: {name: asdict(estimate) for name, estimate in group.items()}
            for metric, group in groups.items()
            if group
        },
        "agreement": {t.column: _agreement(scores, t, entrant) for t in tasks if isinstance(t, Measurement)},
        "failures": [asdict(failure) for failure in entrant.failures],
    }


def _agreement(scores: Scores, task: Measurement, entrant: Entrant) -> dict[str, object]:
    found = scores.agreement(task, entrant)
    by_rank = {"count": found.count, "spearman": found.spearman, "true_column": task.true_column}
    return asdict(found) if task.comparable else by_rank


def _leaderboard(scores: Scores, task: Task) -> list[dict[str, object]]:
    entrants = scores.entrants_in(task)
    return [
        {
            "algorithm": entrant.name,
            "metric": task.metrics[0].name,
            **asdict(place),
            "tied_with": [entrants[other].name for other in place.tied_with],
        }
        for entrant, place in zip(entrants, scores.standings(task), strict=False)
    ]
