"""Detecting, measuring and grading over many photographs. One that fails gets a row with the reason."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np

from fundusforge.datasets.diagnoses import GRADE_LEVELS
from fundusforge.datasets.folders.writer import layer_path
from fundusforge.datasets.formats.outputs import new_folder, refuse_existing
from fundusforge.datasets.formats.pictures import StrPath, write_png
from fundusforge.datasets.formats.records import LANDMARK_COLUMNS, landmark_row
from fundusforge.datasets.formats.tables import Row, write_table
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Photograph
from fundusforge.detector.analysis import check_scale, examine
from fundusforge.detector.detection import DEFAULT_SYSTEM, check_choices, detect
from fundusforge.detector.grading import grade
from fundusforge.detector.networks.confidence import LEAST_CONFIDENCE
from fundusforge.detector.networks.runtime import check_networks
from fundusforge.detector.overlay import detection_overlay, measurement_overlay
from fundusforge.detector.paper.model import ModelSource, load_model
from fundusforge.detector.reading import read_fundus
from fundusforge.detector.tally import Tally, attempt
from fundusforge.geometry.landmarks import DISC, FOVEA
from fundusforge.parallel import ordered_map

MEASUREMENT_COLUMNS = (
    *("image", "crae_um", "crve_um", "avr", "tortuosity", "vertical_cdr", "vessel_density"),
    *("crae_px", "crve_px", "curvature_per_mm", "um_per_px", "scale", "fractal_dimension"),
    *("artery_tortuosity", "vein_tortuosity", "artery_density", "vein_density"),
    *("arteries_used", "veins_used", "zone_in_view"),
)

GRADE_COLUMNS = ("image", *GRADE_LEVELS, "referable_dr_probability", "glaucoma_probability", "reasons")

Finding = tuple[Row, Callable[[], np.ndarray]]  # a photograph's cells, and a way to draw its overlay


def detect_images(
    images: Source,
    output: StrPath | None = None,
    *,
    overlays: StrPath | None = None,
    system: str | int = DEFAULT_SYSTEM,
    optimiser: str = "simplex",
    model: ModelSource = None,
    networks: str | Path | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> Tally:
    """Find the landmarks of many photographs.

    Parameters
    ----------
    images
        Files, folders or a dataset.
    output
        The landmarks.csv to write, if any.
    overlays
        A new folder, for a picture of each result.
    system, optimiser, model, networks
        As for `detect`.
    workers
        Processes; by default one for each core.
    overwrite
        Replace a table that this function wrote before.

    Returns
    -------
    Tally
        With ``count``, ``failures`` and ``to_dataframe()``.

    Examples
    --------
    >>> fundusforge.detect_images(fundusforge.phantoms(1, seed=0, camera="400x400"), "landmarks.csv")
    <Tally of 1 photographs, 0 failed>
    """
    check_choices(system, optimiser)
    check_networks(networks)
    loaded = None if model is None else load_model(model)

    def find(photograph: Photograph) -> Finding:
        found = detect(photograph, system=system, optimiser=optimiser, model=loaded, networks=networks)
        hidden = " and ".join(
            name for name, at in (("disc", DISC), ("fovea", FOVEA)) if not found.visible[at]
        )
        notes, sure = (
            [f"{hidden} outside the field of view"] * bool(hidden),
            found.confidence >= LEAST_CONFIDENCE,
        )
        cells = {
            **landmark_row(photograph.id, found),
            "confidence": round(found.confidence, 4),
            "status": "ok" if sure else "uncertain",
            "note": "; ".join(notes if sure else [*notes, "more likely wrong than right"]),
        }
        return cells, partial(detection_overlay, photograph.image, found)

    return _tabulate(images, find, (*LANDMARK_COLUMNS, "confidence"), output, overlays, workers, overwrite)


def measure_images(
    images: Source,
    output: StrPath | None = None,
    *,
    overlays: StrPath | None = None,
    um_per_px: float | None = None,
    assume_disc_mm: float | None = None,
    networks: str | Path | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> Tally:
    """Measure many photographs.

    Parameters
    ----------
    images, output, overlays, workers, overwrite
        As for `detect_images`; the table is measurements.csv.
    um_per_px, assume_disc_mm, networks
        As for `measure`. The column ``scale`` says whether the scale was known or assumed.

    Returns
    -------
    Tally
        With ``count``, ``failures`` and ``to_dataframe()``.

    Examples
    --------
    >>> table = fundusforge.measure_images(fundusforge.phantoms(1, seed=0, camera="400x400")).to_dataframe()
    >>> table["scale"].tolist()
    ['known']
    """
    check_scale(um_per_px, assume_disc_mm)
    check_networks(networks)

    def find(photograph: Photograph) -> Finding:
        examined = examine(read_fundus(photograph, networks), um_per_px, assume_disc_mm)
        used = examined.measurements.get("um_per_px")
        scale = (
            "unknown" if not used else "known" if used == (um_per_px or photograph.um_per_px) else "assumed"
        )
        cells = {**examined.measurements, "scale": scale, **_withheld(examined.notes)}
        return cells, partial(measurement_overlay, examined)

    return _tabulate(images, find, MEASUREMENT_COLUMNS, output, overlays, workers, overwrite)


def grade_images(
    images: Source,
    output: StrPath | None = None,
    *,
    networks: str | Path | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> Tally:
    """Grade many photographs, as `grade` does one. This is research software, not a diagnosis.

    Parameters
    ----------
    images, output, networks, workers, overwrite
        As for `detect_images`; the table is grades.csv.

    Returns
    -------
    Tally
        With ``count``, ``failures`` and ``to_dataframe()``.

    Examples
    --------
    >>> table = fundusforge.grade_images(fundusforge.phantoms(1, seed=0, camera="700x700")).to_dataframe()
    >>> table["glaucoma"].tolist()
    [0]
    """
    check_networks(networks)

    def find(photograph: Photograph) -> Finding:
        graded = grade(photograph, networks=networks)
        reasons = "; ".join(f"{column}: {', '.join(signs)}" for column, signs in graded.reasons.items())
        notes = [f"no {column}: {why}" for column, why in graded.withheld.items() if column != "amd_grade"]
        return {**graded.grades, "reasons": reasons, **_withheld(notes)}, lambda: photograph.image

    return _tabulate(images, find, GRADE_COLUMNS, output, None, workers, overwrite)


def _withheld(notes: Sequence[str]) -> Row:
    return {"status": "partial" if notes else "ok", "note": "; ".join(notes)}


def _tabulate(
    images: Source,
    find: Callable[[Photograph], Finding],
    columns: Sequence[str],
    output: StrPath | None,
    overlays: StrPath | None,
    workers: int | None,
    overwrite: bool,
) -> Tally:
    dataset, columns = open_dataset(images), (*columns, "status", "note")
    if output is not None:
        refuse_existing(Path(output), overwrite, ours=partial(_is_table_of, columns), inputs=dataset)
    with ExitStack() as stack:
        folder = stack.enter_context(new_folder(Path(overlays))) if overlays else None
        if output and overlays and folder and Path(output).resolve().parent == Path(overlays).resolve():
            output = folder / Path(output).name
        task = partial(attempt, dataset, partial(_cells, find, folder))
        with closing(ordered_map(task, range(len(dataset)), workers=workers, progress="Photographs")) as rows:
            tally = Tally(
                [{**row, "image": name} for name, row in zip(dataset.ids, rows, strict=True)], columns
            )
        if output is not None:
            write_table(output, tally.rows, columns, overwrite=overwrite)
    return tally


def _is_table_of(columns: Sequence[str], path: Path) -> bool:
    """Whether this command wrote the file, in any version. One to which a user added a column is theirs."""
    with path.open(encoding="utf-8", errors="replace") as file:
        header = file.readline(4096).rstrip("\n").split(",")
    return header[:2] == [*columns[:2]] and header[-2:] == [*columns[-2:]] and set(header) <= set(columns)


def _cells(find: Callable[[Photograph], Finding], overlays: Path | None, photograph: Photograph) -> Row:
    cells, overlay = find(photograph)
    if overlays:
        write_png(overlays / layer_path(overlays, "images", photograph.id).name, overlay())
    return cells
