"""One algorithm's answer for one image: what can be read of it, and what is wrong with the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fundusforge.benchmark.scoring.tasks.base import MISSING, Case, Outcome, Task
from fundusforge.benchmark.scoring.tasks.grades import GradeTask, graded
from fundusforge.datasets.predictions.on_disk import Filed, fault_of, parts_of
from fundusforge.datasets.types import PREDICTED_LAYERS, Prediction
from fundusforge.errors import InputError

SKIPPED = "the task was skipped"
_FROM_THE_DISC = ("disc_centre", "cup")  # the tasks that read a disc's mask besides their own part


@dataclass(frozen=True)
class Answer:
    """A prediction without its unreadable parts. Nothing here depends on the truth.

    Attributes
    ----------
    unreadable : part -> what is wrong with its file or cell
    absent : part -> why there is no answer: MISSING, or what `run` recorded
    """

    prediction: Prediction
    unreadable: Mapping[str, str]
    absent: Mapping[str, str]

    def outcome(self, case: Case, task: Task, *, skipped: bool = False) -> Outcome:
        """The answer's score. A bad file, a crash or a skipped task fails even with nothing to find."""
        if task.part in self.unreadable:
            return _failed(task, task.score(case, Prediction()), self.unreadable[task.part])
        outcome = task.score(case, self.prediction)
        reason = self.absent.get(task.part, MISSING)
        if reason != MISSING or skipped:
            return _failed(task, outcome, SKIPPED if reason == MISSING else reason)
        return outcome


def read_answer(case: Case, filed: Filed, tasks: Sequence[Task]) -> Answer:
    """Read what these tasks need, and bring each layer to the photograph's size."""
    parts = {task.part for task in tasks}
    needed = parts | ({"disc"} if parts.intersection(_FROM_THE_DISC) else set())
    filed = replace(filed, layers={part: file for part, file in filed.layers.items() if part in needed})
    prediction, faults = filed.read(case.shape)
    unreadable = {part: fault for part in parts if (fault := fault_of(faults, part))}

    def fitted(part: str, layer: np.ndarray | None) -> np.ndarray | None:
        try:
            return None if layer is None or part not in needed else case.fitted(layer, part)
        except InputError as error:
            unreadable[part] = str(error)
            return None

    layers = {part: fitted(part, getattr(prediction, part)) for part in PREDICTED_LAYERS}
    lesions = {kind: fitted(f"lesions/{kind}", layer) for kind, layer in prediction.lesions.items()}
    kept = {kind: layer for kind, layer in lesions.items() if layer is not None}
    prediction = replace(prediction, **layers, lesions=kept)  # type: ignore[arg-type]
    given = parts_of(prediction)
    if "disc" in unreadable and "disc_centre" in parts - given:
        unreadable["disc_centre"] = unreadable["disc"]
    for task in tasks:
        try:
            if isinstance(task, GradeTask) and graded(prediction.grades, task.column):
                given.add(task.part)
        except InputError as error:
            unreadable[task.part] = f"{case.sample.id}: {error}"
    absent = dict.fromkeys(sorted(parts - given - unreadable.keys()), filed.failure or MISSING)
    return Answer(prediction, {part: unreadable[part] for part in sorted(parts & unreadable.keys())}, absent)


def _failed(task: Task, outcome: Outcome, reason: str) -> Outcome:
    """An empty answer's outcome as a failure, without the credit that it gets for an empty truth."""
    credited = [m.name for m in task.metrics if m.better == "higher" and not outcome.failure]
    zeros = {name: 0 * outcome.values[name] for name in credited if name in outcome.values}
    return replace(outcome, values={**outcome.values, **zeros}, failure=reason)
