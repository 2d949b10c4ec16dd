"""What training minimises."""

import torch
from torch.nn import functional

from fundusforge.detector.networks.specification import (
    ARTERY,
    DISC,
    FIELD,
    HEAT_STRIDE,
    VEIN,
    VESSEL,
    VOTE_STRIDE,
    VOTE_UNIT_PX,
)

HEAT_SIGMA_PX = 3.0
WEIGHTS = {"vessel": 2.0, "kind": 2.5, "parts": 6.0, "heat": 0.5, "votes": 0.25, "retina": 0.25}


def losses(
    outputs: tuple[torch.Tensor, ...], planes: torch.Tensor, points: torch.Tensor
) -> dict[str, torch.Tensor]:
    """The terms of the loss, by their names in WEIGHTS."""
    masks, *locating = (output.float() for output in outputs)
    terms = {
        "vessel": _mask_loss(masks[:, :1], planes[:, VESSEL:ARTERY]),
        "kind": _kind_loss(masks[:, ARTERY - VESSEL : DISC - VESSEL], planes[:, ARTERY : VEIN + 1]),
    }
    if masks.shape[1] > DISC - VESSEL:  # the disc, the cup and the main veins, or else the lesions
        terms["parts"] = _mask_loss(masks[:, DISC - VESSEL :], planes[:, DISC:])
    if locating:
        heat, votes = locating
        is_retina = points[:, 0, 0].isfinite().float()
        points = points.nan_to_num(-1e4)
        field = functional.avg_pool2d(planes[:, FIELD:VESSEL], VOTE_STRIDE)
        retina = (votes[:, -1:] * field).sum((1, 2, 3)) / (field.sum((1, 2, 3)) + 1)
        terms["heat"] = (_heat_loss(heat, points) * is_retina).mean()
        terms["votes"] = (_vote_loss(votes[:, :-1], points[:, :2], field) * is_retina).mean()
        terms["retina"] = functional.binary_cross_entropy_with_logits(retina, is_retina)
    return terms


def _mask_loss(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """Cross-entropy plus Dice, in the squared form whose minimum is a fractional target itself."""
    predicted, axes = logits.sigmoid(), (0, 2, 3)
    dice = (2 * (predicted * target).sum(axes) + 1) / ((predicted**2 + target**2).sum(axes) + 1)
    return functional.binary_cross_entropy_with_logits(logits, target) + 1 - dice.mean()


def _kind_loss(logits: torch.Tensor, kinds: torch.Tensor) -> torch.Tensor:
    """Whether a pixel is artery, and whether it is vein, given that it is vessel."""
    vessel = kinds.amax(1, keepdim=True)
    errors = functional.binary_cross_entropy_with_logits(logits, kinds / (vessel + 1e-6), reduction="none")
    return (errors * vessel).sum() / (2 * vessel.sum() + 1)


def _centres(cells: int, stride: int, device: torch.device) -> torch.Tensor:
    return (torch.arange(cells, device=device) + 0.5) * stride - 0.5


def _heat_loss(logits: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
    """(B,) cross-entropy over all positions. A point beyond the canvas counts as on its edge."""
    centres = _centres(logits.shape[-1], HEAT_STRIDE, logits.device)
    offsets = points.clamp(centres[0], centres[-1])[..., None] - centres
    across, down = torch.softmax(-0.5 * (offsets / HEAT_SIGMA_PX) ** 2, -1).unbind(2)
    logs = logits.flatten(2).log_softmax(-1).view_as(logits)
    errors = -torch.einsum("bpy,bpyx,bpx->bp", down, logs, across) * (points[..., 0] > -1e3)
    return (errors.mean(1) + errors[:, :2].mean(1)) / 2


def _vote_loss(votes: torch.Tensor, points: torch.Tensor, field: torch.Tensor) -> torch.Tensor:
    """(B,) the Laplace likelihood of each cell's offsets to the two points, given its own stated spread."""
    centres = _centres(votes.shape[-1], VOTE_STRIDE, votes.device)
    cells = torch.stack(torch.meshgrid(centres, centres, indexing="xy"))
    votes = votes.unflatten(1, (2, 3))
    offsets = ((points[..., None, None] - cells) / VOTE_UNIT_PX).clamp(-20, 20)
    errors, log_spread = (votes[:, :, :2] - offsets).abs().mean(2), votes[:, :, 2].clamp(-4, 4)
    return ((errors / log_spread.exp() + log_spread) * field).mean(1).sum((1, 2)) / (field.sum((1, 2, 3)) + 1)
