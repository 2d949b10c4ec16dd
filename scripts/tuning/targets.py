"""What the trial phantoms should match: the photographs' patches, and validate's other rows."""

from collections.abc import Sequence

import numpy as np
from moments import Moments
from trials import Tables, Values

from fundusforge.benchmark.realism.patches import PATCH_KINDS

ROWS = "rows"


class Targets:
    """Turns measurements into vectors whose distance from the real ones is to be shortened.

    ``slack`` is how far each row may be off at no cost, in its own unit: well inside validate's limit.
    """

    def __init__(self, real: Sequence[tuple[Tables, Values]]) -> None:
        self.moments = {kind: Moments([tables[kind] for tables, _ in real]) for kind in PATCH_KINDS}
        marks = ("band_", "contrast_", "_dice", "_fpr", "_sensitivity")
        self.names = [name for name in real[0][1] if any(mark in name for mark in marks)]
        table = np.array([[values[name] for name in self.names] for _, values in real])
        self._means = table.mean(axis=0)
        self._units, self.slack = np.transpose(
            list(map(_tolerance, self.names, self._means, table.std(axis=0)))
        )

    def misses(self, tables: Tables, values: Values) -> dict[str, np.ndarray]:
        """For each kind of patch that was measured, and for ROWS, the vector less the real one."""
        found = {
            kind: self.moments[kind].of(table).mean(axis=0) - self.moments[kind].target
            for kind, table in tables.items()
        }
        if values:
            found[ROWS] = np.nan_to_num([values[name] for name in self.names] - self._means) / self._units
        return found


def _tolerance(name: str, mean: float, sd: float) -> tuple[float, float]:
    """A row's unit, and its slack."""
    if name.endswith("_dice"):
        return 0.012, 2.8
    if name.endswith("_fpr"):
        return 0.1 * mean, 2.2
    return (0.03, 2.0) if "_sensitivity" in name else (0.5 * sd, 0.9)
