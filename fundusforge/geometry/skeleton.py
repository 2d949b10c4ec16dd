"""One-pixel skeletons of masks, and the branches that they are made of."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations, pairwise

import cv2
import numpy as np

# (x, y) steps, clockwise from the right: even ones share a side with the pixel, odd ones a corner.
_NEIGHBOURS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])

SPUR_RADII = 1.6  # a tip nearer to its junction than this many inscribed radii is a bump of the outline
BRIDGE_RADII = 4.5  # a crossing at 25 degrees thins to two junctions that lie this many radii apart
MAX_CROSSING_TURN_DEG = 35.0  # a vessel turns by less than this as it passes through a crossing
ARM_RADII = (1.0, 5.0)  # the stretch of an arm, from its junction, that gives its direction


@dataclass(frozen=True, eq=False)
class Branch:
    """A run of skeleton pixels, (N, 2) integer (x, y), between the nodes ``first`` and ``last``."""

    pixels: np.ndarray
    first: int
    last: int

    def leaving(self, node: int) -> "Branch":
        """The same branch, starting at ``node``."""
        return self if self.first == node else Branch(self.pixels[::-1], self.last, self.first)


def thin(mask: np.ndarray) -> np.ndarray:
    """The 8-connected skeleton of an (H, W) mask, by Zhang and Suen's thinning."""
    from fundusforge.geometry import thinning  # which loads the compiler

    return thinning.thin(mask)


def inscribed_radii(mask: np.ndarray) -> np.ndarray:
    """(H, W) float32 distance from each pixel of ``mask`` to the nearest one outside it."""
    return cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def neighbour_counts(skeleton: np.ndarray) -> np.ndarray:
    """(H, W) uint8 number of skeleton pixels among the 8 round each one; 0 off the skeleton.

    The picture is mirrored at its edge, so that a vessel which runs out of it has no tip there.
    """
    ones = skeleton.astype(np.uint8)
    return (cv2.boxFilter(ones, -1, (3, 3), normalize=False) - ones) * ones


def pixel_branches(skeleton: np.ndarray) -> list[Branch]:
    """Split a skeleton at its junctions. Lone pixels and rings without a junction are left out."""
    from fundusforge.geometry.thinning import walk

    pixels, targets, starts = _link_pixels(skeleton)
    path, stops = walk(targets, starts)
    places, nodes = pixels[path], path.tolist()
    return [
        Branch(places[start:stop], nodes[start], nodes[stop - 1]) for start, stop in pairwise(stops.tolist())
    ]


def vessel_branches(skeleton: np.ndarray, radii: np.ndarray) -> list[Branch]:
    """The branches of a vessel skeleton, without spurs, and with both vessels led through each crossing."""
    network = _Network(pixel_branches(skeleton), radii)
    network.prune_spurs()
    network.resolve_crossings()
    return network.branches()


