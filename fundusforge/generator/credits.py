"""The databases that bundled numbers were fitted on."""

_CREDITS = {
    "HRF": ("Budai, Bock, Maier, Hornegger, Michelson. Int J Biomed Imaging 2013:154860", "CC BY 4.0"),
    "HRF artery/vein labels": ("Hemelings et al. Comput Med Imaging Graph 2019;76:101636", "not stated"),
    "IDRiD": ("Porwal, Pachade, Kokare et al. Data 2018;3(3):25", "CC BY 4.0"),
    "DRIVE": ("Staal et al. IEEE Trans Med Imaging 2004;23(4):501", "for research, with citation"),
    "FIVES": ("Jin et al. Sci Data 2022;9:475", "CC BY 4.0"),
    "DRIVE artery/vein labels": ("Hu, Abramoff, Garvin. MICCAI 2013 (RITE)", "not stated"),
    "CHASE_DB1": ("Fraz et al. IEEE Trans Biomed Eng 2012;59(9):2538", "reported as CC BY 4.0"),
}


def credit(name: str) -> dict[str, str]:
    """The name, citation and licence of a database, as profiles and datasheets record them."""
    citation, licence = _CREDITS.get(name, ("no citation known", "not stated"))
    return {"name": name, "citation": citation, "licence": licence}


def is_credited(name: str) -> bool:
    """Whether we know whom to credit for it."""
    return name in _CREDITS
