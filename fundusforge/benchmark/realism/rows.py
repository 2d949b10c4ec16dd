"""A row of the result: both sides' values, how they differ, and the verdict."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Verdict = Literal["pass", "fail", "not measured", "no verdict"]

SPREAD_LIMITS = (0.5, 2.0)  # of the phantoms' SD over the real one
NAN = float("nan")


@dataclass(frozen=True)
class SideValue:
    """A value with its 95% bootstrap interval and, for a mean over pictures, their SD. NaN where unknown."""

    value: float = NAN
    interval: tuple[float, float] = (NAN, NAN)
    sd: float = NAN


@dataclass(frozen=True)
class Row:
    """One comparison. It passes if ``result``, the value of ``statistic``, lies within ``limits``.

    Attributes
    ----------
    check, name : str
        The check that it belongs to, and its key in the JSON.
    spread_ratio : float or None
        The phantoms' SD over the real one, in the rows where that must lie within SPREAD_LIMITS too.
    judged : bool
        False if the result cannot be trusted either way.
    """

    check: str
    name: str
    label: str
    real: SideValue
    phantom: SideValue
    statistic: str
    result: SideValue
    limits: tuple[float, float]
    spread_ratio: float | None = None
    judged: bool = True

    @property
    def within_limits(self) -> bool:
        return self.limits[0] <= self.result.value <= self.limits[1]

    @property
    def spread_within_limits(self) -> bool:
        return self.spread_ratio is None or SPREAD_LIMITS[0] <= self.spread_ratio <= SPREAD_LIMITS[1]

    @property
    def verdict(self) -> Verdict:
        """Phantoms that lack what the real eyes have, such as thin vessels, fail."""
        if np.isnan(self.result.value) and np.isnan(self.real.value):
            return "not measured"
        if not self.judged:
            return "no verdict"
        return "pass" if self.within_limits and self.spread_within_limits else "fail"


def person_numbers(people: list[str]) -> np.ndarray:
    """The number, from 0, of each picture's person."""
    return np.unique(people, return_inverse=True)[1]
