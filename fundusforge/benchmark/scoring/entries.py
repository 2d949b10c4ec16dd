"""Reading each algorithm's submission, and deciding which tasks it must answer."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fundusforge.benchmark.algorithms.answers import given_prediction
from fundusforge.benchmark.scoring.tasks.base import Task
from fundusforge.benchmark.scoring.tasks.catalogue import FIXED_TASKS, tasks_for
from fundusforge.datasets.arguments import listed
from fundusforge.datasets.diagnoses import GRADE_LEVELS, LESION_KINDS
from fundusforge.datasets.folders.contents import some
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.predictions.finding import read_submission
from fundusforge.datasets.predictions.on_disk import Filed, Submission, parts_of
from fundusforge.datasets.types import PREDICTED_LAYERS, Prediction, Truth
from fundusforge.errors import InputError

Predictions = StrPath | Mapping[str, object]  # on disk, or in memory by ID
Given = StrPath | Sequence[StrPath] | Mapping[str, Predictions]
Tools = StrPath | Sequence[StrPath | None] | None


@dataclass(frozen=True)
class Entry:
    """One algorithm's submission. ``refusal`` says why none of it could be read."""

    name: str
    submission: Submission
    path: Path | None = None
    refusal: str = ""

    def filed(self, image_id: str) -> Filed:
        """What it holds for one image."""
        return self.submission.filed.get(image_id) or Filed(failure=self.refusal)

    def attempted(self, image_id: str) -> bool:
        """Whether it answered an image, or is recorded to have failed on it."""
        filed = self.submission.filed.get(image_id, Filed())
        return bool(filed.parts() or filed.failure or filed.faults)

    def shortened(self, message: str) -> str:
        """A message without the folders that the submission lies in."""
        if self.path is None or self.path.parent == self.path.parent.parent:
            return message
        return message.replace(f"{self.path.parent}{os.sep}", "")


def read_entries(
    predictions: Given,
    ids: Sequence[str],
    wanted: Sequence[str],
    asked: Sequence[str],
    tool: Tools,
    codes: Sequence[str],
    truth: Callable[[], Truth],
) -> list[Entry]:
    """Pair each submission with a dataset's ``ids``, of which ``wanted`` are to be scored.

    One that cannot be read does not stop the others. It is refused only if none can.
    """
    sources, entries = _named(predictions), []
    read = partial(read_submission, ids=ids, tasks=asked, true_masks=lambda: _masks(truth()), codes=codes)
    for (name, source), own_tool in zip(sources.items(), _tools(tool, len(sources)), strict=True):
        path = Path(source).absolute() if isinstance(source, str | os.PathLike) else None
        if path is not None and not path.exists():
            raise InputError(f"{source}: no such file or folder")
        try:
            submission = _submission(source, partial(read, tool=own_tool), asked, codes)
            _refuse_unpaired(name, submission, wanted)
            entries.append(Entry(name, submission, path))
        except InputError as error:
            entries.append(Entry(name, Submission({}, frozenset()), path, str(error)))
    if entries and all(entry.refusal for entry in entries):
        raise InputError(entries[0].refusal)
    return entries


def chosen_tasks(entries: Sequence[Entry], asked: Sequence[str], truth: Callable[[], Truth]) -> list[Task]:
    """The tasks that any algorithm answers, or else those ``asked`` for.

    A name of several tasks, such as ``lesions``, means those that anybody answers, or else all.
    """
    parts = {part for entry in entries for part in entry.submission.parts} or {"vessels"}
    answered = tasks_for(parts, lambda: truth().measurements)
    if not asked:
        return answered
    parts = {task.part for task in answered if set(asked) & set(task.names)}
    if skipped := set(asked).difference(*(task.names for task in answered)):
        parts |= {task.part for task in tasks_for(_possible(truth())) if skipped & set(task.names)}
    return tasks_for(parts, lambda: truth().measurements)


def owed_parts(entry: Entry, tasks: Sequence[Task], asked: Sequence[str]) -> frozenset[str]:
    """The tasks on which an algorithm is scored: those it answers, and all that were asked for.

    One that answers nothing fails them all. Nobody owes a measurement of a rival's own definition.
    """
    offered = entry.submission.parts
    everything = bool(asked) or not offered
    return frozenset(t.part for t in tasks if t.part in offered or (everything and t.metrics[0].better))


def _possible(truth: Truth) -> set[str]:
    return {
        *(task.part for task in FIXED_TASKS),
        *(f"lesions/{kind}" for kind in LESION_KINDS),
        *(f"grades/{column}" for column in GRADE_LEVELS),
        *(f"measurements/{column}" for column in truth.measurements),
    }


def _named(predictions: Given) -> dict[str, Predictions]:
    """Each algorithm under its folder's or file's name, with as many parent folders as tell it apart."""
    if isinstance(predictions, Mapping):
        return dict(predictions)
    paths = [Path(os.path.abspath(path)) for path in listed(predictions)]  # noqa: PTH100 (links keep names)
    if repeated := [path for path in paths if paths.count(path) > 1]:
        raise InputError(f"{repeated[0]}: is given twice")
    steps = [(path if path.is_dir() else path.with_suffix("")).parts for path in paths]
    steps = [path.parts if steps.count(own) > 1 else own for path, own in zip(paths, steps, strict=True)]
    named: dict[str, Predictions] = {}
    for path, own in zip(paths, steps, strict=True):
        depths = range(1, len(own) + 1)
        depth = next(depth for depth in depths if [each[-depth:] for each in steps].count(own[-depth:]) == 1)
        named["/".join(own[-depth:])] = path
    return named


def _submission(
    source: Predictions, read: Callable[..., Submission], tasks: Sequence[str], codes: Sequence[str]
) -> Submission:
    """What ``read`` makes of a path, or of answers in memory. A bare answer is for the one task named."""
    if isinstance(source, str | os.PathLike):
        return read(source)
    if not isinstance(source, Mapping):
        raise InputError("Predictions in memory go under their algorithm's name: {name: {ID: answer}}")
    answers, faults = {}, {}
    for image_id, answer in source.items():
        try:
            answers[image_id] = given_prediction(answer, tasks[0] if len(tasks) == 1 else None, codes)
        except InputError as error:
            faults[image_id] = f"{image_id}: {error}"
    if faults and not answers:
        raise InputError(next(iter(faults.values())))
    found = read(answers)
    failed = {image_id: Filed(faults=dict.fromkeys(found.parts, fault)) for image_id, fault in faults.items()}
    return replace(found, filed={**found.filed, **failed})


def _tools(tool: Tools, count: int) -> list[StrPath | None]:
    tools = [tool] if tool is None or isinstance(tool, str | os.PathLike) else list(tool) or [None]
    if len(tools) not in (1, count):
        raise InputError(
            f"Give --from once, or once for each of the {count} predictions ('none' for our layout)"
        )
    return [None if each == "none" else each for each in tools * (count if len(tools) == 1 else 1)]


def _masks(truth: Truth) -> list[str]:
    masks = Prediction(**{part: getattr(truth, part) for part in (*PREDICTED_LAYERS, "lesions", "grades")})
    return [part for part in parts_of(masks) if part != "disc_centre"]


def _refuse_unpaired(name: str, submission: Submission, ids: Sequence[str]) -> None:
    if submission.filed.keys().isdisjoint(ids):
        found = some(submission.spare or list(submission.filed)) or "no masks and no rows"
        problem = f"{name}: no prediction pairs with an ID. It holds {found}; the IDs are {some(ids)}"
        raise InputError(". ".join([problem, *submission.notes]))
