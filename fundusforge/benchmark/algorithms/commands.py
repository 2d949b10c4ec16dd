"""An external program as an algorithm. It sees copies of the photographs, and no shell is involved."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from fundusforge.benchmark.algorithms.answers import checked
from fundusforge.benchmark.algorithms.base import TIME_LIMIT_S, Algorithm, Attempt
from fundusforge.benchmark.algorithms.provenance import Stamps, module_files, named_files, words_of
from fundusforge.datasets.diagnoses import LESION_KINDS
from fundusforge.datasets.folders.writer import layer_path
from fundusforge.datasets.formats.pictures import StrPath, write_png
from fundusforge.datasets.predictions.finding import read_submission
from fundusforge.datasets.types import PREDICTED_LAYERS, Photograph
from fundusforge.errors import InputError
from fundusforge.workers import Child, ChildFailed

FOLDER_BATCH = 200  # photographs for one start of a program that takes folders
PLACEHOLDER = re.compile(r"\{(image|images|output|output_dir|id|um_per_px)\}")
_SHELL_WORDS = frozenset(("|", "||", "&&", ";", ">", ">>", "<", "2>", "2>&1", "&"))
_LOG_TAIL_BYTES = 300


@dataclass(frozen=True)
class Command(Algorithm):
    """``words`` are the program and its arguments, with placeholders. It runs in ``folder``.

    ``tool`` names the layout that the program writes, if that is its own.
    """

    name: str  # type: ignore[misc]
    words: Sequence[str]
    task: str | None = None
    tool: StrPath | None = None
    time_limit_s: float = TIME_LIMIT_S
    codes: Sequence[str] = ()
    folder: Path = field(default_factory=Path.cwd)

    def __post_init__(self) -> None:
        used = self._placeholders
        if len(used & {"image", "images"}) != 1 or not used & {"output", "output_dir"}:
            raise InputError(
                f"{self.name}: a command needs {{image}} and {{output}}, or {{images}} and {{output_dir}}"
            )
        if "images" in used and used & {"output", "id", "um_per_px"}:
            raise InputError(f"{self.name}: with {{images}}, the only other placeholder is {{output_dir}}")
        if not shutil.which(self.words[0]):
            raise InputError(f"{self.name}: found no program {self.words[0]!r} that can be run")
        if shell := _SHELL_WORDS.intersection(self.words):
            raise InputError(
                f"{self.name}: no shell runs the command, so {min(shell)} does nothing; use a script"
            )

    @property
    def batch(self) -> int:  # type: ignore[override]
        return FOLDER_BATCH if "images" in self._placeholders else 1

    def attempts(self, photographs: Iterable[Photograph]) -> Iterator[Attempt]:
        waiting = iter(photographs)
        while True:
            with tempfile.TemporaryDirectory(prefix="fundusforge-", ignore_cleanup_errors=True) as name:
                copies = []
                for photograph in islice(waiting, self.batch):
                    write_png(layer_path(Path(name), "images", photograph.id), photograph.image)
                    # Only the shape of the pixels is needed from here on.
                    copies.append(replace(photograph, image=np.broadcast_to(0, photograph.image.shape)))
                if not copies:
                    return
                yield from self._try(Path(name), copies)

    def plan(self) -> dict[str, object]:
        program = shutil.which(self.words[0])
        reading = {"task": self.task, "--codes": self.codes, "--from": str(self.tool)}
        return {"algorithm": self.name, "program": program, "working folder": str(self.folder), **reading}

    def files(self) -> Stamps:
        names = [shutil.which(self.words[0]) or "", *self.words[1:], str(self.tool or "")]
        names += [word for argument in self.words[1:] for word in words_of(argument)]  # --weights=FILE
        modules = [path for word in names for path in module_files(word, [self.folder])]  # python -m NAME
        return named_files([*names, *modules], self.folder)

    @property
    def _placeholders(self) -> set[str]:
        return {name for word in self.words for name in PLACEHOLDER.findall(word)}

    def _try(self, root: Path, photographs: Sequence[Photograph]) -> Iterator[Attempt]:
        """Run the program. If it fails on several photographs, halve them until the culprit stands alone."""
        with tempfile.TemporaryDirectory(dir=root, ignore_cleanup_errors=True) as name:
            work = Path(name)
            for part in ("images", "output"):
                (work / part).mkdir()
            for photograph in photographs:
                shutil.copy(layer_path(root, "images", photograph.id), work / "images")
            seconds, failure = self._run(work, photographs)
            if not failure:
                yield from self._read(work / "output", photographs, seconds / len(photographs))
                return
        if len(photographs) == 1:
            yield Attempt(photographs[0].id, None, seconds, failure)
        else:
            middle = len(photographs) // 2
            yield from self._try(root, photographs[:middle])
            yield from self._try(root, photographs[middle:])

    def _run(self, work: Path, photographs: Sequence[Photograph]) -> tuple[float, str]:
        """The time that the program took, and its failure."""
        first, limit = photographs[0], self.time_limit_s * len(photographs)
        is_mask = self.task is None or self.task in (*PREDICTED_LAYERS, "lesions", *LESION_KINDS)
        values = {
            "image": layer_path(work, "images", first.id),
            "images": work / "images",
            "output": layer_path(work, "output", first.id, ".png" if is_mask else ".csv"),
            "output_dir": work / "output",
            "id": first.id,
            "um_per_px": first.um_per_px or "nan",
        }
        words = [PLACEHOLDER.sub(lambda match: str(values[match[1]]), word) for word in self.words]
        with (work / "log").open("w+b") as log:
            start = time.perf_counter()
            try:
                Child(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.folder).finish(limit)
            except ChildFailed as error:
                log.seek(max(log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES, 0))
                last_words = log.read().decode(errors="replace").strip().splitlines()[-1:]
                return time.perf_counter() - start, ": ".join([str(error), *last_words])
        return time.perf_counter() - start, ""

    def _read(self, output: Path, photographs: Sequence[Photograph], seconds: float) -> Iterator[Attempt]:
        ids = [photograph.id for photograph in photographs]
        try:
            tasks = [self.task] if self.task else []
            source = _written(output)
            filed = read_submission(
                source,
                ids,
                tasks=tasks,
                tool=self.tool,
                codes=self.codes,
                true_masks=lambda: PREDICTED_LAYERS[:2],
            ).filed
        except InputError as error:
            yield from (Attempt(image_id, None, seconds, _without(output, error)) for image_id in ids)
            return
        for photograph in photographs:
            if photograph.id not in filed:
                yield Attempt(photograph.id, None, seconds, "wrote no output under this image's name")
                continue
            try:
                prediction = checked(filed[photograph.id].load(photograph.image.shape[:2]))
                yield Attempt.of(photograph.id, prediction, seconds)
            except InputError as error:
                yield Attempt(photograph.id, None, seconds, _without(output, error))


def _written(output: Path) -> Path:
    """Where the results are. A program may have made {output} a folder, or written a table into it."""
    written = list(output.iterdir())
    if len(written) != 1 or written[0].suffix not in (".png", ".csv"):
        return output
    if written[0].is_file() and written[0].suffix == ".png":
        with written[0].open("rb") as file:
            if re.match(rb"[^\0\n]*[,;\t][^\0\n]*\n[^\0]*$", file.read(256)):
                return written[0].rename(written[0].with_suffix(".csv"))
    return written[0]


def _without(output: Path, error: InputError) -> str:
    """The message without the temporary folder, which is gone when the user reads it."""
    return str(error).replace(str(output), "its output")
