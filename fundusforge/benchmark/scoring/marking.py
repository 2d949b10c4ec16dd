"""Marking every algorithm's answer for every image, and noting what a reader must know."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from fundusforge.benchmark.algorithms.bundled import mean_shape_baseline
from fundusforge.benchmark.scoring.answers import SKIPPED, read_answer
from fundusforge.benchmark.scoring.entrants import Entrant, Failure
from fundusforge.benchmark.scoring.entries import Entry
from fundusforge.benchmark.scoring.results import Note, Scores
from fundusforge.benchmark.scoring.tasks.base import LABELS, MISSING, Case, Outcome, Task
from fundusforge.benchmark.scoring.tasks.catalogue import score_case
from fundusforge.benchmark.scoring.tasks.landmarks import Points
from fundusforge.datasets.predictions.on_disk import Filed
from fundusforge.datasets.types import Dataset, Prediction, Sample
from fundusforge.errors import InputError
from fundusforge.parallel import ordered_map

OBSERVER, BASELINE = "second observer", "mean shape"


@dataclass(frozen=True)
class Share:
    """The tasks on which an algorithm is scored, and those that it answers for any image."""

    owed: frozenset[str]
    offered: frozenset[str]


@dataclass(frozen=True)
class Job:
    """What a worker needs to score any image. If ``strict``, a bad file is refused, and does not fail."""

    dataset: Dataset
    tasks: Sequence[Task]
    shares: Sequence[Share]
    strict: bool
    threshold: float
    resize: bool
    labels: str
    observe: Callable[[Sample], Sample] | None

    def case(self, index: int) -> Case:
        sample = self.dataset[index]
        needed = self.labels == "observer" or any(task.part == "vessels" for task in self.tasks)
        if self.observe is None or not needed:
            return Case(sample, self.threshold, self.resize)
        samples = dict(zip(LABELS, (sample, self.observe(sample)), strict=True))
        masks = {
            labels: each.truth.vessels for labels, each in samples.items() if each.truth.vessels is not None
        }
        return Case(samples[self.labels], self.threshold, self.resize, vessel_labels=masks)


@dataclass(frozen=True)
class _Result:
    """One entrant's outcomes on one image, and what is wrong with its files there, both by part."""

    outcomes: Mapping[str, Outcome]
    unreadable: Mapping[str, str]
    absent: Mapping[str, str]


def _score_image(job: Job, item: tuple[int, list[Filed]]) -> tuple[str | None, list[_Result]]:
    """An image's population, and the results of each algorithm, the second observer and the baseline."""
    case, results = job.case(item[0]), []
    with_truth = [task for task in job.tasks if task.has_truth(case)]
    for filed, share in zip(item[1], job.shares, strict=True):
        owed = [task for task in job.tasks if task.part in share.owed]
        answer = read_answer(case, filed, owed)
        outcomes = {
            task.part: answer.outcome(case, task, skipped=task.part not in share.offered)
            for task in owed
            if task in with_truth
        }
        if job.strict and (unreadable := outcomes.keys() & answer.unreadable.keys()):
            raise InputError(answer.unreadable[min(unreadable)])
        results.append(_Result(outcomes, answer.unreadable, answer.absent))
    observed = case.truth.second_observer
    vessels = [task for task in with_truth if task.part == "vessels" and observed is not None]
    results.append(_Result(score_case(case, Prediction(vessels=observed), vessels), {}, {}))
    points = [task for task in with_truth if isinstance(task, Points)]
    results.append(_Result(score_case(case, mean_shape_baseline(case), points) if points else {}, {}, {}))
    return case.sample.population, results


