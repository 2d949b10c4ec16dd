"""How the flow of blood divides along a tree, which gives the calibres and the branching angles."""

import numpy as np
from numba import njit

from fundusforge.generator.vessels.atlas import FOVEA_MM, VIEW_RADIUS_MM
from fundusforge.generator.vessels.growth import Layout
from fundusforge.generator.vessels.trunks import ARTERY_ARCADES, STEP_MM, VEIN_ARCADES

# Our own choices, set so that masks of phantoms measure like HRF's. A load is a length of vessel supplied.
_TIP_LOAD_MM = 0.6
_BEYOND_LOAD_MM = 2.0  # what a vessel that leaves the scene goes on to supply, for each mm of its room
_DEMAND = ((2.5, 8.0), (2.0, 0.55))  # for blood, by mm from the fovea
_SHARE_POWER = 1.0  # daughters share the flow of their parent as this power of their loads
_LOAD_SD = 0.7  # of the logarithm of a side branch's load
_ARCADE_LEAST_SHARE = 0.52  # so that the main vein is always the wider daughter
_HALF_SHARES = (0.44, 0.56)  # of the superior trunk


def flow_shares(layout: Layout, taper: float, draws: np.ndarray) -> np.ndarray:
    """For each node, the share of its parent's flow that reaches it. ``draws`` has a normal draw for each."""
    nodes = layout.nodes
    from_fovea = np.abs(nodes["place"] - FOVEA_MM)
    leaving = np.minimum(from_fovea, np.abs(nodes["place"])) > VIEW_RADIUS_MM - 2
    small = nodes["twig"] | (nodes["room"] < 0.52)
    loads = STEP_MM * np.interp(from_fovea, *_DEMAND) * np.where(small, 0.7, 1)
    loads += (nodes["onward"] == 0) * (
        _TIP_LOAD_MM * ~small + _BEYOND_LOAD_MM * leaving * np.minimum(nodes["room"], 3)
    )
    least = np.zeros(len(nodes))
    for guide in VEIN_ARCADES + ARTERY_ARCADES:
        least[layout.firsts[guide] : layout.lasts[guide]] = (
            _ARCADE_LEAST_SHARE if guide in VEIN_ARCADES else 0.4
        )
    return _shares(nodes, loads, least, taper, draws)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _shares(
    nodes: np.ndarray, loads: np.ndarray, least: np.ndarray, taper: float, draws: np.ndarray
) -> np.ndarray:
    shares = np.ones(len(nodes))
    for number in range(len(nodes) - 1, -1, -1):
        onward, branch = nodes[number].onward, nodes[number].branch
        if branch:
            loads[number] += loads[onward] + loads[branch]
            share = 1 / (
                1 + (loads[branch] / loads[onward]) ** _SHARE_POWER * np.exp(_LOAD_SD * draws[branch])
            )
            if nodes[nodes[nodes[number].parent].parent].parent < 0:
                share = min(max(share, _HALF_SHARES[0]), _HALF_SHARES[1])
            shares[onward] = max(share, least[number])
            shares[branch] = 1 - shares[onward]
        elif onward:
            loads[number] += loads[onward]
            shares[onward] = 1 - taper * (1 - loads[onward] / loads[number])
    return shares


@njit(cache=True, nogil=True)
def flows_from_root(nodes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The flow that reaches each node, as a share of its stem's."""
    flows = shares.copy()
    for number in range(len(nodes)):
        if nodes[number].parent >= 0:
            flows[number] *= flows[nodes[number].parent]
    return flows


@njit(cache=True, nogil=True)
def branch_deviation(own: float, other: float) -> float:
    """Radians between a daughter of calibre ``own`` and its parent's direction, by the model with k = 3."""
    parent = (own**3 + other**3) ** (1 / 3)
    return np.arccos(min((parent**4 + own**4 - other**4) / (2 * parent**2 * own**2), 1.0))
