"""Every parameter of a phantom, with its default, unit and range. The defaults are a healthy HRF eye."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from fundusforge.errors import InputError
from fundusforge.generator.disc.parameters import DISC_PARAMETERS
from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.imaging.parameters import CAMERA_PARAMETERS
from fundusforge.generator.lesions.parameters import LESION_PARAMETERS
from fundusforge.generator.recipes.distributions import FITTED, Parameter, Setting, Value, choice, normal
from fundusforge.generator.retina.parameters import RETINA_PARAMETERS
from fundusforge.generator.vessels.look.parameters import VESSEL_LOOK_PARAMETERS
from fundusforge.generator.vessels.parameters import VESSEL_PARAMETERS

# Sizes and the angle are population figures (Br J Ophthalmol 90:353, PMC4577126, PMID 26545259).
_EYE = {
    "eye.side": Parameter(choice(["left", "right"], [0.5, 0.5]), "", 0, 0, "Which eye", ("left", "right")),
    "eye.disc_fovea_mm": Parameter(normal(4.6, 0.3), "mm", 3.5, 6.5, "Distance from disc centre to fovea"),
    "eye.disc_fovea_deg": Parameter(
        normal(7.0, 3.6), "deg", -10, 25, "How far the fovea lies below the disc"
    ),
}

PARAMETERS: Mapping[str, Parameter] = (
    _EYE
    | DISC_PARAMETERS
    | RETINA_PARAMETERS
    | VESSEL_PARAMETERS
    | VESSEL_LOOK_PARAMETERS
    | LESION_PARAMETERS
    | CAMERA_PARAMETERS
)


@dataclass(frozen=True)
class Drawn:
    """The values of one phantom's parameters. Indexing gives the numbers."""

    values: Mapping[str, Value]

    def __getitem__(self, key: str) -> float:
        return float(self.values[key])


def draw_parameters(
    settings: Mapping[str, Setting],
    fitted: Mapping[str, float],
    streams: Streams,
    quantiles: Mapping[str, float] = {},
) -> Drawn:
    """Give every parameter a value, at its place in ``quantiles`` or else from its own stream.

    ``fitted`` holds the profile's draws: those named like a parameter fill it, and the rest are recorded.
    """
    values: dict[str, Value] = {f"fitted.{key}": fitted[key] for key in fitted if key not in PARAMETERS}
    for key, parameter in PARAMETERS.items():
        setting = settings.get(key, parameter.default)
        if isinstance(setting, Mapping):
            values[key] = parameter.draw(setting, quantiles.get(key) or streams.quantile(key))
        elif setting == FITTED:
            values[key] = min(max(fitted[key], parameter.low), parameter.high)
        else:
            values[key] = setting
    return Drawn(values)


def checked_settings(table: Mapping[str, Any], origin: object) -> dict[str, Setting]:
    """Settings by dotted key, from nested or dotted tables. Errors name ``origin`` and the key."""
    settings = {}
    for key, setting in flattened(table):
        if key not in PARAMETERS:
            nearest = get_close_matches(key, PARAMETERS, 1, 0)[0]
            raise InputError(
                f"{origin}: no parameter is called {key}; the nearest is {nearest} "
                f"({PARAMETERS[nearest].range}). `fundusforge parameters` lists them all"
            )
        if key in settings:
            raise InputError(f"{origin}: {key} is given twice")
        try:
            settings[key] = PARAMETERS[key].checked(setting)
        except InputError as error:
            raise InputError(f"{origin}: {key}: {error}") from None
    return settings


def flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """The dotted keys of nested or dotted tables, with their unchecked settings."""
    for name, value in table.items():
        key = prefix + name.strip().lower()
        if isinstance(value, Mapping) and "." not in key:
            yield from flattened(value, f"{key}.")
        else:
            yield key, value
