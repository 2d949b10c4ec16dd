"""Running an algorithm over a dataset, into a prediction folder that survives interruption."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib

from fundusforge.benchmark.algorithms.base import TIME_LIMIT_S, Algorithm, Attempt
from fundusforge.benchmark.algorithms.loading import load_algorithm
from fundusforge.benchmark.algorithms.resuming import begin
from fundusforge.benchmark.algorithms.shelf import Record, Shelf
from fundusforge.datasets.folders.writer import (
    layer_path,
    write_prediction,
    write_tables,
)
from fundusforge.datasets.formats.outputs import refuse_filled
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.formats.records import LANDMARK_COLUMNS
from fundusforge.datasets.predictions.finding import RUN_TABLE
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset, Photograph
from fundusforge.errors import InputError
from fundusforge.parallel import ordered_map

_RUN = Path(RUN_TABLE).stem
_TABLES = ".tables"  # their name in the journal, which no ID can have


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
    codes: str | Sequence[str] = (),
    match: str | Sequence[str] | None = None,
    time_limit_s: float = TIME_LIMIT_S,
    resume: bool = False,
    overwrite: bool = False,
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
    data, match
        The photographs, and globs that choose among their IDs.
    output
        A new or empty folder, or that of an earlier run.
    task, tool
        What a bare answer is (by default the vessels), and the tool whose layout a command writes.
    codes
        What the values of its masks mean, such as ``"1=microaneurysm,2=haemorrhage"``, if no usual code does.
    time_limit_s
        For one photograph.
    resume
        Keep what an earlier run finished, and try again its failures and any photograph that has changed.
        If the algorithm or one of its files has changed, that is an error.
    overwrite
        Discard the earlier run's predictions.
    workers, scheduler
        By default all cores, but one for a command that takes folders, which may want the whole machine;
        or the address of a Dask cluster.

    Returns
    -------
    RunSummary
        The number of photographs, how many were kept from the earlier run, and each failure.

    Examples
    --------
    >>> eyes = fundusforge.phantoms(2, seed=0, camera="128x128")
    >>> fundusforge.run(lambda image: image[..., 1] < 60, eyes, "dark", workers=1)
    RunSummary(count=2, kept=0, failures={})
    """
    runner = load_algorithm(algorithm, task=task, tool=tool, codes=codes, time_limit_s=time_limit_s)
    dataset, shelf = open_dataset(data, match), Shelf(Path(output))
    ids, existed = list(dataset.ids), shelf.folder.exists()
    for image_id in ids:
        layer_path(shelf.folder, "images", image_id)  # refuses an ID that would lead out of the folder
    if not shelf.journal.folder.is_dir():
        refuse_filled(Path(output))
    try:
        with closing(runner), shelf.journal.locked():
            used = [record.used for record in shelf.records() if record.is_answer] if resume else []
            if not used and (resume or overwrite or not shelf.journal.has_parts()):
                if shelf.journal.has_parts() and not scheduler:
                    runner.check()  # A slip in its name must not cost the earlier predictions.
                shelf.empty(dataset.paths)
            plan = {"dataset": sha256(json.dumps(ids).encode()).hexdigest()}
            begin(shelf.journal, runner, plan, used, resume=resume, overwrite=False)
            shelf.remove(_TABLES)  # run.csv marks a finished run
            batches = [range(len(ids))[at : at + runner.batch] for at in range(0, len(ids), runner.batch)]
            work = partial(_run_batch, runner, dataset, shelf)
            workers = workers or (1 if runner.batch > 1 else None)
            kept = sum(ordered_map(work, batches, workers=workers, scheduler=scheduler, progress="Running"))
            return RunSummary(len(ids), kept, _write_tables(shelf, ids))
    finally:
        if not existed:
            with suppress(OSError):  # It is empty only if the run failed before any result.
                shelf.folder.rmdir()


def _run_batch(algorithm: Algorithm, dataset: Dataset, shelf: Shelf, indices: Sequence[int]) -> int:
    """Try the photographs that have no answer as they are now, and count the others."""
    digests: dict[str, str] = {}
    kept = []

    def photographs() -> Iterator[Photograph]:
        for index in indices:
            try:
                photograph = dataset.photograph(index)
            except InputError as error:
                _keep(shelf, Attempt(dataset.ids[index], None, 0.0, str(error)), "")
                continue
            digests[photograph.id] = _digest(photograph)
            if shelf.has_answer(photograph.id, digests[photograph.id]):
                kept.append(index)
            else:
                yield photograph

    for attempt in algorithm.attempts(photographs()):
        _keep(shelf, attempt, digests[attempt.id])
    return len(kept)


def _digest(photograph: Photograph) -> str:
    checksum = isal_zlib.crc32(np.ascontiguousarray(photograph.image).data)
    return f"{photograph.image.shape} {photograph.um_per_px} {checksum}"


def _keep(shelf: Shelf, attempt: Attempt, digest: str) -> None:
    timing = {"image": attempt.id, "seconds": round(attempt.seconds, 6), "failure": attempt.failure}
    record = Record(digest, attempt.failure, attempt.files, rows={_RUN: [timing]})
    with shelf.adding(attempt.id, record) as stage:
        if attempt.prediction:
            record.rows.update(write_prediction(stage, attempt.id, attempt.prediction))


def _write_tables(shelf: Shelf, ids: Sequence[str]) -> dict[str, str]:
    """Gather the records' rows into the tables, and return the failures."""
    failures, answered = {}, {"image"}
    for image_id in ids:
        if (record := shelf.record(image_id)).failure:
            failures[image_id] = record.failure
        for row in record.rows.get("landmarks", ()):
            answered |= {column for column, cell in row.items() if str(cell) not in ("None", "nan")}
    # A column promises an answer for every image, so those that the algorithm never fills are left out.
    columns = [column for column in LANDMARK_COLUMNS if column in answered]
    with shelf.adding(_TABLES, Record()) as stage:
        rows = (shelf.record(image_id).rows for image_id in ids)
        write_tables(stage, rows, landmarks=columns if len(columns) > 1 else LANDMARK_COLUMNS)
    return failures
