"""Running an algorithm over a dataset, into a prediction folder that survives interruption."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fundusforge.benchmark.algorithms.base import TIME_LIMIT_S, Algorithm, Attempt
from fundusforge.benchmark.algorithms.loading import load_algorithm
from fundusforge.datasets.folders.reader import PREDICTION_TABLES
from fundusforge.datasets.folders.writer import (
    Rows,
    layer_path,
    remove_prediction,
    write_prediction,
    write_tables,
)
from fundusforge.datasets.formats.outputs import new_file, refuse_filled
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.formats.records import LANDMARK_COLUMNS
from fundusforge.datasets.predictions.finding import RUN_JOURNAL, RUN_TABLE
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset, Photograph
from fundusforge.errors import InputError
from fundusforge.parallel import ordered_map

_RUN = Path(RUN_TABLE).stem
_PLAN = "plan.json"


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
    ids, journal = list(dataset.ids), folder / RUN_JOURNAL
    if journal.is_dir() and not resume:
        raise InputError(f"{output} already holds a run; continue it with --resume, or choose another name")
    if not journal.is_dir():
        refuse_filled(folder)
    identity = json.dumps([ids, dataset.description], sort_keys=True, default=str)
    plan = {"algorithm": runner.name, "task": task, "dataset": hashlib.sha256(identity.encode()).hexdigest()}
    with closing(runner), _Journal(folder, plan):
        todo = [index for index, image_id in enumerate(ids) if not _succeeded(folder, image_id)]
        batches = [todo[start : start + runner.batch] for start in range(0, len(todo), runner.batch)]
        work = partial(_run_batch, runner, dataset, folder)
        workers = workers or (1 if runner.batch > 1 else None)
        for _ in ordered_map(work, batches, workers=workers, scheduler=scheduler, progress="Running"):
            pass
        failures = _write_tables(folder, ids)
    return RunSummary(len(ids), len(ids) - len(todo), failures)


class _Journal:
    """Holds the folder for one run of one plan. If the run fails before any result, nothing is left."""

    def __init__(self, folder: Path, plan: dict[str, str | None]) -> None:
        self._folder, self._plan, self._existed = folder, plan, folder.exists()
        self._lock = FileLock(folder / RUN_JOURNAL / "lock", timeout=0)

    def __enter__(self) -> None:
        path = self._folder / RUN_JOURNAL / _PLAN
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"{self._folder}: another run is writing into it") from None
        if not path.exists():
            _save(path, self._plan)
        earlier = _load(path)
        if changed := [key for key, value in self._plan.items() if earlier.get(key) != value]:
            self._lock.release()
            raise InputError(f"{self._folder}: cannot resume, because it was begun with another {changed[0]}")
        (self._folder / RUN_TABLE).unlink(missing_ok=True)  # it marks a finished run

    def __exit__(self, error_type: object, *_: object) -> None:
        self._lock.release()
        journal = self._folder / RUN_JOURNAL
        if error_type and list(self._folder.iterdir()) == [journal] and not (journal / "done").exists():
            shutil.rmtree(journal if self._existed else self._folder)


def _run_batch(algorithm: Algorithm, dataset: Dataset, folder: Path, indices: Sequence[int]) -> None:
    def photographs() -> Iterator[Photograph]:
        for index in indices:
            try:
                yield dataset.photograph(index)
            except InputError as error:
                _record(folder, Attempt(dataset.ids[index], None, 0.0, str(error)))

    for attempt in algorithm.attempts(photographs()):
        _record(folder, attempt)


def _record(folder: Path, attempt: Attempt) -> None:
    """Write an attempt's pictures, and only then its rows of the tables, which mark it as done."""
    remove_prediction(folder, attempt.id)  # an interrupted attempt may have left some of its files
    rows = write_prediction(folder, attempt.id, attempt.prediction) if attempt.prediction else {}
    timing = {"image": attempt.id, "seconds": round(attempt.seconds, 6), "failure": attempt.failure}
    _save(_record_path(folder, attempt.id), {**rows, _RUN: [timing]})


def _succeeded(folder: Path, image_id: str) -> bool:
    path = _record_path(folder, image_id)
    return path.exists() and not _load(path)[_RUN][0]["failure"]


def _write_tables(folder: Path, ids: Sequence[str]) -> dict[str, str]:
    """Gather the records' rows into the tables, and return the failures."""

    def records() -> Iterator[Rows]:
        return (_load(_record_path(folder, image_id)) for image_id in ids)

    failures, answered = {}, {"image"}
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


def _record_path(folder: Path, image_id: str) -> Path:
    return layer_path(folder / RUN_JOURNAL, "done", image_id, ".json")


def _save(path: Path, content: object) -> None:
    with new_file(path, overwrite=True) as partial_path:
        partial_path.write_text(json.dumps(content, default=float), encoding="utf-8")


def _load(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: is damaged; delete it and resume") from error
