"""The first look at the photographs: their labels, and which of them one camera took."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fundusforge.datasets.observers import fingerprint
from fundusforge.datasets.sources import jpeg_coding
from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError
from fundusforge.generator.learning.camera.framing import Frame, measure_frame
from fundusforge.generator.learning.camera.light import Glimpse, glimpse
from fundusforge.generator.learning.camera.noise import Noise, measure_noise
from fundusforge.generator.learning.locating import Labelled, Labeller, label
from fundusforge.parallel import ordered_map

MOST_PHOTOGRAPHS = 64  # more would cost time and memory, and hardly change the fit
_MOST_NAMED = 5


@dataclass(frozen=True)
class Surveyed:
    """One photograph, with what can be measured before the camera is known."""

    labelled: Labelled
    frame: Frame
    glimpse: Glimpse
    noise: Noise
    um_per_px: float | None
    fingerprint: str


def survey(
    dataset: Dataset, indices: list[int], labeller: Labeller, workers: int | None
) -> tuple[list[Surveyed], list[str]]:
    """The usable photographs of the commonest camera, and a note on each thing that was left out."""
    notes = []
    if len(indices) > MOST_PHOTOGRAPHS:
        notes.append(f"{MOST_PHOTOGRAPHS} of the {len(indices):,} photographs were used, evenly spread.")
        indices = [indices[at] for at in np.linspace(0, len(indices) - 1, MOST_PHOTOGRAPHS, dtype=int)]
    results = list(
        ordered_map(partial(_survey, dataset, labeller), indices, workers=workers, progress="Labelling")
    )
    notes += [result for result in results if isinstance(result, str)]
    cameras: list[list[Surveyed]] = []
    for each in (result for result in results if isinstance(result, Surveyed)):
        alike = [camera for camera in cameras if camera[0].frame.is_like(each.frame)]
        alike[0].append(each) if alike else cameras.append([each])
    cameras.sort(key=len, reverse=True)
    if len(cameras) > 1:
        others = "; ".join(f"{_names(camera)} ({camera[0].frame})" for camera in cameras[1:])
        notes.append(
            f"The photographs come from several cameras, or are cut or scaled in several ways. "
            f"The profile is of the {len(cameras[0])} that are {cameras[0][0].frame}. "
            f"Learn each camera apart. Left out: {others}."
        )
    return cameras[0] if cameras else [], notes


def left_out(photograph_id: str, error: InputError) -> str:
    """The note on a photograph that cannot be used."""
    return f"{photograph_id} was left out: {error}"


def _survey(dataset: Dataset, labeller: Labeller, index: int) -> Surveyed | str:
    sample = dataset[index]
    try:
        labelled = label(sample, labeller)
    except InputError as error:
        return left_out(sample.id, error)
    return Surveyed(
        labelled,
        measure_frame(labelled, sample.image.shape),
        glimpse(labelled),
        measure_noise(sample.image, labelled, jpeg_coding(dataset, index)),
        sample.um_per_px,
        fingerprint(sample.image),
    )


def _names(camera: list[Surveyed]) -> str:
    more = f" and {len(camera) - _MOST_NAMED} more" if len(camera) > _MOST_NAMED else ""
    return ", ".join(each.labelled.id for each in camera[:_MOST_NAMED]) + more
