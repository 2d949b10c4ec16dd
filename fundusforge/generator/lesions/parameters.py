"""The parameters of lesions. Counts are for the whole eye, so a narrow field shows fewer."""

from fundusforge.generator.recipes.distributions import Parameter


def _count(most: int, meaning: str) -> Parameter:
    return Parameter(0.0, "count", 0, most, meaning)


LESION_PARAMETERS = {
    "lesions.microaneurysms": _count(500, "Microaneurysms"),
    "lesions.dot_haemorrhages": _count(300, "Dot and blot haemorrhages"),
    "lesions.flame_haemorrhages": _count(100, "Flame haemorrhages, along the nerve fibres"),
    "lesions.large_haemorrhages": _count(10, "Haemorrhages of the fovea's size and darkness"),
    "lesions.hard_exudates": _count(1500, "Hard exudates, in clusters and rings"),
    "lesions.exudate_plaques": _count(10, "Confluent hard exudates, as bright as the disc"),
    "lesions.soft_exudates": _count(40, "Soft exudates (cotton-wool spots)"),
    "lesions.irma": _count(20, "Intraretinal microvascular abnormalities"),
    "lesions.beaded_veins": _count(6, "Beaded stretches of the two main veins, below and above in turn"),
    "lesions.new_vessels": _count(10, "Tufts of new vessels on the main veins"),
    "lesions.disc_new_vessels": _count(4, "Tufts of new vessels on the disc"),
    "lesions.preretinal_haemorrhages": _count(5, "Boat-shaped haemorrhages in front of the retina"),
    "lesions.hard_drusen": _count(1000, "Small, sharp drusen"),
    "lesions.medium_drusen": _count(60, "Drusen of 63 to 125 um in the macula"),
    "lesions.soft_drusen": _count(300, "Large, soft drusen in the macula"),
    "lesions.pigment_clumps": _count(100, "Clumps of dark pigment in the macula"),
    "lesions.geographic_atrophy": _count(8, "Patches of geographic atrophy in the macula"),
    "lesions.subretinal_haemorrhages": _count(6, "Haemorrhages under the macula, as in wet AMD"),
    "lesions.fibrous_scars": _count(3, "Fibrous scars under the macula, as in wet AMD"),
    "lesions.patchy_atrophy": _count(12, "Patches of bare sclera, as in pathological myopia"),
    "lesions.fibre_defects": _count(4, "Wedges of lost nerve fibres, at the worse pole first"),
    "lesions.disc_haemorrhages": _count(4, "Splinter haemorrhages on the disc's edge"),
    "lesions.laser_scars": _count(1500, "Scars of panretinal laser, outside the arcades"),
    "lesions.laser_pigment": Parameter({"uniform": [0, 0.8]}, "", 0, 1, "Dark pigment in those scars"),
    "lesions.size_scale": Parameter(1.0, "x", 0.3, 3, "Diameters of all the lesions above"),
    "lesions.contrast": Parameter({"lognormal": [1, 0.15]}, "x", 0, 3, "Contrast of all the lesions above"),
    "lesions.atrophy_mm": Parameter(0.0, "mm", 0, 4, "Greatest width of the peripapillary atrophy"),
    "lesions.atrophy_deg": Parameter({"uniform": [150, 360]}, "deg", 60, 720, "Its arc; over 360 is a ring"),
    "lesions.nicked_crossings": _count(40, "Crossings where the artery nicks the vein, if there are so many"),
    "lesions.nicking_depth": Parameter(
        {"uniform": [0.4, 0.7]}, "", 0.1, 0.9, "Share of its calibre lost there"
    ),
}
