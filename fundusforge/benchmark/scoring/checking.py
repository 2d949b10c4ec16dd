"""Checking a submission's format, which needs the photographs and no truth."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from fundusforge.benchmark.scoring.answers import read_answer
from fundusforge.benchmark.scoring.entries import Given, Tools, chosen_tasks, read_entries
from fundusforge.benchmark.scoring.results import Note
from fundusforge.benchmark.scoring.tasks.base import MISSING, NOT_A_NUMBER, Case, Task
from fundusforge.benchmark.scoring.tasks.catalogue import task_name
from fundusforge.benchmark.scoring.tasks.landmarks import Points
from fundusforge.benchmark.scoring.tasks.lesions import Lesions
from fundusforge.datasets.arguments import listed
from fundusforge.datasets.folders.contents import some
from fundusforge.datasets.predictions.on_disk import Filed
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset, Sample, Truth, layers_of
from fundusforge.errors import InputError
from fundusforge.parallel import ordered_map


@dataclass(frozen=True)
class FormatCheck:
    """What `check_submission` finds in one submission.

    Attributes
    ----------
    tasks : the titles of the tasks that it answers
    problems : what would be scored as a failure, or not be read at all
    notes : what may be right, such as a point that is left out because it is not in view
    """

    name: str
    images: int
    tasks: Sequence[str]
    problems: Sequence[str]
    notes: Sequence[str]

    def __repr__(self) -> str:
        return f"<FormatCheck of {self.name}: {self.images} images, {len(self.problems)} problems>"


def check_submission(
    data: Source,
    predictions: Given,
    *,
    tasks: str | Sequence[str] = (),
    tool: Tools = None,
    codes: str | Sequence[str] = (),
    match: str | Sequence[str] | None = None,
    resize: bool = False,
    workers: int | None = None,
) -> list[FormatCheck]:
    """Read submissions as `score` would, and say what is wrong with their format. No truth is needed.

    Parameters
    ----------
    data
        The photographs, such as the hidden split of a release.
    predictions, tasks, tool, codes, match, resize, workers
        As for `score`. A task that is asked for must be answered.

    Returns
    -------
    list of FormatCheck
        One for each submission. It is in order if its ``problems`` are empty.

    Examples
    --------
    >>> eyes = fundusforge.phantoms(1, seed=0, camera="drive")
    >>> mine = {eyes.ids[0]: {"glaucoma": 0.2}}
    >>> fundusforge.check_submission(eyes, {"mine": mine}, tasks=["glaucoma", "cup"])[0].problems
    ['mine: holds nothing for the task cup']
    """
    asked, whole = [task_name(task) for task in listed(tasks)], open_dataset(data)
    dataset, checks = open_dataset(whole, match), []
    entries = read_entries(predictions, whole.ids, dataset.ids, asked, tool, listed(codes), Truth)
    if not entries:
        raise InputError("Give a submission to check")
    for entry in entries:
        own = [task for task in chosen_tasks([entry], asked, Truth) if task.part in entry.submission.parts]
        items = [(index, entry.filed(image_id)) for index, image_id in enumerate(dataset.ids)] if own else []
        found = ordered_map(
            partial(_faults, dataset, own, resize), items, workers=workers, progress="Checking"
        )
        problems, gaps = [entry.refusal] if entry.refusal else [], defaultdict(list)
        for (index, _), (unreadable, absent) in zip(items, found, strict=True):
            problems += map(entry.shortened, unreadable)
            for gap in absent:
                gaps[gap].append(dataset.ids[index])
        tables = (fault for each in dataset.ids for fault in entry.filed(each).faults.values())
        problems = list(dict.fromkeys([*problems, *map(entry.shortened, tables)]))
        notes = [note for note in map(entry.shortened, entry.submission.notes) if note not in problems]
        for (place, reason), ids in gaps.items():
            line = str(Note(f"{own[place].title}: {reason}, for {len(ids)} of {len(dataset)} images", ids))
            # A point may be out of view, and an eye may have no such lesion.
            (notes if reason == MISSING and isinstance(own[place], Points | Lesions) else problems).append(
                line
            )
        problems += [f"holds nothing for the task {n}" for n in asked if not any(n in t.names for t in own)]
        if entry.submission.spare:
            problems.append(f"these pair with no ID: {some(entry.submission.spare)}")
        named = ([f"{entry.name}: {line}" for line in lines] for lines in (problems, notes))
        checks.append(FormatCheck(entry.name, len(dataset), [task.title for task in own], *named))
    return checks


def _faults(
    dataset: Dataset, tasks: Sequence[Task], resize: bool, item: tuple[int, Filed]
) -> tuple[list[str], list[tuple[int, str]]]:
    """What cannot be read of one image's answer, and each unanswered task's place with the reason."""
    photograph = dataset.photograph(item[0])
    case = Case(Sample(photograph.id, photograph.image, Truth()), resize=resize)
    answer = read_answer(case, item[1], tasks)
    absent = dict(answer.absent)
    for part, layer in layers_of(answer.prediction).items():
        if (
            layer.dtype.kind == "f"
            and case.probability(layer, part, case.fov if part == "vessels" else None)[1]
        ):
            absent[part] = NOT_A_NUMBER
    gaps = [(place, absent[task.part]) for place, task in enumerate(tasks) if task.part in absent]
    return list(dict.fromkeys(answer.unreadable.values())), gaps
