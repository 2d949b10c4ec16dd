"""Where a photograph shows its vessels, which is what the grade of quality rests on."""

from collections.abc import Mapping

import numpy as np

# Our own choices, set so that the photographs of HRF, DRIVE and CHASE_DB1 show their experts' vessels.
_SITES_UM, _PROBE_UM, _CELL_UM = 90, 110, 1500
_LEAST_LEVELS, _LEAST_CONTRAST, _LEAST_GRAINS = 1.5, 0.018, 0.6
_ZONE_DISCS = 1.5  # the radius of the zones round the disc and the fovea
_PROBES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])


def shares_seen(
    image: np.ndarray,
    vessels: np.ndarray,
    fov: np.ndarray,
    centres: Mapping[str, complex],
    disc_px: float,
    um_per_px: float,
) -> dict[str, float]:
    """The share of cells whose vessels can be seen: in the "field", and round each of ``centres``."""
    places, seen = _cells(image[..., 1], vessels, fov, um_per_px)
    zones = {name: seen[np.abs(places - at) <= _ZONE_DISCS * disc_px] for name, at in centres.items()}
    return {name: float(zone.sum() / max(len(zone), 1)) for name, zone in (zones | {"field": seen}).items()}


def _cells(
    green: np.ndarray, vessels: np.ndarray, fov: np.ndarray, um_per_px: float
) -> tuple[np.ndarray, np.ndarray]:
    """The centre of each square cell of the field, and whether it has vessels that are dark enough to see.

    Vessel pixels on a sparse grid are compared with the retina to their left and right, above and below.
    """
    step, reach, side = (max(round(um / um_per_px), 1) for um in (_SITES_UM, _PROBE_UM, _CELL_UM))
    rows, columns = (step * axis for axis in np.nonzero(vessels[::step, ::step]))
    x, y = columns[:, None] + reach * _PROBES[:, 0], rows[:, None] + reach * _PROBES[:, 1]
    site, probe = np.nonzero((x >= 1) & (x < green.shape[1]) & (y >= 0) & (y < green.shape[0]))
    x, y = x[site, probe], y[site, probe]
    free = fov[y, x] & ~vessels[y, x]
    x, y, rows, columns = x[free], y[free], rows[site[free]], columns[site[free]]
    retina, across = green[y, x].astype(float), green.shape[1] // side + 1
    cell = rows // side * across + columns // side
    counts = np.bincount(cell)
    used = np.flatnonzero(counts)
    level, depth, grain = (
        np.bincount(cell, values)[used] / counts[used]
        for values in (retina, retina - green[rows, columns], np.abs(retina - green[y, x - 1]))
    )
    least = np.maximum(np.maximum(_LEAST_CONTRAST * level, _LEAST_GRAINS * grain), _LEAST_LEVELS)
    down, along = np.nonzero(fov[side // 2 :: side, side // 2 :: side])
    cells = np.union1d(used, down * across + along)
    return side * (cells % across + 0.5 + 1j * (cells // across + 0.5)), np.isin(cells, used[depth >= least])
