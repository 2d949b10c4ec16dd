"""The databases that bundled numbers were fitted on."""

_CREDITS = {
    "HRF": ("Budai, Bock, Maier, Hornegger, Michelson. Int J Biomed Imaging 2013:154860", "CC BY 4.0"),
    "HRF artery/vein labels": ("Hemelings et al. Comput Med Imaging Graph 2019;76:101636", "not stated"),
    "IDRiD": ("Porwal, Pachade, Kokare et al. Data 2018;3(3):25", "CC BY 4.0"),
    "CHASE_DB1": ("Fraz et al. IEEE Trans Biomed Eng 2012;59(9):2538", "reported as CC BY 4.0"),
}
CAMERA_SOURCES = {"chase": "CHASE_DB1", "idrid": "IDRiD"}  # what the bundled cameras were matched to


def credit(name: str) -> dict[str, str]:
    """The name, citation and licence of a database, as profiles and datasheets record them."""
    citation, licence = _CREDITS.get(name, ("no citation known", "not stated"))
    return {"name": name, "citation": citation, "licence": licence}
