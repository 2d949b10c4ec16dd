"""What a validation found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from fundusforge.benchmark.realism.classifier import Tell
from fundusforge.benchmark.realism.forecasts import Forecast
from fundusforge.benchmark.realism.records import MeasuredPicture
from fundusforge.benchmark.realism.rows import Row
from fundusforge.datasets.formats.documents import json_text

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Side:
    """One of the two datasets: its name, its own description, and its measured pictures."""

    name: str
    description: Mapping[str, object]
    records: Sequence[MeasuredPicture]


@dataclass(frozen=True)
class Validation:
    """The rows of all the checks that ran. ``validation["band_1"]`` is one row.

    Attributes
    ----------
    field_px : float
        The diameter of the field of view at which both sides were measured; NaN if no check needed one.
    tells
        The patch features that separate the sides best.
    notes
        Whatever was resampled, left out or could not be done.
    forecasts
        Each algorithm's real and phantom scores, and its rank on both sides.
    fitted
        Whether the phantoms' profile was fitted on photographs that they were compared with.

    Examples
    --------
    >>> made, other = (fundusforge.phantoms(2, seed=seed, camera="192x192") for seed in (1, 2))
    >>> table = fundusforge.validate(made, other, checks=["noise"], workers=1).to_dataframe()
    >>> table[["check", "name", "statistic"]].values.tolist()
    [['noise', 'noise_variance', 'ratio']]
    """

    real: Side
    phantoms: Side
    field_px: float
    rows: Sequence[Row]
    tells: Sequence[Tell]
    notes: Sequence[str]
    forecasts: Sequence[Forecast] = ()
    fitted: bool = False

    def __repr__(self) -> str:
        return f"<Validation of {self.subject}. {self.headline}>"

    def _repr_html_(self) -> str:
        from fundusforge.benchmark.realism.report import summary_table

        return summary_table(self).html()

    def to_dataframe(self) -> "pd.DataFrame":
        """A line for each row, with the keys of validation.json; each pair of bounds is two columns."""
        import pandas as pd

        def flat(row: Row) -> Iterator[tuple[str, object]]:
            for key, value in _row_json(row).items():
                ends = (f"{key}_low", f"{key}_high")
                yield from zip(ends, value, strict=True) if isinstance(value, tuple) else [(key, value)]

        return pd.DataFrame([dict(flat(row)) for row in self.rows])

    @property
    def subject(self) -> str:
        """What was compared with what."""
        sides = self.phantoms, self.real
        return " against ".join(f"{side.name} ({len(side.records)} pictures)" for side in sides)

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
        passed = sum(row.verdict == "pass" for row in self.rows)
        judged = passed + len(self.failed)
        outcome = "PASS" if self.passed else "FAIL" if judged else "NO VERDICT"
        others = f", and {len(self.rows) - judged} more have no verdict" * (judged < len(self.rows))
        fit = " The profile was fitted on these photographs." * self.fitted
        return f"{outcome}: {passed} of {judged} rows pass{others}.{fit}"

    def as_json(self) -> str:
        """The text of a JSON file, with null for NaN."""
        return json_text(
            {
                "passed": self.passed,
                "fitted_on_these_photographs": self.fitted,
                "field_px": self.field_px,
                "notes": self.notes,
                "rows": [_row_json(row) for row in self.rows],
                "algorithms": [_forecast_json(forecast) for forecast in self.forecasts],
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


def _forecast_json(forecast: Forecast) -> dict[str, object]:
    row, names = forecast.row, {"algorithm": forecast.algorithm, "metric": forecast.metric}
    scores = {"real": row.real.value, "phantom": row.phantom.value, "error": row.result.value}
    return {**names, **scores, "real_rank": forecast.real_rank, "phantom_rank": forecast.phantom_rank}


def _side_json(side: Side) -> dict[str, object]:
    images = [{"image": record.id, "person": record.person, **record.values} for record in side.records]
    return {"name": side.name, "description": side.description, "images": images}
