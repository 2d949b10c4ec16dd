"""The parameters of the optic disc."""

from fundusforge.generator.recipes.distributions import FITTED, Parameter, lognormal, normal, uniform

DISC_PARAMETERS = {
    "disc.diameter_mm": Parameter(normal(1.84, 0.14), "mm", 1.1, 2.8, "Mean diameter of the disc"),
    "disc.ovality": Parameter(FITTED, "", 0.75, 1.6, "The disc's height over its width"),
    "disc.cup_ratio": Parameter(FITTED, "", 0.05, 0.92, "The cup's height over the disc's, before glaucoma"),
    "disc.pallor": Parameter(uniform(0.7, 0.95), "", 0.5, 1, "The pallor's diameter over the cup's"),
    "disc.glaucoma": Parameter(0.0, "", 0, 1, "Loss of rim, which notches the poles first"),
    "disc.contrast": Parameter(1.0, "x", 0, 3, "Brightness of the disc above the retina"),
    "disc.cup_contrast": Parameter(lognormal(1, 0.15), "x", 0, 3, "Brightness of the cup above the rim"),
    "disc.softness": Parameter(lognormal(1.6, 0.45), "x", 0.3, 5, "Width of its edge"),
    "disc.mottle": Parameter(lognormal(0.9, 0.3), "x", 0, 4, "Texture on the disc"),
    "disc.depth": Parameter(
        lognormal(0.9, 0.452), "x", 0, 4, "How far the deep parts of the disc are out of focus"
    ),
    "disc.crescent": Parameter(uniform(0, 1), "", 0, 3, "Pale scleral crescent on the temporal side"),
    "disc.pigment": Parameter(lognormal(0.45, 0.7), "", 0, 3, "Dark pigment along the disc's edge"),
}
