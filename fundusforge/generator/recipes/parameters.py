"""Every parameter of a phantom, with its default, unit and range. The defaults are a healthy HRF eye."""

from collections.abc import Mapping
from dataclasses import dataclass

from fundusforge.generator.fields.streams import Streams
from fundusforge.generator.lesions.parameters import LESION_PARAMETERS
from fundusforge.generator.recipes.distributions import FITTED, Parameter, Setting, Value


def _normal(mean: float, sd: float) -> Setting:
    return {"normal": [mean, sd]}


def _lognormal(median: float, sd: float) -> Setting:
    return {"lognormal": [median, sd]}


def _uniform(low: float, high: float) -> Setting:
    return {"uniform": [low, high]}


def _choice(values: list[Value], weights: list[float]) -> Setting:
    return {"choice": values, "weights": weights}


_P = Parameter

# Sizes and the angle are population figures (Br J Ophthalmol 90:353, PMC4577126, PMID 26545259).
_EYE = {
    "eye.side": _P(_choice(["left", "right"], [0.5, 0.5]), "", 0, 0, "Which eye", ("left", "right")),
    "eye.disc_fovea_mm": _P(_normal(4.6, 0.3), "mm", 3.5, 6.5, "Distance from disc centre to fovea"),
    "eye.disc_fovea_deg": _P(_normal(7.0, 3.6), "deg", -10, 25, "How far the fovea lies below the disc"),
    "disc.diameter_mm": _P(_normal(1.84, 0.14), "mm", 1.1, 2.8, "Mean diameter of the disc"),
    "disc.ovality": _P(FITTED, "", 0.75, 1.6, "The disc's height over its width"),
    "disc.cup_ratio": _P(FITTED, "", 0.05, 0.92, "The cup's diameter over the disc's"),
    "disc.contrast": _P(1.0, "x", 0, 3, "Brightness of the disc above the retina"),
    "disc.mottle": _P(_lognormal(0.9, 0.4), "x", 0, 4, "Texture on the disc"),
    "disc.depth": _P(
        _lognormal(0.9, 0.452), "x", 0, 4, "How far the deep parts of the disc are out of focus"
    ),
    "disc.crescent": _P(_uniform(0, 1), "", 0, 3, "Pale scleral crescent on the temporal side"),
    "disc.pigment": _P(_lognormal(0.3, 0.7), "", 0, 3, "Dark pigment along the disc's edge"),
}

_RETINA = {
    "retina.pigment": _P(0.0, "", -1, 1, "Pigmentation against the profile's: -1 light, 1 dark"),
    "retina.tessellation": _P(FITTED, "", 0, 4, "Visibility of the choroidal vessels"),
    "retina.mottle": _P(1.0, "x", 0, 4, "Texture between the grain and the colour map"),
    "retina.grain": _P(1.0, "x", 0, 4, "The quilted grain"),
    "retina.fibres": _P(_lognormal(1, 0.2), "x", 0, 4, "Nerve-fibre striation"),
    "retina.inner_red": _P(_lognormal(1, 0.33), "x", 0, 4, "Red in the inner retina's texture"),
    "retina.inner_blue": _P(_lognormal(1, 0.243), "x", 0, 4, "Blue in the inner retina's texture"),
    "retina.capillaries": _P(_lognormal(0.95, 0.5), "x", 0, 4, "The capillary bed, too fine to resolve"),
    "retina.sheen": _P(FITTED, "", 0, 5, "The wet sheen of a young retina, and its foveal reflex"),
    "retina.macula": _P(1.0, "x", 0, 3, "Darkness of the macular pigment"),
}

