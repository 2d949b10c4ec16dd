"""One column of measurements, against the true value."""

import math
from collections.abc import Collection

from fundusforge.benchmark.scoring.tasks.base import MISSING, NOT_A_NUMBER, Case, Metric, Outcome, Task
from fundusforge.datasets.types import Prediction

_DEFINITIONS = {
    "crae": "Knudtson's equivalent of the six widest arteries 0.5 to 1 disc diameter from the disc's edge",
    "crve": "Knudtson's equivalent of the six widest veins 0.5 to 1 disc diameter from the disc's edge",
    "avr": "CRAE over CRVE",
    "tortuosity": "arc over chord, as a length-weighted mean of the segments between bifurcations",
    "curvature": "mean absolute curvature, weighted by length",
    "density": "vessel area over the area of the field of view",
    "cdr": "the cup's height over the disc's",
    "fractal": "the box-counting dimension of the vessels",
}
_UNITS = {"_per_mm": "1/mm", "_per_px": "1/px", "_px": "px", "_um": "µm", "_mm": "mm", "_deg": "degrees"}
_WORDS = {"crae": "CRAE", "crve": "CRVE", "avr": "AVR", "cdr": "cup/disc ratio", "hubbard": "Hubbard"}
# Words in another tool's heading that tell how its definition differs.
_DIFFERENCES = {
    "hubbard": "it uses Hubbard's formula",
    "squared": "it squares the curvature",
    "curvature": "it is built on curvature",
    "density": "it is a density, built on the turns of each vessel",
    "zone": "it takes another zone",
    "artery": "it takes arteries alone",
    "vein": "it takes veins alone",
}


class Measurement(Task):
    """A column of measurements.csv.

    A column that the truth lacks is compared with the true one that its name suggests, but only by rank:
    ``comparable`` is then false.
    """

    def __init__(self, column: str, true_columns: Collection[str]) -> None:
        self.column, self.part, self.title = column, f"measurements/{column}", readable(column)
        self.names = ("measurements",)
        quantity = _quantity(column)
        similar = [name for name in true_columns if quantity and _quantity(name) == quantity]
        self.true_column = column if column in true_columns or not similar else min(similar, key=len)
        self.comparable = self.true_column == column
        kind = {"artery": ", for arteries alone", "vein": ", for veins alone"}.get(
            self.true_column.split("_")[0], ""
        )
        self.method = f"{readable(self.true_column)}: {_DEFINITIONS[quantity]}{kind}." if quantity else ""
        self.metrics = (
            Metric(f"{column}_true", "True", None, table=None),
            Metric(f"{column}_predicted", "Predicted", None, table=None),
        )
        if self.comparable:
            relative = Metric(f"{column}_relative_error", "Relative error", "lower", table=None)
            self.metrics = (relative, Metric(f"{column}_error", "Error", None, table=None), *self.metrics)
        else:
            words = set(column.split("_")) - {quantity}
            reasons = [reason for word, reason in _DIFFERENCES.items() if word in words]
            reason = reasons[0] if reasons else "its formula, region or unit may differ"
            self.method += f" {self.title} is compared with it by rank alone, since {reason}."

    def has_truth(self, case: Case) -> bool:
        return math.isfinite(case.truth.measurements.get(self.true_column, math.nan))

    def score(self, case: Case, prediction: Prediction) -> Outcome:
        true = float(case.truth.measurements[self.true_column])
        value = float(prediction.measurements.get(self.column, math.nan))
        failure = (
            ""
            if math.isfinite(value)
            else NOT_A_NUMBER
            if self.column in prediction.measurements
            else MISSING
        )
        values = {"true": true} if failure else {"true": true, "predicted": value}
        if self.comparable and failure:
            values["relative_error"] = 1.0
        elif self.comparable:
            values["error"] = value - true
            values["relative_error"] = min(abs(value / true - 1), 1.0) if true else float(value != 0)
        return Outcome({f"{self.column}_{name}": value for name, value in values.items()}, failure=failure)


def readable(column: str) -> str:
    """A column's name in words, such as "CRAE, µm" for ``crae_um``."""
    suffix = next((suffix for suffix in _UNITS if column.endswith(suffix)), "")
    text = " ".join(_WORDS.get(word, word) for word in column.removesuffix(suffix).split("_"))
    return text[:1].upper() + text[1:] + (f", {_UNITS[suffix]}" if suffix else "")


def _quantity(column: str) -> str | None:
    words = column.split("_")
    return next((quantity for quantity in _DEFINITIONS if quantity in words), None)
