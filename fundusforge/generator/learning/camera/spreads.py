"""Settings that describe how a measured number varies between photographs."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from fundusforge.generator.recipes.distributions import Setting, Value
from fundusforge.generator.recipes.parameters import PARAMETERS

_OUTLYING_SDS = 3.0
_MOST_CHOICES = 4


def centre_and_spread(values: ArrayLike) -> tuple[float, float]:
    """The median and the SD, with values that lie far out pulled in first."""
    values = np.asarray(values, float)
    median = float(np.median(values))
    limit = _OUTLYING_SDS * 1.4826 * np.median(np.abs(values - median))
    return median, float(np.clip(values - median, -limit, limit).std(ddof=min(len(values) - 1, 1)))


def fixed(key: str, value: float) -> dict[str, Setting]:
    """One value, rounded and within the parameter's range."""
    return {key: float(f"{np.clip(value, PARAMETERS[key].low, PARAMETERS[key].high):.5g}")}


def varying(key: str, values: ArrayLike, form: str = "normal") -> dict[str, Setting]:
    """The normal or lognormal distribution of some values, or one value if they hardly vary."""
    centre, spread = centre_and_spread(np.log(np.asarray(values)) if form == "lognormal" else values)
    middle = fixed(key, np.exp(centre) if form == "lognormal" else centre)[key]
    return {key: {form: [middle, round(spread, 3)]} if round(spread, 3) else middle}


def scattered(key: str, values: np.ndarray) -> dict[str, Setting]:
    """As `varying`, with a second normal distribution for the values that lie far out, if there are any."""
    centre, spread = centre_and_spread(values)
    far = np.abs(values - centre) > _OUTLYING_SDS * spread + 1e-6
    if not far.any():
        return varying(key, values)
    strays = {"normal": [fixed(key, values[far].mean())[key], round(max(values[far].std(), spread, 0.01), 3)]}
    return {
        key: {
            "choice": [varying(key, values[~far])[key], strays],
            "weights": [float((~far).sum()), float(far.sum())],
        }
    }


def among(key: str, values: Iterable[Value]) -> dict[str, Setting]:
    """A choice among the commonest values, each as often as it occurs."""
    chosen, counts = zip(*Counter(values).most_common(_MOST_CHOICES), strict=True)
    return {
        key: {"choice": list(chosen), "weights": list(map(float, counts))} if len(chosen) > 1 else chosen[0]
    }
