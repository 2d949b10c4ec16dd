"""Phantoms as a dataset that draws each one when it is asked for."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from fundusforge.datasets.types import Dataset, Sample
from fundusforge.errors import InputError
from fundusforge.generator.credits import CAMERA_SOURCES, credit
from fundusforge.generator.fields.streams import Streams, seed_text
from fundusforge.generator.imaging.view import View
from fundusforge.generator.lesions.forms import uses_fitted_lesions
from fundusforge.generator.lesions.statistics import SOURCE
from fundusforge.generator.profile import load_profile
from fundusforge.generator.recipes.distributions import checked_weights, weighted_index
from fundusforge.generator.recipes.recipe import Component, checked_settings, resolve
from fundusforge.generator.rendering import render
from fundusforge.generator.scene import draw_scene

MAX_PHANTOMS = 1_000_000


@dataclass(frozen=True)
class Phantoms(Dataset):
    """A sequence of phantoms that needs no file. `phantoms` makes one."""

    size: int
    seed: str
    population: str
    camera: str
    components: tuple[Component, ...]
    profile: Path | None = None
    training: bool = False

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
        if load_profile(profile).hash != wanted:
            raise InputError(
                f"these phantoms were drawn with another profile (hash {wanted}) than "
                f"{profile or 'the bundled one'}; give that one with --profile"
            )
        return cls(_checked_count(size), seed, *names, components, _absolute(profile), bool(training))

    @property
    def description(self) -> Mapping[str, Any]:
        profile = load_profile(self.profile)
        return {
            "count": self.size,
            "seed": self.seed,
            "training": self.training,
            "recipe": {
                "population": self.population,
                "camera": self.camera,
                "components": [asdict(component) for component in self.components],
            },
            "profile": {
                "hash": profile.hash,
                "real_tiles": profile.real_tiles,
                "sources": list(profile.sources),
            },
            "sources": [credit(name) for name in self._sources()],
        }

    @property
    def ids(self) -> Sequence[str]:
        return [self._id(index) for index in range(self.size)]

    def sample(self, index: int) -> Sample:
        streams = Streams.of(self.seed, index, self.training)
        shares = [component.share for component in self.components]
        component = self.components[weighted_index(shares, streams.quantile("population"))]
        scene = draw_scene(load_profile(self.profile), component.settings, streams)
        view = View.of(scene.drawn)
        image, truth = render(scene, view)
        return Sample(
            self._id(index), image, truth, 1000 * view.mm_per_px, component.name, scene.drawn.values
        )

    def __len__(self) -> int:
        return self.size

    def _sources(self) -> list[str]:
        """The databases behind the camera and the lesions; the profile names its own."""
        names = {name for camera, name in CAMERA_SOURCES.items() if camera == self.camera.lower()}
        names |= {SOURCE for component in self.components if uses_fitted_lesions(component.settings)}
        return sorted(names)

    def _id(self, index: int) -> str:
        return f"p{self._tag}-{index:06d}"

    @cached_property
    def _tag(self) -> str:
        components = [asdict(component) for component in self.components]
        content = [self.seed, self.training, components, load_profile(self.profile).hash]
        return sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:6]


def phantoms(
    n: int,
    *,
    seed: int | str | None = None,
    population: str | Path = "healthy",
    camera: str | Path = "hrf",
    overrides: Mapping[str, object] | None = None,
    profile: str | Path | None = None,
    training: bool = False,
) -> Phantoms:
    """``n`` phantoms, drawn one at a time as they are indexed or iterated.

    Parameters
    ----------
    seed
        A number or a word; by default 128 fresh bits. The same seed and index give the same eye, whatever
        ``n`` and the camera are.
    population, camera
        A bundled name or a TOML file. A camera may also be a size, such as ``"1024x768"``.
    overrides
        Parameters by dotted key, each a value or a distribution such as ``{"uniform": [0.6, 0.8]}``.
    profile
        A file that `learn` wrote; by default the bundled profile.
    training
        Draw from the key space of the bundled models' training, which no other seed reaches.
    """
    load_profile(profile)
    components = resolve(population, camera, overrides)
    names = Path(population).stem, Path(camera).stem
    return Phantoms(_checked_count(n), seed_text(seed), *names, components, _absolute(profile), training)


def _checked_count(count: int) -> int:
    if not 1 <= count <= MAX_PHANTOMS:
        raise InputError(f"the number of phantoms must be from 1 to {MAX_PHANTOMS:,}, not {count:,}")
    return int(count)


def _absolute(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path).absolute()
