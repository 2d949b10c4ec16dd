"""How the flow of blood divides along a tree, which gives the calibres and the branching angles."""

import numpy as np

from fundusforge.generator.fields.kernels import inlined, kernel
from fundusforge.generator.vessels.atlas import FOVEA_MM, VIEW_RADIUS_MM
from fundusforge.generator.vessels.growth import GrownTrees
from fundusforge.generator.vessels.trunks import ARTERY_ARCADES, STEP_MM, VEIN_ARCADES

# Our own choices, set so that masks of phantoms measure like HRF's. A load is a length of vessel supplied.
_DEMAND = ((2.5, 8.0), (2.0, 0.6))  # for blood, by mm from the fovea
_NERVE_DEMAND = ((1.5, 3.5), (0.45, 1.0))  # a factor on that, by mm from the disc's centre
_TIP_LOAD_MM, _SMALL_ROOM_MM = 0.9, 0.52  # what a tip supplies, unless its vessel has less room than this
_BEYOND_LOAD_MM = 2.6  # what a vessel that leaves the scene goes on to supply, for each mm of its room
_NASAL_BEYOND = 1.5  # a factor on that, since the nasal retina reaches farther
_TAPER = 0.55  # share of the load lost along a segment that narrows it
_LOAD_SD = 0.8  # of the logarithm of a side branch's load
_EVEN_RATIO = 0.48  # the ratio of daughters' calibres that results when they share the flow as their loads
_LEAST_SHARES = {VEIN_ARCADES: 0.52, ARTERY_ARCADES: 0.4}  # so the main vein is always the wider daughter
_HALF_SHARES = (0.44, 0.56)  # of the superior trunk


def divided_flows(layout: GrownTrees, fork_ratio: float, draws: np.ndarray) -> np.ndarray:
    """The flow that reaches each node, as a share of its stem's. ``draws`` has a normal draw for each."""
    nodes = layout.nodes
    from_disc, from_fovea = np.abs(nodes["place"]), np.abs(nodes["place"] - FOVEA_MM)
    small, leaving = nodes["room"] < _SMALL_ROOM_MM, np.minimum(from_fovea, from_disc) > VIEW_RADIUS_MM - 2
    loads = STEP_MM * np.interp(from_fovea, *_DEMAND)
    leaving = leaving * np.where(nodes["place"].real < 0, _NASAL_BEYOND, 1)
    beyond = _TIP_LOAD_MM * ~small + _BEYOND_LOAD_MM * leaving * np.minimum(nodes["room"], 3)
    loads = (loads + (nodes["onward"] == 0) * beyond) * np.interp(from_disc, *_NERVE_DEMAND)
    least = np.zeros(len(nodes))
    for guides, share in _LEAST_SHARES.items():
        for guide in guides:
            least[layout.firsts[guide] : layout.lasts[guide]] = share
    return _flows(nodes, loads, least, np.log(fork_ratio) / np.log(_EVEN_RATIO), draws)


@kernel
def _flows(
    nodes: np.ndarray, loads: np.ndarray, least: np.ndarray, power: float, draws: np.ndarray
) -> np.ndarray:
    """Daughters share their parent's flow as this ``power`` of their loads."""
    flows = np.ones(len(nodes))  # at first as shares of the parent's
    for number in range(len(nodes) - 1, -1, -1):
        onward, branch = nodes[number].onward, nodes[number].branch
        if branch:
            loads[number] += loads[onward] + loads[branch]
            share = 1 / (1 + (loads[branch] / loads[onward]) ** power * np.exp(_LOAD_SD * draws[branch]))
            if ends_stem(nodes, number):
                share = min(max(share, _HALF_SHARES[0]), _HALF_SHARES[1])
            flows[onward] = max(share, least[number])
            flows[branch] = 1 - flows[onward]
        elif onward:
            loads[number] += loads[onward]
            flows[onward] = 1 - _TAPER * (1 - loads[onward] / loads[number])
    for number in range(len(nodes)):
        if nodes[number].parent >= 0:
            flows[number] *= flows[nodes[number].parent]
    return flows


@inlined
def ends_stem(nodes: np.ndarray, fork: int) -> bool:
    """Whether a fork is its tree's first, where the superior and the inferior trunk part."""
    return bool(nodes[nodes[nodes[fork].parent].parent].parent < 0)


@inlined
def branch_deviation(own: float, other: float) -> float:
    """Radians between a daughter of calibre ``own`` and its parent's direction, by the model with k = 3."""
    parent = (own**3 + other**3) ** (1 / 3)
    return np.arccos(min((parent**4 + own**4 - other**4) / (2 * parent**2 * own**2), 1.0))
