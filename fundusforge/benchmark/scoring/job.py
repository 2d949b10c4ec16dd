"""Scoring algorithms' predictions against a dataset's truth."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from fundusforge.benchmark.scoring.entries import Given, Tools, chosen_tasks, owed_parts, read_entries
from fundusforge.benchmark.scoring.marking import Job, Share, score_all
from fundusforge.benchmark.scoring.report.files import Destination, private_folder
from fundusforge.benchmark.scoring.report.worst_cases import WORST_CASES, worst_cases
from fundusforge.benchmark.scoring.results import UNREAD_TRUTH, Note, Scores
from fundusforge.benchmark.scoring.statistics import LEAST_IMAGES
from fundusforge.benchmark.scoring.tasks.base import LABELS, check_threshold
from fundusforge.benchmark.scoring.tasks.catalogue import task_name
from fundusforge.datasets.arguments import listed
from fundusforge.datasets.databases.catalogue import DATABASES
from fundusforge.datasets.databases.search import SPLITS
from fundusforge.datasets.export.blinding import read_key
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.observers import observer_of
from fundusforge.datasets.renaming import Renamed
from fundusforge.datasets.sources import Source, narrowed, open_dataset, select
from fundusforge.datasets.types import Dataset, Sample
from fundusforge.errors import InputError
from fundusforge.generator.unblinding import unblind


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
    shares = [Share(owed_parts(entry, chosen, asked), entry.submission.parts) for entry in entries]
    strict = len(entries) == 1 and key is None
    if strict and not asked:  # A table that cannot be read answers no task, so no image would report it.
        for fault in (fault for each in dataset.ids for fault in entries[0].filed(each).faults.values()):
            raise InputError(fault)
    job = Job(dataset, chosen, shares, strict, threshold, resize, labels, observe)
    scores = score_all(job, entries, asked, workers)
    if destination is not None and key is not None and len(dataset) < min(LEAST_IMAGES, len(whole)):
        raise InputError(
            f"A report of only {len(dataset)} of the hidden images would give their truth away; "
            "leave out --match and --only-predicted"
        )
    passed_over = [Note(UNREAD_TRUTH, [note]) for note in getattr(whole, "notes", ())]
    scores = replace(
        scores, dataset=name or _name_of(data, whole, key), remarks=[*passed_over, *scores.remarks]
    )
    if destination is not None:
        places = {image_id: index for index, image_id in enumerate(dataset.ids)}
        job = replace(job, dataset=select(dataset, [places[image_id] for image_id in scores.ids]))
        destination.write(scores, worst_cases(scores, job.case, {e.name: e for e in entries}, worst, workers))
    return scores


def _truth(data: Source, key: StrPath | None, codes: Sequence[str]) -> Dataset:
    dataset = open_dataset(data, need_images=False, codes=codes)
    return dataset if key is None else unblind(dataset, key)


def _observer(dataset: Dataset, key: StrPath | None, labels: str) -> Callable[[Sample], Sample] | None:
    """What redraws a phantom's vessels as observers would. A blind copy's is in its key."""
    if labels not in LABELS:
        raise InputError(f"Unknown labels {labels!r}. Choose from {', '.join(LABELS)}")
    original = dataset if key is None else Renamed(dataset, (), (), read_key(key).description)
    if original.description.get("labels") == "observer":  # Its masks are an observer's already.
        return None
    observe = observer_of(original)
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
    """The name of a dataset's file or folder. That of a split or part follows its release's or database's."""
    paths = [] if isinstance(data, Dataset) else [Path(os.path.abspath(path)) for path in listed(data)]  # noqa: PTH100
    if key is not None:  # The truth's own name may tell what is hidden.
        paths = [Path(key).absolute().with_name(Path(key).stem.removesuffix(".key"))]
    if not paths:
        return str(
            dataset.description.get("layout", "phantoms" if "seed" in dataset.description else "the dataset")
        )
    path = paths[0] if len(paths) == 1 else paths[0].parent
    name = path.stem if path.is_file() else path.name
    in_release = name.casefold() in SPLITS or path.parent.suffix == ".private"
    name = f"{path.parent.name.removesuffix('.private')}/{name}" if in_release else name
    layout = str(dataset.description.get("layout", ""))
    unnamed = layout in [each.name for each in DATABASES] and layout.casefold() not in name.casefold()
    return f"{layout} ({name})" if unnamed else name
