"""The factors that a study varies, from the bundled list, a user's file or ``KEY=LEVELS``."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fundusforge.datasets.formats.documents import read_toml
from fundusforge.datasets.formats.pictures import StrPath
from fundusforge.errors import InputError
from fundusforge.generator.recipes.distributions import Setting
from fundusforge.generator.recipes.parameters import PARAMETERS, checked_settings, flattened

BUNDLED = Path(__file__).with_name("factors.toml")
ALL = "all"
_FIELDS = ("key", "levels", "with", "real_world", "basis", "for_graders")
CAMERA = "camera"  # the key of a factor whose levels are whole cameras

Level = float | str


@dataclass(frozen=True)
class Factor:
    """One parameter at several levels, the first of which is the reference.

    Attributes
    ----------
    settings : what each level sets: the parameter, and any that go with it
    real_world : the lowest and the highest level that real photographs show, by ``basis``
    for_graders : whether the default study leaves it out for an algorithm that gives no grade
    """

    name: str
    key: str
    levels: tuple[Any, ...]
    settings: tuple[Mapping[str, Setting], ...]
    real_world: tuple[float, float]
    basis: str
    for_graders: bool = False

    @property
    def meaning(self) -> str:
        """What the parameter does."""
        return PARAMETERS[self.key].meaning

    @property
    def range_text(self) -> str:
        """The real-world range with its unit."""
        return f"{self.real_world[0]:g} to {self.text(self.real_world[1])}"

    @property
    def level_names(self) -> list[str]:
        """The levels as text."""
        return [level if isinstance(level, str) else f"{level:.10g}" for level in self.levels]

    @property
    def unit(self) -> str:
        """The parameter's unit, which may be empty."""
        return PARAMETERS[self.key].unit

    def text(self, level: Any) -> str:
        """A level with its unit."""
        return f"{level:g} {self.unit}".removesuffix("count").rstrip()

    def is_realistic(self, level: Any) -> bool:
        """Whether a level lies in the real-world range."""
        return self.real_world[0] <= level <= self.real_world[1]

    def weights(self) -> np.ndarray:
        """(levels,) the weights that average a curve, straight between levels, over the real-world range."""
        low, high = self.real_world
        knots = np.unique(np.clip(self.levels, low, high))
        middles, shares = (knots[1:] + knots[:-1]) / 2, np.diff(knots) / (high - low)
        return np.array([shares @ self.between(middles, curve) for curve in np.eye(len(self.levels))])

    def between(self, levels: np.ndarray, curve: np.ndarray) -> np.ndarray:
        """A curve, given at the factor's own levels, at any others."""
        order = np.argsort(self.levels)
        return np.interp(levels, np.array(self.levels)[order], curve[order])


class Cameras(Factor):
    """The same eyes through several cameras. Its levels are their names, and all count alike."""

    meaning, range_text, unit = "The whole camera", "all of them", ""

    def text(self, level: Any) -> str:
        return str(level)

    def is_realistic(self, level: Any) -> bool:
        return True

    def weights(self) -> np.ndarray:
        return np.sign(np.arange(len(self.levels))) / (len(self.levels) - 1)

    def between(self, levels: np.ndarray, curve: np.ndarray) -> np.ndarray:
        return curve[levels.astype(int)]


def chosen_factors(choices: Sequence[StrPath]) -> tuple[Factor, ...]:
    """The factors for each choice: a bundled name, ``all``, a TOML file, or ``KEY=LEVEL,LEVEL,...``."""
    bundled = {factor.name: factor for factor in _read(BUNDLED)}
    chosen: dict[str, Factor] = {}
    for choice in choices:
        for factor in _chosen(str(choice), bundled):
            if chosen.setdefault(factor.name, factor) != factor:
                raise InputError(f"Two different factors are called {factor.name}; name them in a TOML file")
    return tuple(chosen.values())


def _chosen(choice: str, bundled: Mapping[str, Factor]) -> list[Factor]:
    name = choice.strip().lower()
    if name == ALL:
        return list(bundled.values())
    if name in bundled:
        return [bundled[name]]
    if Path(choice).is_file():
        return _read(Path(choice))
    key, equals, text = (part.strip() for part in name.partition("="))
    if not equals:
        raise InputError(
            f"--factor {choice} is no file, no KEY=LEVEL,LEVEL,... and none of {', '.join([ALL, *bundled])}"
        )
    if key == CAMERA:
        cameras = [camera.strip() for camera in choice.partition("=")[2].split(",")]
        return [_factor(key, {"key": key, "levels": cameras}, f"--factor {key}")]
    try:
        levels = [float(level) for level in text.strip("[]").split(",")]
    except ValueError:
        raise InputError(f"--factor {choice}: the levels must be numbers, with commas between") from None
    return [_factor(key, {"key": key, "levels": levels}, f"--factor {key}")]


def _read(path: Path) -> list[Factor]:
    tables = read_toml(path)
    if not tables:
        raise InputError(f"{path} holds no factor")
    return [_factor(name, table, f"{path}: {name}") for name, table in tables.items()]


def _factor(name: str, table: Any, origin: str) -> Factor:
    if not isinstance(table, dict) or not isinstance(table.get("key"), str) or set(table) - set(_FIELDS):
        raise InputError(f"{origin}: a factor is a table of {', '.join(_FIELDS)}; it needs the first two")
    key, for_graders = table["key"].strip().lower(), bool(table.get("for_graders"))
    if key == CAMERA:
        names = table.get("levels")
        if not isinstance(names, list) or len({*map(str, names)}) < max(len(names), 2):
            raise InputError(f"{origin}: levels must be a list of two or more different cameras")
        further = (_at_level(table.get("with", {}), at, len(names), origin) for at in range(len(names)))
        each = tuple(checked_settings(settings, origin) for settings in further)
        return Cameras(name, key, tuple(map(str, names)), each, (0, len(names) - 1), "", for_graders)
    levels = _numbers(table.get("levels"), f"{origin}: levels")
    steps = np.diff(levels)
    if not ((steps > 0).all() or (steps < 0).all()):
        raise InputError(f"{origin}: the levels must all rise or all fall, starting from the reference")
    settings = tuple(
        checked_settings(_at_level(table.get("with", {}), index, len(levels), origin) | {key: level}, origin)
        for index, level in enumerate(levels)
    )
    span = sorted(_numbers(table.get("real_world", [levels[0], levels[-1]]), f"{origin}: real_world"))
    if len(span) != 2 or not min(levels) <= span[0] < span[1] <= max(levels):
        raise InputError(f"{origin}: real_world must be two different numbers within the levels' span")
    basis = table.get("basis", "assumed" if "real_world" in table else "all the levels")
    return Factor(name, key, levels, settings, (span[0], span[1]), str(basis), for_graders)


def _numbers(values: Any, origin: str) -> tuple[float, ...]:
    if not isinstance(values, list) or len(values) < 2 or any(type(v) not in (int, float) for v in values):
        raise InputError(f"{origin} must be a list of two or more numbers")
    return tuple(map(float, values))


def _at_level(further: Any, index: int, count: int, origin: str) -> dict[str, object]:
    """The settings of ``with`` at one level. A list has a value for each; anything else holds for all."""
    if not isinstance(further, dict):
        raise InputError(f"{origin}: `with` must be a table of parameters")
    settings = {}
    for key, value in flattened(further):
        if isinstance(value, list) and len(value) != count:
            raise InputError(f"{origin}: `with` must give {key} one value, or a list of one for each level")
        settings[key] = value[index] if isinstance(value, list) else value
    return settings
