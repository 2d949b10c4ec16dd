"""Which of the grown vessels one eye shows, and whether one of them is a cilioretinal artery."""

import numpy as np
from numba import njit

from fundusforge.generator.vessels.atlas import DISC_RADIUS_MM
from fundusforge.generator.vessels.growth import GrownTrees
from fundusforge.generator.vessels.trunks import MACULAR_ARTERY

MOST_TWIGS_PER_MM = 4.0  # at this setting, every twig that grew is shown
_ROOM_SHARE = 0.96  # of vessels.gap_mm; a vessel that filled a smaller gap is left out

# A cilioretinal artery surfaces inside the rim, runs inward, and hooks back. In mm from where it crosses the
# rim, with x along its way there.
_HOOK_MM = np.array([-0.12 + 0.21j, -0.22 + 0.21j, -0.31 + 0.15j, -0.31 + 0.05j, -0.21 + 0j, -0.1 + 0j])


@njit(cache=True, nogil=True)
def shown_nodes(nodes: np.ndarray, gap_mm: float, twigs_per_mm: float, chances: np.ndarray) -> np.ndarray:
    """A mask of the nodes. A sparser eye has the same vessels, less those that filled the smallest gaps."""
    shown = np.ones(len(nodes), np.bool_)
    for number in range(len(nodes)):
        node = nodes[number]
        if node.parent < 0:
            continue
        if not node.twig:
            shown[number] = node.room >= _ROOM_SHARE * gap_mm
        elif not nodes[node.parent].twig:
            shown[number] = chances[number] * MOST_TWIGS_PER_MM < twigs_per_mm
        shown[number] &= shown[node.parent]
    return shown


def make_cilioretinal(layout: GrownTrees, shown: np.ndarray, places: np.ndarray) -> None:
    """Cut the macular artery from its trunk and give it a hook, by changing ``shown`` and ``places``."""
    first, last = layout.firsts[MACULAR_ARTERY], layout.lasts[MACULAR_ARTERY]
    on_disc = np.argmax(np.abs(layout.nodes["place"][first:last]) > 0.9 * DISC_RADIUS_MM)
    rim = first + max(on_disc, len(_HOOK_MM) + 1)
    heading = layout.nodes["heading"][rim]
    hook = _HOOK_MM.conj() if places[rim].imag > 0 else _HOOK_MM  # it opens toward the disc's middle
    shown[first : rim - len(hook)] = False
    places[rim - len(hook) : rim] = places[rim] + heading * hook
