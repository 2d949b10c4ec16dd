"""Vessel centrelines as a graph."""

from dataclasses import dataclass

import numpy as np

# Codes of artery/vein maps and of a graph's segments. CROSSING is ARTERY | VEIN.
UNKNOWN, ARTERY, VEIN, CROSSING = 0, 1, 2, 3


@dataclass(frozen=True)
class VesselGraph:
    """Segments that run between nodes: roots, bifurcations and tips.

    A segment's first and last points are its nodes. In a phantom, segments point away from the disc,
    and may run on outside the picture so that each tree stays connected.

    Attributes
    ----------
    points : (P, 2) float32
        (x, y) along all the centrelines, segment after segment. Pixels, or mm within a scene.
    widths : (P,) float32
        The vessel's diameter at each point, in the same unit.
    offsets : (S + 1,) int32
        Segment ``s`` holds the points from ``offsets[s]`` up to ``offsets[s + 1]``; at least two.
    nodes : (S, 2) int32
        The node numbers of each segment's first and last point.
    kinds : (S,) uint8
        ARTERY, VEIN or UNKNOWN.

    Examples
    --------
    >>> graph = fundusforge.phantoms(1, seed=0, camera="200x160")[0].truth.graph
    >>> graph.points[graph.span(0)].shape[1]
    2
    """

    points: np.ndarray
    widths: np.ndarray
    offsets: np.ndarray
    nodes: np.ndarray
    kinds: np.ndarray

    def __len__(self) -> int:
        return len(self.kinds)

    def span(self, segment: int) -> slice:
        """Where a segment lies in ``points`` and ``widths``."""
        return slice(int(self.offsets[segment]), int(self.offsets[segment + 1]))

    def point_segments(self) -> np.ndarray:
        """(P,) the segment that each point belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def steps(self) -> np.ndarray:
        """(P,) the distance from the point before; 0 at the start of a segment."""
        steps = np.zeros(len(self.points))
        across, down = np.square(np.diff(self.points, axis=0)).T
        steps[1:] = np.sqrt(across + down)
        steps[self.offsets[:-1]] = 0
        return steps

    def node_points(self) -> np.ndarray:
        """(N, 2) the position of each node."""
        positions = np.zeros((self.nodes.max(initial=-1) + 1, 2), self.points.dtype)
        positions[self.nodes[:, 0]] = self.points[self.offsets[:-1]]
        positions[self.nodes[:, 1]] = self.points[self.offsets[1:] - 1]
        return positions

    def select(self, keep: np.ndarray) -> "VesselGraph":
        """The graph of the segments where the (S,) mask ``keep`` is true, with its nodes renumbered."""
        counts = np.diff(self.offsets)
        kept = np.repeat(keep, counts)
        offsets = np.concatenate([[0], np.cumsum(counts[keep])]).astype(np.int32)
        nodes = np.unique(self.nodes[keep], return_inverse=True)[1].reshape(-1, 2).astype(np.int32)
        return VesselGraph(self.points[kept], self.widths[kept], offsets, nodes, self.kinds[keep])
