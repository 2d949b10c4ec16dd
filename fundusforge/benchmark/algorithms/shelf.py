"""A prediction folder, with the journal of what `run` has put there and from what."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from fundusforge.benchmark.algorithms.provenance import Stamps, stamp
from fundusforge.datasets.folders.contents import PREDICTION_TABLES
from fundusforge.datasets.formats.journal import Journal
from fundusforge.datasets.formats.outputs import refuse_existing
from fundusforge.datasets.formats.tables import Row
from fundusforge.datasets.predictions.finding import RUN_JOURNAL, RUN_TABLE
from fundusforge.datasets.types import PREDICTED_LAYERS

_PATTERNS = (  # of the files that `score` would take for predictions
    *(f"{layer}/[!.]*.*" for layer in (*PREDICTED_LAYERS, "graphs", "lesions/*")),
    *(f"{table}.csv" for table in PREDICTION_TABLES),
    RUN_TABLE,
)


@dataclass(frozen=True)
class Record:
    """What became of one photograph.

    Attributes
    ----------
    photograph : a digest of its pixels and scale
    used, written : the files that the algorithm was seen to use, and those that hold its answer
    rows : its rows of the tables
    """

    photograph: str = ""
    failure: str = ""
    used: Stamps = field(default_factory=dict)
    written: dict[str, str] = field(default_factory=dict)
    rows: dict[str, list[Row]] = field(default_factory=dict)

    @property
    def is_answer(self) -> bool:
        """Whether the algorithm answered."""
        return bool(self.photograph) and not self.failure


class Shelf:
    """Files are recorded before they are moved into the folder, so the journal knows all that a run wrote."""

    def __init__(self, output: Path) -> None:
        self.folder = output.absolute()
        self.journal = Journal(self.folder / RUN_JOURNAL, output)

    def record(self, name: str) -> Record:
        """A photograph's record, which is empty if it has none."""
        return Record(**json.loads(self.journal.get(name) or "{}"))

    def records(self) -> Iterator[Record]:
        """Every record."""
        return (self.record(path.stem) for path in self.journal.folder.glob("*.part"))

    def has_answer(self, image_id: str, digest: str) -> bool:
        """Whether the folder holds the whole answer for this very photograph."""
        record = self.record(image_id)
        whole = all(stamp(self.folder / name) == then for name, then in record.written.items())
        return record.is_answer and record.photograph == digest and whole

    @contextmanager
    def adding(self, name: str, record: Record) -> Iterator[Path]:
        """Yield a folder to write into, whose files replace those of the earlier record of that name."""
        stage = self.journal.folder / f"{name}.files.tmp"
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir()
        yield stage
        files = [path.relative_to(stage) for path in stage.rglob("*") if path.is_file()]
        record.written.update({path.as_posix(): stamp(stage / path) for path in files})
        self.remove(name)
        self.journal.put(name, json.dumps(asdict(record), default=float).encode())
        for path in sorted(files, key=lambda path: path.name == RUN_TABLE):
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (stage / path).replace(self.folder / path)
        shutil.rmtree(stage)

    def remove(self, name: str) -> None:
        """Delete the files of a record."""
        for path in (self.folder / each for each in self.record(name).written):
            if path.resolve().is_relative_to(self.folder.resolve()):
                path.unlink(missing_ok=True)

    def empty(self, inputs: Iterable[Path]) -> None:
        """Delete an earlier run, unless a prediction there is an input, or is not as that run wrote it."""
        written = {self.folder / name: then for each in self.records() for name, then in each.written.items()}
        files = [path for pattern in _PATTERNS for path in self.folder.glob(pattern)]
        read = {path.resolve() for path in inputs}
        for path in files:
            same = [path] if path.resolve() in read else []
            refuse_existing(path, True, ours=lambda path: stamp(path) == written.get(path), inputs=same)
        for path in files:
            path.unlink()
        for folder in sorted({each for path in files for each in path.relative_to(self.folder).parents[:-1]})[
            ::-1
        ]:
            with suppress(OSError):  # It holds something of the user's.
                (self.folder / folder).rmdir()
        self.journal.clear()
