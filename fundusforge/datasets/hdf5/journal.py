"""Kept until `stress` has moved to `fundusforge.datasets.formats.journal`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fundusforge.datasets.formats import journal


class Journal(journal.Journal):
    def __init__(self, output: Path) -> None:
        super().__init__(output.with_name(output.name + ".partial"), output)

    def start(self, plan: Mapping[str, Any]) -> None:
        self.begin(plan, resume=False, overwrite=True)