# Forks in HRF's masks have exponents near 3. Measured blood columns have 2.59 and 1.95 (PMC6024667), which
# would leave the far vessels much thinner than those masks.
_VESSELS = {
    "vessels.artery_scale": _P(1.0, "x", 0.4, 2.5, "Arterial calibres, against the profile's"),
    "vessels.vein_scale": _P(1.0, "x", 0.4, 2.5, "Venous calibres, against the profile's"),
    "vessels.artery_exponent": _P(2.8, "", 1.8, 3.5, "k in r0^k = r1^k + r2^k, for arteries"),
    "vessels.vein_exponent": _P(2.8, "", 1.8, 3.5, "k in r0^k = r1^k + r2^k, for veins"),
    "vessels.least_calibre_um": _P(_normal(16, 4.5), "um", 12, 40, "Calibres level off toward this"),
    "vessels.calibre_variation": _P(0.055, "", 0, 0.3, "Relative SD of the calibre along a vessel"),
    "vessels.branching_scale": _P(1.0, "x", 0.4, 1.5, "Branching angles, against the model's"),
    "vessels.tortuosity_scale": _P(1.0, "x", 0, 4, "SD of the spline's control points from the midline"),
    "vessels.control_spacing_mm": _P(
        _lognormal(0.222, 0.09), "mm", 0.15, 1, "Mean distance between those control points"
    ),
    "vessels.upper_arcade_mm": _P(FITTED, "mm", 0.4, 1.6, "a in y^2 = 4ax, for the superior arcade"),
    "vessels.lower_arcade_mm": _P(FITTED, "mm", 0.4, 1.6, "a in y^2 = 4ax, for the inferior arcade"),
    "vessels.gap_mm": _P(
        _lognormal(0.675, 0.19), "mm", 0.42, 1.5, "Widest gap left to a vessel of each kind"
    ),
    "vessels.twigs_per_mm": _P(_lognormal(2.45, 0.55), "1/mm", 0, 4, "Short twigs along the vessels"),
    "vessels.contrast": _P(_lognormal(0.97, 0.09), "x", 0, 2, "Darkness of the vessels"),
    "vessels.thin_contrast": _P(_lognormal(0.97, 0.068), "x", 0, 3, "That of the thinnest, against the rest"),
    "vessels.red_contrast": _P(_lognormal(1, 0.297), "x", 0, 3, "Their darkness in red, against that"),
    "vessels.blue_contrast": _P(_lognormal(1, 0.198), "x", 0, 3, "Their darkness in blue, against that"),
    "vessels.reflex": _P(_lognormal(1, 0.25), "x", 0, 4, "Strength of the central reflex"),
    "vessels.reflex_width": _P(
        _lognormal(0.12, 0.138), "", 0.1, 0.6, "Its SD, as a share of the vessel's radius"
    ),
    "vessels.texture": _P(1.0, "x", 0, 4, "The quilted texture along the vessels"),
    "vessels.softness": _P(_lognormal(1, 0.112), "x", 0, 2, "Scatter of light across the vessel's wall"),
}

