"""Pictures for people: truth drawn over a photograph, and galleries of a dataset."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from fundusforge.datasets.formats.outputs import new_file, refuse_existing
from fundusforge.datasets.formats.pictures import StrPath, check_size
from fundusforge.datasets.formats.png import encode_png
from fundusforge.datasets.sources import Source, open_dataset
from fundusforge.datasets.types import Dataset, Photograph, Sample
from fundusforge.errors import InputError
from fundusforge.geometry.graph import ARTERY, CROSSING, VEIN
from fundusforge.geometry.landmarks import Landmarks
from fundusforge.parallel import ordered_map

Shown = Literal["both", "photographs", "truth"]

VESSEL_COLOUR = (255, 255, 255)  # where arteries are not told from veins
KIND_COLOURS = {ARTERY: (255, 70, 60), VEIN: (70, 140, 255), CROSSING: (60, 230, 90)}
DISC_COLOUR, CUP_COLOUR, LESION_COLOUR = (255, 230, 60), (255, 255, 255), (255, 90, 255)
LANDMARK_COLOUR = (90, 255, 230)
_DIMMING = 0.45  # of the photograph under its truth
_CAPTION_PX = 20
_SUBPIXEL_BITS = 4
_PREVIEW_COUNT, _PREVIEW_PX = 4, 400  # in a notebook
_SOFTWARE = {"Software": "Fundusforge"}  # by which --overwrite knows a sheet of ours from a photograph


def truth_overlay(sample: Sample, width_px: int | None = None) -> np.ndarray:
    """The dimmed photograph with its vessels, disc, cup, lesions and landmarks.

    Parameters
    ----------
    sample
        The picture and its truth.
    width_px
        The width to draw at; by default the photograph's own.

    Returns
    -------
    (h, width_px, 3) uint8
        RGB, with arteries in red and veins in blue.

    Examples
    --------
    >>> fundusforge.truth_overlay(fundusforge.phantoms(1, seed=0, camera="160x128")[0], 80).shape
    (64, 80, 3)
    """
    truth = sample.truth
    scale = (width_px or sample.image.shape[1]) / sample.image.shape[1]
    picture = _scaled(sample.image, scale) * np.float32(_DIMMING)
    layers = [] if truth.vessels is None else [(truth.vessels, VESSEL_COLOUR)]
    if truth.artery_vein is not None:
        layers = [(mask & (truth.artery_vein == 0), colour) for mask, colour in layers]
        layers += [(truth.artery_vein == kind, colour) for kind, colour in KIND_COLOURS.items()]
    layers += [(mask, LESION_COLOUR) for mask in truth.lesions.values() if mask.any()]
    for mask, colour in layers:
        share = _shrunk_mask(mask, scale)[..., None] / np.float32(255)
        picture += share * (np.array(colour, np.float32) - picture)
    picture = picture.round().astype(np.uint8)
    for outlined, colour in ((truth.disc, DISC_COLOUR), (truth.cup, CUP_COLOUR)):
        if outlined is not None:
            inside = (_shrunk_mask(outlined, scale) > 127).view(np.uint8)
            outlines = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
            cv2.drawContours(picture, outlines, -1, colour, 1, cv2.LINE_AA)
    if truth.landmarks is not None:
        _draw_landmarks(picture, truth.landmarks, scale)
    return picture


def gallery(
    data: Source,
    *,
    count: int = 12,
    view: Shown = "both",
    columns: int | None = None,
    width_px: int = 480,
    workers: int | None = 1,
) -> np.ndarray:
    """A sheet of the first ``count`` samples, each picture ``width_px`` wide and captioned with its ID.

    Parameters
    ----------
    data
        Anything that `open_dataset` opens.
    view
        Whether to show the "photographs", their "truth", or "both" side by side.
    columns
        The samples in a row; by default the sheet is about square.
    workers
        The number of processes, or None for all cores.

    Returns
    -------
    (H, W, 3) uint8
        RGB.

    Examples
    --------
    >>> eyes = fundusforge.phantoms(2, seed=0, camera="160x128")
    >>> fundusforge.gallery(eyes, columns=2, width_px=100).shape
    (100, 400, 3)
    """
    if min(count, width_px, 1 if columns is None else columns) < 1:
        raise InputError("A gallery's count, columns and width must each be at least 1")
    dataset = open_dataset(data)
    count, panels = min(count, len(dataset)), 2 if view == "both" else 1
    check_size((count * width_px // 2, panels * width_px), "The gallery")
    cells = list(ordered_map(partial(_cell, dataset, view, width_px), range(count), workers=workers))
    return _grid(cells, min(columns or math.ceil(math.sqrt(count / panels)), count))


def show(
    data: Source,
    output: StrPath,
    *,
    count: int = 12,
    view: Shown = "both",
    columns: int | None = None,
    width_px: int = 480,
    overwrite: bool = False,
) -> None:
    """Write the `gallery` of any dataset as a PNG file.

    Parameters
    ----------
    data, count, view, columns, width_px
        As for `gallery`.
    output
        The file to write.
    overwrite
        Replace an earlier sheet. No other picture is ever replaced.

    Returns
    -------
    None
        `gallery` returns the same sheet as an array.

    Examples
    --------
    >>> fundusforge.show(fundusforge.phantoms(2, seed=0, camera="160x128"), "eyes.png")
    """
    if Path(output).suffix.lower() != ".png":
        raise InputError(f"{output}: the picture is a PNG file, so its name must end in .png")
    dataset = open_dataset(data)
    refuse_existing(Path(output), overwrite, ours=_is_sheet, inputs=[data, dataset])
    with new_file(output, overwrite=overwrite) as path:
        sheet = gallery(dataset, count=count, view=view, columns=columns, width_px=width_px)
        path.write_bytes(encode_png(sheet, _SOFTWARE))


def preview(shown: Photograph | Sample | Dataset) -> bytes:
    """The small PNG picture that a notebook shows."""
    if isinstance(shown, Dataset):
        count, width = _PREVIEW_COUNT, _PREVIEW_PX // 2
        return encode_png(gallery(shown, count=count, view="photographs", columns=count, width_px=width))
    return encode_png(_captioned(shown, True, _PREVIEW_PX))


def _is_sheet(path: Path) -> bool:
    with path.open("rb") as file:
        return b"Software\0Fundusforge" in file.read(100)


def _scaled(pixels: np.ndarray, scale: float) -> np.ndarray:
    size = [max(1, round(length * scale)) for length in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _shrunk_mask(mask: np.ndarray, scale: float) -> np.ndarray:
    return _scaled(mask.view(np.uint8) * np.uint8(255), scale)


def _draw_landmarks(picture: np.ndarray, landmarks: Landmarks, scale: float) -> None:
    unit = 2**_SUBPIXEL_BITS
    radius = round(unit * max(2.5, picture.shape[1] / 200))
    for point in (landmarks.points[landmarks.visible] + 0.5) * scale - 0.5:
        centre = np.rint(unit * point).astype(int).tolist()
        cv2.circle(picture, centre, radius, LANDMARK_COLOUR, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)


def _cell(dataset: Dataset, view: Shown, width_px: int, index: int) -> np.ndarray:
    shown = dataset.photograph(index) if view == "photographs" else dataset.sample(index)
    return _captioned(shown, view != "truth", width_px)


def _captioned(shown: Photograph | Sample, with_photograph: bool, width_px: int) -> np.ndarray:
    panels = [_scaled(shown.image, width_px / shown.image.shape[1])] if with_photograph else []
    if isinstance(shown, Sample):
        panels.append(truth_overlay(shown, width_px))
    cell = np.pad(np.hstack(panels), ((0, _CAPTION_PX), (0, 0), (0, 0)))
    cv2.putText(cell, shown.id, (6, len(cell) - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (200,) * 3, 1, cv2.LINE_AA)
    return cell


def _grid(cells: Sequence[np.ndarray], columns: int) -> np.ndarray:
    height, width = max(map(len, cells)), cells[0].shape[1]
    sheet = np.zeros((math.ceil(len(cells) / columns) * height, columns * width, 3), np.uint8)
    for number, cell in enumerate(cells):
        row, column = divmod(number, columns)
        sheet[row * height :, column * width :][: len(cell), :width] = cell
    return sheet
