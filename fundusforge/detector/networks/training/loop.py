"""Seeded, resumable training of one network on a stream of phantoms."""

import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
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
from fundusforge.errors import InputError
from fundusforge.geometry.landmarks import COUNT

LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.05
WARM_UP_SHARE, DECAY_SHARE = 0.03, 0.6  # of the steps: the rate rises at the start and falls at the end
POOL_BYTES = {"cpu": 2**31, "cuda": 2**34}  # of the latest phantoms, from which each batch is drawn
CHECKPOINT_SECONDS = 60
REPORT_STEPS = 100


def train_network(
    dataset: Dataset,
    specification: Specification,
    path: Path,
    schedule: Schedule,
    *,
    workers: int = 1,
    resume: bool = False,
    overwrite: bool = False,
) -> None:
    """Train on the GPU if there is one, else on the CPU, and write the ONNX file ``path``.

    The samples of ``dataset`` arrive evenly over the run, drawn by ``workers`` processes. Until the end,
    a checkpoint lies beside ``path``; ``resume`` goes on from it to the same result.
    """
    refuse_existing(path, overwrite)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(schedule.seed)
    network = Network(specification).to(device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(
        network.parameters(), betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True
    )
    record = {"network": specification.name, **asdict(schedule), "data": dict(dataset.description)}
    checkpoint = _Checkpoint(path.with_name(f"{path.name}.checkpoint"), record, network, optimiser)
    first = checkpoint.restore(resume)

    batches = _batches(Examples(dataset, specification), schedule, first, device, workers)
    with tqdm(total=schedule.steps, initial=first, desc=specification.name, mininterval=10) as bar:
        for step, (picture, planes, points) in enumerate(batches, first):
            with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
                outputs = network(picture)
            terms = losses(outputs, planes, points)
            optimiser.zero_grad()
            torch.stack([WEIGHTS[name] * term for name, term in terms.items()]).sum().backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.param_groups[0]["lr"] = _learning_rate((step + 0.5) / schedule.steps)
            optimiser.step()
            if step % REPORT_STEPS == 0:
                bar.set_postfix({name: term.item() for name, term in terms.items()}, refresh=False)
            bar.update()
            checkpoint.save(step + 1, due=step + 1 == schedule.steps)

    hardware = torch.cuda.get_device_name() if device.type == "cuda" else "CPU"
    with new_file(path, overwrite=overwrite) as temporary:
        temporary.write_bytes(to_onnx(network, specification, record | {"hardware": hardware}))
    checkpoint.path.unlink()


def _learning_rate(progress: float) -> float:
    return LEARNING_RATE * min(1, progress / WARM_UP_SHARE, (1 - progress) / DECAY_SHARE)


@dataclass
class _Checkpoint:
    """The state of a run on the disk. ``record`` says which run it is."""

    path: Path
    record: dict[str, object]
    network: Network
    optimiser: torch.optim.Optimizer
    saved_at: float = 0.0

    def restore(self, resume: bool) -> int:
        """Load the saved state, if any, and return the number of steps that it holds."""
        self.saved_at = time.monotonic()
        if not self.path.exists():
            return 0
        if not resume:
            raise InputError(f"{self.path} holds an unfinished run; pass --resume, or delete it")
        state = torch.load(self.path, map_location="cpu", weights_only=True)
        if changed := [key for key, value in self.record.items() if state["record"][key] != value]:
            raise InputError(f"{self.path} is from a run that differs in: {', '.join(changed)}")
        self.network.load_state_dict(state["network"])
        self.optimiser.load_state_dict(state["optimiser"])
        return state["steps"]

    def save(self, steps: int, due: bool) -> None:
        """Write the state if it is ``due``, or if the last one is old."""
        if due or time.monotonic() - self.saved_at > CHECKPOINT_SECONDS:
            states = {"network": self.network.state_dict(), "optimiser": self.optimiser.state_dict()}
            with new_file(self.path, overwrite=True) as temporary:
                torch.save({"record": self.record, "steps": steps, **states}, temporary)
            self.saved_at = time.monotonic()


def _batches(
    examples: Examples, schedule: Schedule, first: int, device: torch.device, workers: int
) -> Iterator[tuple[torch.Tensor, torch.Tensor, torch.Tensor]]:
    """The input, the planes and the landmarks of each step. They depend on the seed and the step alone."""
    specification, total = examples.specification, len(examples.dataset)
    shape = (specification.planes, specification.canvas_px, specification.canvas_px)
    capacity = min(total, POOL_BYTES[device.type] // math.prod(shape))
    pool = torch.empty((capacity, *shape), dtype=torch.uint8, device=device)
    landmarks = torch.empty((capacity, COUNT, 2), device=device)

    def arrived(step: int) -> int:
        return min(total, schedule.batch + total * step // schedule.steps)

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
            for store, part in zip((pool, landmarks), next(arriving), strict=True):
                store[index % capacity].copy_(part, non_blocking=True)
        rng = np.random.default_rng([schedule.seed, step])
        slots = (rng.integers(max(0, loaded - capacity), loaded, schedule.batch) % capacity).tolist()
        draws = Draws(rng, schedule.batch, specification.crop_px, device)
        yield _augmented(
            [pool[slot] for slot in slots],
            torch.stack([landmarks[slot] for slot in slots]),
            specification,
            draws,
        )


def _augmented(
    examples: list[torch.Tensor], points: torch.Tensor, specification: Specification, draws: Draws
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    side = window_px(specification)
    corners = draws.rng.integers(specification.canvas_px - side + 1, size=(len(examples), 2))
    windows = [
        example[:, y : y + side, x : x + side] for example, (x, y) in zip(examples, corners, strict=True)
    ]
    planes = torch.stack(windows) / 255
    if specification.locates:
        planes, points = reframe_whole(planes, points, specification, draws)
    else:
        planes = reframe_crop(planes, draws)
    picture = torch.cat([disguise(planes, points, specification, draws), planes[:, FIELD:VESSEL]], 1)
    return picture, planes, points


def _one_thread(_worker: int) -> None:
    cv2.setNumThreads(0)