def score_all(job: Job, entries: Sequence[Entry], asked: Sequence[str], workers: int | None) -> Scores:
    """The scores of each entry, the second observer and the baseline, on the images that have truth."""
    all_ids, names = list(job.dataset.ids), [entry.name for entry in entries]
    entrants = [Entrant(name, len(all_ids)) for name in names]
    for name, role in ((OBSERVER, "observer"), (BASELINE, "baseline")):
        entrants.append(Entrant(f"{name} ({role})" if name in names else name, len(all_ids), role))  # type: ignore[arg-type]
    items = [(index, [entry.filed(image_id) for entry in entries]) for index, image_id in enumerate(all_ids)]
    scored = ordered_map(partial(_score_image, job), items, workers=workers, progress="Scoring")
    populations: dict[str, str | None] = {}  # of the images that were scored
    read_any = False
    for (index, filed), (population, results) in zip(items, scored, strict=True):
        image_id, place = all_ids[index], len(populations)
        for entry, entrant, result in zip(entries, entrants, results, strict=False):
            _add_faults(entrant, entry, image_id, result)
            read_any |= bool(result.outcomes.keys() - result.unreadable.keys() - result.absent.keys())
        if not any(result.outcomes for result in results):
            continue
        populations[image_id] = population
        for entrant, result in zip(entrants, results, strict=True):
            entrant.add(place, image_id, result.outcomes)
        for entrant, one in zip(entrants, filed, strict=False):
            entrant.record(place, {} if one.seconds is None else {"seconds": one.seconds})
    for entry, entrant in zip(entries, entrants, strict=False):
        entrant.failures = [replace(each, reason=entry.shortened(each.reason)) for each in entrant.failures]
    for entrant in entrants:
        entrant.keep_first(len(populations))
    tasks = [task for task in job.tasks if any(task.part in entrant.tallies for entrant in entrants)]
    _refuse_unscored(entries, entrants, tasks, asked, read_any)
    notes = [note for pair in zip(entries, entrants, strict=False) for note in _notes(*pair, job.tasks)]
    if unlabelled := [image_id for image_id in all_ids if image_id not in populations]:
        text = f"{len(unlabelled)} of {len(all_ids)} images have no truth for these tasks, and were left out"
        notes.insert(0, Note(text, unlabelled))
    both = job.observe is not None and any(task.part == "vessels" for task in tasks)
    return Scores(
        list(populations),
        list(populations.values()),
        tasks,
        [entrant for entrant in entrants if entrant.tallies],
        job.threshold,
        notes,
        job.dataset.description,
        labels=job.labels if both else None,
        asked=asked,
    )


def _add_faults(entrant: Entrant, entry: Entry, image_id: str, result: _Result) -> None:
    for part, reason in {**result.unreadable, **result.absent}.items():
        skipped = reason == MISSING and part not in entry.submission.parts
        entrant.faults.append(Failure(image_id, part, SKIPPED if skipped else entry.shortened(reason)))
    if result.unreadable:
        entrant.unreadable[image_id] = entry.shortened(next(iter(result.unreadable.values())))


def _refuse_unscored(
    entries: Sequence[Entry],
    entrants: Sequence[Entrant],
    tasks: Sequence[Task],
    asked: Sequence[str],
    read_any: bool,
) -> None:
    """Refuse a report in which no algorithm has a score, or that lacks a task which was asked for."""
    if not entries and not tasks:
        raise InputError("Give predictions to score: this dataset has no second observer to score instead")
    advice = "To check a submission's format without truth, use --check"
    if entries and not any(task.part in entry.submission.parts for entry in entries for task in tasks):
        offered = ", ".join(sorted(entries[0].submission.parts))
        cause = "--task asks for none of that" if tasks else f"the dataset has no truth for that. {advice}"
        held = f"{offered}, and {cause}" if offered else "nothing but failures"
        problem = f"{entries[0].name}: nothing to score: it holds {held}"
        raise InputError(". ".join([problem, *entries[0].submission.notes]))
    if absent := [name for name in asked if not any(name in task.names for task in tasks)]:
        raise InputError(f"--task {absent[0]}: the dataset has no truth for that. {advice}")
    if not read_any and (reasons := [each for entrant in entrants for each in entrant.unreadable.values()]):
        raise InputError(reasons[0])


def _notes(entry: Entry, entrant: Entrant, tasks: Sequence[Task]) -> Iterator[Note]:
    name, offered = entrant.name, entry.submission.parts
    if entry.refusal:
        yield Note(f"{name}: fails every task, because it cannot be read: {entry.shortened(entry.refusal)}")
    elif skipped := [task.title for task in tasks if task.part in entrant.tallies.keys() - offered]:
        yield Note(f"{name}: fails the tasks that it skipped: {', '.join(skipped)}")
    if entrant.unreadable:
        text = f"{name}: failures.csv names the unreadable files of {len(entrant.unreadable)} of its images"
        yield Note(text, list(entrant.unreadable.values())[:1])
    for hint, ids in entrant.hints.items():
        yield Note(f"{name}: {hint}", ids)
    if failed := list(dict.fromkeys(each.image for each in entrant.failures if each.part in offered)):
        yield Note(f"{name}: failed on {len(failed)} of {entrant.count} images, with the worst score", failed)
    if spare := entry.submission.spare:
        yield Note(f"{name}: {len(spare)} of its files or rows pair with no ID, and were not scored", spare)
    for note in entry.submission.notes:
        yield Note(f"{name}: not all of it was read, as --check explains", [entry.shortened(note)])
    if unscored := [task.title for task in tasks if task.part in offered - entrant.tallies.keys()]:
        yield Note(f"{name}: not scored, because the dataset has no truth for them: {', '.join(unscored)}")
