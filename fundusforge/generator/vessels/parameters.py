"""The parameters of the vessel trees."""

from fundusforge.generator.recipes.distributions import FITTED, Parameter, choice, lognormal

# Forks in HRF's masks have exponents near 3. Measured blood columns have 2.59 and 1.95 (PMC6024667), which
# would leave the far vessels much thinner than those masks. One cilioretinal artery in five eyes is a guess.
VESSEL_PARAMETERS = {
    "vessels.artery_scale": Parameter(1.0, "x", 0.4, 2.5, "Arterial calibres, against the profile's"),
    "vessels.vein_scale": Parameter(1.0, "x", 0.4, 2.5, "Venous calibres, against the profile's"),
    "vessels.artery_exponent": Parameter(3.0, "", 1.8, 3.5, "k in r0^k = r1^k + r2^k, for arteries"),
    "vessels.vein_exponent": Parameter(3.0, "", 1.8, 3.5, "k in r0^k = r1^k + r2^k, for veins"),
    "vessels.least_calibre_um": Parameter(
        lognormal(17.5, 0.16), "um", 8, 40, "Calibres level off toward this"
    ),
    "vessels.calibre_variation": Parameter(0.055, "", 0, 0.3, "Relative SD of the calibre along a vessel"),
    "vessels.branching_scale": Parameter(1.0, "x", 0.4, 1.5, "Opens the forks; 0.7 narrows them by 12%"),
    "vessels.tortuosity_scale": Parameter(
        lognormal(1, 0.18), "x", 0, 4, "SD of the spline's control points from the midline"
    ),
    "vessels.control_spacing_mm": Parameter(
        lognormal(0.222, 0.25), "mm", 0.15, 1, "Mean distance between those control points"
    ),
    "vessels.upper_arcade_mm": Parameter(FITTED, "mm", 0.4, 1.6, "a in y^2 = 4ax, for the superior arcade"),
    "vessels.lower_arcade_mm": Parameter(FITTED, "mm", 0.4, 1.6, "a in y^2 = 4ax, for the inferior arcade"),
    "vessels.gap_mm": Parameter(
        lognormal(0.675, 0.17), "mm", 0.42, 1.5, "Widest gap left to a vessel of each kind"
    ),
    "vessels.twigs_per_mm": Parameter(lognormal(3.3, 0.33), "1/mm", 0, 4, "Short twigs along the vessels"),
    "vessels.cilioretinal": Parameter(
        choice(["absent", "present"], [0.8, 0.2]),
        "",
        0,
        0,
        "A macular artery with its own root at the disc's rim",
        ("absent", "present"),
    ),
}
