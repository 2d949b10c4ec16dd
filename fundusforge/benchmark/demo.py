"""The whole flow in one call: phantoms, two bundled algorithms, and their scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from fundusforge.benchmark.algorithms.running import run
from fundusforge.benchmark.scoring.job import score
from fundusforge.benchmark.scoring.results import Scores
from fundusforge.datasets.formats.outputs import new_folder
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.datasets.galleries import show
from fundusforge.datasets.observers import Observer, observed
from fundusforge.datasets.types import Dataset, Sample
from fundusforge.errors import InputError
from fundusforge.generator.phantoms import phantoms
from fundusforge.generator.sketching import sketch
from fundusforge.generator.writing import generate
from fundusforge.parallel import ordered_map

EYES, SEED = 6, "demo"
ALGORITHMS = ("segment", "detect")  # `score` adds the mean shape, as the baseline of any landmarks
GALLERY = (  # each eye's profile, which brings its camera, and its population
    ("idrid", "diabetic-severe"),
    ("hrf", "healthy"),
    ("fives", "amd"),
    ("chase", "glaucoma"),
    ("drive", "myopic"),
    ("drive", "diabetic-treated"),
)


def demo(folder: StrPath = "fundusforge-demo", *, camera: str = "drive") -> Scores:
    """Draw a few eyes, run two bundled algorithms on them, and score those.

    Parameters
    ----------
    folder
        A new or empty folder for ``eyes.h5``, ``predictions``, ``report.html`` and ``gallery.png``, which
        shows several cameras and diseases.
    camera
        That of the eyes which are scored.

    Returns
    -------
    Scores
        As `score` gives them.

    Examples
    --------
    >>> fundusforge.demo("tour").mean("vessels_dice", "segment") > 0.5
    True
    """
    phantoms(EYES, camera=camera)  # An unknown camera fails now.
    with new_folder(folder) as work:
        # First use is mostly compiling. Each job compiles other kernels, and finds the other's in the cache.
        jobs: list[Callable[[], Any]] = [
            partial(_show_gallery, work / "gallery.png"),
            partial(_scored, work, EYES, camera),
        ]
        _, scores = ordered_map(lambda job: job(), jobs)
        return scores


def _show_gallery(path: Path) -> None:
    """First compile what the other job will need once it has grown its trees."""
    observed(sketch(), Observer())
    show(_Showcase(GALLERY), path, count=len(GALLERY))


def _scored(folder: Path, count: int, camera: str) -> Scores:
    eyes = generate(folder / "eyes.h5", count, seed=SEED, camera=camera, workers=1)
    predictions = [folder / "predictions" / name for name in ALGORITHMS]
    for output in predictions:
        failures = run(output.name, eyes, output, workers=1).failures
        if len(failures) == count:
            raise InputError(f"{output.name} failed on every eye: {failures[eyes.ids[0]]}")
    return score(eyes, predictions, folder, worst=1, workers=1)


@dataclass(frozen=True)
class _Showcase(Dataset):
    """An eye for each profile and population, with its caption for an ID."""

    choices: Sequence[tuple[str, str]]

    @property
    def ids(self) -> Sequence[str]:
        return [f"{population}, {profile}" for profile, population in self.choices]

    def sample(self, index: int) -> Sample:
        profile, population = self.choices[index]
        eyes = phantoms(index + 1, seed=SEED, population=population, profile=profile)
        return replace(eyes[index], id=self.ids[index])
