"""The parameters of the retina's look."""

from fundusforge.generator.recipes.distributions import FITTED, Parameter, lognormal

RETINA_PARAMETERS = {
    "retina.pigment": Parameter(0.0, "", -1, 1, "Pigmentation against the profile's: -1 light, 1 dark"),
    "retina.tessellation": Parameter(FITTED, "", 0, 4, "Visibility of the choroidal vessels"),
    "retina.mottle": Parameter(1.0, "x", 0, 4, "Texture between the grain and the colour map"),
    "retina.grain": Parameter(1.0, "x", 0, 4, "The quilted grain"),
    "retina.fibres": Parameter(lognormal(1, 0.2), "x", 0, 4, "Nerve-fibre striation"),
    "retina.inner_red": Parameter(lognormal(1, 0.33), "x", 0, 4, "Red in the inner retina's texture"),
    "retina.inner_blue": Parameter(lognormal(1, 0.243), "x", 0, 4, "Blue in the inner retina's texture"),
    "retina.capillaries": Parameter(
        lognormal(0.95, 0.5), "x", 0, 4, "The capillary bed, too fine to resolve"
    ),
    "retina.sheen": Parameter(FITTED, "", 0, 5, "The wet sheen of a young retina, and its foveal reflex"),
    "retina.macula": Parameter(1.0, "x", 0, 3, "Darkness of the macular pigment"),
}
