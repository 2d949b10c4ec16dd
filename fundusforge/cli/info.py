"""``fundusforge info``."""

import json
import textwrap
from collections.abc import Mapping
from dataclasses import asdict
from typing import Annotated

from typer import Option

from fundusforge.cli.options import Data

_LINE_CHARACTERS = 200


def command(
    data: Data,
    as_json: Annotated[
        bool, Option("--json", help="Print everything, the whole recipe too, as JSON.")
    ] = False,
) -> None:
    """Describe a dataset: its size, its truth and its recipe."""
    from fundusforge.datasets.summary import summarise

    summary = summarise(data)
    if as_json:
        return print(json.dumps(asdict(summary), indent=2))
    sampled = "" if summary.surveyed == summary.count else "first sample's "
    print(f"samples: {summary.count}, from {summary.first_id} to {summary.last_id}")
    print(f"storage: {summary.storage}")
    for name, counts in (
        ("size", summary.sizes),
        ("population", summary.populations),
        ("truth", summary.truth),
    ):
        if counts:
            listed = (key if n == summary.surveyed else f"{key} ({n})" for key, n in counts.items())
            print(f"{sampled}{name}: {', '.join(listed)}")
    shown = {**summary.description, "versions": summary.versions}
    for key, value in shown.items():
        if value not in (None, {}, []) and not (key == "population" and summary.populations):
            print(f"{key}: {_brief(value)}")


def _brief(value: object) -> str:
    if isinstance(value, Mapping):
        return textwrap.shorten(", ".join(f"{key} {item}" for key, item in value.items()), _LINE_CHARACTERS)
    return textwrap.shorten(str(value), _LINE_CHARACTERS) if isinstance(value, list) else str(value)
