"""The parameters of the vessels' look."""

from fundusforge.generator.recipes.distributions import FITTED, Parameter, lognormal

VESSEL_LOOK_PARAMETERS = {
    "vessels.contrast": Parameter(lognormal(0.97, 0.09), "x", 0, 2, "Darkness of the vessels"),
    "vessels.thin_contrast": Parameter(
        lognormal(0.97, 0.068), "x", 0, 3, "That of the thinnest, against the rest"
    ),
    "vessels.artery_contrast": Parameter(lognormal(1, 0.06), "x", 0, 2, "That of arteries, against veins"),
    "vessels.red_contrast": Parameter(FITTED, "x", 0, 3, "Their darkness in red, against that"),
    "vessels.blue_contrast": Parameter(FITTED, "x", 0, 3, "Their darkness in blue, against that"),
    "vessels.reflex": Parameter(lognormal(1, 0.25), "x", 0, 4, "Strength of the central reflex"),
    "vessels.reflex_width": Parameter(
        lognormal(0.12, 0.138), "", 0.1, 0.6, "Its SD, as a share of the vessel's radius"
    ),
    "vessels.texture": Parameter(1.0, "x", 0, 4, "The quilted texture along the vessels"),
    "vessels.softness": Parameter(
        lognormal(1, 0.112), "x", 0, 2, "Scatter of light across the vessel's wall"
    ),
}
