"""Train a tiny vessel segmenter on fresh phantoms, then test it on unseen ones. Needs PyTorch.

python examples/train_on_phantoms.py [STEPS]
"""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader

import fundusforge

BATCH = 2


def loader(count: int, seed: str) -> DataLoader:
    eyes = fundusforge.phantoms(count, seed=seed, camera="384x384", overrides={"camera.field_deg": 25})
    return DataLoader(fundusforge.TrainingStream(eyes), batch_size=BATCH, num_workers=2)


def block(inputs: int, dilation: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, 12, 3, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.InstanceNorm2d(12, affine=True), nn.ReLU())


def dice(predicted: torch.Tensor, true: torch.Tensor) -> torch.Tensor:
    return 2 * (predicted * true).sum() / (predicted.sum() + true.sum())


def main(steps: int) -> None:
    torch.manual_seed(0)
    network = nn.Sequential(block(3, 1), block(12, 2), block(12, 4), block(12, 1), nn.Conv2d(12, 1, 1))
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    for batch in loader(steps * BATCH, "training"):
        loss = 1 - dice(network(batch["image"]).sigmoid() * batch["fov"], batch["vessels"])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    with torch.no_grad():
        scores = [dice((network(b["image"]) > 0) * b["fov"], b["vessels"]) for b in loader(8, "testing")]
    print(f"Dice on unseen phantoms: {torch.stack(scores).mean():.2f}")


if __name__ == "__main__":  # Workers that are spawned import this file again.
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 150)
