"""``fundusforge info``."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fundusforge.cli.options import TruthCodes

if TYPE_CHECKING:
    from fundusforge.datasets.summary import Summary


def command(
    data: Annotated[
        list[Path], Argument(help="A dataset or its shards, a release, a profile, a model or a key.")
    ],
    as_json: Annotated[
        bool, Option("--json", help="Print everything, the whole recipe too, as JSON.")
    ] = False,
    truth_codes: TruthCodes = None,
) -> None:
    """Describe a dataset, a release, a profile, a model or a key."""
    from fundusforge.benchmark.describing import describe_file
    from fundusforge.datasets.sources import open_dataset
    from fundusforge.datasets.summary import summarise

    if len(data) == 1 and (facts := describe_file(data[0])):
        return print(json.dumps(facts, indent=2)) if as_json else _print_facts(facts)
    summary = summarise(open_dataset(data, codes=truth_codes, need_images=False))
    if as_json:
        return print(json.dumps(asdict(summary), indent=2))
    if not summary.splits:
        return _print_summary(summary)
    print(f"release: {summary.count} samples in the splits {', '.join(summary.splits)}")
    for name, split in summary.splits.items():
        print(f"\nsplit: {name}")
        _print_summary(split)


def _print_summary(summary: "Summary") -> None:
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
    _print_facts({**summary.description, "count": None, "versions": summary.versions})


def _print_facts(facts: Mapping[str, object]) -> None:
    for key, value in facts.items():
        if value:
            print(f"{key}: {_brief(value)}")


def _brief(value: object) -> str:
    """JSON on one line, where the items of a list stand by their names."""
    if isinstance(value, Mapping):
        return "; ".join(f"{key} {_brief(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(
            _brief(item.get("name", item) if isinstance(item, Mapping) else item) for item in value
        )
    return f"{value:g}" if isinstance(value, float) else str(value)
