"""The folder in which finished work waits, one file a part, so that an interrupted command can resume.

Each part is renamed into place and ends in its own checksum. After any interruption, a power cut included,
a part is either right or made again.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from isal import isal_zlib

from fundusforge.datasets.formats.outputs import locked_folder, new_file
from fundusforge.errors import InputError

_PLAN = "plan.json"
_CHECKSUM_BYTES = 4


@dataclass(frozen=True)
class Journal:
    """The finished parts of ``output``, kept in ``folder`` with the plan that they belong to.

    It can be pickled, so that the workers of the process that holds the lock may `put` and `get` too.
    """

    folder: Path
    output: Path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. A journal that is left with no part in it is removed."""
        with locked_folder(self.folder, self.output):
            self._delete("*.tmp")
            try:
                yield
            finally:
                self._delete("*.tmp")
                if not self.has_parts():
                    self.clear()

    def begin(self, plan: Mapping[str, Any], *, resume: bool, overwrite: bool) -> bool:
        """Start on ``plan``, which holds all that the parts depend on, and say whether any part is kept.

        ``resume`` keeps the parts of the same plan, and ``overwrite`` alone discards any. Otherwise earlier
        work is refused, with the keys of the plan that differ.
        """
        plan = json.loads(json.dumps(plan))
        earlier = None if overwrite and not resume else self.plan()
        if earlier is None:
            self.clear()
            with new_file(self.folder / _PLAN) as path:
                path.write_text(json.dumps(plan))
        elif not resume:
            raise InputError(
                f"{self.output} has earlier work in {self.folder.name}; "
                "--resume continues it, and --overwrite discards it"
            )
        elif changes := ", ".join(dict.fromkeys(_differences(earlier, plan))):
            raise InputError(
                f"{self.output}: cannot resume, because it was begun with another {changes}; "
                "repeat the first command, or start again with --overwrite alone"
            )
        return earlier is not None

    def plan(self) -> dict[str, Any] | None:
        """What the finished parts belong to, or None if there are none."""
        if not self.has_parts():
            return None
        try:
            return dict(json.loads((self.folder / _PLAN).read_bytes()))
        except (FileNotFoundError, TypeError, ValueError) as error:
            raise InputError(f"{self.folder / _PLAN} is damaged; start again with --overwrite") from error

    def has_parts(self) -> bool:
        """Whether any part is finished."""
        return any(self.folder.glob("*.part"))

    def stage(self) -> Path:
        """A folder for an output of many files, which counts as finished work until it is moved away."""
        stage = self.folder / "folder.part"
        stage.mkdir(exist_ok=True)
        return stage

    def put(self, name: int | str, content: bytes) -> None:
        """Keep one finished part, under a number or an ID."""
        temporary = self.folder / f"{name}.tmp"
        temporary.unlink(missing_ok=True)
        with temporary.open("xb") as file:
            file.write(content)
            file.write(_checksum(content))
        temporary.replace(self.folder / f"{name}.part")

    def get(self, name: int | str) -> bytes | None:
        """A finished part, or None if it is absent or damaged."""
        try:
            stored = (self.folder / f"{name}.part").read_bytes()
        except FileNotFoundError:
            return None
        content = stored[:-_CHECKSUM_BYTES]
        return content if content and stored[-_CHECKSUM_BYTES:] == _checksum(content) else None

    def clear(self) -> None:
        """Delete what was written here, and nothing else. The plan goes last: parts need it."""
        self._delete("*.part", "*.tmp", "*.tmp.json", _PLAN)

    def _delete(self, *patterns: str) -> None:
        for path in [path for pattern in patterns for path in self.folder.glob(pattern)]:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def _differences(first: Mapping[str, Any], second: Mapping[str, Any]) -> Iterator[str]:
    """The keys whose values differ; for a table, the keys within it."""
    for key in {**second, **first}:
        one, other = first.get(key), second.get(key)
        if isinstance(one, dict) and isinstance(other, dict):
            yield from (name for name in {**other, **one} if one.get(name) != other.get(name))
        elif one != other:
            yield key


def _checksum(content: bytes) -> bytes:
    return isal_zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
