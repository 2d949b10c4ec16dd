"""Giving an algorithm many photographs and scoring it. No picture is kept, only its scores."""

import json
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache, partial

from fundusforge.benchmark.algorithms.base import DECLINED, Algorithm
from fundusforge.benchmark.algorithms.provenance import Stamps
from fundusforge.benchmark.scoring.tasks.base import Case
from fundusforge.benchmark.scoring.tasks.catalogue import score_case, tasks_for
from fundusforge.datasets.formats.journal import Journal
from fundusforge.datasets.predictions.on_disk import parts_of
from fundusforge.datasets.types import Dataset, Prediction, Sample
from fundusforge.errors import InputError
from fundusforge.parallel import Item, Result, ordered_map

Subject = tuple[Dataset, int]  # one sample

_MOST_RUNNING, _LEAST_BATCHES = 8, 400  # in a large study, a worker is given a few subjects running


@dataclass(frozen=True)
class Trial:
    """An algorithm's result on one photograph.

    Attributes
    ----------
    failure : why it gave no answer at all
    parts : the tasks that have been scored, or found to have no truth in view
    values : by metric; a length in pixels is there in microns too
    hints : what looks like a slip of format
    files : those that the algorithm was seen to use
    """

    seconds: float
    failure: str
    parts: Sequence[str] = ()
    values: dict[str, float] = field(default_factory=dict)
    hints: Sequence[str] = ()
    files: Stamps = field(default_factory=dict)


@dataclass(frozen=True)
class Bench:
    """An algorithm, how its masks are read, and where the work is done."""

    algorithm: Algorithm
    threshold: float
    resize: bool
    workers: int | None
    scheduler: str | None = None

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str
    ) -> Generator[Result, None, None]:
        """The function's results, in order, from the workers."""
        if items:
            # A program that takes folders may want the whole machine.
            workers = self.workers or (1 if self.algorithm.batch > 1 else None)
            yield from ordered_map(function, items, workers=workers, scheduler=self.scheduler, progress=label)

    def case(self, sample: Sample) -> Case:
        """The sample, ready for scoring."""
        return Case(sample, self.threshold, self.resize)


def run_trials(
    bench: Bench,
    subjects: Sequence[Subject],
    first: tuple[int, str],
    journal: Journal | None = None,
) -> list[Trial]:
    """Every subject's trial. Those in the journal are not run again.

    ``first`` counts and names the first subjects, of which the algorithm must answer one.
    """
    trials = kept_trials(journal, len(subjects)) if journal else {}
    parts = {part for trial in trials.values() for part in trial.parts}

    def keep(index: int, trial: Trial) -> None:
        trials[index] = trial
        parts.update(trial.parts)
        if journal and not trial.failure:  # as in `run`, a failure is tried again on resuming
            journal.put(index, json.dumps(asdict(trial)).encode())
        if len(trials) == first[0] and not parts:
            raise InputError(f"{bench.algorithm.name} answered for none of {first[1]}: {trial.failure}")

    todo = [index for index in range(len(subjects)) if index not in trials]
    size = max(bench.algorithm.batch, min(len(todo) // _LEAST_BATCHES, _MOST_RUNNING))
    batches = [
        [subjects[index] for index in todo[start : start + size]] for start in range(0, len(todo), size)
    ]
    with closing(bench.map(partial(_attempt, bench), batches, "Trying")) as results:
        for index, trial in zip(todo, (trial for batch in results for trial in batch), strict=True):
            keep(index, trial)

    # Only now is it known which tasks the algorithm takes on, and so where it left one unanswered.
    gaps = [index for index, trial in trials.items() if parts.difference(trial.parts)]
    items = [(subjects[index], trials[index]) for index in gaps]
    with closing(
        bench.map(partial(_fill_gaps, bench, frozenset(parts)), items, "Scoring failures")
    ) as filled:
        for index, trial in zip(gaps, filled, strict=True):
            keep(index, trial)
    return [trials[index] for index in range(len(subjects))]


def kept_trials(journal: Journal, count: int) -> dict[int, Trial]:
    """The trials that the journal holds of so many subjects, by their place."""
    stored = {index: journal.get(index) for index in range(count)}
    return {index: Trial(**json.loads(content)) for index, content in stored.items() if content}


def in_microns(name: str) -> str:
    """The name of a metric in pixels, once it is converted."""
    return name.removesuffix("_px") + "_um"


def _attempt(bench: Bench, subjects: Sequence[Subject]) -> list[Trial]:
    places: dict[str, int] = {}

    @lru_cache(maxsize=1)  # a program that takes folders has its samples drawn twice, to keep memory flat
    def draw(place: int) -> Sample:
        dataset, index = subjects[place]
        sample = dataset.sample(index)
        places[sample.id] = place
        return sample

    trials = {}
    for attempt in bench.algorithm.attempts(draw(place).photograph for place in range(len(subjects))):
        place, prediction = places[attempt.id], attempt.prediction or Prediction()
        parts = parts_of(prediction)
        unscored = Trial(attempt.seconds, attempt.failure or ("" if parts else DECLINED), files=attempt.files)
        trials[place] = _scored(unscored, bench.case(draw(place)), prediction, parts)
    return [trials[place] for place in range(len(subjects))]


def _fill_gaps(bench: Bench, parts: frozenset[str], item: tuple[Subject, Trial]) -> Trial:
    (dataset, index), trial = item
    return _scored(trial, bench.case(dataset.sample(index)), Prediction(), parts.difference(trial.parts))


def _scored(trial: Trial, case: Case, prediction: Prediction, parts: Collection[str]) -> Trial:
    """The trial with these parts' scores added."""
    outcomes = score_case(case, prediction, tasks_for(parts, case.truth.measurements.keys)).values()
    values = {name: float(value) for outcome in outcomes for name, value in outcome.values.items()}
    scale = case.sample.um_per_px or float("nan")
    microns = {in_microns(name): value * scale for name, value in values.items() if name.endswith("_px")}
    return replace(
        trial,
        parts=sorted({*trial.parts, *parts}),
        values=trial.values | values | microns,
        hints=[*trial.hints, *(hint for outcome in outcomes for hint in outcome.hints)],
    )
