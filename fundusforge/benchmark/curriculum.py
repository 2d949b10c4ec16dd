"""The phantoms that the bundled models learn from, and the training of the networks on them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fundusforge.datasets.formats.outputs import refuse_existing
from fundusforge.datasets.types import Dataset, Sample
from fundusforge.detector.networks.specification import NETWORKS, Schedule, Specification
from fundusforge.detector.resources import BUNDLED
from fundusforge.errors import InputError
from fundusforge.generator.phantoms import phantoms

CURRICULA = Path(__file__).with_name("curricula")
DETECTOR_PHANTOMS = 100  # as many as the paper's photographs
DETECTOR_CAMERA = "704x704"
# The profiles that each network's phantoms take turns at, each at a size that is about as fine as it needs.
NETWORK_PROFILES = {
    "vessels": "hrf 1216x1216, drive 565x584, chase 999x960, fives 1216x1216, drive 565x584, idrid 1216x1216",
    "layout": "hrf 640x640, drive 565x584, chase 624x600, fives 576x576, idrid 640x640",
    "disc": "hrf 352x352, drive 256x256, chase 352x352, fives 352x352, idrid 416x416",
    "lesions": "idrid 1216x1216, hrf 1216x1216, idrid 1216x1216, fives 1216x1216",
}
GROUPS = {"both": ("vessels", "layout"), "all": tuple(NETWORKS)}
TUNING_RATE = 1.5e-3  # the default when weights are given to start from
PICTURES_PER_PHANTOM = 16  # by default, a network sees each phantom about so many times


@dataclass(frozen=True)
class _InTurn(Dataset):
    """Datasets of one size, of which each supplies the next sample in turn."""

    parts: Sequence[Dataset]

    @property
    def ids(self) -> Sequence[str]:
        return [ids[at % len(ids)] for at, ids in enumerate(zip(*(p.ids for p in self.parts), strict=True))]

    def sample(self, index: int) -> Sample:
        return self.parts[index % len(self.parts)].sample(index)

    @property
    def description(self) -> Mapping[str, object]:
        """Without the recipes, which would make a network's file large."""
        parts = [part.description for part in self.parts]
        return {
            **{key: parts[0][key] for key in ("count", "seed", "training", "sources")},
            "profiles": [part["profile"] for part in parts],
        }


def detector_phantoms(n: int | None = None, seed: int = 0) -> Dataset:
    """Macula-centred phantoms of varied colour, framing and quality, for the paper's detector."""
    count = DETECTOR_PHANTOMS if n is None else n
    return phantoms(
        count, seed=seed, population=CURRICULA / "detector.toml", camera=DETECTOR_CAMERA, training=True
    )


def network_phantoms(specification: Specification, n: int, seed: int = 0) -> Dataset:
    """Phantoms of every population, camera, view and fault, for one network."""
    population = CURRICULA / f"{specification.name}.toml"
    draw = partial(phantoms, n, seed=seed, population=population, training=True)
    turns = map(str.split, NETWORK_PROFILES[specification.name].split(","))
    return _InTurn([draw(profile=profile, camera=size) for profile, size in turns])


def train_networks(
    folder: str | Path,
    network: str = "both",
    *,
    data: Dataset | None = None,
    n: int | None = None,
    steps: int | None = None,
    batch: int | None = None,
    rate: float | None = None,
    start: str | Path | None = None,
    seed: int = 0,
    workers: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> list[Path]:
    """Train networks into ``folder/NAME.onnx``. This needs the ``train`` extra.

    Parameters
    ----------
    network
        "vessels", "layout", "disc" or "lesions"; "both" for the first two, or "all".
    data, n
        Phantoms to train on, or else how many fresh ones to draw.
    steps, batch, rate
        The number of steps, the pictures in each, and the peak learning rate.
    start
        An ONNX file whose weights to begin with, or "bundled". By default they are random.
    seed
        Of the phantoms, the weights and the augmentation.
    workers
        Processes that draw phantoms.
    resume, overwrite
        Keep a finished network and go on with an unfinished one; or replace a finished one.

    Returns
    -------
    list of Path

    Examples
    --------
    >>> fundusforge.train_networks("mine", "disc", start="bundled", steps=200)  # doctest: +SKIP
    """
    if network not in (*NETWORKS, *GROUPS):
        raise InputError(f"There is no network {network!r}; choose from {', '.join([*NETWORKS, *GROUPS])}")
    if rate is not None and not 0 < rate < 1:
        raise InputError(f"The learning rate must lie between 0 and 1, not {rate}")
    try:
        from fundusforge.detector.networks.training.loop import train_network
        from fundusforge.detector.networks.training.weights import is_network
    except ModuleNotFoundError as error:
        raise InputError(f"Training a network needs {error.name}: install fundusforge[train]") from error
    schedule = Schedule(
        steps or Schedule.steps,
        batch or Schedule.batch,
        seed,
        rate or (TUNING_RATE if start else Schedule.rate),
    )
    count = max(1, schedule.steps * schedule.batch // PICTURES_PER_PHANTOM) if n is None else n
    paths = {name: Path(folder) / f"{name}.onnx" for name in GROUPS.get(network, [network])}
    wanted = {name: path for name, path in paths.items() if overwrite or not (resume and path.exists())}
    for path in wanted.values():
        refuse_existing(path, overwrite, ours=is_network)
    for name, path in wanted.items():
        dataset = network_phantoms(NETWORKS[name], count, seed) if data is None else data
        processes = workers or os.cpu_count() or 1
        first = BUNDLED / path.name if start == "bundled" else Path(start) if start else None
        train_network(
            dataset,
            NETWORKS[name],
            path,
            schedule,
            start=first,
            workers=processes,
            resume=resume,
            overwrite=overwrite,
        )
    return list(paths.values())
