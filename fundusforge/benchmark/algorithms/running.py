"""Running an algorithm over a dataset, into a prediction folder that survives interruption."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fundusforge.benchmark.algorithms.base import TIME_LIMIT_S, Algorithm, Attempt
from fundusforge.benchmark.algorithms.loading import load_algorithm
from fundusforge.datasets.folders.reader import PREDICTION_TABLES
from fundusforge.datasets.folders.writer import (
    Rows,
    remove_prediction,
    write_prediction,
    write_tables,
)
from fundusforge.datasets.formats.journal import Journal
from fundusforge.datasets.formats.outputs import refuse_filled
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.formats.records import LANDMARK_COLUMNS
from fundusforge.datasets.predictions.finding import RUN_JOURNAL, RUN_TABLE
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset, Photograph
from fundusforge.errors import InputError
from fundusforge.parallel import ordered_map

_RUN = Path(RUN_TABLE).stem


@dataclass(frozen=True)
class RunSummary:
    """How many photographs a run covers, how many an earlier run had finished, and each failure by ID."""

    count: int
    kept: int
    failures: dict[str, str]


def run(
    algorithm: str | Callable[..., Any] | Algorithm,
    data: Source,
    output: StrPath,
    *,
    task: str | None = None,
    tool: StrPath | None = None,
    match: str | Sequence[str] | None = None,
    time_limit_s: float = TIME_LIMIT_S,
    resume: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> RunSummary:
    """Run an algorithm on every photograph, and write a prediction folder that `score` reads.

    An error, a crash or a timeout fails one photograph only; run.csv gives its cause, and every time.

    Parameters
    ----------
    algorithm
        A bundled name, a callable, ``module:function``, ``file.py:function``, or a command with the
        placeholders ``{image}`` and ``{output}``, or ``{images}`` and ``{output_dir}``.
    task, tool
        What a bare answer is (by default the vessels), and the tool whose layout a command writes.
    time_limit_s
        For one photograph.
    resume
        Keep what an earlier run into ``output`` finished, and try its failures again.
    workers
        By default all cores; but one for a command that takes folders, which may want the whole machine.
    """
    runner = load_algorithm(algorithm, task=task, tool=tool, time_limit_s=time_limit_s)
    dataset, folder = open_dataset(data, match), Path(output).absolute()
    ids, journal = list(dataset.ids), Journal(folder / RUN_JOURNAL, Path(output))
    if not journal.folder.is_dir():
        refuse_filled(folder)
    identity = json.dumps([ids, dataset.description], sort_keys=True, default=str)
    plan = {"algorithm": runner.name, "task": task, "dataset": hashlib.sha256(identity.encode()).hexdigest()}
    with closing(runner), journal.locked():
        journal.begin(plan, resume=resume, overwrite=False)
        (folder / RUN_TABLE).unlink(missing_ok=True)  # it marks a finished run
        todo = [index for index, image_id in enumerate(ids) if not _succeeded(journal, image_id)]
        batches = [todo[start : start + runner.batch] for start in range(0, len(todo), runner.batch)]
        work = partial(_run_batch, runner, dataset, journal)
        workers = workers or (1 if runner.batch > 1 else None)
        for _ in ordered_map(work, batches, workers=workers, scheduler=scheduler, progress="Running"):
            pass
        failures = _write_tables(journal, ids)
    return RunSummary(len(ids), len(ids) - len(todo), failures)


def _run_batch(algorithm: Algorithm, dataset: Dataset, journal: Journal, indices: Sequence[int]) -> None:
    def photographs() -> Iterator[Photograph]:
        for index in indices:
            try:
                yield dataset.photograph(index)
            except InputError as error:
                _record(journal, Attempt(dataset.ids[index], None, 0.0, str(error)))

    for attempt in algorithm.attempts(photographs()):
        _record(journal, attempt)


def _record(journal: Journal, attempt: Attempt) -> None:
    """Write an attempt's pictures, and only then its rows of the tables, which mark it as done."""
    folder = journal.folder.parent
    remove_prediction(folder, attempt.id)  # an interrupted attempt may have left some of its files
    rows = write_prediction(folder, attempt.id, attempt.prediction) if attempt.prediction else {}
    timing = {"image": attempt.id, "seconds": round(attempt.seconds, 6), "failure": attempt.failure}
    journal.put(attempt.id, json.dumps({**rows, _RUN: [timing]}, default=float).encode())


def _succeeded(journal: Journal, image_id: str) -> bool:
    return (part := journal.get(image_id)) is not None and not json.loads(part)[_RUN][0]["failure"]


def _write_tables(journal: Journal, ids: Sequence[str]) -> dict[str, str]:
    """Gather the records' rows into the tables, and return the failures."""

    def records() -> Iterator[Rows]:
        return (json.loads(journal.get(image_id) or "") for image_id in ids)

    folder, failures, answered = journal.folder.parent, {}, {"image"}
    for image_id, rows in zip(ids, records(), strict=True):
        if failure := rows[_RUN][0]["failure"]:
            failures[image_id] = str(failure)
        for row in rows.get("landmarks", ()):
            answered |= {column for column, cell in row.items() if str(cell) not in ("None", "nan")}
    for name in PREDICTION_TABLES:
        (folder / f"{name}.csv").unlink(missing_ok=True)
    # A column promises an answer for every image, so those that the algorithm never fills are left out.
    columns = [column for column in LANDMARK_COLUMNS if column in answered]
    write_tables(folder, records(), landmarks=columns if len(columns) > 1 else LANDMARK_COLUMNS)
    return failures
