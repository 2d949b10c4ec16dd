"""The last visible generation of vessels: short twigs that leave their parents nearly at right angles."""

import numpy as np

from fundusforge.generator.vessels.growth import FOVEAL_ZONE_MM, STEP_MM, Tree, clearances

# Our own choices, set so that masks of phantoms measure like HRF's.
_NODES = (2, 3, 3, 4, 5, 6, 7)  # lengths to choose from
_ANGLE_DEG = (93, 13)  # mean and SD
_CURL_RAD = 0.28  # SD of the turn from one node to the next
# Twigs run across the rays from the disc near the macula, and along them elsewhere. By x over the fovea's:
_ACROSS = ((-0.1, 0.35, 1.35, 1.55), (-0.7, 1, 1, -1))
_ACROSS_PULL = 0.37  # radians a node that turn a twig that way
_OWN_CLEARANCE = 0.58  # a tip stays this share of the twig's length from its own tree
_OTHER_CLEARANCE_MM = 0.12


def with_twigs(
    tree: Tree,
    own: np.ndarray,
    other: np.ndarray,
    angle_scale: float,
    per_mm: float,
    fovea_mm: float,
    rng: np.random.Generator,
) -> Tree:
    """The tree with up to ``per_mm`` twigs on each mm of vessel round the macula, and fewer farther out.

    ``own`` and ``other`` are the two trees' maps from `grow`.
    """
    count = len(tree.places)
    chance, side, turn, curl = rng.random(count), rng.choice((-1, 1), count), *rng.standard_normal((2, count))
    sizes = rng.choice(_NODES, count)
    children = np.bincount(tree.parents[1:], minlength=count)
    plain = (children == 1) & (children[tree.parents] == 1) & (np.arange(count) % 2 == 0)
    plain[tree.parents[children != 1]] = False
    nearness = np.interp(np.abs(tree.places - fovea_mm), (3.5, 7), (1, 0.35)) * np.clip(
        np.abs(tree.places) - 1.1, 0, 1
    )
    bearings = np.angle(tree.places - tree.places[tree.parents])
    bearings += side * angle_scale * np.radians(_ANGLE_DEG[0] + _ANGLE_DEG[1] * turn)
    across = np.interp(tree.places.real / fovea_mm, *_ACROSS)
    from_ray = 2 * (bearings - np.angle(tree.places))
    nearness *= 1 - across * np.cos(from_ray)
    stems = np.flatnonzero(plain & (chance < 2 * STEP_MM * per_mm * nearness))

    steps = np.arange(max(_NODES))
    pulls = _ACROSS_PULL * across * np.sin(from_ray)
    turns = _CURL_RAD * curl[stems, None] * steps + pulls[stems, None] * np.minimum(steps, 3)
    moves = STEP_MM * np.exp(1j * (bearings[stems, None] + turns))
    paths, sizes = tree.places[stems, None] + np.cumsum(moves, axis=1), sizes[stems]
    tips = paths[np.arange(len(stems)), sizes - 1]
    free = clearances(own, tips) > _OWN_CLEARANCE * STEP_MM * sizes
    free &= (clearances(other, tips) > _OTHER_CLEARANCE_MM) & (np.abs(tips - fovea_mm) > 1.2 * FOVEAL_ZONE_MM)
    crowded = np.abs(tips[:, None] - tips) < 1.8 * STEP_MM
    free &= ~np.tril(crowded & free, -1).any(axis=1)

    used = steps < sizes[free, None]
    numbers = count + np.cumsum(used).reshape(used.shape) - 1
    parents = np.where(steps == 0, stems[free, None], numbers - 1)
    return Tree(np.append(tree.places, paths[free][used]), np.append(tree.parents, parents[used]))
