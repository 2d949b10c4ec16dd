"""The parameters of the camera, its aim and its optics."""

from fundusforge.generator.imaging.jpeg import STANDARD, TABLES_PATTERN
from fundusforge.generator.recipes.distributions import Parameter, choice, lognormal, normal, uniform

# A profile's camera, or a named one, replaces most of these defaults with what was measured.
CAMERA_PARAMETERS = {
    "camera.width_px": Parameter(3504.0, "px", 64, 8192, "Width of the picture"),
    "camera.height_px": Parameter(2336.0, "px", 64, 8192, "Height of the picture"),
    "camera.field_share": Parameter(3262 / 3504, "", 0.3, 2, "Diameter of the field of view over the width"),
    "camera.offset": Parameter(
        0.0, "", -0.25, 0.25, "How far right of the middle the field lies, over the width"
    ),
    "camera.offset_down": Parameter(
        0.0, "", -0.25, 0.25, "How far below the middle it lies, over the height"
    ),
    "camera.field_deg": Parameter(45.0, "deg", 15, 60, "Angle of the field of view"),
    "camera.notch": Parameter(1.0, "x", 0, 3, "Size of the orientation notch; 0 for none"),
    "camera.notch_deg": Parameter(39.0, "deg", -180, 180, "Its place, anticlockwise from the right"),
    "camera.surround": Parameter(0.4, "grey levels", 0, 255, "Level outside the field of view"),
    "camera.red_gain": Parameter(1.0, "x", 0, 8, "Gain of the red channel"),
    "camera.green_gain": Parameter(1.0, "x", 0, 8, "Gain of the green channel"),
    "camera.blue_gain": Parameter(1.0, "x", 0, 8, "Gain of the blue channel"),
    "camera.saturation": Parameter(1.0, "x", 0, 2, "Saturation of the colours, before the gains"),
    "camera.ceiling": Parameter(
        285.0, "grey levels", 260, 2000, "Highlights roll off toward this, and clip at 255"
    ),
    "camera.noise": Parameter(1.0, "grey levels", 0, 20, "SD of the sensor's noise at a level of 80"),
    "camera.noise_growth": Parameter(0.0, "", 0, 1, "Share of that which grows with the light"),
    "camera.colour_noise": Parameter(0.6, "x", 0, 4, "The noise in colour, against that"),
    "camera.noise_size_px": Parameter(0.55, "px", 0, 2, "SD of the blur that the noise has"),
    "camera.sharpening": Parameter(0.0, "x", 0, 4, "Sharpening of the finest detail"),
    "camera.jpeg_quality": Parameter(
        choice([97.5, 90.5], [1 / 3, 2 / 3]), "", 0, 100, "Quality of the JPEG stage; 0 for none"
    ),
    "camera.jpeg_tables": Parameter(
        STANDARD,
        "",
        0,
        0,
        "The camera's own tables for some qualities",
        (STANDARD, "QUALITY:HEX"),
        TABLES_PATTERN,
    ),
    "camera.chroma": Parameter(
        "4:2:2", "", 0, 0, "Colour subsampling of the JPEG stage", ("4:4:4", "4:2:2", "4:2:0")
    ),
    "view.centre": Parameter(1.0, "", -0.3, 1.5, "What the camera aims at: 0 the disc, 1 the fovea"),
    "view.shift_x_mm": Parameter(
        normal(-0.2, 0.55), "mm", -4, 4, "Miss of that aim, toward the temporal side"
    ),
    "view.shift_y_mm": Parameter(normal(-0.1, 0.48), "mm", -4, 4, "Miss of that aim, downward"),
    "view.rotation_deg": Parameter(normal(0, 3), "deg", -180, 180, "Clockwise turn of the picture"),
    "optics.blur_um": Parameter(lognormal(6.5, 0.22), "um", 0, 120, "SD of the blur at the centre"),
    "optics.blur_skirt": Parameter(
        0.5, "", 0, 1, "Share of that blur's light that spreads three times as far"
    ),
    "optics.red_blur": Parameter(1.37, "x", 0.5, 3, "The blur of red, against that of green"),
    "optics.rim_blur": Parameter(uniform(0.1, 0.34), "", 0, 5, "Further blur at the rim, as a share of that"),
    "optics.colour_fringe_um": Parameter(
        normal(44, 6), "um", 0, 300, "How far outside green blue lies, at the rim"
    ),
    "optics.vignette": Parameter(normal(0.2, 0.05), "", 0, 0.95, "Share of the light lost at the rim"),
    "optics.rim_glow": Parameter(0.0, "grey levels", 0, 150, "Stray light that is added at the rim"),
    "optics.uneven_light": Parameter(uniform(0, 0.08), "", 0, 1, "Slope of the light from centre to rim"),
    "optics.exposure_stops": Parameter(
        normal(0, 0.1), "stops", -5, 4, "Exposure, against the camera's usual one"
    ),
    "optics.defocus_um": Parameter(0.0, "um", 0, 500, "SD of further blur everywhere"),
    "optics.motion_um": Parameter(0.0, "um", 0, 1000, "Length of the smear from eye movement"),
    "optics.haze": Parameter(0.0, "", 0, 0.95, "Share of the light that a cataract scatters"),
    "optics.flare": Parameter(0.0, "", 0, 2, "Bright crescent at the rim; 1 nearly saturates it"),
    "optics.shadow": Parameter(
        0.0, "", 0, 0.95, "Share of the light that a small pupil takes from the middle"
    ),
    "optics.lashes": Parameter(0.0, "", 0, 1, "Pale streaks from eyelashes at the bottom of the field"),
    "optics.dust": Parameter(0.0, "specks", 0, 200, "Dust on the lens and the sensor"),
}
