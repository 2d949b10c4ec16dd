"""The scale at which two datasets are compared."""

from dataclasses import dataclass
from statistics import median

from fundusforge.benchmark.realism.measures.eyes import HRF_FIELD_PX, locate_disc, same_scale
from fundusforge.benchmark.realism.reference import REFERENCE_FIELD_MM
from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError
from fundusforge.geometry.fov import find_fov

# Factors between the extents of retina that two fields show. A 30 and a 45 degree field differ by 1.5.
STATED_TOLERANCE = 1.2  # a 35 and a 45 degree field differ by more
ESTIMATED_TOLERANCE = 1.4  # where discs are the ruler, which vary too
NOTED_FACTOR = 1.1
DISC_RADIUS_MM = 0.92  # from the mean disc area in Br J Ophthalmol 90:353
PROBED_DISCS = 5


@dataclass(frozen=True)
class Scale:
    """The diameter of a dataset's field of view: in pixels, and on the retina."""

    name: str
    field_px: float
    field_mm: float
    estimated: bool = False
    reducible: bool = True


REFERENCE_SCALE = Scale("the bundled HRF figures", HRF_FIELD_PX, REFERENCE_FIELD_MM, reducible=False)


def dataset_scale(dataset: Dataset, name: str) -> Scale:
    """The scale of a dataset's first picture. Each of the others is checked when it is measured.

    Where the size of a pixel is not stated, the first few discs serve as the ruler.
    """
    first = dataset.photograph(0)
    field_px = find_fov(first.image).diameter_px
    if first.um_per_px is not None:
        return Scale(name, field_px, field_px * first.um_per_px / 1000)
    fields = [
        find_fov(sample.image).diameter_px / locate_disc(sample)[1] for sample in dataset[:PROBED_DISCS]
    ]
    return Scale(name, field_px, DISC_RADIUS_MM * median(fields), estimated=True)


def common_field_px(real: Scale, phantoms: Scale) -> float:
    """The real side's diameter if the two agree, else the smaller one.

    Refuses fields that show different extents of retina, which no resampling can make alike.
    """
    tolerance = ESTIMATED_TOLERANCE if real.estimated or phantoms.estimated else STATED_TOLERANCE
    if _factor(real, phantoms) > tolerance:
        raise InputError(f"{_extents(real, phantoms)} Compare pictures of one field angle")
    if same_scale(real.field_px, phantoms.field_px) or real.field_px < phantoms.field_px:
        return real.field_px
    if not real.reducible:
        raise InputError(
            f"The field of view is {phantoms.field_px:.0f} px across in {phantoms.name}, but {real.name} "
            f"hold for {real.field_px:.0f} px. Give real photographs with --real, or use the hrf camera"
        )
    return phantoms.field_px


def extent_notes(real: Scale, phantoms: Scale) -> list[str]:
    """A note if the fields differ in extent, though by too little to be refused."""
    if _factor(real, phantoms) <= NOTED_FACTOR:
        return []
    return [f"{_extents(real, phantoms)} Lengths in pixels differ by that factor too."]


def _factor(one: Scale, other: Scale) -> float:
    return max(one.field_mm / other.field_mm, other.field_mm / one.field_mm)


def _extents(real: Scale, phantoms: Scale) -> str:
    return (
        f"The field of view spans about {phantoms.field_mm:.1f} mm of retina in {phantoms.name} and "
        f"{real.field_mm:.1f} mm in {real.name}."
    )
