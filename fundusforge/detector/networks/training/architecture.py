"""A residual U-Net that carries its own colour normalisation, so that the ONNX file is the whole method."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from fundusforge.detector.networks.specification import FIELD, GREEN, VESSEL, Specification
from fundusforge.geometry.landmarks import COUNT

CELL_PX = 16  # local means are taken on a grid of this step
BACKGROUND_CELLS, CONTRAST_CELLS = 5, 9  # the windows of the local colour and the local contrast
DARK_FLOOR = 0.1  # of the mean level, added before the logarithm: an empty blue channel stays quiet
CONTRAST_FLOOR = 0.004  # in log units: about half a grey level
NORMALISED_PLANES = 8
VOTE_PLANES = 7  # the offset (2) and its log spread, to the disc and to the fovea; the logit of "retina"


def normalise(picture: torch.Tensor) -> torch.Tensor:
    """From (B, 4, H, W) RGB and field mask, planes that exposure and white balance hardly change."""
    mask = picture[:, FIELD:VESSEL]
    area = mask.mean((2, 3), keepdim=True) + 1e-4
    colours = picture[:, :FIELD] * mask
    level = colours.mean((1, 2, 3), keepdim=True) / area + 1e-3
    logs = torch.log(colours / level + DARK_FLOOR) * mask
    detail = (logs - _local_mean(logs, mask, BACKGROUND_CELLS)) * mask
    contrast = _local_mean(detail[:, GREEN : GREEN + 1].abs(), mask, CONTRAST_CELLS) + CONTRAST_FLOOR
    shading = logs - logs.mean((2, 3), keepdim=True) / area * mask
    return torch.cat([(detail / contrast).clamp(-12, 12) / 2, 2 * shading, mask, 10 * contrast * mask], 1)


def _local_mean(planes: torch.Tensor, mask: torch.Tensor, cells: int) -> torch.Tensor:
    def pooled(values: torch.Tensor) -> torch.Tensor:
        rows = values.unflatten(2, (-1, CELL_PX)).mean(3)  # ONNX Runtime's own pooling is far slower.
        return functional.avg_pool2d(rows.unflatten(3, (-1, CELL_PX)).mean(4), cells, 1, cells // 2)

    return functional.interpolate(
        pooled(planes) / (pooled(mask) + 1e-4), scale_factor=CELL_PX, mode="bilinear"
    )


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    padding = dilation * ((size - 1) // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False), nn.BatchNorm2d(outputs)
    )


class _Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.first = _convolution(width, width, dilation=dilation)
        self.second = _convolution(width, width, dilation=dilation)
        nn.init.constant_(self.second[1].weight, 0.2)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return functional.relu(features + self.second(functional.relu(self.first(features))))


class Network(nn.Module):
    """Returns the logits of the masks at full size; then, if it locates, of the heat maps, and the votes."""

    def __init__(self, specification: Specification) -> None:
        super().__init__()
        widths = specification.widths
        dilations = [(1,)] * (len(widths) - 1) + [specification.dilations]
        self.encoder = nn.ModuleList(
            nn.Sequential(
                _convolution(inputs, width, size=4 if level == 0 else 3, stride=2),
                nn.ReLU(),
                *(_Residual(width, dilation) for dilation in dilations[level]),
            )
            for level, (inputs, width) in enumerate(pairwise((NORMALISED_PLANES, *widths)))
        )
        self.narrow = nn.ModuleList(_convolution(coarse, fine, size=1) for fine, coarse in pairwise(widths))
        self.decoder = nn.ModuleList(_Residual(width) for width in widths[:-1])
        self.masks = nn.Conv2d(widths[0], 4 * (specification.planes - VESSEL), 3, padding=1)
        nn.init.constant_(self.masks.bias, -4.0)
        self.locates = specification.locates
        if self.locates:
            self.heat = nn.Conv2d(widths[1], COUNT, 3, padding=1)
            self.votes = nn.Conv2d(widths[3], VOTE_PLANES, 1)

    def forward(self, picture: torch.Tensor) -> tuple[torch.Tensor, ...]:
        features = normalise(picture).contiguous(memory_format=torch.channels_last)
        levels = []
        for stage in self.encoder:
            features = stage(features)
            levels.append(features)
        for level in reversed(range(len(self.decoder))):
            enlarged = functional.interpolate(self.narrow[level](levels[level + 1]), scale_factor=2)
            levels[level] = self.decoder[level](levels[level] + enlarged)
        masks = functional.pixel_shuffle(self.masks(levels[0]), 2)
        return (masks, self.heat(levels[1]), self.votes(levels[3])) if self.locates else (masks,)
