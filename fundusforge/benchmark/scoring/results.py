"""The scores of several algorithms on one dataset, and their summaries."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fundusforge.benchmark.scoring.metrics.agreement import Agreement, agreement
from fundusforge.benchmark.scoring.statistics import Estimate, Standing, estimates, standings
from fundusforge.benchmark.scoring.tasks.base import Outcome, Task
from fundusforge.benchmark.scoring.tasks.measurements import Measurement
from fundusforge.errors import InputError

Role = Literal["algorithm", "observer", "baseline"]

POOLED = "pooled_"  # before a metric's name, where pooled values and means share one list


@dataclass(frozen=True)
class Failure:
    """A prediction that was scored as the worst, and why."""

    image: str
    part: str
    reason: str


@dataclass
class Entrant:
    """One algorithm's scores, filled image by image.

    Attributes
    ----------
    values : metric -> (N,) its value on each image, NaN where it does not apply
    tallies : part -> the sum of the images' tallies, for each task that was scored
    hints : what looks like a slip of format -> the IDs where it does
    """

    name: str
    count: int
    role: Role = "algorithm"
    values: dict[str, np.ndarray] = field(default_factory=dict)
    tallies: dict[str, dict[str, Any]] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    hints: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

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

    def column(self, metric: str) -> np.ndarray:
        """(N,) a metric's values; all NaN if it never applied."""
        return self.values[metric] if metric in self.values else np.full(self.count, np.nan)

    @cached_property
    def means(self) -> dict[str, Estimate]:
        """Each metric's mean over the images, once they have all been added."""
        if not self.values:
            return {}
        return dict(zip(self.values, estimates(np.column_stack(list(self.values.values()))), strict=True))


@dataclass(frozen=True)
class Scores:
    """What `score` returns. ``notes`` say what was left out or looks wrong."""

    ids: Sequence[str]
    populations: Sequence[str | None]
    tasks: Sequence[Task]
    entrants: Sequence[Entrant]
    threshold: float
    notes: Sequence[str] = ()
    description: Mapping[str, object] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Entrant:
        return {entrant.name: entrant for entrant in self.entrants}[name]

    def mean(self, metric: str, algorithm: str | None = None) -> float:
        """A metric's mean over the images, or with the prefix ``pooled_`` its pooled value.

        ``algorithm`` defaults to the first.
        """
        values = self.summary(self.entrants[0] if algorithm is None else self[algorithm])
        if metric not in values:
            raise KeyError(f"{metric} was not scored. Choose from {', '.join(values)}")
        return values[metric]

    def summary(self, entrant: Entrant) -> dict[str, float]:
        """Every mean and pooled value of one entrant."""
        pooled = {POOLED + name: value for name, value in self.pooled(entrant).items()}
        return {**{name: estimate.mean for name, estimate in entrant.means.items()}, **pooled}

    def pooled(self, entrant: Entrant) -> dict[str, float]:
        """The metrics of all images' pixels or objects taken together."""
        scored = [task for task in self.tasks if task.part in entrant.tallies]
        return {
            name: value for task in scored for name, value in task.pooled(entrant.tallies[task.part]).items()
        }

    def entrants_in(self, task: Task) -> list[Entrant]:
        """Those that were scored on a task, best first."""
        scored, headline = (
            [entrant for entrant in self.entrants if task.part in entrant.tallies],
            task.metrics[0],
        )
        sign = {"higher": -1, "lower": 1, None: 0}[headline.better]
        return sorted(scored, key=lambda entrant: sign * entrant.means[headline.name].mean)

    def standings(self, task: Task) -> list[Standing]:
        """The places of `entrants_in`, by the task's headline; none if there is nothing to rank."""
        return self._standings[task.part]

    def agreement(self, task: Measurement, entrant: Entrant) -> Agreement:
        """How an entrant's measurements agree with the truth."""
        return agreement(*(entrant.column(f"{task.column}_{side}") for side in ("true", "predicted")))

    def by_population(self, task: Task, entrant: Entrant) -> dict[str, Estimate]:
        """The task's headline in each population, if there are several."""
        labels = np.array([population or "other" for population in self.populations])
        names, values = list(dict.fromkeys(labels.tolist())), entrant.column(task.metrics[0].name)
        if len(names) < 2 or task.metrics[0].better is None:
            return {}
        return {name: estimates(values[labels == name, None])[0] for name in names}

    def rows(self, entrants: Sequence[Entrant]) -> Iterator[dict[str, object]]:
        """The rows of per_image.csv."""
        for entrant in entrants:
            failed = defaultdict(list)
            for failure in entrant.failures:
                failed[failure.image].append(failure.part)
            for index, (image_id, population) in enumerate(zip(self.ids, self.populations, strict=True)):
                values = {name: column[index] for name, column in entrant.values.items()}
                if entrant.role == "algorithm" or not all(map(math.isnan, values.values())):
                    row = {"algorithm": entrant.name, "image": image_id, "population": population}
                    yield {**row, **values, "failed": " ".join(failed.get(image_id, ()))}

    def shortfalls(self, bounds: Mapping[str, float]) -> list[str]:
        """A line for each value that is worse than its bound: under it, or for an error over it."""
        algorithms = {e.name: self.summary(e) for e in self.entrants if e.role == "algorithm"}
        better = {m.name: m.better for task in self.tasks for m in task.metrics} | {"seconds": "lower"}
        better |= {POOLED + m.name: m.better for task in self.tasks for m in task.pooled_metrics}
        lines = []
        for metric, bound in bounds.items():
            if metric not in better:
                near = get_close_matches(metric, list(better), n=3, cutoff=0.3)
                raise InputError(f"No metric {metric!r} was scored. The nearest are: {', '.join(near)}")
            for name, values in algorithms.items():
                value = values.get(metric, math.nan)
                judged = value if better[metric] else abs(value)  # a bias is judged by its size
                if not (judged >= bound if better[metric] == "higher" else judged <= bound):
                    lines.append(f"{name}: {metric} is {value:.6g}, which is worse than {bound:g}")
        return lines

    @cached_property
    def _standings(self) -> dict[str, list[Standing]]:
        places: dict[str, list[Standing]] = {task.part: [] for task in self.tasks}
        for task in self.tasks:
            headline, entrants = task.metrics[0], self.entrants_in(task)
            if headline.better and len(entrants) > 1:
                values = np.column_stack([entrant.values[headline.name] for entrant in entrants])
                places[task.part] = standings(values, higher_is_better=headline.better == "higher")
        return places
