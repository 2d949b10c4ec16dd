"""The scale at which two datasets are compared."""

from dataclasses import dataclass

from fundusforge.benchmark.realism.eyes import HRF_FIELD_PX, same_scale
from fundusforge.benchmark.realism.reference import REFERENCE_FIELD_MM
from fundusforge.datasets.types import Dataset
from fundusforge.errors import InputError
from fundusforge.fov import find_fov

FIELD_TOLERANCE = 1.3  # eyes of ordinary length magnify by less; a 30 and a 45 degree field differ by 1.5


@dataclass(frozen=True)
class Scale:
    """The diameter of a dataset's field of view: in pixels and, if known, on the retina."""

    name: str
    field_px: float
    field_mm: float | None
    reducible: bool = True


REFERENCE_SCALE = Scale("the bundled HRF figures", HRF_FIELD_PX, REFERENCE_FIELD_MM, reducible=False)


def dataset_scale(dataset: Dataset, name: str) -> Scale:
    """The scale of a dataset's first picture. Each of the others is checked when it is measured."""
    first = dataset.photograph(0)
    field_px = find_fov(first.image).diameter_px
    return Scale(name, field_px, None if first.um_per_px is None else field_px * first.um_per_px / 1000)


def common_field_px(real: Scale, phantoms: Scale) -> float:
    """The real side's diameter if the two agree, else the smaller one.

    Refuses fields that show different extents of retina, which no resampling can make alike.
    """
    if real.field_mm and phantoms.field_mm:
        narrow, wide = sorted((real.field_mm, phantoms.field_mm))
        if wide > FIELD_TOLERANCE * narrow:
            raise InputError(
                f"The field of view spans {phantoms.field_mm:.1f} mm of retina in {phantoms.name} and "
                f"{real.field_mm:.1f} mm in {real.name}. Compare pictures of one field angle"
            )
    if same_scale(real.field_px, phantoms.field_px) or real.field_px < phantoms.field_px:
        return real.field_px
    if not real.reducible:
        raise InputError(
            f"The field of view is {phantoms.field_px:.0f} px across in {phantoms.name}, but {real.name} "
            f"hold for {real.field_px:.0f} px. Give real photographs with --real, or use the hrf camera"
        )
    return phantoms.field_px
