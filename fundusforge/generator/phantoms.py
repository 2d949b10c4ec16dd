"""Phantoms as a dataset that draws each one when it is asked for."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from fundusforge.datasets.types import Dataset, Sample, Truth
from fundusforge.errors import InputError
from fundusforge.generator.credits import credit
from fundusforge.generator.fields.streams import Streams, seed_text
from fundusforge.generator.imaging.view import View
from fundusforge.generator.lesions.forms import SOURCE, uses_fitted_lesions
from fundusforge.generator.loading import BUNDLED, DEFAULT, find_profile, load_profile
from fundusforge.generator.recipes.distributions import checked_weights, weighted_index
from fundusforge.generator.recipes.parameters import checked_settings
from fundusforge.generator.recipes.recipe import Component, resolve
from fundusforge.generator.rendering import render
from fundusforge.generator.scene import Scene, draw_scene

MAX_PHANTOMS = 1_000_000
REVISION = 2  # part of every ID; it goes up whenever a release changes the phantom that a recipe gives


@dataclass(frozen=True)
class Phantoms(Dataset):
    """A sequence of phantoms that needs no file. `phantoms` makes one.

    Parameters
    ----------
    size, seed, profile, training, exact
        As for `phantoms`.
    population, camera
        Their names, for the description.
    components
        The populations of the mixture, each with its share and all its settings.

    Examples
    --------
    >>> eyes = fundusforge.phantoms(3, seed=1, profile="drive")
    >>> fundusforge.Phantoms.from_description(eyes.description).ids == eyes.ids
    True
    """

    size: int
    seed: str
    population: str
    camera: str
    components: tuple[Component, ...]
    profile: str | Path | None = None
    training: bool = False
    exact: bool = False

    @classmethod
    def from_description(
        cls, description: Mapping[str, Any], profile: str | Path | None = None
    ) -> "Phantoms":
        """The phantoms that a `description` came from. ``profile`` must be the one that drew them."""
        try:
            recipe, wanted = description["recipe"], description["profile"]["hash"]
            checked_weights([part["share"] for part in recipe["components"]])
            components = tuple(
                Component(str(part["name"]), part["share"], checked_settings(part["settings"], "the recipe"))
                for part in recipe["components"]
            )
            names = str(recipe["population"]), str(recipe["camera"])
            size, seed, training = description["count"], str(description["seed"]), description["training"]
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(f"these samples carry no whole recipe to draw them from: {error!r}") from error
        if (revision := description.get("revision", 1)) != REVISION:
            raise InputError(
                f"these phantoms were drawn by revision {revision} of the generator, and this is {REVISION}; "
                "their file can be read, but only the release that wrote it can draw them again"
            )
        profile = profile or description["profile"].get("name")
        if load_profile(profile).hash != wanted:
            raise InputError(
                f"these phantoms were drawn with another profile (hash {wanted}) than "
                f"{profile or 'the bundled one'}; give that one with --profile"
            )
        return cls(
            _checked_count(size),
            seed,
            *names,
            components,
            _absolute(profile),
            bool(training),
            bool(description.get("exact")),
        )

    @property
    def description(self) -> Mapping[str, Any]:
        profile = load_profile(self.profile)
        # Observers' habits go with the pixels that they drew on.
        observer = (load_profile(self.camera) if self._borrows_camera else profile).observer
        return {
            "count": self.size,
            "seed": self.seed,
            "training": self.training,
            "revision": REVISION,
            "exact": self.exact,
            "recipe": {
                "population": self.population,
                "camera": self.camera,
                "components": [asdict(component) for component in self.components],
            },
            "profile": {
                "name": self.profile if isinstance(self.profile, str) else None,
                "hash": profile.hash,
                "real_tiles": profile.real_tiles,
                "sources": list(profile.sources),
                "model_labelled": list(profile.model_labelled),
                "photographs": list(profile.photographs),
            },
            "observer": observer and asdict(observer),
            "sources": [credit(name) for name in self._sources()],
        }

    @property
    def ids(self) -> Sequence[str]:
        return [self._id(index) for index in range(self.size)]

    def sample(self, index: int) -> Sample:
        scene = self.scene(index)
        view = View.of(scene.drawn)
        return self.as_sample(index, scene, view, *render(scene, view))

    def scene(self, index: int) -> Scene:
        """A phantom's eye, before any camera sees it."""
        streams = Streams.of(self.seed, index, self.training)
        return draw_scene(load_profile(self.profile), self.component(index).settings, streams)

    def as_sample(self, index: int, scene: Scene, view: View, image: np.ndarray, truth: Truth) -> Sample:
        """A rendered scene under its phantom's ID."""
        name = self.component(index).name
        return Sample(self._id(index), image, truth, 1000 * view.mm_per_px, name, scene.drawn.values)

    def component(self, index: int) -> Component:
        """The population of the mixture that a phantom belongs to."""
        if self.exact:
            return self.components[self._dealt[index]]
        quantile = Streams.of(self.seed, index, self.training).quantile("population")
        return self.components[weighted_index([component.share for component in self.components], quantile)]

    @cached_property
    def _dealt(self) -> np.ndarray:
        """Each phantom's component, with counts as near to the shares as whole numbers get, shuffled."""
        shares = np.array([component.share for component in self.components])
        counts, remainders = np.divmod(self.size * shares / shares.sum(), 1)
        counts[np.argsort(-remainders, kind="stable")[: self.size - int(counts.sum())]] += 1
        dealt = np.repeat(np.arange(len(counts)), counts.astype(int))
        return Streams.of(self.seed, 0, self.training).generator("proportions").permutation(dealt)

    def __len__(self) -> int:
        return self.size

    @property
    def _borrows_camera(self) -> bool:
        return self.camera.lower() in BUNDLED and self.camera.lower() != (self.profile or DEFAULT)

    def _sources(self) -> list[str]:
        """The databases behind the camera and the lesions; the profile names its own."""
        names = {load_profile(self.camera).sources[0]["name"]} if self._borrows_camera else set()
        names |= {SOURCE for component in self.components if uses_fitted_lesions(component.settings)}
        return sorted(names)

    def _id(self, index: int) -> str:
        return f"p{self._tag}-{index:06d}"

    @cached_property
    def _tag(self) -> str:
        components = [asdict(component) for component in self.components]
        content = [REVISION, self.seed, self.training, components, load_profile(self.profile).hash]
        content += [self.size] if self.exact and len(components) > 1 else []
        return sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:6]


