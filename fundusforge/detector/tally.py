"""The result of a run over many photographs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fundusforge.datasets.formats.tables import Row
from fundusforge.datasets.types import Dataset, Photograph
from fundusforge.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Tally:
    """A row for each photograph, with at least its ``image``, ``status`` and ``note``."""

    rows: Sequence[Row]
    columns: Sequence[str] = ("image", "status", "note")

    @property
    def count(self) -> int:
        """How many photographs there were."""
        return len(self.rows)

    @property
    def failures(self) -> dict[str, str]:
        """The reason for each ID that failed."""
        return self.notes("failed")

    def notes(self, status: str) -> dict[str, str]:
        """The note of each ID that has this status."""
        return {str(row["image"]): str(row["note"]) for row in self.rows if row["status"] == status}

    def to_dataframe(self) -> "pd.DataFrame":
        """The rows as a pandas table, indexed by ``image``."""
        import pandas as pd

        return pd.DataFrame(list(self.rows), columns=list(self.columns)).set_index("image")

    def __repr__(self) -> str:
        return f"<Tally of {self.count} photographs, {len(self.failures)} failed>"


def attempt(dataset: Dataset, work: Callable[[Photograph], Row], index: int) -> Row:
    """The cells that ``work`` gives for one photograph, or the reason why it failed."""
    try:
        return work(dataset.photograph(index))
    except InputError as error:
        return {"status": "failed", "note": str(error)}
