"""Scoring algorithms' predictions against a dataset's truth."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from fundusforge.benchmark.algorithms.answers import given_prediction
from fundusforge.benchmark.algorithms.bundled import mean_shape_baseline
from fundusforge.benchmark.scoring.report.files import refuse_old_report, write_report
from fundusforge.benchmark.scoring.report.worst_cases import WORST_CASES, worst_cases
from fundusforge.benchmark.scoring.results import Entrant, Scores
from fundusforge.benchmark.scoring.tasks.base import MISSING, Case, Outcome, Task, check_threshold
from fundusforge.benchmark.scoring.tasks.catalogue import score_case, task_name, tasks_for
from fundusforge.benchmark.scoring.tasks.landmarks import Points
from fundusforge.datasets.arguments import listed
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.predictions.finding import read_submission
from fundusforge.datasets.predictions.on_disk import Filed, Submission, parts_of
from fundusforge.datasets.sources import Source, narrowed, open_dataset, select
from fundusforge.datasets.types import Dataset, Prediction, Truth
from fundusforge.errors import InputError
from fundusforge.generator.unblinding import unblind
from fundusforge.parallel import ordered_map

Predictions = StrPath | Mapping[str, object]  # on disk, or in memory by ID

OBSERVER, BASELINE = "second observer", "mean shape"
_NAMES_SHOWN = 3


def score(
    data: Source,
    predictions: StrPath | Sequence[StrPath] | Mapping[str, Predictions] = (),
    output: StrPath | None = None,
    *,
    tasks: str | Sequence[str] = (),
    tool: StrPath | Sequence[StrPath | None] | None = None,
    match: str | Sequence[str] | None = None,
    only_predicted: bool = False,
    threshold: float = 0.5,
    resize: bool = False,
    worst: int = WORST_CASES,
    key: StrPath | None = None,
    overwrite: bool = False,
    workers: int | None = None,
) -> Scores:
    """Score one or more algorithms, and write the report into ``output`` if that is given.

    Parameters
    ----------
    data
        The truth: anything that `open_dataset` opens.
    predictions
        Prediction folders, bare folders of masks or CSV files, each named after its path. Or a mapping
        from an algorithm's name to such a path, or to its answer for each ID: a `Prediction`, or anything
        else that a function may return to `run`.
    tasks
        Score only these tasks. It also says what bare files hold.
    tool
        The tool that wrote the folders, if they are in its own layout: one for all, or one for each.
    match, only_predicted
        Score only the IDs that match these globs, or that some algorithm answered.
    threshold
        The probability from which a pixel counts as predicted.
    resize
        Scale masks of another size, but of the same aspect ratio, to the photograph's.
    worst
        How many of the worst cases the report shows for each task and algorithm.
    key
        The private key of a blind export, whose IDs the predictions then have.
    """
    check_threshold(threshold)
    asked = [task_name(task) for task in listed(tasks)]
    if output is not None:
        refuse_old_report(Path(output), overwrite)
    whole = open_dataset(data, need_images=False) if key is None else unblind(data, key)
    dataset = open_dataset(whole, match)
    first_truth = cache(lambda: dataset[0].truth)
    sources = _named(predictions)
    submissions = {
        name: read_submission(
            _readable(source, asked),
            whole.ids,
            tasks=asked,
            tool=own,
            true_masks=lambda: _masks(first_truth()),
        )
        for (name, source), own in zip(sources.items(), _tools(tool, len(sources)), strict=True)
    }
    for name, submission in submissions.items():
        _refuse_unpaired(name, submission, dataset.ids)
    if only_predicted and submissions:
        answered = {
            i for submission in submissions.values() for i, one in submission.filed.items() if one.parts()
        }
        dataset = select(
            dataset, [index for index, image_id in enumerate(dataset.ids) if image_id in answered]
        )
    parts = {part for submission in submissions.values() for part in submission.parts} or {"vessels"}
    chosen = tasks_for(parts, lambda: first_truth().measurements)
    chosen = [task for task in chosen if not asked or set(asked) & set(task.names)]
    dataset = narrowed(dataset, {task.part for task in chosen})
    job = _Job(dataset, chosen, [submission.parts for submission in submissions.values()], threshold, resize)
    scores = _score_all(job, submissions, workers)
    if output is not None:
        pictures = worst_cases(scores, job.case, submissions, worst, workers)
        write_report(Path(output), scores, pictures, overwrite)
    return scores


@dataclass(frozen=True)
class _Job:
    """What a worker needs to score any image: the tasks, and the parts that each algorithm takes on."""

    dataset: Dataset
    tasks: Sequence[Task]
    parts: Sequence[frozenset[str]]
    threshold: float
    resize: bool

    def case(self, index: int) -> Case:
        return Case(self.dataset[index], self.threshold, self.resize)


def _score_image(job: _Job, item: tuple[int, list[Filed]]) -> tuple[str | None, list[dict[str, Outcome]]]:
    """An image's population, and the outcomes of each algorithm, the second observer and the baseline."""
    case, outcomes = job.case(item[0]), []
    for filed, parts in zip(item[1], job.parts, strict=True):
        tasks = [task for task in job.tasks if task.part in parts and task.has_truth(case)]
        scored = score_case(case, filed.load(case.shape), tasks) if tasks else {}
        outcomes.append({part: _explained(outcome, filed) for part, outcome in scored.items()})
    observed = case.truth.second_observer
    vessels = [task for task in job.tasks if task.part == "vessels" and observed is not None]
    outcomes.append(score_case(case, Prediction(vessels=observed), vessels))
    points = [task for task in job.tasks if isinstance(task, Points) and task.has_truth(case)]
    outcomes.append(score_case(case, mean_shape_baseline(case), points) if points else {})
    return case.sample.population, outcomes


