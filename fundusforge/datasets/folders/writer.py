"""Writing the folder layout, for truth and for predictions.

Pictures are written sample by sample, in any process. Each call returns its rows of the tables, and
`write_tables` gathers those.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from fundusforge.datasets.formats import records
from fundusforge.datasets.formats.graphs import write_graph
from fundusforge.datasets.formats.pictures import paint_labels, write_png
from fundusforge.datasets.formats.pixel_codes import as_probability
from fundusforge.datasets.formats.tables import Row, TableWriter, table_writer, write_table
from fundusforge.datasets.types import (
    LAYERS,
    PREDICTED_PARTS,
    Photograph,
    Prediction,
    Sample,
    Truth,
    layers_of,
)
from fundusforge.errors import InputError
from fundusforge.geometry.landmarks import inside

Rows = Mapping[str, list[Row]]  # by the table's name, without .csv

WIDTH_SITES = 300  # at most, in one picture
_CLEARANCE_WIDTHS = 2.0  # a width is not defined this near to a junction or a crossing
_MOST_CLASSES = 32  # a PNG whose values are no higher could pass for class numbers
_LEAST_16_BIT_PEAK = 256 / 65535  # a fainter map could pass for a mask of 0 and 1, or of 0 and 255
_COLUMNS = {
    "images": ("image", "width_px", "height_px", "um_per_px", "population"),
    "landmarks": records.LANDMARK_COLUMNS,
    "lesions": records.LESION_COLUMNS,
    **{kind: ("image", *columns) for kind, columns in records.POINT_COLUMNS.items()},
}


def write_sample(folder: Path, sample: Sample) -> Rows:
    """Write a photograph and all its truth."""
    truth = sample.truth
    (image_row,) = write_photograph(folder, sample.photograph)["images"]
    for name, layer in layers_of(truth).items():
        if name.partition("/")[0] not in PREDICTED_PARTS:
            write_png(layer_path(folder, name, sample.id), layer)
    rows: dict[str, list[Row]] = {
        "images": [{**image_row, "population": sample.population}],
        **write_prediction(folder, sample.id, truth_as_prediction(truth)),
    }
    if truth.lesion_records:
        rows["lesions"] = [{"image": sample.id, **vars(lesion)} for lesion in truth.lesion_records]
    return rows


def write_photograph(folder: Path, photograph: Photograph) -> Rows:
    """Write a photograph alone."""
    write_png(layer_path(folder, "images", photograph.id), photograph.image)
    height, width = photograph.image.shape[:2]
    row = {"image": photograph.id, "width_px": width, "height_px": height, "um_per_px": photograph.um_per_px}
    return {"images": [row]}


def write_prediction(folder: Path, image_id: str, prediction: Prediction) -> Rows:
    """Write whichever parts a prediction has."""
    for name, layer in layers_of(prediction).items():
        path = layer_path(folder, name, image_id)
        if LAYERS.get(name) == "labels":
            write_png(path, paint_labels(layer))
        elif layer.dtype == bool and layer.ndim == 2:
            write_png(path, layer)
        else:
            _write_probability(path, as_probability(layer, f"{image_id}: {name}"))
    if prediction.graph is not None:
        arch = prediction.landmarks.arch if prediction.landmarks else None
        write_graph(layer_path(folder, "graphs", image_id, ".json"), prediction.graph, arch)
    rows = {
        kind: records.point_rows(image_id, points, kind)
        for kind in records.POINT_COLUMNS
        if (points := getattr(prediction, kind)) is not None
    }
    if prediction.landmarks is not None:
        rows["landmarks"] = [records.landmark_row(image_id, prediction.landmarks)]
    for name in ("measurements", "grades"):
        if row := getattr(prediction, name):
            rows[name] = [
                {"image": image_id, **{column: _cell(name, value) for column, value in row.items()}}
            ]
    return rows


def write_tables(folder: Path, rows_of_samples: Iterable[Rows], **columns: Sequence[str]) -> None:
    """Write the tables as the samples' rows arrive. Tables whose columns are not fixed are written last.

    ``columns`` narrows a table, given by its name, to those columns.
    """
    columns = {**_COLUMNS, **columns}
    writers: dict[str, TableWriter] = {}
    held: dict[str, list[Row]] = {}
    with ExitStack() as files:
        for tables in rows_of_samples:
            for name, rows in tables.items():
                if name not in columns:
                    held.setdefault(name, []).extend(rows)
                    continue
                if name not in writers:
                    writers[name] = files.enter_context(table_writer(folder / f"{name}.csv", columns[name]))
                writers[name].write(rows)
    for name, rows in held.items():
        write_table(folder / f"{name}.csv", rows)


def layer_path(folder: Path, layer: str, image_id: str, suffix: str = ".png") -> Path:
    """Where a sample's layer lies. An ID or kind that would lead out of the folder is refused."""
    parts = [*layer.split("/", 1), image_id]
    if odd := [part for part in parts if part[:1] in ("", ".") or set(part) & set("/\\\0")]:
        raise InputError(f"{odd[0]!r} cannot be the name of a file")
    return folder / layer / f"{image_id}{suffix}"


def truth_as_prediction(truth: Truth) -> Prediction:
    """What a perfect algorithm would say."""
    parts = {name: getattr(truth, name) for name in PREDICTED_PARTS}
    return replace(Prediction(**parts), widths=width_sites(truth))


def width_sites(truth: Truth) -> np.ndarray | None:
    """(N, 3) x, y and width where widths are scored: spread over the view, clear of junctions."""
    graph = truth.graph
    if truth.widths is not None or graph is None:
        return truth.widths
    along, segments = np.cumsum(graph.steps()), graph.point_segments()
    to_end = np.minimum(
        along - along[graph.offsets[segments]], along[graph.offsets[segments + 1] - 1] - along
    )
    clear = to_end >= _CLEARANCE_WIDTHS * graph.widths
    if truth.fov is not None:
        clear &= inside(graph.points, truth.fov)
    sites = np.column_stack([graph.points, graph.widths])[clear].astype(np.float64)
    sites = sites[:: max(-(-len(sites) // WIDTH_SITES), 1)]
    if truth.crossings is not None and len(truth.crossings):
        gaps = np.linalg.norm(sites[:, None, :2] - truth.crossings, axis=2).min(axis=1)
        sites = sites[gaps >= np.maximum(_CLEARANCE_WIDTHS * sites[:, 2], graph.widths.max() / 2)]
    return sites


def _cell(table: str, value: float) -> float:
    """A value of a table. A grade's level is written as a whole number."""
    return int(value) if table == "grades" and float(value).is_integer() else value


def _write_probability(path: Path, values: np.ndarray) -> None:
    """Write a PNG of 8 bits, or of 16 for floats. What a PNG would not give back is written as ``.npy``."""
    high = values.max()
    if values.dtype == np.uint8 and not 0 < high <= _MOST_CLASSES:
        write_png(path, values)
    elif values.dtype != np.uint8 and ((values == 0) | (values == 1)).all():
        write_png(path, values == 1)
    elif values.dtype != np.uint8 and high >= _LEAST_16_BIT_PEAK:
        write_png(path, np.rint(values * 65535).astype(np.uint16))
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path.with_suffix(".npy"), values / np.float32(255) if values.dtype == np.uint8 else values)
