"""What a reader must know of the two sides before trusting their comparison."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fundusforge.benchmark.realism.result import Side
from fundusforge.datasets.observers import has_observer
from fundusforge.datasets.types import Dataset


def fit_of(real: Side, phantoms: Side) -> tuple[bool, list[str]]:
    """Whether the phantoms' profile was fitted on any of the real photographs, and notes that say so.

    A profile that does not list its photographs is taken to have seen all those of a database that it names.
    """
    profile: Any = phantoms.description.get("profile")
    if not isinstance(profile, Mapping):
        return False, []
    names = {real.name.lower(), *str(real.description.get("layout")).lower().split(", ")}
    if listed := profile.get("photographs"):
        count = sum(record.fingerprint in listed for record in real.records)
        seen = f"{count} of these {len(real.records)} photographs" if count else ""
    else:
        seen = f"the database of {real.name}" if names & _credited(profile) else ""
    if seen:
        return True, [
            f"The profile was fitted on {seen}. So the rows show a fit and not a prediction, and the patch "
            "classifier carries no verdict. Compare with photographs of other people."
        ]
    if names & _credited(phantoms.description):
        return False, [f"The phantoms' camera or lesions were fitted on the database of {real.name}."]
    return False, []


def source_notes(sources: Sequence[tuple[str, Dataset]], limit: int) -> list[str]:
    """Which pictures and which labels are used."""
    notes = []
    for name, dataset in sources:
        if len(dataset) > limit:
            notes.append(f"Only the first {limit} of the {len(dataset)} pictures of {name} were measured.")
        if has_observer(dataset):
            notes.append(f"The vessel labels of {name} are drawn as their profile's observers draw.")
    return notes


def side_notes(side: Side, field_px: float, labels: bool) -> list[str]:
    """What measuring did to one side. ``labels`` is whether its vessel labels were wanted."""
    notes, size = [], len(side.records)
    bare = sum(not record.labelled for record in side.records) if labels and np.isfinite(field_px) else 0
    if bare == size:
        notes.append(
            f"There are no vessel labels in {side.name}, so only the checks that need none were run. The "
            "line filter found the vessels, to keep them out of the measures of the background."
        )
    elif bare:
        notes.append(
            f"The rows that need vessel labels use {size - bare} of the {size} pictures of {side.name}."
        )
    if reduced := sum(record.reduced for record in side.records):
        notes.append(
            f"{reduced} pictures of {side.name} were reduced to the common scale, a field of view "
            f"{field_px:.0f} px across. That alters their grain, so noise, the finest bands and the patch "
            "classifier show the resampling too."
        )
    return notes


def _credited(description: Mapping[str, Any]) -> set[str]:
    return {str(source["name"]).lower() for source in description.get("sources") or ()}
