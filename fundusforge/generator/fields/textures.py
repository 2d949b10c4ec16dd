"""A texture as a profile stores it: real tiles, or statistics from which tiles are drawn."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fundusforge.generator.fields.lattice import Window
from fundusforge.generator.fields.quilting import (
    DETAIL_STEP,
    POOL_NODES,
    Dictionary,
    error_surface,
    overlap_of,
    stored_tiles,
)

_POOL, _POOL_LENGTH = 48, 768  # a real tile is chosen among the nearest: at most so many, or so long in a row
_DRAWN_NODES = 130_000  # in all the tiles that are drawn for one cluster
_PAIRS = 200  # of tiles, whose overlaps set T2
_MOST_SIDE = 64


@dataclass(frozen=True)
class Texture:
    """Square tiles of detail, by cluster of colour.

    Attributes
    ----------
    centres : (K, 2)
        Red and green of each cluster.
    tiles : (N, 3, S, S) int8
        Real detail, as `stored_tiles` gives it. There is none in statistics.
    origins : (N, 5)
        For each tile, x and y of its middle in the scene, in mm, and the colour there.
    factors : (K, S, S, 3, 3)
        For each cluster and cosine wave, a factor of the covariance between the channels. There is none
        beside real tiles.
    gains : (3,)
        What each channel's detail is multiplied by, to make up for what the camera takes or other layers add.
    """

    centres: np.ndarray
    tiles: np.ndarray
    origins: np.ndarray
    factors: np.ndarray
    gains: np.ndarray

    @classmethod
    def of_tiles(cls, centres: np.ndarray, tiles: np.ndarray, origins: np.ndarray) -> "Texture":
        factors = np.empty((0, *tiles.shape[2:], 3, 3), np.float16)
        return cls(centres, tiles, origins.astype(np.float32), factors, np.ones(3))

    @property
    def empty(self) -> bool:
        return not len(self.tiles) and not len(self.factors)

    def statistics_only(self) -> "Texture":
        """The Gaussian texture that has each cluster's spectrum. No tile can be recovered from it."""
        if not len(self.tiles):
            return self
        clusters, cosines, factors = self._clusters(), _cosines(self.tiles.shape[-1]), []
        for cluster in np.unique(clusters):
            waves = cosines @ self.tiles[clusters == cluster].astype(np.float32) @ cosines.T
            covariance = np.einsum("naij,nbij->ijab", waves, waves, dtype=np.float64) / len(waves)
            factors.append(np.linalg.cholesky(covariance + 1e-3 * np.eye(3)))
        centres, factors16 = self.centres[np.unique(clusters)], np.array(factors, np.float16)
        return replace(
            self, centres=centres, tiles=self.tiles[:0], origins=self.origins[:0], factors=factors16
        )

    @cached_property
    def dictionary(self) -> Dictionary:
        """The tiles as quilting takes them. Statistics always give the same ones."""
        tiles, colours, centres, pools = self._drawn() if len(self.factors) else self._real()
        t2 = 1.0 if len(self.factors) else _median_clash(tiles, centres)  # 1 passes any
        colours, centres = (np.ascontiguousarray(array, np.float32) for array in (colours, centres))
        return Dictionary(np.ascontiguousarray(tiles), colours, centres, pools.astype(np.int32), t2)

    def check(self) -> None:
        """Raise ValueError unless the arrays have the shapes that compiled loops trust."""
        side, count = self.tiles.shape[-1], len(self.centres)
        shapes = (count, 2), (len(self.tiles), 3, side, side), (len(self.tiles), 5)
        wanted = *shapes, (len(self.factors) and count, side, side, 3, 3), (3,)
        found = tuple(getattr(self, name).shape for name in self.__dataclass_fields__)
        if found != wanted or not count or not 7 <= side <= _MOST_SIDE or self.tiles.dtype != np.int8:
            raise ValueError(f"a texture's arrays should have the shapes {wanted}, not {found}")

    def _clusters(self) -> np.ndarray:
        return np.square(self.origins[:, None, 2:4] - self.centres).sum(axis=2).argmin(axis=1)

    def _drawn(self) -> tuple[np.ndarray, ...]:
        clusters, side = self.factors.shape[:2]
        count, cosines = _DRAWN_NODES // side**2, _cosines(side)
        white = np.random.default_rng(0).standard_normal((clusters, side, side, 3, count), np.float32)
        waves = np.ascontiguousarray((self.factors.astype(np.float32) @ white).transpose(0, 4, 3, 1, 2))
        tiles = stored_tiles(cosines.T @ waves @ cosines * np.float32(DETAIL_STEP)).reshape(-1, 3, side, side)
        pools = np.arange(2 * len(tiles)).reshape(clusters, 1, 1, -1)
        return tiles, np.full((len(tiles), 3), np.nan), self.centres, pools

    def _real(self) -> tuple[np.ndarray, ...]:
        """A tile also serves upside down in the other half of the retina, nearly its mirror image."""
        from scipy.spatial import KDTree

        clusters, pools, size = self._clusters(), [], min(_POOL, _POOL_LENGTH // self.tiles.shape[-1])
        x, y = (axis.ravel()[::POOL_NODES] for axis in Window(top=2, left=2).coordinates())
        cells = np.stack(np.meshgrid(x, y), axis=-1)
        places = (self.origins[:, None, :2] * [(1, 1), (1, -1)]).reshape(-1, 2)
        for cluster in np.unique(clusters):
            members = np.flatnonzero(np.repeat(clusters, 2) == cluster)
            if np.ptp(places[members], axis=0).any():
                nearest = KDTree(places[members]).query(cells, min(size, len(members)))[1]
                pools.append(members[nearest[..., np.arange(size) % nearest.shape[-1]]])
            else:  # tiles from no particular place
                pools.append(np.random.default_rng(0).choice(members, (*cells.shape[:2], size)))
        return self.tiles, self.origins[:, 2:], self.centres[np.unique(clusters)], np.array(pools)


def _median_clash(tiles: np.ndarray, centres: np.ndarray) -> float:
    """Our T2, which passes half of all pairs. The paper's 0.05 passes any two tiles of detail."""
    first, second = np.random.default_rng(0).integers(len(tiles), size=(2, _PAIRS))
    colour, overlap = centres.mean(axis=0)[[0, 1, 1], None, None, None], overlap_of(tiles.shape[-1])
    sides = tiles[first, ..., :overlap], tiles[second, ..., -overlap:]
    errors = error_surface(*(colour * (1 + DETAIL_STEP * side.swapaxes(0, 1)) for side in sides))
    return float(np.median(np.quantile(errors, 0.9, axis=(1, 2)))) + 1e-6


def _cosines(side: int) -> np.ndarray:
    """The matrix of the orthonormal cosine transform."""
    waves = np.cos(np.pi / side * np.arange(side)[:, None] * (np.arange(side) + 0.5))
    return (waves / np.linalg.norm(waves, axis=1, keepdims=True)).astype(np.float32)
