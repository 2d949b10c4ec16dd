"""One algorithm's scores on a dataset, gathered image by image."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fundusforge.benchmark.scoring import statistics
from fundusforge.benchmark.scoring.statistics import Estimate
from fundusforge.benchmark.scoring.tasks.base import Metric, Outcome, Task
from fundusforge.benchmark.scoring.tasks.grades import GradeTask, Gradings

Role = Literal["algorithm", "observer", "baseline"]


@dataclass(frozen=True)
class Failure:
    """A prediction that was scored as the worst, and why."""

    image: str
    part: str
    reason: str


@dataclass(repr=False)
class Entrant:
    """One algorithm's scores, filled image by image.

    Attributes
    ----------
    values : metric -> (N,) its value on each image, NaN where it does not apply
    tallies : part -> the sum of the images' tallies, for each task that was scored
    faults : what is wrong with its files, whatever the truth holds; unlike ``failures``, these reveal nothing
    unreadable : ID -> what is wrong with a file of that image
    hints : what looks like a slip of format -> the IDs where it does
    """

    name: str
    count: int
    role: Role = "algorithm"
    values: dict[str, np.ndarray] = field(default_factory=dict)
    tallies: dict[str, dict[str, Any]] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    faults: list[Failure] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    hints: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    _bootstraps: dict[str, np.ndarray] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Entrant {self.name!r}: {len(self.tallies)} tasks, {len(self.failures)} failures>"

    def add(self, index: int, image_id: str, outcomes: Mapping[str, Outcome]) -> None:
        """Take in one image's outcomes, by part."""
        for part, outcome in outcomes.items():
            self.record(index, outcome.values)
            sums = self.tallies.setdefault(part, {})
            for key, tally in outcome.tallies.items():
                sums[key] = sums[key] + tally if key in sums else tally
            if outcome.failure:
                self.failures.append(Failure(image_id, part, outcome.failure))
            for hint in outcome.hints:
                self.hints[hint].append(image_id)

    def record(self, index: int, values: Mapping[str, float]) -> None:
        """Keep one image's values, by metric."""
        for name, value in values.items():
            if not math.isnan(value):
                if name not in self.values:
                    self.values[name] = np.full(self.count, np.nan)
                self.values[name][index] = value

    def keep_first(self, count: int) -> None:
        """Give up the room for images that were not scored."""
        self.count, self.values = count, {name: column[:count] for name, column in self.values.items()}

    def column(self, metric: str) -> np.ndarray:
        """(N,) a metric's values; all NaN if it never applied."""
        return self.values[metric] if metric in self.values else np.full(self.count, np.nan)

    def scored(self, task: Task) -> np.ndarray:
        """(N,) whether each image was scored on a task."""
        return ~np.isnan(self.column(task.metrics[0].name))

    def gradings(self, task: GradeTask) -> Gradings:
        """Its answers, for the images that have this grade."""
        return task.gradings(self.column, self.scored(task))

    def bootstrap(self, task: Task, metric: Metric) -> np.ndarray:
        """(1 + RESAMPLES,) a metric over all images, and over resamples that all tasks and rivals share."""
        if metric.name not in self._bootstraps:
            if isinstance(task, GradeTask) and metric in task.set_metrics:
                rows, statistic = self.scored(task), task.statistic(self.gradings(task))
                found = statistics.bootstrapped(lambda weights: statistic(weights[:, rows]), self.count)
                self._bootstraps |= {m.name: own for m, own in zip(task.set_metrics, found.T, strict=True)}
            else:
                means = statistics.bootstrapped_means(self.column(metric.name)[:, None])
                self._bootstraps[metric.name] = means[:, 0]
        return self._bootstraps[metric.name]

    def set_estimates(self, task: Task) -> dict[str, Estimate]:
        """Those of a task's ``set_metrics`` that these images define."""
        count = int(self.scored(task).sum())
        found = {
            m.name: statistics.estimate(self.bootstrap(task, m), count) for m in task.set_metrics if count
        }
        return {name: estimate for name, estimate in found.items() if not math.isnan(estimate.mean)}

    @cached_property
    def means(self) -> dict[str, Estimate]:
        """Each metric's mean over the images, once they have all been added."""
        if not self.values:
            return {}
        found = statistics.estimates(np.column_stack(list(self.values.values())))
        return dict(zip(self.values, found, strict=True))
