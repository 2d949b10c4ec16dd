"""Seeded, resumable training of one network on a stream of phantoms."""

import math
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import chain, islice
from pathlib import Path

import cv2
import numpy as np
import torch
from tqdm import tqdm

from fundusforge.datasets.formats.outputs import new_file, refuse_existing
from fundusforge.datasets.types import Dataset
from fundusforge.detector.networks.specification import FIELD, VESSEL, Schedule, Specification
from fundusforge.detector.networks.training.architecture import Network
from fundusforge.detector.networks.training.disguise import disguise
from fundusforge.detector.networks.training.draws import Draws
from fundusforge.detector.networks.training.examples import Examples
from fundusforge.detector.networks.training.export import to_onnx
from fundusforge.detector.networks.training.framing import reframe_crop, reframe_whole, window_px
from fundusforge.detector.networks.training.losses import WEIGHTS, losses
from fundusforge.detector.networks.training.optimiser import Optimiser
from fundusforge.detector.networks.training.weights import is_network, load_weights, measure_normalisation
from fundusforge.errors import InputError

POOL_BYTES = {"cpu": 2**31, "cuda": 2**34}  # of the latest phantoms, from which each batch is drawn
LEAST_POOL = 32  # phantoms, before the first step
CHECKPOINT_SECONDS = 60
REPORT_STEPS = 100
CALIBRATION_STEPS = 6  # the batches on which a starting network's and the exported one's ranges are measured


def train_network(
    dataset: Dataset,
    specification: Specification,
    path: Path,
    schedule: Schedule,
    *,
    start: Path | None = None,
    workers: int = 1,
    resume: bool = False,
    overwrite: bool = False,
) -> None:
    """Train on the GPU if there is one, else on the CPU, and write the ONNX file ``path``.

    The weights begin as those of the ONNX file ``start``, or at random.
    The samples of ``dataset`` arrive evenly over the run, drawn by ``workers`` processes. Until the end,
    a checkpoint lies beside ``path``; ``resume`` goes on from it to the same result.
    """
    refuse_existing(path, overwrite, ours=is_network)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(schedule.seed)
    network = Network(specification).to(device, memory_format=torch.channels_last)
    optimiser = Optimiser(network, schedule.rate)
    record = {"network": specification.name, **asdict(schedule), "data": dict(dataset.description)}
    record["start"] = load_weights(network, start) if start else None
    checkpoint = _Checkpoint(path.with_name(f"{path.name}.checkpoint"), record, network, optimiser)
    first = checkpoint.restore(resume)

    batches = _batches(Examples(dataset, specification), schedule, first, device, workers)
    if start and not first:
        early = list(islice(batches, CALIBRATION_STEPS))
        measure_normalisation(network, torch.cat([picture for picture, *_ in early]))
        batches = chain(early, batches)
    latest: deque[torch.Tensor] = deque(maxlen=CALIBRATION_STEPS)
    with tqdm(total=schedule.steps, initial=first, desc=specification.name, mininterval=10) as bar:
        for step, (picture, planes, points) in enumerate(batches, first):
            with torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device)):
                outputs = network(picture)
            terms = losses(outputs, planes, points)
            loss = torch.stack([WEIGHTS[name] * term for name, term in terms.items()]).sum()
            optimiser.step(loss, (step + 0.5) / schedule.steps)
            if step % REPORT_STEPS == 0:
                bar.set_postfix({name: term.item() for name, term in terms.items()}, refresh=False)
            bar.update()
            latest.append(picture)
            if step < schedule.steps - CALIBRATION_STEPS:  # so that a resumed run meets all of `latest`
                checkpoint.save(step + 1)

    hardware = torch.cuda.get_device_name() if device.type == "cuda" else "CPU"
    with new_file(path, overwrite=overwrite) as temporary:
        temporary.write_bytes(to_onnx(network, specification, record | {"hardware": hardware}, latest))
    checkpoint.path.unlink(missing_ok=True)


