"""Table 2 of Niemeijer et al., on phantoms: their six systems, the default one and the mean shape."""

from functools import partial
from pathlib import Path

import numpy as np

from fundusforge.benchmark.report.page import Table
from fundusforge.benchmark.scoring.tasks.base import Case
from fundusforge.benchmark.scoring.tasks.landmarks import Arch, DiscCentre, Fovea, Laterality
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset, Prediction
from fundusforge.detector.baseline import placed_shape
from fundusforge.detector.detection import DEFAULT_SYSTEM, check_choices, detect_in
from fundusforge.detector.networks.runtime import layout_maps, paper_view
from fundusforge.detector.paper.model import DetectorModel, ModelSource, load_model
from fundusforge.detector.paper.systems import SYSTEMS
from fundusforge.errors import InputError
from fundusforge.geometry.fov import find_fov
from fundusforge.geometry.landmarks import PAPER_FIELD_PX, Landmarks
from fundusforge.parallel import ordered_map

MEAN_SHAPE = "mean shape"
_COLUMNS = {
    "Disc found": ("disc_found", "{:.1%}"),
    "Disc error": ("disc_error", "{:.1f}"),
    "Fovea found": ("fovea_found", "{:.1%}"),
    "Fovea error": ("fovea_error", "{:.1f}"),
    "Arch found": ("arch_found", "{:.1%}"),
    "Arch error": ("arch_error", "{:.1f}"),
    "Total error": ("total_error", "{:.1f}"),
    "Eye right": ("laterality_correct", "{:.1%}"),
}
_TASKS = (DiscCentre(), Fovea(), Arch(), Laterality())

Row = dict[str, float]


def table2(
    data: Source,
    *,
    optimiser: str = "simplex",
    model: ModelSource = None,
    networks: str | Path | None = None,
    workers: int | None = None,
) -> dict[str, Row]:
    """The detector paper's Table 2: how well each of its systems finds the landmarks of ``data``.

    As in the paper, an error is the distance to the system's point even if that lies outside the field.

    Parameters
    ----------
    data
        Pictures with true landmarks and the eye's side.
    optimiser, model, networks
        As for `detect`.
    workers
        The number of processes; by default one for each core.

    Returns
    -------
    dict
        For each system, the shares of landmarks found and the mean errors in pixels of a 540 px field.

    Examples
    --------
    >>> figures = fundusforge.table2(fundusforge.phantoms(1, seed=0, camera="drive"), workers=1)
    >>> figures["mean shape"]["laterality_correct"]
    1.0
    """
    check_choices(DEFAULT_SYSTEM, optimiser)
    dataset = open_dataset(data)
    task = partial(_rows, dataset, load_model(model), networks, optimiser)
    cases = list(ordered_map(task, range(len(dataset)), workers=workers, progress="Fitting"))
    return {
        system: {key: _mean([case[system].get(key) for case in cases]) for key, _ in _COLUMNS.values()}
        for system in cases[0]
    }


def printable(figures: dict[str, Row]) -> Table:
    """The result of `table2`, in the paper's columns."""
    rows = [
        [name, *(form.format(row[key]) for key, form in _COLUMNS.values())] for name, row in figures.items()
    ]
    return Table(["System", *_COLUMNS], rows, f"Errors are means, in pixels of a {PAPER_FIELD_PX} px field")


def _mean(values: list[float | None]) -> float:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else float("nan")


def _rows(
    dataset: Dataset, model: DetectorModel, networks: str | Path | None, optimiser: str, index: int
) -> dict[str, Row]:
    case = Case(dataset.sample(index))
    if case.landmarks.eye is None:
        raise InputError(f"{case.sample.id} has no landmarks with the eye's side to compare with")
    image = case.sample.image
    layout = layout_maps(paper_view(image, find_fov(image)), networks)
    found: dict[str, Landmarks] = {
        name: detect_in(layout, name, optimiser, model) for name in (*SYSTEMS, DEFAULT_SYSTEM)
    }
    found[MEAN_SHAPE] = placed_shape(model.shape.mean, layout.view.fov, case.landmarks.eye)
    return {
        name: _figures(case, landmarks, float(layout.view.scale.mean())) for name, landmarks in found.items()
    }


def _figures(case: Case, landmarks: Landmarks, scale: float) -> Row:
    row: Row = {}
    errors = scale * np.hypot(*(landmarks.points - case.landmarks.points).T)
    for task in (task for task in _TASKS if task.has_truth(case)):
        row |= task.score(case, Prediction(landmarks=landmarks)).values
    for name, rows in (
        ("disc", DiscCentre.rows),
        ("fovea", Fovea.rows),
        ("arch", Arch.rows),
        ("total", np.s_[:]),
    ):
        if (scored := errors[rows][case.landmarks.visible[rows]]).size:
            row[f"{name}_error"] = float(scored.mean())
    return row
