"""Detecting and measuring over many photographs. One that fails gets a row with the reason."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from fundusforge.datasets.folders.writer import layer_path
from fundusforge.datasets.formats.outputs import new_folder
from fundusforge.datasets.formats.pictures import StrPath, write_png
from fundusforge.datasets.formats.records import LANDMARK_COLUMNS, landmark_row
from fundusforge.datasets.formats.tables import Row, table_writer
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset, Photograph
from fundusforge.detector.analysis import check_scale, measure
from fundusforge.detector.detection import DEFAULT_SYSTEM, Detection, check_choices, detect
from fundusforge.detector.networks.runtime import load_network
from fundusforge.detector.networks.specification import LAYOUT, VESSELS
from fundusforge.detector.overlay import detection_overlay
from fundusforge.detector.paper.model import ModelSource, load_model
from fundusforge.detector.tally import Tally
from fundusforge.errors import InputError
from fundusforge.geometry.landmarks import DISC, FOVEA
from fundusforge.parallel import ordered_map

MEASUREMENT_COLUMNS = (
    *("image", "crae_um", "crve_um", "avr", "tortuosity", "vertical_cdr", "vessel_density"),
    *("crae_px", "crve_px", "curvature_per_mm", "um_per_px", "scale"),
)


def detect_images(
    images: Source,
    output: StrPath,
    *,
    overlays: StrPath | None = None,
    system: str | int = DEFAULT_SYSTEM,
    optimiser: str = "simplex",
    model: ModelSource = None,
    networks: str | Path | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> Tally:
    """Write landmarks.csv for files, folders or a dataset, and pictures to the new folder ``overlays``.

    The other options are those of `detect`.
    """
    check_choices(system, optimiser)
    if networks is not None:
        load_network(LAYOUT, networks)
    model = None if model is None else load_model(model)
    detector = partial(detect, system=system, optimiser=optimiser, model=model, networks=networks)
    dataset = open_dataset(images)
    with ExitStack() as stack:
        folder = stack.enter_context(new_folder(Path(overlays))) if overlays else None
        if overlays and folder and Path(output).resolve().parent == Path(overlays).resolve():
            output = folder / Path(output).name
        row = partial(_detection_row, detector, folder)
        return _tabulate(dataset, row, output, (*LANDMARK_COLUMNS, "confidence"), workers, overwrite)


def measure_images(
    images: Source,
    output: StrPath,
    *,
    um_per_px: float | None = None,
    assume_disc_mm: float | None = None,
    networks: str | Path | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> Tally:
    """Write measurements.csv for files, folders or a dataset.

    The scale is ``um_per_px`` if given, else the dataset's own, else the one that ``assume_disc_mm`` implies.
    The column ``scale`` says whether it was known or assumed.
    """
    check_scale(um_per_px, assume_disc_mm)
    for specification in (LAYOUT, VESSELS) if networks else ():
        load_network(specification, networks)

    def row(photograph: Photograph) -> Row:
        known = um_per_px or photograph.um_per_px
        values = measure(photograph.image, known, assume_disc_mm=assume_disc_mm, networks=networks)
        scale = "known" if known else "assumed" if "um_per_px" in values else "unknown"
        note = "too blurred to measure the vessels" if math.isnan(values["vessel_density"]) else ""
        return {**values, "scale": scale, "note": note}

    return _tabulate(open_dataset(images), row, output, MEASUREMENT_COLUMNS, workers, overwrite)


def _detection_row(detector: Callable[..., Detection], overlays: Path | None, photograph: Photograph) -> Row:
    found = detector(photograph.image)
    if overlays:
        write_png(
            overlays / layer_path(overlays, "images", photograph.id).name,
            detection_overlay(photograph.image, found),
        )
    outside = " and ".join(name for name, row in (("disc", DISC), ("fovea", FOVEA)) if not found.visible[row])
    note = f"{outside} outside the field of view" if outside else ""
    return {**landmark_row(photograph.id, found), "confidence": round(found.confidence, 4), "note": note}


def _tabulate(
    dataset: Dataset,
    row: Callable[[Photograph], Row],
    output: StrPath,
    columns: Sequence[str],
    workers: int | None,
    overwrite: bool,
) -> Tally:
    failures = {}
    with table_writer(output, (*columns, "status", "note"), overwrite=overwrite) as table:
        rows = ordered_map(
            partial(_attempt, dataset, row), range(len(dataset)), workers=workers, progress="Photographs"
        )
        with closing(rows):
            for image_id, cells in zip(dataset.ids, rows, strict=True):
                table.write([{**cells, "image": image_id}])
                if cells["status"] == "failed":
                    failures[image_id] = str(cells["note"])
    return Tally(len(dataset), failures)


def _attempt(dataset: Dataset, row: Callable[[Photograph], Row], index: int) -> Row:
    try:
        return {**row(dataset.photograph(index)), "status": "ok"}
    except InputError as error:
        return {"status": "failed", "note": str(error)}