def phantoms(
    n: int,
    *,
    seed: int | str | None = None,
    population: str | Path = "healthy",
    camera: str | Path | None = None,
    overrides: Mapping[str, object] | None = None,
    profile: str | Path | None = None,
    training: bool = False,
    exact: bool = False,
) -> Phantoms:
    """``n`` phantoms, drawn one at a time as they are indexed or iterated.

    Parameters
    ----------
    n
        How many, up to a million.
    seed
        A number or a word; by default 128 fresh bits. The same seed and index give the same eye, whatever
        ``n`` and the camera are.
    population
        A bundled name or a TOML file.
    camera
        A bundled name, a size such as ``"1024x768"``, or a TOML file. The default is the profile's own.
    overrides
        Parameters by dotted key, each a value or a distribution such as ``{"uniform": [0.6, 0.8]}``.
    profile
        A bundled name, or a file that `learn` wrote. The default is ``"hrf"``.
    training
        Draw from the key space of the bundled models' training, which no other seed reaches.
    exact
        Give each population of a mixture exactly its share of the ``n``, in place of drawing lots.

    Returns
    -------
    Phantoms

    Examples
    --------
    >>> eyes = fundusforge.phantoms(100, seed=1, profile="drive")
    >>> eyes[7].image.shape
    (584, 565, 3)
    """
    components = resolve(population, camera, overrides, profile)
    profile = _absolute(profile)
    names = Path(population).stem, Path(camera or profile).name
    return Phantoms(_checked_count(n), seed_text(seed), *names, components, profile, training, exact)


def _checked_count(count: int) -> int:
    if not 1 <= count <= MAX_PHANTOMS:
        raise InputError(f"the number of phantoms must be from 1 to {MAX_PHANTOMS:,}, not {count:,}")
    return int(count)


def _absolute(profile: str | Path | None) -> str | Path:
    """A bundled profile's name, or a file's path, either of which a worker can find."""
    path = find_profile(profile)
    return path.stem if path in BUNDLED.values() else path.absolute()
