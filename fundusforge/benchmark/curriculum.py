"""The phantoms that the bundled models learn from, and the training of the networks on them."""

import os
from pathlib import Path

from fundusforge.datasets.formats.outputs import refuse_existing
from fundusforge.datasets.types import Dataset
from fundusforge.detector.networks.specification import NETWORKS, Schedule, Specification
from fundusforge.errors import InputError
from fundusforge.generator.phantoms import phantoms

CURRICULA = Path(__file__).with_name("curricula")
DETECTOR_PHANTOMS = 100  # as many as the paper's photographs
DETECTOR_CAMERA = "704x704"
NETWORK_CAMERAS = {"vessels": "1280x1280", "layout": "704x704"}  # a little finer than each network's view
PICTURES_PER_PHANTOM = 8  # by default, a network sees each phantom about so many times


def detector_phantoms(n: int | None = None, seed: int = 0) -> Dataset:
    """Macula-centred phantoms of varied colour, framing and quality, for the paper's detector."""
    count = DETECTOR_PHANTOMS if n is None else n
    return phantoms(
        count, seed=seed, population=CURRICULA / "detector.toml", camera=DETECTOR_CAMERA, training=True
    )


def network_phantoms(specification: Specification, n: int, seed: int = 0) -> Dataset:
    """Phantoms of every population, view and fault, for one network."""
    camera = NETWORK_CAMERAS[specification.name]
    return phantoms(
        n, seed=seed, population=CURRICULA / f"{specification.name}.toml", camera=camera, training=True
    )


def train_networks(
    folder: str | Path,
    network: str = "both",
    *,
    data: Dataset | None = None,
    n: int | None = None,
    steps: int | None = None,
    batch: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> list[Path]:
    """Train "vessels", "layout" or "both" on ``data`` or on ``n`` fresh phantoms, into ``folder/NAME.onnx``.

    This needs the ``train`` extra. With ``resume``, a finished network is kept and an unfinished one goes on.
    """
    if network not in (*NETWORKS, "both"):
        raise InputError(f"There is no network {network!r}; choose from {', '.join(NETWORKS)}, both")
    try:
        from fundusforge.detector.networks.training.loop import train_network
    except ModuleNotFoundError as error:
        raise InputError(f"Training a network needs {error.name}: install fundusforge[train]") from error
    schedule = Schedule(steps or Schedule.steps, batch or Schedule.batch, seed)
    count = max(1, schedule.steps * schedule.batch // PICTURES_PER_PHANTOM) if n is None else n
    paths = {name: Path(folder) / f"{name}.onnx" for name in NETWORKS if network in (name, "both")}
    wanted = {name: path for name, path in paths.items() if overwrite or not (resume and path.exists())}
    for path in wanted.values():
        refuse_existing(path, overwrite)
    for name, path in wanted.items():
        dataset = network_phantoms(NETWORKS[name], count, seed) if data is None else data
        processes = workers or os.cpu_count() or 1
        train_network(
            dataset, NETWORKS[name], path, schedule, workers=processes, resume=resume, overwrite=overwrite
        )
    return list(paths.values())
