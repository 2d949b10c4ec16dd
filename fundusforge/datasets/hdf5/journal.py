"""The folder in which finished samples wait, one file each, until their HDF5 file is whole.

HDF5 can be ruined by a kill in mid-write. These parts cannot: each is renamed into place and ends in its own
checksum, so that after any interruption, a power cut included, a part is either right or drawn again.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from isal import isal_zlib

from fundusforge.datasets.formats.outputs import new_file
from fundusforge.datasets.hdf5.reader import unfinished_folder
from fundusforge.errors import InputError

_PLAN, _LOCK = "plan.json", "lock"
_CHECKSUM_BYTES = 4


class Journal:
    """The finished samples of one output, and the plan that they belong to."""

    def __init__(self, output: Path) -> None:
        self.folder = unfinished_folder(output)
        self.assembly = self.folder / "assembly.tmp"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer; the lock ends with the process. A folder with no part in it is removed."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / _LOCK, blocking=False)
        try:
            lock.acquire()
        except Timeout as error:
            raise InputError(f"Another process is writing {self.folder.with_suffix('')}") from error
        try:
            self.assembly.unlink(missing_ok=True)
            yield
        finally:
            with suppress(OSError):
                self.assembly.unlink(missing_ok=True)
                if not self.has_parts():
                    self.clear()
                    (self.folder / _LOCK).unlink()
                    self.folder.rmdir()
            lock.release()

    def plan(self) -> dict[str, Any] | None:
        """What the finished samples belong to, or None if there are none."""
        if not self.has_parts():
            return None
        try:
            return dict(json.loads((self.folder / _PLAN).read_bytes()))
        except (FileNotFoundError, TypeError, ValueError) as error:
            raise InputError(f"{self.folder / _PLAN} is damaged; start again with --overwrite") from error

    def start(self, plan: Mapping[str, Any]) -> None:
        """Begin afresh."""
        self.clear()
        with new_file(self.folder / _PLAN) as path:
            path.write_text(json.dumps(plan))

    def has_parts(self) -> bool:
        """Whether any sample is finished."""
        return any(self.folder.glob("*.part"))

    def stage(self) -> Path:
        """A folder for an output of many files, which counts as finished work until it is moved away."""
        stage = self.folder / "folder.part"
        stage.mkdir(exist_ok=True)
        return stage

    def put(self, index: int, content: bytes) -> None:
        """Keep one finished sample."""
        temporary = self.folder / "part.tmp"
        temporary.unlink(missing_ok=True)
        with temporary.open("xb") as file:
            file.write(content)
            file.write(_checksum(content))
        temporary.replace(self._part(index))

    def get(self, index: int) -> bytes | None:
        """A finished sample, or None if it is absent or damaged."""
        try:
            stored = self._part(index).read_bytes()
        except FileNotFoundError:
            return None
        content = stored[:-_CHECKSUM_BYTES]
        return content if content and stored[-_CHECKSUM_BYTES:] == _checksum(content) else None

    def clear(self) -> None:
        """Delete what was written here, and nothing else. The plan goes last: parts need it."""
        for pattern in ("*.part", "*.tmp", "*.tmp.json", _PLAN):
            for path in self.folder.glob(pattern):
                path.unlink()

    def _part(self, index: int) -> Path:
        return self.folder / f"{index}.part"


def _checksum(content: bytes) -> bytes:
    return isal_zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
