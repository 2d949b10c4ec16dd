"""The numbers that describe one kind of lesion, and the bundled ones that were fitted on IDRiD."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

BUNDLED = Path(__file__).with_name("idrid.json")
SOURCE = "IDRiD"
QUANTILES = (0.002, 0.05, 0.25, 0.5, 0.75, 0.9, 0.97, 0.995)
REFERENCE_DIAMETER_MM = 0.1


@dataclass(frozen=True)
class Statistics:
    """Size, colour and placing of one kind.

    Attributes
    ----------
    diameters_mm, elongations
        At QUANTILES: the diameter of a circle of the same area, and length over width.
    colour
        The logarithm of a lesion's red, green and blue over the retina's, at REFERENCE_DIAMETER_MM.
    colour_power, colour_sd
        That grows as this power of the diameter, and scatters by a factor whose logarithm has this SD.
    centre_mm, spread_mm
        The mean of x, and the SD of x and of y, in the scene.
    joining, gap_mm
        The share of lesions that join a cluster, and their median distance from its nearest member.
    counts
        The quartiles of the number in a photograph, which the diabetic populations are set to.
    """

    diameters_mm: Sequence[float]
    elongations: Sequence[float]
    colour: Sequence[float]
    colour_power: float = 0.0
    colour_sd: float = 0.0
    centre_mm: float = 0.0
    spread_mm: Sequence[float] = (0.0, 0.0)
    joining: float = 0.0
    gap_mm: float = 0.0
    counts: Sequence[float] = ()


@cache
def bundled_statistics() -> Mapping[str, Statistics]:
    """By kind, for the four kinds that IDRiD labels."""
    kinds = json.loads(BUNDLED.read_text(encoding="utf-8"))["kinds"]
    return {kind: Statistics(**numbers) for kind, numbers in kinds.items()}
