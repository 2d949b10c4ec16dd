"""The parameters of the retina's look."""

from fundusforge.generator.recipes.distributions import FITTED, Parameter, lognormal

RETINA_PARAMETERS = {
    "retina.pigment": Parameter(0.0, "", -1, 1, "Pigmentation against the profile's: -1 light, 1 dark"),
    "retina.tessellation": Parameter(FITTED, "", 0, 4, "Visibility of the choroidal vessels"),
    "retina.sclera": Parameter(0.0, "", 0, 1, "How far pale sclera, and not pigment, shows between them"),
    "retina.mottle": Parameter(1.0, "x", 0, 4, "The coarsest quilted texture, from 0.2 to 2 mm"),
    "retina.capillaries": Parameter(
        1.0, "x", 0, 4, "The quilted texture of 0.1 to 0.2 mm, mostly capillaries"
    ),
    "retina.grain": Parameter(1.0, "x", 0, 4, "The finest quilted texture"),
    "retina.inner_red": Parameter(1.0, "x", 0, 4, "Red in those two fine textures"),
    "retina.inner_blue": Parameter(1.0, "x", 0, 4, "Blue in those two fine textures"),
    "retina.fibres": Parameter(lognormal(1, 0.2), "x", 0, 4, "Nerve-fibre striation"),
    "retina.glow": Parameter(FITTED, "x", 0, 4, "Brightness of the nerve fibres' bundles along wide vessels"),
    "retina.sheen": Parameter(FITTED, "", 0, 5, "The wet sheen of a young retina, and its foveal reflex"),
    "retina.macula": Parameter(1.0, "x", 0, 3, "Darkness of the macular pigment"),
}