def _has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bfloat16 itself. Elsewhere that type is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


@dataclass
class _Checkpoint:
    """The state of a run on the disk. ``record`` says which run it is."""

    path: Path
    record: dict[str, object]
    network: Network
    optimiser: Optimiser
    saved_at: float = 0.0

    def restore(self, resume: bool) -> int:
        """Load the saved state, if any, and return the number of steps that it holds."""
        self.saved_at = time.monotonic()
        if not self.path.exists():
            return 0
        if not resume:
            raise InputError(f"{self.path} holds an unfinished run; pass --resume, or delete it")
        state = torch.load(self.path, map_location="cpu", weights_only=True)
        if changed := [key for key, value in self.record.items() if state["record"].get(key) != value]:
            raise InputError(f"{self.path} is from a run that differs in: {', '.join(changed)}")
        self.network.load_state_dict(state["network"])
        self.optimiser.load_state_dict(state["optimiser"])
        return state["steps"]

    def save(self, steps: int) -> None:
        """Write the state if the last one is old."""
        if time.monotonic() - self.saved_at > CHECKPOINT_SECONDS:
            states = {"network": self.network.state_dict(), "optimiser": self.optimiser.state_dict()}
            with new_file(self.path, overwrite=True) as temporary:
                torch.save({"record": self.record, "steps": steps, **states}, temporary)
            self.saved_at = time.monotonic()


def _batches(
    examples: Examples, schedule: Schedule, first: int, device: torch.device, workers: int
) -> Iterator[tuple[torch.Tensor, torch.Tensor, torch.Tensor]]:
    """The input, the planes and the points of each step. They depend on the seed and the step alone."""
    specification, total = examples.specification, len(examples.dataset)
    shape = (specification.planes, specification.canvas_px, specification.canvas_px)
    capacity = min(total, POOL_BYTES[device.type] // math.prod(shape))
    pool = torch.empty((capacity, *shape), dtype=torch.uint8, device=device)
    points: dict[int, torch.Tensor] = {}

    def arrived(step: int) -> int:
        return min(total, LEAST_POOL + total * step // schedule.steps)

    loaded = max(0, arrived(first) - capacity)
    loader = torch.utils.data.DataLoader(
        examples,
        batch_size=None,
        sampler=range(loaded, total),
        num_workers=workers,
        prefetch_factor=8 if workers else None,
        pin_memory=device.type == "cuda",
        worker_init_fn=_one_thread,
    )
    arriving = iter(loader)
    for step in range(first, schedule.steps):
        for index in range(loaded, loaded := arrived(step)):
            planes, places = next(arriving)
            pool[index % capacity].copy_(planes, non_blocking=True)
            points[index % capacity] = places.to(device, copy=True)
        rng = np.random.default_rng([schedule.seed, step])
        slots = (rng.integers(max(0, loaded - capacity), loaded, schedule.batch) % capacity).tolist()
        draws = Draws(rng, schedule.batch, specification.crop_px, device)
        yield _augmented(
            [pool[slot] for slot in slots],
            torch.stack([points[slot] for slot in slots]),
            specification,
            draws,
        )


def _augmented(
    examples: list[torch.Tensor], points: torch.Tensor, specification: Specification, draws: Draws
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    side = window_px(specification)
    sites = np.array([draws.rng.choice(places) for places in points.nan_to_num().cpu().numpy()])
    corners = np.clip(np.rint(sites - side / 2), 0, specification.canvas_px - side).astype(int)
    windows = [
        example[:, y : y + side, x : x + side] for example, (x, y) in zip(examples, corners, strict=True)
    ]
    planes = torch.stack(windows) / 255
    if specification.locates:
        planes, points = reframe_whole(planes, points, specification, draws)
    else:
        planes = reframe_crop(planes, specification, draws)
    picture = torch.cat([disguise(planes, points, specification, draws), planes[:, FIELD:VESSEL]], 1)
    return picture, planes, points


def _one_thread(_worker: int) -> None:
    cv2.setNumThreads(0)
