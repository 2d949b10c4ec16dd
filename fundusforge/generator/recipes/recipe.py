"""Populations, cameras and overrides, resolved into the settings that phantoms are drawn from."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fundusforge.datasets.formats.documents import read_toml
from fundusforge.errors import InputError
from fundusforge.generator.loading import BUNDLED, load_profile
from fundusforge.generator.recipes.distributions import Setting, checked_weights
from fundusforge.generator.recipes.parameters import checked_settings

POPULATIONS = Path(__file__).with_name("populations")
MAX_DEPTH = 12  # of bases and mixtures; also what stops a recipe that includes itself
MAX_COMPONENTS = 200
PLAIN_FIELD_SHARE = 0.96  # of the shorter side, for a camera given only as a size


@dataclass(frozen=True)
class Component:
    """One population of a mixture, with the camera's settings and the overrides already applied."""

    name: str
    share: float
    settings: Mapping[str, Setting]


def bundled(folder: Path) -> dict[str, Path]:
    """The recipes in POPULATIONS, by name."""
    return dict(sorted((path.stem, path) for path in folder.glob("*.toml")))


def find_recipe(name: str, folder: Path, named_in: Path | None = None) -> Path:
    """The recipe of that name in POPULATIONS, or else the file, from where it is named."""
    known, beside = bundled(folder), named_in.parent if named_in else Path()
    path = known.get(name.strip().lower().replace("_", "-"), beside / name)
    if not path.is_file():
        origin = f"{named_in}: " if named_in else ""
        raise InputError(f"{origin}{name} is neither a file nor one of the {folder.name}: {', '.join(known)}")
    return path


def resolve(
    population: str | Path,
    camera: str | Path | None,
    overrides: Mapping[str, object] | None,
    profile: str | Path | None = None,
) -> tuple[Component, ...]:
    """The mixture to draw from. Overrides beat the population, which beats the camera and the profile.

    An override that is text is read as TOML, as ``--set KEY=VALUE`` gives it.
    """
    fitted = load_profile(profile)
    first = {**fitted.patients, **_camera_settings(camera, fitted.camera)}
    last = checked_settings({key: _parsed(value) for key, value in (overrides or {}).items()}, "--set")
    return tuple(
        Component(part.name, part.share, {**first, **part.settings, **last})
        for part in _components(find_recipe(str(population), POPULATIONS), MAX_DEPTH)
    )


def _parsed(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        return tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return value.strip()  # a bare word, such as left


def _table(path: Path) -> dict[str, Any]:
    table = read_toml(path)
    if not table:
        raise InputError(f"{path} is empty: it has neither a description nor a parameter")
    return {name: value for name, value in table.items() if name.lower() != "description"}


def _camera_settings(camera: str | Path | None, own: Mapping[str, Setting]) -> Mapping[str, Setting]:
    """A bundled camera whole, or else the profile's ``own`` with what a size or a file changes."""
    if camera is None:
        return own
    if (name := str(camera).strip().lower()) in BUNDLED:
        return load_profile(name).camera
    if size := re.fullmatch(r"(\d+)x(\d+)", name):
        width, height = int(size[1]), int(size[2])
        frame = {"width_px": width, "height_px": height, "notch": 0, "offset": 0, "offset_down": 0}
        settings = checked_settings({"camera": frame}, f"camera {camera}")
        return {**own, **settings, "camera.field_share": PLAIN_FIELD_SHARE * min(1, height / width)}
    if not Path(camera).is_file():
        raise InputError(f"{camera} is neither a file, a size nor one of the cameras: {', '.join(BUNDLED)}")
    return {**own, **checked_settings(_table(Path(camera)), camera)}


def _components(path: Path, depth: int) -> list[Component]:
    table = _table(path)
    base, mix = table.pop("base", None), table.pop("mix", None)
    own = checked_settings(table, path)
    if base is None and mix is None:
        return [Component(path.stem, 1.0, own)]
    if not depth:
        raise InputError(f"{path}: recipes nest more than {MAX_DEPTH} deep; does it include itself?")
    if base is None:
        return _mixed(mix, own, path, depth - 1)
    if mix is not None:
        raise InputError(f"{path} has both a base and [[mix]] tables; keep one")
    parts = _components(find_recipe(str(base), POPULATIONS, path), depth - 1)
    return [replace(part, name=path.stem) for part in _changed(parts, own)]


def _mixed(mix: object, own: dict[str, Setting], path: Path, depth: int) -> list[Component]:
    """A row's settings beat the mixture's ``own``, which beat those of the population that the row names."""
    if not isinstance(mix, list) or not all(isinstance(row, dict) and "population" in row for row in mix):
        raise InputError(f"{path}: each [[mix]] table needs a population, and may have a weight")
    try:
        weights = checked_weights([row.pop("weight", 1) for row in mix])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    components: list[Component] = []
    for row, weight in zip(mix, weights, strict=True):
        parts = _components(find_recipe(str(row.pop("population")), POPULATIONS, path), depth)
        changes = own | checked_settings(row, path)
        components += [replace(p, share=p.share * weight / sum(weights)) for p in _changed(parts, changes)]
        if len(components) > MAX_COMPONENTS:
            raise InputError(f"{path} mixes more than the limit of {MAX_COMPONENTS} populations")
    return components


def _changed(parts: list[Component], changes: Mapping[str, Setting]) -> list[Component]:
    return [replace(part, settings={**part.settings, **changes}) for part in parts]
