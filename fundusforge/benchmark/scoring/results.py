"""The scores of several algorithms on one dataset, and their summaries."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fundusforge.benchmark.scoring import statistics
from fundusforge.benchmark.scoring.entrants import Entrant
from fundusforge.benchmark.scoring.metrics.agreement import Agreement, agreement
from fundusforge.benchmark.scoring.statistics import LEAST_IMAGES, Estimate, Standing
from fundusforge.benchmark.scoring.tasks.base import Metric, Task
from fundusforge.benchmark.scoring.tasks.grades import GradeTask
from fundusforge.benchmark.scoring.tasks.measurements import Measurement
from fundusforge.datasets.folders.contents import some
from fundusforge.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

UNREAD_TRUTH = "Some of the truth was not read"
POOLED = "pooled_"  # before a metric's name, where pooled values and means share one list


@dataclass(frozen=True)
class Note:
    """Something that a reader must know, and the images or files that it concerns, which are not public."""

    text: str
    images: Sequence[str] = ()

    def __str__(self) -> str:
        return f"{self.text} ({some(self.images)})" if self.images else self.text


@dataclass(frozen=True)
class Overall:
    """An algorithm's place over all tasks, with its stability as in `Standing` if there are enough images."""

    algorithm: str
    rank: int
    mean_rank: float
    first_share: float = math.nan
    rank_range: tuple[int, int] | None = None


