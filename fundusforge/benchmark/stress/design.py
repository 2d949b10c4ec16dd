"""Which phantoms a study draws: the same eyes under each condition."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fundusforge.benchmark.stress.factors import ALL, CAMERA, Factor
from fundusforge.benchmark.stress.retakes import Retakes, quickest
from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError
from fundusforge.generator.phantoms import Phantoms, phantoms
from fundusforge.generator.recipes.parameters import PARAMETERS
from fundusforge.generator.recipes.recipe import POPULATIONS, bundled

MAX_PHOTOGRAPHS = 200_000  # every one's scores stay in memory


@dataclass(frozen=True)
class Condition:
    """The study's eyes, as one population through one camera under one set of overrides.

    ``samples`` are those of ``phantoms``, drawn in the quickest way.
    """

    population: str
    camera: str | None
    overrides: Mapping[str, object]
    phantoms: Phantoms
    samples: Dataset

    @cached_property
    def identity(self) -> str:
        """The same for conditions that give the same pictures, as when a level is the default."""
        defaults = {key: parameter.default for key, parameter in PARAMETERS.items()}
        return json.dumps([(part.share, {**defaults, **part.settings}) for part in self.phantoms.components])


@dataclass(frozen=True)
class Design:
    """A study's eyes, its factors, and the populations that are compared with ``population``."""

    eyes: int
    seed: str
    camera: str | None
    population: str
    overrides: Mapping[str, object]
    profile: str | Path | None
    factors: tuple[Factor, ...]
    compared: tuple[str, ...]

    def __post_init__(self) -> None:
        if (count := self.photographs) > MAX_PHOTOGRAPHS:
            raise InputError(f"This study has {count:,} photographs, and the limit is {MAX_PHOTOGRAPHS:,}")

    @property
    def photographs(self) -> int:
        """How many different pictures the study has."""
        return self.eyes * len(self.conditions)

    @cached_property
    def populations(self) -> dict[str, Condition]:
        """Each population by name, starting with the study's own."""
        return {
            name: self._condition(name, self.camera, {})
            for name in dict.fromkeys([self.population, *self.compared])
        }

    @cached_property
    def levels(self) -> dict[str, list[Condition]]:
        """Each factor's conditions, by its name."""
        return {
            factor.name: [
                self._condition(self.population, level if factor.key == CAMERA else self.camera, settings)
                for level, settings in zip(factor.levels, factor.settings, strict=True)
            ]
            for factor in self.factors
        }

    @cached_property
    def conditions(self) -> list[Condition]:
        """Every condition that gives pictures of its own, starting with the unchanged eyes."""
        distinct: dict[str, Condition] = {}
        for group in (self.populations.values(), *self.levels.values()):
            for condition in group:
                distinct.setdefault(condition.identity, condition)
        return list(distinct.values())

    def order(self) -> list[tuple[Condition, int]]:
        """Each condition and eye: the unchanged eyes first, and then each eye's retakes together."""
        unchanged, *others = self.conditions
        others.sort(key=lambda condition: not isinstance(condition.samples, Retakes))
        eyes = range(self.eyes)
        return [*((unchanged, eye) for eye in eyes), *((each, eye) for eye in eyes for each in others)]

    def command(self, condition: Condition, eye: int) -> str:
        """The command that writes a file whose last phantom is this eye under this condition."""
        name = f"{condition.phantoms.ids[eye]}.h5"
        words = ["fundusforge", "generate", name, "-n", str(eye + 1), "--seed", self.seed]
        words += ["--camera", condition.camera] if condition.camera else []
        words += ["--population", condition.population]
        for key, value in condition.overrides.items():
            words += ["--set", f"{key}={value if isinstance(value, str) else _toml(value)}"]
        return shlex.join(words if self.profile is None else [*words, "--profile", str(self.profile)])

    def _condition(self, population: str, camera: str | None, settings: Mapping[str, object]) -> Condition:
        overrides = {key: value for key, value in self.overrides.items() if key not in settings}
        overrides |= settings
        eyes = {"population": population, "camera": camera, "overrides": overrides, "profile": self.profile}
        drawn = phantoms(self.eyes, seed=self.seed, **eyes)  # type: ignore[arg-type]
        if (population, camera) != (self.population, self.camera):
            return Condition(population, camera, overrides, drawn, drawn)
        unchanged = self.populations[population].phantoms if settings else drawn
        return Condition(population, camera, overrides, drawn, quickest(drawn, unchanged, settings))


def chosen_populations(choices: Sequence[str | Path]) -> tuple[str, ...]:
    """The names and files among the choices, with every bundled name for ``all``."""
    return tuple(
        name for choice in choices for name in (bundled(POPULATIONS) if choice == ALL else [str(choice)])
    )


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value).removesuffix(".0")
