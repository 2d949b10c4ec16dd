"""The named numbers that say how tissue looks and how vessels grow. A profile carries its own set."""

import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

USUAL = Path(__file__).with_name("data") / "tissue"


class Numbers:
    """Nested tables of numbers that are read by name, as in ``tissue.disc.pores.size_mm``."""

    def __init__(self, table: Mapping[str, Any]) -> None:
        vars(self).update({k: Numbers(v) if isinstance(v, Mapping) else v for k, v in table.items()})

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"no number is called {name}")

    @property
    def row(self) -> Any:
        """The values of a table of like things, such as a colour's channels, as a tuple."""
        return tuple(value.row if isinstance(value, Numbers) else value for value in vars(self).values())

    def flat(self, prefix: str = "") -> Iterator[tuple[str, Any]]:
        """Every number, or measured table of numbers, with its dotted name."""
        for name, value in vars(self).items():
            yield from (
                value.flat(f"{prefix}{name}.") if isinstance(value, Numbers) else [(prefix + name, value)]
            )

    def changed(self, changes: Mapping[str, Any]) -> "Numbers":
        """A copy with other values under some dotted names. Raises ValueError for one that cannot be."""
        values, table = dict(self.flat()), dict[str, Any]()
        for key, value in changes.items():
            if key not in values:
                raise ValueError(f"no tissue number is called {key}")
            numbers = np.asarray(value)
            shape = np.shape(values[key])
            if numbers.dtype.kind not in "iuf" or numbers.shape != shape or not np.isfinite(numbers).all():
                raise ValueError(f"{key} should be finite and shaped like {values[key]}, not {value!r}")
            values[key] = numbers.tolist()
        for key, value in values.items():
            *path, name = key.split(".")
            inner = table
            for part in path:
                inner = inner.setdefault(part, {})
            inner[name] = value
        return Numbers(table)


@cache
def usual_tissue() -> Numbers:
    """The numbers of data/tissue, one table a file. They stand wherever a profile has none of its own."""
    return Numbers(
        {path.stem: tomllib.loads(path.read_text("utf-8")) for path in sorted(USUAL.glob("*.toml"))}
    )