@dataclass(frozen=True, repr=False)
class Scores:
    """What `score` returns.

    Attributes
    ----------
    ids : the images that were scored on at least one task
    remarks : what was left out or looks wrong; `notes` gives them as text
    dataset : the truth's name
    labels : whether a phantom's vessels were ``exact`` or an ``observer``'s; None where there is no choice
    asked : the values of ``--task``
    public : whether this is the view for participants, which tells nothing of any single image
    """

    ids: Sequence[str]
    populations: Sequence[str | None]
    tasks: Sequence[Task]
    entrants: Sequence[Entrant]
    threshold: float
    remarks: Sequence[Note] = ()
    description: Mapping[str, object] = field(default_factory=dict)
    dataset: str = "the dataset"
    labels: str | None = None
    asked: Sequence[str] = ()
    public: bool = False

    def __getitem__(self, name: str) -> Entrant:
        return {entrant.name: entrant for entrant in self.entrants}[name]

    def __repr__(self) -> str:
        names = some([entrant.name for entrant in self.entrants])
        return f"<Scores of {names} on {self.dataset}: images={len(self.ids)}, tasks={len(self.tasks)}>"

    def _repr_html_(self) -> str:
        from fundusforge.benchmark.scoring.report.tables import main_table

        return main_table(self).html()

    @property
    def notes(self) -> list[str]:
        """What was left out or looks wrong."""
        return [note.text if self.public else str(note) for note in self.remarks]

    @property
    def algorithms(self) -> list[Entrant]:
        """The entrants without the second observer and the baseline."""
        return [entrant for entrant in self.entrants if entrant.role == "algorithm"]

    @property
    def distinct_tasks(self) -> list[Task]:
        """The tasks, without a measurement in pixels whose entrants all give it in microns too."""

        def repeated(task: Task) -> bool:
            twin = task.part.removesuffix("_px") + "_um"
            return task.part.endswith("_px") and all(twin in e.tallies for e in self._scored_on(task))

        return [task for task in self.tasks if not repeated(task)]

    def to_dataframe(self, *, per_image: bool = False) -> "pd.DataFrame":
        """The rows of summary.csv, one for each algorithm and metric, or else those of per_image.csv."""
        import pandas as pd

        if per_image:
            rivals = [entrant for entrant in self.entrants if entrant.role != "baseline"]
            return pd.DataFrame(self.rows(rivals), columns=self.columns(rivals))
        return pd.DataFrame(self.summary_rows())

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
        return {**{name: estimate.mean for name, estimate in self.estimates(entrant).items()}, **pooled}

    def estimates(self, entrant: Entrant) -> dict[str, Estimate]:
        """Each per-image metric's mean, and each metric of a grader, with its interval."""
        return self._estimates[entrant.name]

    def pooled(self, entrant: Entrant) -> dict[str, float]:
        """The metrics of all images' pixels, objects or grades taken together."""
        values: dict[str, float] = {}
        for task in (task for task in self.tasks if task.part in entrant.tallies):
            values |= task.pooled(entrant.tallies[task.part])
            values |= {name: estimate.mean for name, estimate in entrant.set_estimates(task).items()}
        return values

    def headline(self, task: Task) -> Metric:
        """The metric that ranks. For a grade that is the same in every eye, it is the accuracy."""
        varied = isinstance(task, GradeTask) and np.ptp(self._scored_on(task)[0].gradings(task).true)
        return task.set_metrics[0] if varied else task.metrics[0]

    def entrants_in(self, task: Task) -> list[Entrant]:
        """Those that were scored on a task, best first."""
        headline = self.headline(task)
        sign = {"higher": -1, "lower": 1, None: 0}[headline.better]
        return sorted(
            self._scored_on(task), key=lambda e: sign and sign * self.estimates(e)[headline.name].mean
        )

    def standings(self, task: Task) -> list[Standing]:
        """The places of `entrants_in`, by the task's headline; none if there is nothing to rank."""
        return self._standings[task.part]

    @cached_property
    def ranking(self) -> list[Overall]:
        """The algorithms by their mean rank over the tasks, best first; empty unless they share a task.

        Each name of ``--task`` weighs the same, however many tasks it selects. An algorithm is last in a task
        that it did not enter.
        """
        if len(self.algorithms) < 2:
            return []
        groups, shared = defaultdict(list), False
        for task in self.distinct_tasks:
            headline = self.headline(task)
            entered = sum(task.part in entrant.tallies for entrant in self.algorithms)
            if headline.better and entered:
                merits = np.column_stack([entrant.bootstrap(task, headline) for entrant in self.algorithms])
                ranks = statistics.ranks_by(merits if headline.better == "higher" else -merits, "average")
                groups[next((name for name in self.asked if name in task.names), task.names[0])].append(ranks)
                shared |= entered > 1
        if not shared:
            return []
        means = np.mean([np.mean(group, axis=0) for group in groups.values()], axis=0)
        ranks, stable = statistics.ranks_by(-means), len(self.ids) >= LEAST_IMAGES
        places = [
            Overall(
                entrant.name, int(own[0]), float(mean), *(statistics.stability(own[1:]) if stable else ())
            )
            for entrant, mean, own in zip(self.algorithms, means[0], ranks.T, strict=True)
        ]
        return sorted(places, key=lambda place: place.rank)

    def agreement(self, task: Measurement, entrant: Entrant) -> Agreement:
        """How an entrant's measurements agree with the truth."""
        found = agreement(*(entrant.column(f"{task.column}_{side}") for side in ("true", "predicted")))
        return Agreement(found.count, *[math.nan] * 6) if self.withholds(found.count) else found

    def by_population(self, task: Task, entrant: Entrant) -> dict[str, dict[str, Estimate]]:
        """The task's first metric and a grader's others, by metric and population, if there are several."""
        found: dict[str, dict[str, Estimate]] = defaultdict(dict)
        for population, parts in self._populations.items():
            own, first = parts[entrant.name], task.metrics[0]
            count = int(own.scored(task).sum())
            if first.better and count and not self.withholds(count):
                for name, estimate in {first.name: own.means[first.name], **own.set_estimates(task)}.items():
                    found[name][population] = estimate
        return dict(found)

    def withholds(self, count: int) -> bool:
        """Whether a figure of so few images stays private, since it would nearly give a single one's."""
        return self.public and count < LEAST_IMAGES

    def summary_rows(self) -> Iterator[dict[str, object]]:
        """The rows of summary.csv."""
        for entrant in self.entrants:
            means, pooled = self.estimates(entrant), self.pooled(entrant)
            for name in dict.fromkeys([*means, *pooled]):
                mean = asdict(means[name]) if name in means else {}
                yield {"algorithm": entrant.name, "metric": name, **mean, "pooled": pooled.get(name)}

    def columns(self, entrants: Sequence[Entrant]) -> list[str]:
        """The columns of `rows`."""
        names = [*(metric.name for task in self.tasks for metric in task.metrics), "seconds"]
        used = [name for name in names if any(name in entrant.values for entrant in entrants)]
        return ["algorithm", "image", *(["population"] if any(self.populations) else []), *used, "failed"]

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
        algorithms = {e.name: self.summary(e) for e in self.algorithms}
        better = {m.name: m.better for t in self.tasks for m in (*t.metrics, *t.set_metrics)}
        better |= {POOLED + m.name: m.better for t in self.tasks for m in (*t.pooled_metrics, *t.set_metrics)}
        better["seconds"] = "lower"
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

    def _scored_on(self, task: Task) -> list[Entrant]:
        return [entrant for entrant in self.entrants if task.part in entrant.tallies]

    @cached_property
    def _estimates(self) -> dict[str, dict[str, Estimate]]:
        # A signed or a true value of a few chosen images would give their truth away exactly.
        signed = {metric.name for task in self.tasks for metric in task.metrics if not metric.better}
        found = {}
        for entrant in self.entrants:
            means = entrant.means.items()
            own = {name: mean for name, mean in means if not (name in signed and self.withholds(mean.count))}
            for task in self.tasks:
                own |= entrant.set_estimates(task)
            found[entrant.name] = own
        return found

    @cached_property
    def _populations(self) -> dict[str, dict[str, Entrant]]:
        """Each entrant's scores within each population, if there are several."""
        labels = np.array([population or "other" for population in self.populations])
        chosen = {name: labels == name for name in dict.fromkeys(labels.tolist())}
        return {
            name: {
                e.name: Entrant(e.name, int(rows.sum()), values={key: v[rows] for key, v in e.values.items()})
                for e in self.entrants
            }
            for name, rows in chosen.items()
            if len(chosen) > 1
        }

    @cached_property
    def _standings(self) -> dict[str, list[Standing]]:
        places: dict[str, list[Standing]] = {task.part: [] for task in self.tasks}
        for task in self.tasks:
            headline, entrants = self.headline(task), self.entrants_in(task)
            if not headline.better or len(entrants) < 2:
                continue
            values, bootstraps = np.column_stack([e.column(task.metrics[0].name) for e in entrants]), None
            if isinstance(task, GradeTask) and headline in task.set_metrics:
                answers = [entrant.gradings(task) for entrant in entrants]
                values = np.column_stack(
                    [a.scores_from(1) if task.levels == 2 else a.predicted for a in answers]
                )
                bootstraps = np.column_stack([entrant.bootstrap(task, headline) for entrant in entrants])
            places[task.part] = statistics.standings(
                values, higher_is_better=headline.better == "higher", bootstraps=bootstraps
            )
        return places
