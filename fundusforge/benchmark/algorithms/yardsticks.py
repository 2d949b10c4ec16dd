"""The metrics by which trials are judged."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from fundusforge.benchmark.algorithms.trials import Trial, in_microns
from fundusforge.benchmark.scoring.tasks.base import Metric, Task
from fundusforge.benchmark.scoring.tasks.catalogue import tasks_for
from fundusforge.errors import InputError


@dataclass(frozen=True)
class Yardstick:
    """One metric of a task, with the task's error in microns if it has one."""

    task: Task
    metric: Metric
    error: Metric | None

    @property
    def name(self) -> str:
        """The metric's column."""
        return self.metric.name

    @property
    def label(self) -> str:
        """The task and the metric, in words."""
        return f"{self.task.title}: {self.metric.label}"

    @property
    def worse(self) -> int:
        """The sign of a change for the worse."""
        return -1 if self.metric.better == "higher" else 1


def chosen_yardsticks(
    trials: Sequence[Trial], true_columns: Callable[[], Collection[str]], names: Sequence[str] = ()
) -> list[Yardstick]:
    """The named metrics among those that were scored. ``true_columns`` gives the truth's measurements.

    By default each task's first that is no length. Those run from 0 to 1, so one drop suits them all.
    """
    tasks, scored = (
        tasks_for(trials[0].parts, true_columns),
        {name for each in trials for name in each.values},
    )
    offered = [[each for each in _yardsticks(task) if each.name in scored] for task in tasks]
    known = {each.name: each for own in offered for each in own}
    if not known:
        raise InputError(
            "Nothing that the algorithm answers has a truth in these phantoms to be scored against"
        )
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"This algorithm has no metric {unknown[0]}. Its scores are kept: --resume with one of "
            + ", ".join(known)
        )
    if names:
        return [known[name] for name in dict.fromkeys(names)]
    return [next(each for each in own if not _is_length(each.metric)) for own in offered if own]


def _yardsticks(task: Task) -> Iterator[Yardstick]:
    metrics = [metric for metric in task.metrics if metric.better]
    microns = [
        replace(metric, name=in_microns(metric.name), label=metric.label.replace(", px", ", µm"), digits=0)
        for metric in metrics
        if _is_length(metric)
    ]
    for metric in (*metrics, *microns):
        yield Yardstick(task, metric, microns[0] if microns else None)


def _is_length(metric: Metric) -> bool:
    return metric.name.endswith("_px")
