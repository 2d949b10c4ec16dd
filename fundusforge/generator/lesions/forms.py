"""The forms of lesion that are drawn as spots, as forms.toml lists them."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

from fundusforge.generator.lesions.statistics import QUANTILES, Statistics, bundled_statistics
from fundusforge.generator.recipes.distributions import Setting

Region = Literal["scattered", "rings", "arcades", "macula", "periphery"]


@dataclass(frozen=True)
class Look:
    """How a spot is painted.

    Attributes
    ----------
    raggedness
        Of its outline; 0 is an ellipse.
    softness
        Half the width of its edge, in radii.
    texture, grain_mm
        The relative SD of its density, and the size of that grain along and across it.
    hiding
        The share of the retina's own texture that it covers.
    gain
        Makes up for the contrast that a measurement through the edge and a camera's blur loses.
    """

    raggedness: float = 0.0
    softness: float = 0.0
    texture: float = 0.0
    grain_mm: Sequence[float] = (0.05, 0.05)
    hiding: float = 0.0
    gain: float = 1.0


@dataclass(frozen=True)
class Form:
    """One table of forms.toml.

    Attributes
    ----------
    count
        The key of the parameter that says how many there are.
    spacing
        The least distance between two of a kind, in the sum of their radii.
    """

    count: str
    kind: str
    statistics: Statistics
    look: Look
    name: str = ""
    region: Region = "scattered"
    spacing: float = 1.35
    disc_margin_mm: float = 0.05
    along_fibres: bool = False
    off_vessels: bool = False
    pigmented: bool = False


@cache
def forms() -> tuple[Form, ...]:
    """Every form, in the order of painting."""
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return tuple(_form(f"lesions.{count}", **table) for count, table in tables.items())


def uses_fitted_lesions(settings: Mapping[str, Setting]) -> bool:
    """Whether an eye with these settings can have a lesion that is drawn from `bundled_statistics`."""
    return any(settings.get(form.count) for form in forms() if form.kind in bundled_statistics())


def _form(count: str, kind: str, look: dict[str, Any], **table: Any) -> Form:
    own = table.pop("statistics", {})
    for name in own.keys() & {"diameters_mm", "elongations"}:
        low, high = own[name]
        own[name] = [low * (high / low) ** quantile for quantile in QUANTILES]
    fitted = bundled_statistics().get(kind)
    return Form(count, kind, replace(fitted, **own) if fitted else Statistics(**own), Look(**look), **table)
