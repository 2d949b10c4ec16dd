"""Compare a dataset with real photographs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fundusforge.benchmark.algorithms.base import Algorithm
from fundusforge.benchmark.algorithms.loading import load_algorithm
from fundusforge.benchmark.realism import comparison, likeness
from fundusforge.benchmark.realism.classifier import DRAWS, patch_rows, telling_features
from fundusforge.benchmark.realism.forecasts import failure_notes, forecasts, tried, with_scores
from fundusforge.benchmark.realism.measures.patches import PATCH_KINDS
from fundusforge.benchmark.realism.notes import fit_of, side_notes, source_notes
from fundusforge.benchmark.realism.records import (
    CHECKS,
    LABELLED_CHECKS,
    SCALED_CHECKS,
    MeasuredPicture,
    measure_sample,
)
from fundusforge.benchmark.realism.reference import (
    REFERENCE_CHECKS,
    REFERENCE_DATABASE,
    REFERENCE_NAME,
    reference_records,
)
from fundusforge.benchmark.realism.report import PAGE, write_report
from fundusforge.benchmark.realism.result import Side, Validation
from fundusforge.benchmark.realism.rows import NAN, Row
from fundusforge.benchmark.realism.scale import REFERENCE_SCALE, common_field_px, dataset_scale, extent_notes
from fundusforge.datasets.arguments import listed
from fundusforge.datasets.formats.outputs import new_report, refuse_report
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.observers import as_observed, has_observer
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError
from fundusforge.parallel import ordered_map

AnyAlgorithm = str | Callable[..., Any] | Algorithm

DOCUMENT = "validation.json"
DEFAULT_LIMIT = 60  # pictures a side: the real side's few people then dominate every interval
MAX_LIMIT = 300  # the classifier ranks pairs of patches, so its cost grows with the square of this
LEAST_PICTURES = 2  # for a spread
CROPPED_PICTURES = 3
TELLS_PER_KIND = 10


def validate(
    data: Source,
    real: Source | None = None,
    *,
    output: StrPath | None = None,
    algorithms: AnyAlgorithm | Sequence[AnyAlgorithm] = (),
    match: str | Sequence[str] | None = None,
    real_match: str | Sequence[str] | None = None,
    truth_codes: str | Sequence[str] = (),
    checks: Collection[str] | None = None,
    limit: int = DEFAULT_LIMIT,
    network: StrPath = likeness.NETWORK,
    overwrite: bool = False,
    workers: int | None = None,
) -> Validation:
    """Measure how far ``data`` is from real photographs.

    Parameters
    ----------
    data, real
        Datasets or their paths. Without vessel labels, the checks that need none are run. Without ``real``,
        the bundled figures of the healthy HRF photographs serve for the checks that need no pixels.
    output, overwrite
        The folder for ``report.html``, ``validation.json`` and the figures, and whether to replace an
        earlier validation there.
    algorithms
        Anything that `run` takes, or that `load_algorithm` returns. Each is scored on both sides.
    match, real_match
        Globs that choose IDs on each side.
    truth_codes
        What the values of the true masks mean, on either side, as for `open_dataset`.
    checks
        Some of CHECKS. By default, all that can run without downloading anything.
    limit
        Only so many pictures of each side are measured.
    network
        For the features check: a name on the Hugging Face Hub, or a folder.
    workers
        The number of processes; by default, all cores.

    Returns
    -------
    Validation
        A row for each comparison, with its verdict.

    Examples
    --------
    >>> made, other = (fundusforge.phantoms(2, seed=seed, camera="192x192") for seed in (1, 2))
    >>> result = fundusforge.validate(made, other, algorithms=["line"], checks=["algorithms"], workers=1)
    >>> [(each.algorithm, each.metric) for each in result.forecasts]
    [('line', 'vessels_dice')]
    """
    runners = _runners(algorithms if isinstance(algorithms, list | tuple) else [algorithms])
    asked = _asked_checks(listed(checks), real is not None, bool(runners))
    if real is None and real_match:
        raise InputError("--real-match chooses among the photographs of --real, which was not given")
    if not LEAST_PICTURES <= limit <= MAX_LIMIT:
        raise InputError(f"The limit must be from {LEAST_PICTURES} to {MAX_LIMIT} pictures, not {limit}")
    sources = [(_name(data, "the phantoms"), open_dataset(data, match, codes=truth_codes))]
    if real is not None:
        sources.insert(
            0, (_name(real, "the real photographs"), open_dataset(real, real_match, codes=truth_codes))
        )
    for name, dataset in sources:
        if len(dataset) < LEAST_PICTURES:
            raise InputError(f"{name}: validate needs at least {LEAST_PICTURES} pictures, not {len(dataset)}")
    inputs = [dataset for _, dataset in sources]
    if output is not None:
        refuse_report(Path(output), "validate", (PAGE, DOCUMENT), overwrite=overwrite, inputs=inputs)
    validation = _validate(sources, asked, runners, limit, str(network), workers)
    if output is not None:
        with new_report(Path(output), "validate", overwrite=overwrite, inputs=inputs) as folder:
            (folder / DOCUMENT).write_text(validation.as_json(), encoding="utf-8")
            write_report(folder, validation)
    return validation


def measure_dataset(
    dataset: Dataset,
    field_px: float,
    checks: Collection[str] = SCALED_CHECKS,
    *,
    labels: bool = True,
    workers: int | None = None,
) -> list[MeasuredPicture]:
    """The record of each picture at a field of view ``field_px`` across, with or without vessel labels."""
    task = partial(_measure, dataset, field_px, checks, labels)
    return list(ordered_map(task, range(len(dataset)), workers=workers, progress="Measuring"))


def compare(
    real: Sequence[MeasuredPicture],
    phantoms: Sequence[MeasuredPicture],
    checks: Collection[str] = SCALED_CHECKS,
    *,
    draws: int = DRAWS,
    workers: int | None = None,
) -> list[Row]:
    """The rows of those ``checks`` that compare at one scale, from records that were measured for them."""
    row_makers: dict[str, Callable[[Sequence[MeasuredPicture], Sequence[MeasuredPicture]], list[Row]]] = {
        "noise": comparison.noise_rows,
        "segmenters": comparison.segmenter_rows,
        "measures": comparison.measure_rows,
        "shapes": comparison.shape_rows,
        "patches": partial(patch_rows, draws=draws, workers=workers),
        "rank": comparison.rank_rows,
    }
    return [row for check in SCALED_CHECKS if check in checks for row in row_makers[check](real, phantoms)]


def _validate(
    sources: list[tuple[str, Dataset]],
    asked: Collection[str],
    runners: Mapping[str, Algorithm],
    limit: int,
    network: str,
    workers: int | None,
) -> Validation:
    """``sources`` names the real photographs, unless the bundled figures serve, and then the phantoms."""
    checks, notes = (asked, []) if asked else _default_checks(len(sources) > 1, network)
    judge = likeness.load_network(network) if "features" in checks else None
    notes += source_notes(sources, limit)
    sources = [(name, (as_observed(data) if has_observer(data) else data)[:limit]) for name, data in sources]
    field_px = NAN
    if set(checks) & set(SCALED_CHECKS):
        scales = [REFERENCE_SCALE, *(dataset_scale(dataset, name) for name, dataset in sources)][-2:]
        field_px = common_field_px(*scales)
        notes += extent_notes(*scales)
    algorithms = [tried(name, runner, sources, workers) for name, runner in runners.items()]
    notes += failure_notes(algorithms, [name for name, _ in sources])

    sides = [] if sources[1:] else [Side(REFERENCE_NAME, {"layout": REFERENCE_DATABASE}, reference_records())]
    labels = True
    for name, dataset in sources:
        records = measure_dataset(dataset, field_px, checks, labels=labels, workers=workers)
        sides.append(Side(name, dataset.description, with_scores(records, len(sides), algorithms)))
        notes += side_notes(sides[-1], field_px, labels)
        labels = any(record.labelled for record in records)
        if not labels and (needy := [check for check in LABELLED_CHECKS if check in asked]):
            raise InputError(f"{name} has no labelled vessels, which the check {needy[0]!r} needs")
    real, phantoms = (side.records for side in sides)

    scores, rows = forecasts(real, phantoms, algorithms)
    if judge is not None:
        first, second = (
            likeness.embedded([each.square for each in side if each.square is not None], judge)
            for side in (real, phantoms)
        )
        rows += likeness.likeness_rows(first, second, [r.person for r in real], [r.person for r in phantoms])
    possible = [check for check in checks if labels or check not in LABELLED_CHECKS]
    fitted, fit_notes = fit_of(*sides)
    rows += [
        replace(row, judged=not (fitted and row.check == "patches"))
        for row in compare(real, phantoms, possible, draws=DRAWS, workers=workers)
        if labels or row.name in comparison.UNLABELLED_ROWS
    ]
    tells = [tell for kind in PATCH_KINDS for tell in telling_features(real, phantoms, kind)[:TELLS_PER_KIND]]
    return Validation(sides[0], sides[1], field_px, rows, tells, [*fit_notes, *notes], scores, fitted)


def _measure(
    dataset: Dataset, field_px: float, checks: Collection[str], labels: bool, index: int
) -> MeasuredPicture:
    sample = dataset.sample(index)
    if not labels:
        sample = replace(sample, truth=replace(sample.truth, vessels=None))
    return measure_sample(sample, field_px, checks, crops=index < CROPPED_PICTURES)


def _runners(algorithms: Sequence[Any]) -> dict[str, Algorithm]:
    """Each algorithm under a name of its own."""
    runners: dict[str, Algorithm] = {}
    for runner in map(load_algorithm, algorithms):
        runners[f"{runner.name} ({len(runners) + 1})" if runner.name in runners else runner.name] = runner
    return runners


def _asked_checks(checks: Sequence[str], has_photographs: bool, has_algorithms: bool) -> Sequence[str]:
    if unknown := [check for check in checks if check not in CHECKS]:
        raise InputError(f"Unknown check {unknown[0]!r}. Choose from {', '.join(CHECKS)}")
    if "algorithms" in checks and not has_algorithms:
        raise InputError("The check 'algorithms' needs one or more: give each with --algorithm")
    for check in (*checks, *["algorithms"] * has_algorithms):
        if not has_photographs and check not in REFERENCE_CHECKS:
            raise InputError(f"The check {check!r} needs real photographs: give them with --real")
    return checks


def _default_checks(has_photographs: bool, network: str) -> tuple[Collection[str], list[str]]:
    """All that can run, and a note on those that cannot."""
    if not has_photographs:
        return REFERENCE_CHECKS, [
            "The patch classifier and the features check did not run: they need real photographs (--real)."
        ]
    if network != likeness.NETWORK or likeness.is_at_hand(network):
        return CHECKS, []
    return SCALED_CHECKS, [
        "The features check, which is the independent one, did not run. It needs the `features` extra, and "
        "`--check features` once, to download its network."
    ]


def _name(source: Source, otherwise: str) -> str:
    if isinstance(source, Dataset):
        return otherwise
    return ", ".join(Path(path).resolve().name for path in listed(source))
