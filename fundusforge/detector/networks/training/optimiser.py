"""How the weights follow their gradients."""

from typing import Any

import torch

from fundusforge.detector.networks.training.architecture import Network

WEIGHT_DECAY = 0.05
WARM_UP_SHARE, DECAY_SHARE = 0.03, 0.6  # of the steps: the rate rises at the start and falls at the end


class Optimiser:
    """Muon for the inner convolutions, which learns more from a step than AdamW does; AdamW for the rest."""

    def __init__(self, network: Network, peak_rate: float) -> None:
        self._network, self._peak_rate = network, peak_rate
        inner = [*network.encoder.parameters(), *network.narrow.parameters(), *network.decoder.parameters()]
        self._kernels = {kernel: _as_matrix(kernel.data) for kernel in inner if kernel.ndim == 4}
        rest = [weights for weights in network.parameters() if weights not in self._kernels]
        self._parts = (
            torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True),
            torch.optim.Muon(
                self._kernels.values(), weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"
            ),
        )

    def step(self, loss: torch.Tensor, progress: float) -> None:
        """Lower ``loss``, at the rate for this share of the run."""
        self._network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
        for kernel, matrix in self._kernels.items():
            matrix.grad = _as_matrix(kernel.grad)
        share = min(1, progress / WARM_UP_SHARE, (1 - progress) / DECAY_SHARE)
        for part in self._parts:
            part.param_groups[0]["lr"] = self._peak_rate * share
            part.step()

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)


def _as_matrix(kernel: torch.Tensor) -> torch.Tensor:
    """A view of a kernel whose channels lie last in memory, with a row for each filter."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
