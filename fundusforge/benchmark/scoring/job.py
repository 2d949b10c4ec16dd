"""Scoring algorithms' predictions against a dataset's truth."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from fundusforge.benchmark.algorithms.bundled import mean_shape_baseline
from fundusforge.benchmark.scoring.answers import SKIPPED, read_answer
from fundusforge.benchmark.scoring.entries import Entry, Given, Tools, chosen_tasks, owed_parts, read_entries
from fundusforge.benchmark.scoring.report.files import Destination, private_folder
from fundusforge.benchmark.scoring.report.worst_cases import WORST_CASES, worst_cases
from fundusforge.benchmark.scoring.results import Entrant, Failure, Note, Scores
from fundusforge.benchmark.scoring.statistics import LEAST_IMAGES
from fundusforge.benchmark.scoring.tasks.base import LABELS, MISSING, Case, Outcome, Task, check_threshold
from fundusforge.benchmark.scoring.tasks.catalogue import score_case, task_name
from fundusforge.benchmark.scoring.tasks.landmarks import Points
from fundusforge.datasets.arguments import listed
from fundusforge.datasets.export.blinding import read_key
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.observers import observer_of
from fundusforge.datasets.predictions.on_disk import Filed
from fundusforge.datasets.renaming import Renamed
from fundusforge.datasets.sources import Source, narrowed, open_dataset, select
from fundusforge.datasets.types import Dataset, Prediction, Sample
from fundusforge.errors import InputError
from fundusforge.generator.unblinding import unblind
from fundusforge.parallel import ordered_map

OBSERVER, BASELINE = "second observer", "mean shape"
_SPLITS = ("train", "training", "val", "validation", "test")


def score(
    data: Source,
    predictions: Given = (),
    output: StrPath | None = None,
    *,
    tasks: str | Sequence[str] = (),
    tool: Tools = None,
    labels: str = "exact",
    codes: str | Sequence[str] = (),
    truth_codes: str | Sequence[str] = (),
    match: str | Sequence[str] | None = None,
    only_predicted: bool = False,
    threshold: float = 0.5,
    resize: bool = False,
    worst: int = WORST_CASES,
    key: StrPath | None = None,
    private: StrPath | None = None,
    name: str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
) -> Scores:
    """Score one or more algorithms, and write the report into ``output`` if that is given.

    Parameters
    ----------
    data
        The truth: anything that `open_dataset` opens.
    predictions
        Prediction folders, ZIP files, bare folders of masks or CSV files, each named after its path. Or a
        mapping from an algorithm's name to such a path, or to its answer for each ID: a `Prediction`, or
        anything else that a function may return to `run`. With several, or with a ``key``, a bad file fails
        that image for that algorithm; otherwise it is refused.
    output
        The folder for the report.
    tasks
        Score these tasks, and fail an algorithm that skips one. It also says what bare files hold.
    tool
        The tool that wrote the folders, if they are in its own layout: one for all, or one for each.
    labels
        ``exact`` for a phantom's true vessels, or ``observer`` for those that its profile's observers would
        draw, which compare with published figures.
    codes, truth_codes
        What the values in the predicted and the true masks mean, such as ``1=vessels,255=ignore``.
    match, only_predicted
        Score only the IDs that match these globs, or that some algorithm answered or failed on.
    threshold
        The probability from which a pixel, or a grade of two levels, counts as positive.
    resize
        Scale masks of another size, but of the same aspect ratio, to the photograph's.
    worst
        How many of the worst cases the report shows for each task and algorithm.
    key, private
        The private key of a blind copy, whose IDs the predictions then have. ``output`` is then safe to hand
        to participants, and single images' results go into ``private``, which by default lies beside the key.
    name
        What the report calls the dataset. By default it is the name of its file or folder.
    overwrite
        Replace an earlier report.
    workers
        The number of processes; by default one for each core.

    Returns
    -------
    Scores
        Every value, of which ``mean`` gives one and ``to_dataframe`` gives a table.

    Examples
    --------
    >>> eyes = fundusforge.phantoms(1, seed=0, camera="drive")
    >>> scores = fundusforge.score(eyes, {"mine": {eye.id: {"cup": eye.truth.cup} for eye in eyes}})
    >>> scores
    <Scores of mine on phantoms: images=1, tasks=1>
    >>> scores.mean("cup_dice")
    1.0
    """
    check_threshold(threshold)
    asked = [task_name(task) for task in listed(tasks)]
    whole = _truth(data, key, listed(truth_codes))
    observe = _observer(whole, key, labels)
    destination = _destination(output, key, private, overwrite, whole, predictions)
    dataset = open_dataset(whole, match)
    first_truth = cache(lambda: dataset[0].truth)
    entries = read_entries(predictions, whole.ids, dataset.ids, asked, tool, listed(codes), first_truth)
    chosen = chosen_tasks(entries, asked, first_truth)
    if only_predicted and entries:
        tried = [any(entry.attempted(image_id) for entry in entries) for image_id in dataset.ids]
        dataset = select(dataset, [index for index, wanted in enumerate(tried) if wanted])
    dataset = narrowed(dataset, {task.part for task in chosen})
    shares = [_Share(owed_parts(entry, chosen, asked), entry.submission.parts) for entry in entries]
    strict = len(entries) == 1 and key is None
    job = _Job(dataset, chosen, shares, strict, threshold, resize, labels, observe)
    scores = _score_all(job, entries, asked, workers)
    if destination is not None and key is not None and len(dataset) < min(LEAST_IMAGES, len(whole)):
        raise InputError(
            f"A report of only {len(dataset)} of the hidden images would give their truth away; "
            "leave out --match and --only-predicted"
        )
    scores = replace(scores, dataset=name or _name_of(data, whole, key))
    if destination is not None:
        places = {image_id: index for index, image_id in enumerate(dataset.ids)}
        job = replace(job, dataset=select(dataset, [places[image_id] for image_id in scores.ids]))
        destination.write(scores, worst_cases(scores, job.case, {e.name: e for e in entries}, worst, workers))
    return scores


@dataclass(frozen=True)
class _Share:
    """The tasks on which an algorithm is scored, and those that it answers for any image."""

    owed: frozenset[str]
    offered: frozenset[str]


@dataclass(frozen=True)
class _Job:
    """What a worker needs to score any image. If ``strict``, a bad file is refused, and does not fail."""

    dataset: Dataset
    tasks: Sequence[Task]
    shares: Sequence[_Share]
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


def _score_image(job: _Job, item: tuple[int, list[Filed]]) -> tuple[str | None, list[_Result]]:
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


def _score_all(job: _Job, entries: Sequence[Entry], asked: Sequence[str], workers: int | None) -> Scores:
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


def _truth(data: Source, key: StrPath | None, codes: Sequence[str]) -> Dataset:
    dataset = open_dataset(data, need_images=False)
    return dataset if key is None else unblind(dataset, key)


def _observer(dataset: Dataset, key: StrPath | None, labels: str) -> Callable[[Sample], Sample] | None:
    """What redraws a phantom's vessels as observers would. A blind copy's is in its key."""
    if labels not in LABELS:
        raise InputError(f"Unknown labels {labels!r}. Choose from {', '.join(LABELS)}")
    observe = observer_of(dataset if key is None else Renamed(dataset, (), (), read_key(key).description))
    if observe is None and labels == "observer":
        raise InputError(
            "--labels observer needs the HDF5 file of phantoms whose profile has an observer. "
            "The masks of a real database or of an exported folder are scored as they are, without it"
        )
    return observe


def _destination(
    output: StrPath | None,
    key: StrPath | None,
    private: StrPath | None,
    overwrite: bool,
    truth: Dataset,
    predictions: Given,
) -> Destination | None:
    if private is not None and (key is None or output is None):
        raise InputError("--private is for the single results of a report with --key")
    if output is None:
        return None
    given = list(predictions.values()) if isinstance(predictions, Mapping) else listed(predictions)
    hidden = None if key is None else Path(private or private_folder(Path(output), Path(key)))
    destination = Destination(Path(output), hidden, overwrite, [truth, given, key])
    destination.check([] if key is None else [Path(key), *truth.paths])
    return destination


def _name_of(data: Source, dataset: Dataset, key: StrPath | None) -> str:
    """The name of a dataset's file or folder. That of a split follows its release's."""
    paths = [] if isinstance(data, Dataset) else [Path(os.path.abspath(path)) for path in listed(data)]  # noqa: PTH100
    if key is not None:  # The truth's own name may tell what is hidden.
        paths = [Path(key).absolute().with_name(Path(key).stem.removesuffix(".key"))]
    if not paths:
        return str(
            dataset.description.get("layout", "phantoms" if "seed" in dataset.description else "the dataset")
        )
    path = paths[0] if len(paths) == 1 else paths[0].parent
    name = path.stem if path.is_file() else path.name
    in_release = name.casefold() in _SPLITS or path.parent.suffix == ".private"
    return f"{path.parent.name.removesuffix('.private')}/{name}" if in_release else name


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
        raise InputError(f"{entries[0].name}: nothing to score: it holds {held}")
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
        text = f"{name}: cannot be read for {len(entrant.unreadable)} of {entrant.count} images; see failures.csv"
        yield Note(text, list(entrant.unreadable.values())[:1])
    for hint, ids in entrant.hints.items():
        yield Note(f"{name}: {hint}", ids)
    if failed := list(dict.fromkeys(each.image for each in entrant.failures if each.part in offered)):
        yield Note(f"{name}: failed on {len(failed)} of {entrant.count} images, with the worst score", failed)
    if spare := entry.submission.spare:
        yield Note(f"{name}: {len(spare)} of its files or rows pair with no ID, and were not scored", spare)
    if unscored := [task.title for task in tasks if task.part in offered - entrant.tallies.keys()]:
        yield Note(f"{name}: not scored, because the dataset has no truth for them: {', '.join(unscored)}")