def _explained(outcome: Outcome, filed: Filed) -> Outcome:
    return (
        replace(outcome, failure=filed.failure) if outcome.failure == MISSING and filed.failure else outcome
    )


def _score_all(job: _Job, submissions: Mapping[str, Submission], workers: int | None) -> Scores:
    ids = list(job.dataset.ids)
    entrants = [Entrant(name, len(ids)) for name in submissions]
    for name, role in ((OBSERVER, "observer"), (BASELINE, "baseline")):
        entrants.append(Entrant(f"{name} ({role})" if name in submissions else name, len(ids), role))  # type: ignore[arg-type]
    nothing = Filed()
    items = [
        (index, [each.filed.get(i, nothing) for each in submissions.values()]) for index, i in enumerate(ids)
    ]
    results = ordered_map(partial(_score_image, job), items, workers=workers, progress="Scoring")
    populations = []
    for (index, filed), (population, outcomes) in zip(items, results, strict=True):
        populations.append(population)
        for entrant, scored in zip(entrants, outcomes, strict=True):
            entrant.add(index, ids[index], scored)
        for entrant, one in zip(entrants, filed, strict=False):
            entrant.record(index, {} if one.seconds is None else {"seconds": one.seconds})
    for entrant, submission in zip(entrants, submissions.values(), strict=False):
        _refuse_unscored(entrant, submission, job.tasks)
    entrants = [entrant for entrant in entrants if entrant.tallies]
    if not entrants:
        raise InputError("Give predictions to score: this dataset has no second observer to score instead")
    scored_tasks = [task for task in job.tasks if any(task.part in entrant.tallies for entrant in entrants)]
    notes = [
        n for pair in zip(entrants, submissions.values(), strict=False) for n in _notes(*pair, job.tasks)
    ]
    return Scores(ids, populations, scored_tasks, entrants, job.threshold, notes, job.dataset.description)


def _named(predictions: StrPath | Sequence[StrPath] | Mapping[str, Predictions]) -> dict[str, Predictions]:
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


def _readable(source: Predictions, tasks: Sequence[str]) -> StrPath | dict[str, Prediction]:
    """A path as it is, and answers in memory as predictions. A bare answer is for the one task named."""
    if isinstance(source, str | os.PathLike):
        return source
    if not isinstance(source, Mapping):
        raise InputError("Predictions in memory go under their algorithm's name: {name: {ID: answer}}")
    task = tasks[0] if len(tasks) == 1 else None
    return {image_id: given_prediction(answer, task) for image_id, answer in source.items()}


def _tools(tool: StrPath | Sequence[StrPath | None] | None, count: int) -> list[StrPath | None]:
    tools = [tool] if tool is None or isinstance(tool, str | os.PathLike) else list(tool) or [None]
    if len(tools) not in (1, count):
        raise InputError(
            f"Give --from once, or once for each of the {count} predictions ('none' for our layout)"
        )
    return [None if each == "none" else each for each in tools * (count if len(tools) == 1 else 1)]


def _masks(truth: Truth) -> list[str]:
    masks = Prediction(truth.vessels, truth.artery_vein, truth.disc, truth.cup, truth.lesions)
    return [part for part in parts_of(masks) if part != "disc_centre"]


def _refuse_unpaired(name: str, submission: Submission, ids: Sequence[str]) -> None:
    if submission.filed.keys().isdisjoint(ids):
        found = _some(submission.spare or list(submission.filed)) or "no masks and no rows"
        raise InputError(
            f"{name}: no prediction pairs with an ID. It holds {found}; the IDs are {_some(ids)}"
        )


def _refuse_unscored(entrant: Entrant, submission: Submission, tasks: Sequence[Task]) -> None:
    if entrant.tallies:
        return
    offered = ", ".join(sorted(submission.parts)) or "nothing but failures"
    asked = any(task.part in submission.parts for task in tasks) or not submission.parts
    cause = "the dataset has no truth for that" if asked else "--task asks for none of that"
    raise InputError(f"{entrant.name}: nothing to score: it holds {offered}, and {cause}")


def _notes(entrant: Entrant, submission: Submission, tasks: Sequence[Task]) -> Iterator[str]:
    for hint, ids in entrant.hints.items():
        yield f"{entrant.name}: {hint} ({_some(ids)})"
    if failed := list(dict.fromkeys(failure.image for failure in entrant.failures)):
        yield (
            f"{entrant.name}: failed on {len(failed)} of {entrant.count} images ({_some(failed)}); "
            "failures count as the worst result"
        )
    if submission.spare:
        yield f"{entrant.name}: not scored, because they pair with no ID: {_some(submission.spare)}"
    if unscored := [t.title for t in tasks if t.part in submission.parts and t.part not in entrant.tallies]:
        yield f"{entrant.name}: not scored, because the dataset has no truth for them: {', '.join(unscored)}"


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
