"""Artery or vein, decided along the traced tree and not pixel by pixel.

The skeleton is cut into short stretches. Each has the network's evidence for its kind, and pays a price for
differing from the stretches that it joins. A minimum cut gives the labels of least total cost.
"""

from collections import defaultdict
from itertools import combinations

import cv2
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from fundusforge.detector.networks import specification
from fundusforge.detector.networks.runtime import Maps
from fundusforge.geometry.graph import ARTERY, CROSSING, VEIN
from fundusforge.geometry.skeleton import Branch, inscribed_radii, thin, vessel_branches

CROSSING_LOGIT = 0.5  # a pixel with these log odds of being artery, and also of being vein, is a crossing
STRETCH_PX = 16
SURE_LOGIT = 5.0  # the most that one pixel's evidence counts
# The price of a change of kind, as the length in disc radii of the sure evidence that would outweigh it.
ALONG_PRICE, FORK_PRICE = 1.0, 2.0
FIRM_LOGIT = 2.5  # a pixel that the network is surer of keeps its kind: two vessels may run side by side
MOST_LEAN = 8.0  # the most that one pixel counts toward its region's mean
_CELL_PX, SPARSE_PX = 16, 1.0  # where a cell has only this much skeleton, half of that mean is taken off
_UNITS = 10  # the cut takes whole numbers


def tree_kinds(maps: Maps, disc: np.ndarray, disc_radius_px: float) -> np.ndarray:
    """(h, w) uint8 ARTERY, VEIN or CROSSING for every pixel, supposing that it is vessel.

    On the disc, where all the vessels touch, each pixel decides for itself.
    """
    mask = maps.mask(specification.VESSEL).astype(np.uint8)
    artery, vein = maps.logits[specification.ARTERY - specification.VESSEL :][:2]
    radii = inscribed_radii(mask)
    cv2.circle(mask, np.rint(disc).astype(int).tolist(), round(disc_radius_px), 0, cv2.FILLED)
    skeleton = thin(mask)
    lean = _balanced(artery - vein, skeleton, disc_radius_px)
    kinds = np.uint8(VEIN) - (lean > 0).view(np.uint8)
    kinds[np.minimum(artery, vein) > CROSSING_LOGIT] = CROSSING
    if not (branches := vessel_branches(skeleton, radii)):
        return kinds
    stretches, links = _linked_stretches(branches)
    x, y = np.concatenate(stretches).T
    sizes = np.array([len(stretch) for stretch in stretches])
    starts = np.cumsum(sizes) - sizes
    evidence = np.add.reduceat(np.clip(lean[y, x] / (2 * SURE_LOGIT), -1, 1), starts)
    arterial = _least_cut(evidence, links[:, :2].astype(int), links[:, 2] * disc_radius_px)

    widths = np.ceil(2 * np.add.reduceat(radii[y, x], starts) / sizes + 1).astype(int).tolist()
    near = np.zeros((2, *mask.shape), np.uint8)
    for stretch, width, kind in zip(
        stretches, widths, np.where(arterial, ARTERY, VEIN).tolist(), strict=True
    ):
        cv2.polylines(near[kind - 1], [stretch[[0, len(stretch) // 2, -1]]], False, kind, width)
    claimed = near[0] | near[1]
    doubtful = (np.minimum(np.abs(lean), np.abs(artery - vein)) < FIRM_LOGIT) & (kinds != CROSSING)
    np.copyto(kinds, claimed, where=doubtful & ((claimed == ARTERY) | (claimed == VEIN)))
    return kinds


def _balanced(lean: np.ndarray, skeleton: np.ndarray, reach_px: float) -> np.ndarray:
    """Log odds of artery, less most of their mean over the vessels nearby: every region has both kinds."""
    y, x = np.divmod(np.flatnonzero(skeleton), skeleton.shape[1])
    cells = np.zeros((2, *(-(-side // _CELL_PX) for side in lean.shape)), np.float32)
    for plane, values in zip(cells, (lean[y, x].clip(-MOST_LEAN, MOST_LEAN), np.ones(len(x))), strict=True):
        np.add.at(plane, (y // _CELL_PX, x // _CELL_PX), values)
        cv2.GaussianBlur(plane, (0, 0), reach_px / _CELL_PX + 0.5, plane)
    return lean - cv2.resize(cells[0] / (cells[1] + SPARSE_PX), lean.shape[::-1])


def _linked_stretches(branches: list[Branch]) -> tuple[list[np.ndarray], np.ndarray]:
    """The pixels of each stretch, and (N, 3) two stretches that join and the price of their differing."""
    stretches: list[np.ndarray] = []
    links, arms = [], defaultdict(list)
    for branch in branches:
        pixels, first = branch.pixels.astype(np.int32), len(stretches)
        stretches += [pixels[at : at + STRETCH_PX + 1] for at in range(0, len(pixels) - 1, STRETCH_PX)]
        links += [(at - 1, at, ALONG_PRICE) for at in range(first + 1, len(stretches))]
        for node, at, arm in ((branch.first, first, pixels), (branch.last, len(stretches) - 1, pixels[::-1])):
            way = complex(*(arm[:STRETCH_PX][-1] - arm[0]).tolist())
            arms[node].append((at, way / (abs(way) or 1)))
    for meeting in arms.values():
        for (one, way), (other, other_way) in combinations(meeting, 2):
            straightness = (1 - (way * other_way.conjugate()).real) / 2
            links.append((one, other, FORK_PRICE * straightness**4))
    return stretches, np.reshape(links, (-1, 3))


def _least_cut(evidence: np.ndarray, pairs: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """(N,) bool: the labels that lose least, of ``evidence`` for True and ``prices`` of differing pairs."""
    count = len(evidence)
    source, sink, each = count, count + 1, np.arange(count)
    tails = np.concatenate([np.where(evidence > 0, source, each), *pairs.T])
    heads = np.concatenate([np.where(evidence > 0, each, sink), *pairs.T[::-1]])
    costs = np.rint(_UNITS * np.concatenate([np.abs(evidence), prices, prices])).astype(np.int32)
    capacities = csr_array((costs, (tails.astype(np.int32), heads.astype(np.int32))), shape=(count + 2,) * 2)
    spare = (capacities - maximum_flow(capacities, source, sink).flow) > 0
    return np.isin(each, breadth_first_order(spare, source, return_predecessors=False))
