"""The types that cross packages. Arrays are [row, column]; points are (x, y)."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

import numpy as np

from fundusforge.errors import InputError
from fundusforge.geometry.graph import VesselGraph
from fundusforge.geometry.landmarks import Landmarks

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Photograph:
    """All that an algorithm receives.

    Parameters
    ----------
    id : str
    image : (H, W, 3) uint8
        RGB.
    um_per_px : float, optional
        The scale, if it is known.

    Examples
    --------
    >>> fundusforge.phantoms(1, seed=0, camera="160x128").photograph(0)
    <Photograph p...-000000, 160x128>
    """

    id: str
    image: np.ndarray
    um_per_px: float | None = None

    def __repr__(self) -> str:
        return f"<Photograph {self.id}, {self.image.shape[1]}x{self.image.shape[0]}>"

    def _repr_png_(self) -> bytes:
        from fundusforge.datasets.galleries import preview

        return preview(self)


@dataclass(frozen=True)
class Lesion:
    """One lesion. ``kind`` is one of LESION_KINDS; ``form`` tells a dot haemorrhage from a flame."""

    kind: str
    x: float
    y: float
    area_px: float
    form: str = ""


@dataclass(frozen=True)
class Truth:
    """What is known of one picture. A phantom has all of it; a real database leaves some None or empty.

    Attributes
    ----------
    fov, vessels, disc, cup : (H, W) bool
        ``vessels`` holds the pixels of the field of view that vessels cover by half or more, and those
        of their centrelines, so that a thin vessel stays whole.
    coverage : (H, W) uint8
        The share of each pixel that vessels cover, 0 to 255.
    artery_vein : (H, W) uint8
        0, or ARTERY, VEIN or CROSSING of `fundusforge.geometry.graph`.
    second_observer : (H, W) bool
        A second person's vessel mask.
    lesions : kind -> (H, W) bool
        The kinds that were labelled. An all-false mask says that the eye has none of that kind.
    widths : (N, 3) float
        x, y and the width in pixels at chosen sites, where there is no graph to take them from.
    bifurcations : (N, 3) float
        x, y and the angle between the daughters in degrees, inside the field of view.
    crossings : (N, 2) float
        Where an artery's centreline crosses a vein's, inside the field of view.
    measurements : column of measurements.csv -> value
    grades : column of grades.csv -> level
    ignored : layer or kind of lesion -> (H, W) bool
        The pixels that a database's mask declares as not to be scored.

    Examples
    --------
    >>> fundusforge.Truth(measurements={"avr": 0.7}, grades={"dr_grade": 2})
    <Truth with measurements, grades>
    """

    fov: np.ndarray | None = None
    vessels: np.ndarray | None = None
    coverage: np.ndarray | None = None
    artery_vein: np.ndarray | None = None
    second_observer: np.ndarray | None = None
    disc: np.ndarray | None = None
    cup: np.ndarray | None = None
    lesions: Mapping[str, np.ndarray] = field(default_factory=dict)
    lesion_records: tuple[Lesion, ...] = ()
    graph: VesselGraph | None = None
    widths: np.ndarray | None = None
    bifurcations: np.ndarray | None = None
    crossings: np.ndarray | None = None
    landmarks: Landmarks | None = None
    measurements: Mapping[str, float] = field(default_factory=dict)
    grades: Mapping[str, float] = field(default_factory=dict)
    ignored: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Truth with {_known_parts(self)}>"


@dataclass(frozen=True)
class Prediction:
    """What an algorithm says of one picture: any subset, with the meanings of `Truth`.

    Parameters
    ----------
    vessels, disc, cup : (H, W) array, optional
        A mask, or probabilities as uint8 (0 to 255) or as floats (0 to 1).
    lesions : mapping
        Such an array for each kind of lesion.
    artery_vein, graph, bifurcations, crossings, landmarks, measurements : optional
        As in `Truth`.
    widths : (N, 3) array, optional
        x, y and the width in pixels.
    grades : mapping
        A level or, where there are two levels, a probability. A key such as ``dr_grade_p3`` holds the
        probability of one level.

    Examples
    --------
    >>> image = fundusforge.phantoms(1, seed=0, camera="160x128")[0].image
    >>> fundusforge.Prediction(vessels=image[..., 1] < 60)
    <Prediction of vessels>
    """

    vessels: np.ndarray | None = None
    artery_vein: np.ndarray | None = None
    disc: np.ndarray | None = None
    cup: np.ndarray | None = None
    lesions: Mapping[str, np.ndarray] = field(default_factory=dict)
    graph: VesselGraph | None = None
    widths: np.ndarray | None = None
    bifurcations: np.ndarray | None = None
    crossings: np.ndarray | None = None
    landmarks: Landmarks | None = None
    measurements: Mapping[str, float] = field(default_factory=dict)
    grades: Mapping[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Prediction of {_known_parts(self)}>"


def _known_parts(labels: Truth | Prediction) -> str:
    known = (
        name
        for name, part in vars(labels).items()
        if (part if isinstance(part, Mapping | tuple) else part is not None)
    )
    return ", ".join(known) or "nothing"


# The layers that have a value for each pixel, lesions apart. A "mask" is boolean, a "share" runs from 0 to
# 255, and "labels" are the codes of arteries and veins. Every reader and writer works from this table, so a
# new layer needs only a row here and its field above.
LAYERS: Mapping[str, Literal["mask", "share", "labels"]] = {
    "vessels": "mask",
    "artery_vein": "labels",
    "disc": "mask",
    "cup": "mask",
    "fov": "mask",
    "coverage": "share",
    "second_observer": "mask",
}
LAYER_GROUPS = ("lesions", "ignored")  # each holds any number of masks, by name
PREDICTED_PARTS = tuple(part.name for part in fields(Prediction))
PREDICTED_LAYERS = tuple(name for name in LAYERS if name in PREDICTED_PARTS)


def layers_of(labels: Truth | Prediction) -> dict[str, np.ndarray]:
    """The known layers by name, with those of a group as ``lesions/KIND`` and ``ignored/NAME``."""
    layers = {name: layer for name in LAYERS if (layer := getattr(labels, name, None)) is not None}
    return layers | {
        f"{group}/{name}": mask for group in LAYER_GROUPS for name, mask in getattr(labels, group, {}).items()
    }


@dataclass(frozen=True)
class Sample:
    """A picture with its truth. A notebook shows the two side by side.

    Parameters
    ----------
    id, image, um_per_px
        As for `Photograph`.
    truth : Truth
    population : str, optional
        The kind of eye, such as "glaucoma".
    parameters : mapping
        Every value that was drawn for a phantom, by dotted key.

    Examples
    --------
    >>> fundusforge.phantoms(1, seed=0, camera="160x128")[0]
    <Sample p...-000000, 160x128, healthy, with fov, vessels, ...>
    """

    id: str
    image: np.ndarray
    truth: Truth
    um_per_px: float | None = None
    population: str | None = None
    parameters: Mapping[str, float | str] = field(default_factory=dict)

    @property
    def photograph(self) -> Photograph:
        """The picture without its truth."""
        return Photograph(self.id, self.image, self.um_per_px)

    def __repr__(self) -> str:
        facts = self.id, f"{self.image.shape[1]}x{self.image.shape[0]}", self.population
        return f"<Sample {', '.join(filter(None, facts))}, with {_known_parts(self.truth)}>"

    def _repr_png_(self) -> bytes:
        from fundusforge.datasets.galleries import preview

        return preview(self)


class Dataset(Sequence[Sample]):
    """Samples that are read or drawn on demand, by position, slice or ID.

    A dataset is cheap to pickle, so that workers load their own samples. A subclass defines ``ids`` and
    ``sample``. A notebook shows the first few photographs.

    Attributes
    ----------
    ids : sequence of str
        The ID of each sample, in order.
    description : mapping
        Where the samples come from, such as the recipe and seed of phantoms.
    paths : sequence of Path
        The files that the samples are read from.

    Examples
    --------
    >>> eyes = fundusforge.phantoms(5, seed=0, camera="160x128")
    >>> eyes[1:3]
    <Subset of 2 samples>
    >>> eyes[eyes.ids[4]].image.shape
    (128, 160, 3)
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "__repr__" not in vars(cls):  # Otherwise `dataclass` would write one that lists every field.
            cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,} sample{'s' * (len(self) != 1)}>"

    def _repr_png_(self) -> bytes | None:
        from fundusforge.datasets.galleries import preview

        try:
            return preview(self)
        except InputError:  # It is empty, or holds truth alone.
            return None

    @property
    @abstractmethod
    def ids(self) -> Sequence[str]:
        """The ID of each sample, in order."""

    @abstractmethod
    def sample(self, index: int) -> Sample:
        """The sample at ``index``, from 0."""

    def photograph(self, index: int) -> Photograph:
        """One picture alone. Subclasses skip the cost of its truth where they can."""
        return self.sample(index).photograph

    def facts(self, index: int) -> Sample:
        """A sample of which only the numbers and words are needed. Subclasses may leave out its pixels."""
        return self.sample(index)

    def to_dataframe(self, *, parameters: bool = False, workers: int | None = 1) -> "pd.DataFrame":
        """The truth that fits in a table, with a row for each sample.

        Parameters
        ----------
        parameters
            Add a column for each value that was drawn, such as ``disc.cup_ratio``.
        workers
            The number of processes, or None for all cores. An HDF5 file needs only one.

        Returns
        -------
        pandas.DataFrame
            The ID as ``image``, the population, the scale, and the columns of landmarks.csv,
            measurements.csv and grades.csv. What a sample lacks is NaN.

        Examples
        --------
        >>> table = fundusforge.phantoms(2, seed=0, camera="160x128").to_dataframe()
        >>> table[["image", "eye", "disc_x", "vertical_cdr"]].shape
        (2, 4)
        """
        from fundusforge.datasets.summary import truth_table

        return truth_table(self, parameters, workers)

    @property
    def description(self) -> Mapping[str, object]:
        """Where the samples come from, as JSON values."""
        return {}

    @property
    def paths(self) -> Sequence[Path]:
        """The files that the samples are read from, which no output may replace."""
        return ()

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, key: int | str) -> Sample: ...
    @overload
    def __getitem__(self, key: slice) -> "Dataset": ...
    def __getitem__(self, key: int | str | slice) -> "Sample | Dataset":
        if isinstance(key, slice):
            return Subset(self, range(len(self))[key])
        if isinstance(key, str):
            if key not in self.ids:
                raise KeyError(key)
            key = self.ids.index(key)
        return self.sample(range(len(self))[key])


@dataclass(frozen=True)
class Subset(Dataset):
    """Some of a dataset's samples."""

    whole: Dataset
    indices: Sequence[int]

    @property
    def ids(self) -> Sequence[str]:
        ids = self.whole.ids
        return [ids[index] for index in self.indices]

    def sample(self, index: int) -> Sample:
        return self.whole.sample(self.indices[index])

    def photograph(self, index: int) -> Photograph:
        return self.whole.photograph(self.indices[index])

    def facts(self, index: int) -> Sample:
        return self.whole.facts(self.indices[index])

    @property
    def description(self) -> Mapping[str, object]:
        return self.whole.description

    @property
    def paths(self) -> Sequence[Path]:
        return self.whole.paths

    def __len__(self) -> int:
        return len(self.indices)
