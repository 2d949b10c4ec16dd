"""``fundusforge info``."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Annotated

from typer import Option

from fundusforge.cli.options import Data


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
    for key, value in {**summary.description, "versions": summary.versions}.items():
        if value and key != "count":
            print(f"{key}: {_brief(value)}")


def _brief(value: object) -> str:
    """JSON on one line, where the items of a list stand by their names."""
    if isinstance(value, Mapping):
        return "; ".join(f"{key} {_brief(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(
            _brief(item.get("name", item) if isinstance(item, Mapping) else item) for item in value
        )
    return str(value)
