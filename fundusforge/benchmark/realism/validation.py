"""Compare a dataset with real labelled photographs."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path

from fundusforge.benchmark.realism import comparison
from fundusforge.benchmark.realism.classifier import DRAWS, patch_rows, telling_features
from fundusforge.benchmark.realism.measures.patches import PATCH_KINDS
from fundusforge.benchmark.realism.records import CHECKS, Measured, measure_sample
from fundusforge.benchmark.realism.reference import REFERENCE_CHECKS, REFERENCE_NAME, reference_records
from fundusforge.benchmark.realism.report import write_report
from fundusforge.benchmark.realism.result import Side, Validation
from fundusforge.benchmark.realism.rows import Row
from fundusforge.benchmark.realism.scale import REFERENCE_SCALE, common_field_px, dataset_scale, extent_notes
from fundusforge.datasets.arguments import listed
from fundusforge.datasets.formats.outputs import new_folder, refuse_filled
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError
from fundusforge.parallel import ordered_map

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
    match: str | Sequence[str] | None = None,
    real_match: str | Sequence[str] | None = None,
    checks: Collection[str] | None = None,
    limit: int = DEFAULT_LIMIT,
    workers: int | None = None,
) -> Validation:
    """Measure how far ``data`` is from real photographs.

    Parameters
    ----------
    data, real
        Datasets with vessel masks, or their paths. Without ``real``, the bundled figures of the healthy HRF
        photographs serve for every check but the patch classifier.
    output
        A new or empty folder for ``report.html`` and ``validation.json``.
    match, real_match
        Globs that choose IDs on each side.
    checks
        Some of CHECKS. By default, all that can run.
    limit
        Only so many pictures of each side are measured.
    """
    checks = _chosen_checks(checks, real is not None)
    if real is None and real_match:
        raise InputError("--real-match chooses among the photographs of --real, which was not given")
    if not LEAST_PICTURES <= limit <= MAX_LIMIT:
        raise InputError(f"The limit must be from {LEAST_PICTURES} to {MAX_LIMIT} pictures, not {limit}")
    if output is not None:
        refuse_filled(Path(output))
    sources = [(_name(data, "the phantoms"), open_dataset(data, match))]
    if real is not None:
        sources.append((_name(real, "the real photographs"), open_dataset(real, real_match)))
    for name, dataset in sources:
        if len(dataset) < LEAST_PICTURES:
            raise InputError(f"{name}: validate needs at least {LEAST_PICTURES} pictures, not {len(dataset)}")
    validation = _validate(sources, checks, limit, workers)
    if output is not None:
        with new_folder(Path(output)) as folder:
            text = validation.as_json()
            (folder / "validation.json").write_text(text, encoding="utf-8")
            write_report(folder / "report.html", validation)
    return validation


def measure_dataset(
    dataset: Dataset, field_px: float, checks: Collection[str] = CHECKS, *, workers: int | None = None
) -> list[Measured]:
    """The record of each picture, at a field of view ``field_px`` across."""
    task = partial(_measure, dataset, field_px, checks)
    return list(ordered_map(task, range(len(dataset)), workers=workers, progress="Measuring"))


def compare(
    real: Sequence[Measured],
    phantoms: Sequence[Measured],
    checks: Collection[str] = CHECKS,
    *,
    draws: int = DRAWS,
    workers: int | None = None,
) -> list[Row]:
    """The rows of ``checks``, from records that were measured for them."""
    row_makers: dict[str, Callable[[Sequence[Measured], Sequence[Measured]], list[Row]]] = {
        "noise": comparison.noise_rows,
        "segmenters": comparison.segmenter_rows,
        "measures": comparison.measure_rows,
        "shapes": comparison.shape_rows,
        "patches": partial(patch_rows, draws=draws, workers=workers),
        "rank": comparison.rank_rows,
    }
    return [row for check in CHECKS if check in checks for row in row_makers[check](real, phantoms)]


def _validate(
    sources: list[tuple[str, Dataset]], checks: Collection[str], limit: int, workers: int | None
) -> Validation:
    """``sources`` names the phantoms and then, unless the bundled figures serve, the real photographs."""
    scales = [*(dataset_scale(dataset, name) for name, dataset in sources), REFERENCE_SCALE]
    field_px = common_field_px(scales[1], scales[0])
    sides, notes = [], extent_notes(scales[1], scales[0])
    for name, dataset in sources:
        records = measure_dataset(dataset[:limit], field_px, checks, workers=workers)
        sides.append(Side(name, dataset.description, records))
        notes += _notes(sides[-1], len(dataset), field_px)
    if len(sides) == 1:
        sides.append(Side(REFERENCE_NAME, {}, reference_records()))
        notes.append("The patch classifier did not run: it needs real photographs (--real).")
    phantoms, real = sides
    rows = compare(real.records, phantoms.records, checks, workers=workers)
    tells = [
        tell
        for kind in PATCH_KINDS
        for tell in telling_features(real.records, phantoms.records, kind)[:TELLS_PER_KIND]
    ]
    return Validation(real, phantoms, field_px, rows, tells, notes)


def _measure(dataset: Dataset, field_px: float, checks: Collection[str], index: int) -> Measured:
    return measure_sample(dataset.sample(index), field_px, checks, crops=index < CROPPED_PICTURES)


def _notes(side: Side, size: int, field_px: float) -> list[str]:
    notes = []
    if len(side.records) < size:
        notes.append(
            f"Only the first {len(side.records)} of the {size} pictures of {side.name} were measured."
        )
    if reduced := sum(record.reduced for record in side.records):
        notes.append(
            f"{reduced} pictures of {side.name} were reduced to the common scale, a field of view "
            f"{field_px:.0f} px across. That alters their grain, so noise, the finest bands and the patch "
            "classifier show the resampling too."
        )
    return notes


def _chosen_checks(checks: Collection[str] | None, has_photographs: bool) -> Collection[str]:
    possible = CHECKS if has_photographs else REFERENCE_CHECKS
    checks = listed(checks)
    for check in checks:
        if check not in CHECKS:
            raise InputError(f"Unknown check {check!r}. Choose from {', '.join(CHECKS)}")
        if check not in possible:
            raise InputError(f"The check {check!r} needs real photographs: give them with --real")
    return checks or possible


def _name(source: Source, otherwise: str) -> str:
    if isinstance(source, Dataset):
        return otherwise
    return ", ".join(Path(path).resolve().name for path in listed(source))
