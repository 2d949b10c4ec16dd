"""The layouts that `export` writes. Each is a function that fills an empty folder from a dataset."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fundusforge.datasets.folders.writer import Rows, layer_path, write_sample, write_tables
from fundusforge.datasets.formats.pictures import paint_labels, write_png
from fundusforge.datasets.formats.tables import write_table
from fundusforge.datasets.renaming import Unlabelled
from fundusforge.datasets.summary import truth_row
from fundusforge.datasets.types import LAYERS, Dataset, Sample, layers_of
from fundusforge.errors import InputError
from fundusforge.geometry.fov import find_fov
from fundusforge.geometry.graph import ARTERY, CROSSING, VEIN
from fundusforge.parallel import ordered_map

NNUNET_FOLDER = "Dataset001_Fundusforge"  # made inside any folder that is not itself named like this
_NNUNET_LABELS = {
    "vessels": {"vessel": 1},
    "artery_vein": {"artery": ARTERY, "vein": VEIN, "crossing": CROSSING},
}


def write_own_layout(folder: Path, dataset: Dataset, workers: int | None) -> None:
    """The layout of truth and predictions that `score` reads."""
    write_tables(folder, _each(partial(_own_sample, folder), dataset, workers))


def write_drive(folder: Path, dataset: Dataset, workers: int | None) -> None:
    """Numbered files as in DRIVE: the first half to test on, the second to train on.

    A blind copy is all test, and keeps its random IDs in place of numbers.
    """
    count, blind = len(dataset), isinstance(dataset, Unlabelled)
    numbers = dataset.ids if blind else [f"{n:0{max(2, len(str(count)))}}" for n in range(1, count + 1)]
    splits = ["test" if blind or 2 * index < count else "training" for index in range(count)]
    rows = _each(partial(_drive_sample, folder, list(zip(numbers, splits, strict=True))), dataset, workers)
    write_table(folder / "ids.csv", rows, ("image", "original"))


def write_nnunet(folder: Path, dataset: Dataset, workers: int | None, layer: str = "vessels") -> None:
    """A raw dataset of nnU-Net v2, whose labels are ``layer``. A blind copy holds test images only."""
    labels = {"background": 0, **_NNUNET_LABELS[layer]}
    highest = [
        each for each in _each(partial(_nnunet_case, folder, layer), dataset, workers) if each is not None
    ]
    labelled = len(highest)
    if not labelled and not isinstance(dataset, Unlabelled):
        raise InputError(f"No sample has the {layer} truth that nnU-Net's labels are made from")
    described = {
        "channel_names": {"0": "R", "1": "G", "2": "B"},
        "labels": labels | ({"ignore": len(labels)} if len(labels) in highest else {}),
        "numTraining": labelled,
        "file_ending": ".png",
    }
    (folder / "dataset.json").write_text(json.dumps(described, indent=2))


def is_nnunet_name(name: str) -> bool:
    """Whether nnU-Net accepts this as the name of a dataset's folder."""
    return bool(re.fullmatch(r"Dataset\d{3}_.+", name))


def write_huggingface(folder: Path, dataset: Dataset, workers: int | None) -> None:
    """A Hugging Face image folder: one split, with a column for each mask, landmark and measurement."""
    split = folder / ("test" if isinstance(dataset, Unlabelled) else "train")
    split.mkdir()
    with (split / "metadata.jsonl").open("w", encoding="utf-8") as file:
        for row in _each(partial(_huggingface_row, split), dataset, workers):
            file.write(json.dumps(row) + "\n")


def _each(write: Callable[[int, Sample], Any], dataset: Dataset, workers: int | None) -> Iterator[Any]:
    indices = range(len(dataset))
    return ordered_map(
        lambda index: write(index, dataset[index]), indices, workers=workers, progress="export"
    )


def _own_sample(folder: Path, _: int, sample: Sample) -> Rows:
    return write_sample(folder, sample)


def _drive_sample(
    folder: Path, names: list[tuple[str, str]], index: int, sample: Sample
) -> Mapping[str, str]:
    (number, split), truth = names[index], sample.truth
    fov = find_fov(sample.image).mask if truth.fov is None else truth.fov
    pictures = {
        ("images", f"_{split}.tif"): sample.image,
        ("mask", f"_{split}_mask.gif"): fov & ~truth.ignored["vessels"]
        if "vessels" in truth.ignored
        else fov,
        ("1st_manual", "_manual1.gif"): truth.vessels,
        ("2nd_manual", "_manual2.gif"): truth.second_observer,
    }
    for (layer, suffix), pixels in pictures.items():
        if pixels is not None:
            path = layer_path(folder / split, layer, number, suffix)
            path.parent.mkdir(parents=True, exist_ok=True)
            # Unoptimised, a GIF's palette indices stay 0 and 255, as loaders of DRIVE assume.
            Image.fromarray(pixels * np.uint8(255) if pixels.dtype == bool else pixels).save(
                path, optimize=False
            )
    return {"image": f"{number}_{split}", "original": sample.id}


def _nnunet_case(folder: Path, layer: str, _: int, sample: Sample) -> int | None:
    """Write a case, for training if it has labels, and return the highest of them."""
    labels = getattr(sample.truth, layer)
    images = "imagesTs" if labels is None else "imagesTr"
    write_png(layer_path(folder, images, sample.id, "_0000.png"), sample.image)
    if labels is None:
        return None
    labels = labels.astype(np.uint8)
    if layer in sample.truth.ignored:  # nnU-Net wants its label for these to be the highest
        labels[sample.truth.ignored[layer]] = len(_NNUNET_LABELS[layer]) + 1
    write_png(layer_path(folder, "labelsTr", sample.id), labels)
    return int(labels.max())


def hub_row(sample: Sample) -> tuple[dict[str, object], dict[str, np.ndarray]]:
    """A sample as Hugging Face shows it: its known values by column, and its pictures by layer."""
    pictures = {
        name: paint_labels(layer) if LAYERS.get(name) == "labels" else layer
        for name, layer in layers_of(sample.truth).items()
        if LAYERS.get(name) != "share"
    }
    row = {"id": sample.id, **truth_row(sample), "image": None}
    return {column: value for column, value in row.items() if _is_known(value)}, {
        "image": sample.image,
        **pictures,
    }


def _huggingface_row(split: Path, _: int, sample: Sample) -> dict[str, object]:
    row, pictures = hub_row(sample)
    for layer, pixels in pictures.items():
        write_png(path := layer_path(split, "images" if layer == "image" else layer, sample.id), pixels)
        column = "file_name" if layer == "image" else f"{layer.replace('/', '_')}_file_name"
        row[column] = path.relative_to(split).as_posix()
    return row


def _is_known(value: object) -> bool:
    return math.isfinite(value) if isinstance(value, float) else value is not None
