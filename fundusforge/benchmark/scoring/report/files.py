"""The files of a score report: the page, JSON, CSV, tables for a paper, and figures."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from fundusforge import __version__
from fundusforge.benchmark.report.latex import latex_file
from fundusforge.benchmark.report.page import Table, blocks_in, save_figures, write_page
from fundusforge.benchmark.scoring.entrants import Entrant
from fundusforge.benchmark.scoring.report.sections import failure_rows, sections_of, warnings_of
from fundusforge.benchmark.scoring.report.tables import confusion_matrix
from fundusforge.benchmark.scoring.report.worst_cases import Pictures
from fundusforge.benchmark.scoring.results import Scores
from fundusforge.benchmark.scoring.tasks.base import Task
from fundusforge.benchmark.scoring.tasks.grades import GradeTask
from fundusforge.benchmark.scoring.tasks.measurements import Measurement
from fundusforge.datasets.formats.documents import json_text
from fundusforge.datasets.formats.outputs import new_report, refuse_report
from fundusforge.datasets.formats.tables import Row, write_table
from fundusforge.errors import InputError

FORMAT_VERSION = 1  # of scores.json
FILES = (
    *("report.html", "scores.json", "per_image.csv", "baseline.csv", "summary.csv", "failures.csv"),
    *("ranking.csv", "tables.md", "tables.tex", "supplement.tex"),
)
_COMMAND = "score"


@dataclass(frozen=True)
class Destination:
    """Where a report goes. With a ``private`` folder that gets the whole report, and ``folder`` a public one.

    ``inputs`` are what no file may replace.
    """

    folder: Path
    private: Path | None
    overwrite: bool
    inputs: object

    def check(self, secrets: Sequence[Path] = ()) -> None:
        """Fail early if a file would be lost, or if one of the ``secrets`` would lie in a public folder."""
        for secret in (*secrets, self.private) if self.private else ():
            if secret.resolve().is_relative_to(self.folder.resolve()):
                raise InputError(
                    f"{secret} is private, so it cannot lie in {self.folder}, which is for participants; "
                    "choose another folder with -o"
                )
        for folder in filter(None, (self.folder, self.private)):
            refuse_report(folder, _COMMAND, FILES, overwrite=self.overwrite, inputs=self.inputs)

    def write(self, scores: Scores, pictures: Pictures) -> None:
        """Write the report, or both."""
        if self.private:
            self.private.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._write(self.private, scores, pictures)
            scores, pictures = replace(scores, public=True), {}
        self._write(self.folder, scores, pictures)

    def _write(self, folder: Path, scores: Scores, pictures: Pictures) -> None:
        with new_report(folder, _COMMAND, overwrite=self.overwrite, inputs=self.inputs) as stage:
            _write_tables(stage, scores)
            _write_documents(stage, scores, pictures)


def private_folder(output: Path, key: Path) -> Path:
    """Where a blind copy's single results go by default: beside its key, under the name of the output."""
    return key.with_name(f"{key.stem.removesuffix('.key')}.results") / output.resolve().name


def _write_tables(folder: Path, scores: Scores) -> None:
    write_table(folder / "summary.csv", scores.summary_rows())
    write_table(folder / "failures.csv", failure_rows(scores), ("algorithm", "image", "part", "reason"))
    if scores.ranking:
        write_table(folder / "ranking.csv", _ranking_rows(scores))
    rivals = [entrant for entrant in scores.entrants if entrant.role != "baseline"]
    for name, entrants in (("per_image.csv", rivals), ("baseline.csv", scores.entrants[len(rivals) :])):
        if entrants and not scores.public:
            write_table(folder / name, scores.rows(entrants), scores.columns(entrants))


def _write_documents(folder: Path, scores: Scores, pictures: Pictures) -> None:
    sections = list(sections_of(scores, pictures))
    tables = [b for b in blocks_in([s for s in sections if s.title != "Failures"]) if isinstance(b, Table)]
    names = ["scores", "ranking"][: 1 + bool(scores.ranking)]
    texts = {
        "scores.json": json_text(_document(scores)),
        "tables.md": "\n".join(table.markdown() for table in tables),
        "tables.tex": latex_file(tables[: len(names)], names),
        "supplement.tex": latex_file(tables[len(names) :]),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", errors="replace")
    save_figures(folder, sections)
    subtitle = f"{len(scores.ids)} images, threshold {scores.threshold:g}. Fundusforge {__version__}."
    write_page(folder / "report.html", f"Scores on {scores.dataset}", sections, subtitle)


def _ranking_rows(scores: Scores) -> Iterator[Row]:
    for place in scores.ranking:
        row = asdict(place)
        row["best_rank"], row["worst_rank"] = row.pop("rank_range") or (None, None)
        yield row


def _document(scores: Scores) -> dict[str, object]:
    return {
        "format_version": FORMAT_VERSION,
        "fundusforge": __version__,
        "dataset": scores.dataset,
        "labels": scores.labels,
        "images": len(scores.ids),
        "threshold": scores.threshold,
        "notes": warnings_of(scores),
        "algorithms": {entrant.name: _entrant_document(scores, entrant) for entrant in scores.entrants},
        "ranking": [asdict(place) for place in scores.ranking],
        "leaderboards": {task.part: board for task in scores.tasks if (board := _leaderboard(scores, task))},
    }


def _entrant_document(scores: Scores, entrant: Entrant) -> dict[str, object]:
    tasks = [task for task in scores.tasks if task.part in entrant.tallies]
    grades = [
        t for t in tasks if isinstance(t, GradeTask) and not scores.withholds(int(entrant.scored(t).sum()))
    ]
    return {
        "role": entrant.role,
        "per_image": {name: asdict(estimate) for name, estimate in scores.estimates(entrant).items()},
        "pooled": scores.pooled(entrant),
        "by_population": {
            metric: {name: asdict(estimate) for name, estimate in group.items()}
            for task in tasks
            for metric, group in scores.by_population(task, entrant).items()
        },
        "confusion": {task.column: confusion_matrix(task, entrant) for task in grades},
        "agreement": {t.column: _agreement(scores, t, entrant) for t in tasks if isinstance(t, Measurement)},
        "failures": [] if scores.public else [asdict(failure) for failure in entrant.failures],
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
            "metric": scores.headline(task).name,
            **asdict(place),
            "tied_with": [entrants[other].name for other in place.tied_with],
        }
        for entrant, place in zip(entrants, scores.standings(task), strict=False)
    ]
