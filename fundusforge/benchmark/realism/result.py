"""What a validation found."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from fundusforge.benchmark.realism.classifier import Tell
from fundusforge.benchmark.realism.records import Measured
from fundusforge.benchmark.realism.rows import Row
from fundusforge.datasets.formats.documents import json_text


@dataclass(frozen=True)
class Side:
    """One of the two datasets: its name, its own description, and its measured pictures."""

    name: str
    description: Mapping[str, object]
    records: Sequence[Measured]


@dataclass(frozen=True)
class Validation:
    """The rows of all the checks that ran. ``validation["band_1"]`` is one row.

    Attributes
    ----------
    field_px : float
        The diameter of the field of view at which both sides were measured.
    tells
        The patch features that separate the sides best.
    notes
        Whatever was resampled, left out or could not be done.
    """

    real: Side
    phantoms: Side
    field_px: float
    rows: Sequence[Row]
    tells: Sequence[Tell]
    notes: Sequence[str]

    def __getitem__(self, name: str) -> Row:
        return {row.name: row for row in self.rows}[name]

    @property
    def failed(self) -> list[Row]:
        """The rows outside their limits."""
        return [row for row in self.rows if row.verdict == "fail"]

    @property
    def passed(self) -> bool:
        """Whether something was measured, and nothing failed."""
        return not self.failed and any(row.verdict == "pass" for row in self.rows)

    @property
    def headline(self) -> str:
        """The outcome in one sentence."""
        measured = sum(row.verdict != "not measured" for row in self.rows)
        return f"{'PASS' if self.passed else 'FAIL'}: {measured - len(self.failed)} of {measured} rows pass."

    def as_json(self) -> str:
        """The text of a JSON file, with null for NaN."""
        return json_text(
            {
                "passed": self.passed,
                "field_px": self.field_px,
                "notes": self.notes,
                "rows": [_row_json(row) for row in self.rows],
                "telling_features": [asdict(tell) for tell in self.tells],
                "real": _side_json(self.real),
                "phantoms": _side_json(self.phantoms),
            }
        )


def _row_json(row: Row) -> dict[str, object]:
    flat: dict[str, object] = {"check": row.check, "name": row.name, "label": row.label}
    for name, side in (("real", row.real), ("phantom", row.phantom)):
        flat |= {name: side.value, f"{name}_sd": side.sd, f"{name}_interval": side.interval}
    return flat | {
        "statistic": row.statistic,
        "value": row.result.value,
        "interval": row.result.interval,
        "limits": row.limits,
        "spread_ratio": row.spread_ratio,
        "verdict": row.verdict,
    }


def _side_json(side: Side) -> dict[str, object]:
    images = [{"image": record.id, "person": record.person, **record.values} for record in side.records]
    return {"name": side.name, "description": side.description, "images": images}
