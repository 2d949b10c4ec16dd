"""Photographing an eye again with another camera setting, without building or painting it again."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from fundusforge.datasets.types import Dataset, Sample
from fundusforge.generator.imaging.parameters import CAMERA_PARAMETERS
from fundusforge.generator.imaging.view import View
from fundusforge.generator.phantoms import Phantoms
from fundusforge.generator.recipes.distributions import Value
from fundusforge.generator.recipes.parameters import Drawn
from fundusforge.generator.rendering import expose, paint_eye

_LAST = threading.local()  # holds each worker's last sitting


@dataclass(frozen=True)
class Retakes(Dataset):
    """The very samples of ``phantoms``, which are the ``unchanged`` ones but for the camera's ``changes``.

    They come quickly when the same eye is asked for many times running.
    """

    phantoms: Phantoms
    unchanged: Phantoms
    changes: Mapping[str, Value]

    @property
    def ids(self) -> Sequence[str]:
        return self.phantoms.ids

    def sample(self, index: int) -> Sample:
        sitting = getattr(_LAST, "sitting", None)
        if sitting is None or sitting.subject != (self.unchanged, index):
            sitting = _LAST.sitting = _Sitting(self.unchanged, index)
        scene = replace(sitting.scene, drawn=Drawn({**sitting.scene.drawn.values, **self.changes}))
        view = View.of(scene.drawn)
        if sitting.read.isdisjoint(self.changes):
            canvas, truth = sitting.canvas.copy(), sitting.truth
        else:
            canvas, truth = paint_eye(scene, view)
        return self.phantoms.as_sample(index, scene, view, *expose(canvas, truth, scene, view))


def quickest(phantoms: Phantoms, unchanged: Phantoms, changes: Mapping[str, object]) -> Dataset:
    """``phantoms``, as retakes if ``changes`` only fix numbers of the camera, on which no eye depends."""
    numbers = {key: value for key, value in changes.items() if isinstance(value, int | float)}
    if len(numbers) == len(changes) and numbers.keys() <= CAMERA_PARAMETERS.keys():
        return Retakes(phantoms, unchanged, numbers)
    return phantoms


def forget() -> None:
    """Free the eye that this thread holds."""
    _LAST.sitting = None


class _Sitting:
    """One eye, painted, with the keys of the parameters that its painting has ``read``."""

    def __init__(self, phantoms: Phantoms, index: int) -> None:
        self.subject, self.scene = (phantoms, index), phantoms.scene(index)
        watched = replace(self.scene, drawn=Drawn(values := _Watched(self.scene.drawn.values)))
        self.canvas, self.truth = paint_eye(watched, View.of(watched.drawn))
        self.read = values.read


class _Watched(Mapping[str, Value]):
    def __init__(self, values: Mapping[str, Value]) -> None:
        self._values, self.read = values, set[str]()

    def __getitem__(self, key: str) -> Value:
        self.read.add(key)
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
