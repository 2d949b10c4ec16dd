"""The forms of lesion, as forms.toml lists them."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from fundusforge.generator.recipes.distributions import Setting

SOURCE = "IDRiD"  # what the forms marked `fitted` were set against
QUANTILES = (0, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 1)
REFERENCE_DIAMETER_MM = 0.1


@dataclass(frozen=True)
class Place:
    """Where the lesions of a form lie.

    Attributes
    ----------
    spread_mm, clear_mm
        The SD of their scatter in x and in y, and the radius that this leaves clear in its middle.
    leak_share
        The share that lie at the leaks, round which exudates settle.
    joining, step_mm
        The share that lie beside an earlier one, and their median distance from it.
    gap_mm, avoids
        The least distance between two of them, and from any place that the form named could take.
    first_in_view
        The first lies between the disc and the fovea, where a camera aimed at either sees it.
    """

    region: Literal[
        "fovea", "rings", "plaques", "arcades", "periphery", "veins", "disc", "notches", "crescent"
    ]
    spread_mm: float = 0.0
    clear_mm: float = 0.0
    leak_share: float = 0.0
    joining: float = 0.0
    step_mm: float = 0.0
    gap_mm: float = 0.0
    avoids: str = ""
    first_in_view: bool = False
    off_vessels: bool = False
    along: Literal["any", "fibres", "star", "level"] = "any"


@dataclass(frozen=True)
class Shape:
    """How a lesion is built of grains.

    Attributes
    ----------
    diameters_mm
        Of a circle of the same area, or of the whole tuft: a range, or the values at QUANTILES.
    elongations
        The range of the factor by which it is stretched along its direction.
    grains, grain_power
        A clump of REFERENCE_DIAMETER_MM has so many grains, and their number grows as this power of its size.
        A tuft or a wedge has so many strands.
    core, chaining
        The share of a clump's area that its first grain has at least, and the chance that a further grain
        joins the last one and not any earlier one.
    calibre_mm, curl
        The range of a strand's width, and the SD of its turn at each step in radians.
    """

    build: Literal["clump", "tuft", "boat", "wedge", "crescent"] = "clump"
    diameters_mm: Sequence[float] = (1.0, 1.0)
    elongations: Sequence[float] = (1.0, 1.0)
    grains: float = 1.0
    grain_power: float = 0.0
    core: float = 0.0
    chaining: float = 0.0
    calibre_mm: Sequence[float] = (0.0, 0.0)
    curl: float = 0.0


@dataclass(frozen=True)
class Look:
    """How a lesion is painted. The grains add up to a thickness, which is 0.5 on the outline.

    Attributes
    ----------
    contrast, contrast_power, contrast_sd
        The logarithm of its green over the retina's at REFERENCE_DIAMETER_MM. That grows as this power of the
        diameter, and scatters by a factor whose logarithm has this SD.
    speck_mm
        A lesion this small is twice as dense again: only dense specks show through a camera's blur.
    hue
        The same logarithm in red, green and blue, in units of green's.
    softness, relief
        Half the span of thickness over which its edge fades (at most 0.5), and how far thick parts are
        denser.
    texture_mm, fray, mottle
        The size of its texture along and across it, and the relative SD that this gives thickness and
        density.
    hiding, pallor
        The share of the retina's own texture that it covers, and how far what covers it has the sclera's hue.
    choroid
        The share of its density that a choroidal vessel takes.
    pigment, rim
        The range of its load of dark pigment, from 0 to 1, and how strongly that gathers on the outline.
    """

    contrast: float = 0.0
    contrast_power: float = 0.0
    contrast_sd: float = 0.0
    speck_mm: float = 0.0
    hue: Sequence[float] = (1.0, 1.0, 1.0)
    softness: float = 0.5
    relief: float = 0.0
    texture_mm: Sequence[float] = (0.05, 0.05)
    fray: float = 0.0
    mottle: float = 0.0
    hiding: float = 0.0
    pallor: float = 0.0
    choroid: float = 0.0
    pigment: Sequence[float] = (0.0, 0.0)
    rim: float = 0.0


@dataclass(frozen=True)
class Form:
    """One table of forms.toml.

    Attributes
    ----------
    key
        The parameter that says how many there are.
    in_front
        It lies over the vessels and the disc. Other forms lie under the vessels, and leave the disc alone.
    fitted
        Its numbers were set against IDRiD's masks.
    pigment_key
        A parameter that scales its pigment.
    """

    key: str
    kind: str
    place: Place
    shape: Shape = Shape()
    look: Look = Look()
    name: str = ""
    in_front: bool = False
    fitted: bool = False
    pigment_key: str = ""


@cache
def forms() -> Mapping[str, Form]:
    """Every form by the name of its table, in the order of painting."""
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    parts = {"place": Place, "shape": Shape, "look": Look}
    return {
        name: Form(f"lesions.{name}", **table | {part: made(**table[part]) for part, made in parts.items()})
        for name, table in tables.items()
    }


def uses_fitted_lesions(settings: Mapping[str, Setting]) -> bool:
    """Whether an eye with these settings can have a lesion whose numbers come from IDRiD."""
    return any(settings.get(form.key) for form in forms().values() if form.fitted)
