"""What a recipe may give a parameter: a value, or a distribution to draw it from."""

import math
import re
from bisect import bisect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from numbers import Real
from statistics import NormalDist
from typing import Any

from fundusforge.errors import InputError

Value = float | str
Setting = Value | Mapping[str, Any]  # a value, or a distribution such as {"normal": [0.3, 0.1]}

FITTED = "profile"  # the setting that leaves a parameter to the profile's own distribution
_FORMS = (
    "{normal = [mean, sd]}, {lognormal = [median, sd of the logarithm]}, {uniform = [low, high]} "
    "or {choice = [values or distributions], weights = [numbers]}"
)
_STANDARD = NormalDist()
_LARGEST = 10**300  # TOML has whole numbers that no float holds
_TAIL = 1e-12  # keeps a quantile off 0 and 1, where the normal's inverse is infinite


@dataclass(frozen=True)
class Parameter:
    """A quantity that recipes can set: a number from ``low`` to ``high``, or one of ``words``."""

    default: Setting
    unit: str
    low: float
    high: float
    meaning: str
    words: tuple[str, ...] = ()
    pattern: str = ""  # what the text must match, where the words only describe it

    @property
    def range(self) -> str:
        """The valid values, in words."""
        return " or ".join(self.words) if self.words else f"{self.low:g} to {self.high:g}"

    def checked(self, setting: object) -> Setting:
        """The setting in its stored form. Raises InputError with the reason if it is impossible."""
        if isinstance(setting, list | tuple):
            raise InputError(f"{setting} is neither a value nor a distribution; the forms are {_FORMS}")
        if not isinstance(setting, Mapping):
            return FITTED if setting == FITTED == self.default else self._checked_value(setting)
        if "choice" in setting:
            return self._checked_choice(setting)
        match list(setting.items()):
            case [("uniform", [low, high])] if not self.words:
                bounds = [self._checked_value(low), self._checked_value(high)]
                if float(low) > float(high):
                    raise InputError(f"uniform's low end {low} is above its high end {high}")
                return {"uniform": bounds}
            case [("normal" | "lognormal" as name, [centre, spread])] if not self.words:
                middle = self._checked_value(centre)
                if not _is_number(spread) or spread <= 0 or (name == "lognormal" and float(middle) <= 0):
                    raise InputError(f"{name} = [{centre}, {spread}] needs a positive spread and median")
                return {name: [middle, float(spread)]}
        raise InputError(f"{dict(setting)} is no distribution of {self.range}; the forms are {_FORMS}")

    def draw(self, setting: Mapping[str, Any], quantile: float) -> Value:
        """The value of a checked distribution at a quantile. Normal ones are truncated to the range."""
        if "choice" in setting:
            weights = setting["weights"]
            index = weighted_index(weights, quantile)
            chosen, within = setting["choice"][index], quantile * sum(weights) - sum(weights[:index])
            return self.draw(chosen, within / weights[index]) if isinstance(chosen, Mapping) else chosen
        ((name, (first, second)),) = setting.items()
        if name == "uniform":
            return first + quantile * (second - first)
        if name == "normal":
            return _truncated_normal(first, second, self.low, self.high, quantile)
        low = math.log(self.low) if self.low > 0 else -math.inf
        value = math.exp(_truncated_normal(math.log(first), second, low, math.log(self.high), quantile))
        return min(max(value, self.low), self.high)

    def _checked_value(self, value: Any) -> Value:
        if isinstance(value, str) and re.fullmatch(
            self.pattern or "|".join(self.words) or "(?!)", value.lower()
        ):
            return value.lower()
        if isinstance(value, str):
            with suppress(ValueError):
                value = float(value)  # in quotes, or such as .5, which is not TOML
        if not self.words and _is_number(value) and self.low <= value <= self.high:
            return float(value)
        raise InputError(f"{value!r} is impossible; the range is {self.range} {self.unit}".rstrip())

    def _checked_choice(self, setting: Mapping[str, Any]) -> Setting:
        values = setting["choice"]
        if not isinstance(values, list | tuple) or not values or set(setting) - {"choice", "weights"}:
            raise InputError(f"{dict(setting)} is no distribution; the forms are {_FORMS}")
        weights = setting.get("weights", [1] * len(values))
        if not isinstance(weights, list | tuple) or len(weights) != len(values):
            raise InputError("choice needs one weight for each value")
        options = [self.checked(v) if isinstance(v, Mapping) else self._checked_value(v) for v in values]
        return {"choice": options, "weights": checked_weights(weights)}


def normal(mean: float, sd: float) -> Setting:
    return {"normal": [mean, sd]}


def lognormal(median: float, sd: float) -> Setting:
    return {"lognormal": [median, sd]}


def uniform(low: float, high: float) -> Setting:
    return {"uniform": [low, high]}


def choice(values: list[Value], weights: list[float]) -> Setting:
    return {"choice": values, "weights": weights}


def checked_weights(weights: Sequence[Any]) -> list[float]:
    """Weights in their stored form. They need not sum to 1."""
    if not all(_is_number(weight) and weight >= 0 for weight in weights) or not sum(weights):
        raise InputError(f"weights must be numbers of 0 or more, and not all 0; got {list(weights)}")
    return [float(weight) for weight in weights]


def weighted_index(weights: Sequence[float], quantile: float) -> int:
    """Whose share of the total weight a quantile falls in. One of no weight is never chosen."""
    totals = list(accumulate(weights))
    return bisect(totals, min(quantile, 1 - _TAIL) * totals[-1])


def _is_number(value: Any) -> bool:
    numeric = isinstance(value, Real) and not isinstance(value, bool)
    return numeric and -math.inf < value < math.inf and abs(int(value)) < _LARGEST


def _truncated_normal(mean: float, sd: float, low: float, high: float, quantile: float) -> float:
    below, above = _STANDARD.cdf((low - mean) / sd), _STANDARD.cdf((high - mean) / sd)
    share = min(max(below + quantile * (above - below), _TAIL), 1 - _TAIL)
    return min(max(mean + sd * _STANDARD.inv_cdf(share), low), high)