def _link_pixels(skeleton: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The skeleton's (x, y), all their neighbours, and where each one's begin among those.

    A corner counts only if no side leads there.
    """
    stride = skeleton.shape[1] + 2
    padded = np.pad(skeleton, 1).ravel()
    flat = np.flatnonzero(padded)
    around = flat[:, None] + _NEIGHBOURS @ (1, stride)
    linked = padded[around]
    linked[:, 1::2] &= ~(linked[:, ::2] | np.roll(linked[:, ::2], -1, axis=1))
    targets, starts = np.searchsorted(flat, around[linked]), np.append(0, np.cumsum(linked.sum(axis=1)))
    return np.column_stack([flat % stride, flat // stride]) - 1, targets, starts


class _Network:
    """Branches indexed by node, while they are pruned and joined."""

    def __init__(self, branches: list[Branch], radii: np.ndarray) -> None:
        self._radii = radii
        self._at: dict[int, list[Branch]] = defaultdict(list)
        for branch in branches:
            self._add(branch)

    def branches(self) -> list[Branch]:
        return list(dict.fromkeys(branch for meeting in self._at.values() for branch in meeting))

    def prune_spurs(self) -> None:
        """Drop short tips and loops, shortest first, so that a forked end keeps its longer prong."""
        for branch in sorted(self.branches(), key=_pixel_count):
            tip, root = sorted((branch.first, branch.last), key=lambda node: len(self._at[node]))
            if branch not in self._at[root] or (tip != root and len(self._at[tip]) > 1):
                continue
            if len(branch.pixels) <= SPUR_RADII * self._radius(branch.leaving(root)) + 1:
                self._remove(branch)
                if len(set(self._at[root])) == len(self._at[root]) == 2:
                    self._join(self._at[root][0], self._at[root][1], root, root)

    def resolve_crossings(self) -> None:
        """Thinning makes a crossing into two junctions and a bridge, or into one node of four arms."""
        for node, meeting in list(self._at.items()):
            if len(meeting) == 4:
                self._lead_through([(arm, node) for arm in meeting], np.empty((0, 2), np.intp))
        pairs = [(branch.first, branch.last) for branch in sorted(self.branches(), key=_pixel_count)]
        for first, last in pairs:
            bridges = [branch for branch in self._at[first] if branch in self._at[last]]
            if len(bridges) == 1 and len(self._at[first]) == len(self._at[last]) == 3:
                self._resolve_bridge(bridges[0])

    def _resolve_bridge(self, bridge: Branch) -> None:
        radius = max(self._radius(bridge), self._radius(bridge.leaving(bridge.last)))
        if len(bridge.pixels) > BRIDGE_RADII * radius + 2:
            return
        arms = [(arm, node) for node in (bridge.first, bridge.last) for arm in self._at[node]]
        if self._lead_through([arm for arm in arms if arm[0] is not bridge], bridge.pixels[1:-1]):
            self._remove(bridge)

    def _lead_through(self, arms: list[tuple[Branch, int]], between: np.ndarray) -> bool:
        """Join four (branch, node) in opposite pairs, if both pairs run nearly straight on."""
        if len({branch for branch, _ in arms}) < 4:
            return False
        headings = [self._heading(branch.leaving(node)) for branch, node in arms]
        turns = {
            (i, j): abs(np.angle(-headings[i] * headings[j].conjugate(), deg=True))
            for i, j in combinations(range(4), 2)
        }
        pairings = [((0, 2), (1, 3)), ((0, 3), (1, 2)), ((0, 1), (2, 3))]
        pairs = min(pairings[: 3 if arms[0][1] == arms[3][1] else 2], key=lambda p: turns[p[0]] + turns[p[1]])
        if max(turns[pair] for pair in pairs) > MAX_CROSSING_TURN_DEG:
            return False
        for i, j in pairs:
            self._join(arms[i][0], arms[j][0], arms[i][1], arms[j][1], between)
        return True

    def _heading(self, arm: Branch) -> complex:
        radius = max(self._radius(arm), 2.0)
        far = min(round(ARM_RADII[1] * radius), len(arm.pixels) - 1)
        near = min(round(ARM_RADII[0] * radius), far // 2)
        return complex(*(arm.pixels[far] - arm.pixels[near]))

    def _radius(self, branch: Branch) -> float:
        x, y = branch.pixels[0]
        return float(self._radii[y, x])

    def _join(
        self, one: Branch, other: Branch, at: int, other_at: int, between: np.ndarray | None = None
    ) -> None:
        self._remove(one)
        self._remove(other)
        head, tail = one.leaving(at), other.leaving(other_at)
        parts = [head.pixels[::-1], tail.pixels[int(at == other_at) :]]
        if between is not None:
            parts.insert(1, between)
        self._add(Branch(np.concatenate(parts), head.last, tail.last))

    def _add(self, branch: Branch) -> None:
        self._at[branch.first].append(branch)
        self._at[branch.last].append(branch)

    def _remove(self, branch: Branch) -> None:
        self._at[branch.first].remove(branch)
        self._at[branch.last].remove(branch)


def _pixel_count(branch: Branch) -> int:
    return len(branch.pixels)
