"""What recipes can set and which are bundled, as text for the commands and the docs."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields

from fundusforge.datasets.formats.documents import read_toml
from fundusforge.generator.recipes.parameters import PARAMETERS
from fundusforge.generator.recipes.recipe import POPULATIONS, bundled, find_recipe, resolve

_DIGITS = 4


@dataclass(frozen=True)
class ParameterRow:
    """One parameter. ``default`` is TOML, as a recipe or ``--set`` takes it."""

    key: str
    unit: str
    default: str
    range: str
    meaning: str


def parameter_rows() -> list[ParameterRow]:
    """Every parameter, grouped by the first part of its key."""
    return [ParameterRow(key, p.unit, _toml(p.default), p.range, p.meaning) for key, p in PARAMETERS.items()]


def markdown_table(rows: list[ParameterRow]) -> str:
    """The table of docs/parameters.md."""
    lines = [[field.name.capitalize() for field in fields(ParameterRow)], ["---"] * len(astuple(rows[0]))]
    lines += [[f"`{row.key}`", row.unit, f"`{row.default}`", row.range, row.meaning] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def populations() -> dict[str, str]:
    """The description of each bundled population, by name."""
    return {name: read_toml(path)["description"] for name, path in bundled(POPULATIONS).items()}


def population_text(name: str) -> str:
    """The recipe of a bundled population or a file as it was written, once it has been checked."""
    resolve(name, None, None)
    return find_recipe(name, POPULATIONS).read_text(encoding="utf-8-sig")


def _toml(setting: object) -> str:
    if isinstance(setting, Mapping):
        return "{" + ", ".join(f"{name}={_toml(value)}" for name, value in setting.items()) + "}"
    if isinstance(setting, list):
        return f"[{', '.join(map(_toml, setting))}]"
    return f'"{setting}"' if isinstance(setting, str) else f"{setting:.{_DIGITS}g}"