_CAMERA = {
    "camera.width_px": _P(3504.0, "px", 64, 8192, "Width of the picture"),
    "camera.height_px": _P(2336.0, "px", 64, 8192, "Height of the picture"),
    "camera.field_share": _P(3262 / 3504, "", 0.3, 1.5, "Diameter of the field of view over the width"),
    "camera.offset": _P(0.0, "", -0.25, 0.25, "How far right of the middle the field lies, over the width"),
    "camera.field_deg": _P(45.0, "deg", 15, 60, "Angle of the field of view"),
    "camera.notch": _P(1.0, "x", 0, 3, "Size of the orientation notch; 0 for none"),
    "camera.surround": _P(0.4, "grey levels", 0, 60, "Level outside the field of view"),
    "camera.red_gain": _P(1.0, "x", 0, 4, "Gain of the red channel"),
    "camera.green_gain": _P(_lognormal(1, 0.0622), "x", 0, 4, "Gain of the green channel"),
    "camera.blue_gain": _P(_lognormal(1, 0.075), "x", 0, 4, "Gain of the blue channel"),
    "camera.saturation": _P(1.0, "x", 0, 2, "Saturation of the colours, before the gains"),
    "camera.noise": _P(_lognormal(1, 0.0446), "x", 0, 20, "Sensor noise, against HRF's"),
    "camera.colour_noise": _P(
        _lognormal(1, 0.095), "x", 0, 4, "The colour part of that noise, against the rest"
    ),
    "camera.sharpening": _P(1.0, "x", 0, 4, "Sharpening of the finest detail, against HRF's"),
    "camera.jpeg_quality": _P(
        _choice([97.5, 90.5], [1 / 3, 2 / 3]), "", 0, 100, "Quality of the JPEG stage; 0 for none"
    ),
    "camera.chroma": _P("4:2:2", "", 0, 0, "Colour subsampling of the JPEG stage", ("4:2:2", "4:2:0")),
    "view.centre": _P(1.0, "", -0.3, 1.5, "What the camera aims at: 0 the disc, 1 the fovea"),
    "view.shift_x_mm": _P(_normal(-0.2, 0.55), "mm", -4, 4, "Miss of that aim, toward the temporal side"),
    "view.shift_y_mm": _P(_normal(-0.1, 0.48), "mm", -4, 4, "Miss of that aim, downward"),
    "view.rotation_deg": _P(_normal(0, 3), "deg", -180, 180, "Clockwise turn of the picture"),
    "optics.blur_um": _P(_lognormal(6.56, 0.226), "um", 0, 60, "SD of the blur at the centre"),
    "optics.rim_blur": _P(_uniform(0.1, 0.34), "", 0, 5, "Further blur at the rim, as a share of that"),
    "optics.colour_fringe_um": _P(
        _normal(44, 6), "um", 0, 300, "How far outside green blue lies, at the rim"
    ),
    "optics.vignette": _P(_normal(0.2, 0.05), "", 0, 0.95, "Share of the light lost at the rim"),
    "optics.uneven_light": _P(_uniform(0, 0.08), "", 0, 1, "Slope of the light from centre to rim"),
    "optics.exposure_stops": _P(_normal(0, 0.101), "stops", -5, 4, "Exposure, against the profile's"),
    "optics.defocus_um": _P(0.0, "um", 0, 500, "SD of further blur everywhere"),
    "optics.motion_um": _P(0.0, "um", 0, 1000, "Length of the smear from eye movement"),
    "optics.haze": _P(0.0, "", 0, 0.95, "Share of the light that a cataract scatters"),
    "optics.flare": _P(0.0, "", 0, 2, "Bright crescent at the rim; 1 nearly saturates it"),
    "optics.shadow": _P(0.0, "", 0, 0.95, "Share of the light that a small pupil takes from the middle"),
    "optics.lashes": _P(0.0, "", 0, 1, "Pale streaks from eyelashes at the bottom of the field"),
    "optics.dust": _P(0.0, "specks", 0, 200, "Dust on the lens and the sensor"),
}

PARAMETERS: Mapping[str, Parameter] = _EYE | _RETINA | _VESSELS | LESION_PARAMETERS | _CAMERA


@dataclass(frozen=True)
class Drawn:
    """The values of one phantom's parameters. Indexing gives the numbers."""

    values: Mapping[str, Value]

    def __getitem__(self, key: str) -> float:
        return float(self.values[key])


def draw_parameters(settings: Mapping[str, Setting], fitted: Mapping[str, float], streams: Streams) -> Drawn:
    """Give every parameter a value, each from its own stream.

    ``fitted`` holds the profile's draws: those named like a parameter fill it, and the rest are recorded.
    """
    values: dict[str, Value] = {f"fitted.{key}": fitted[key] for key in fitted if key not in PARAMETERS}
    for key, parameter in PARAMETERS.items():
        setting = settings.get(key, parameter.default)
        if isinstance(setting, Mapping):
            values[key] = parameter.draw(setting, streams.quantile(key))
        elif setting == FITTED:
            values[key] = min(max(fitted[key], parameter.low), parameter.high)
        else:
            values[key] = setting
    return Drawn(values)
