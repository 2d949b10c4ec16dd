"""Starting from a network that was exported: its weights, read back from the ONNX file."""

import json
from hashlib import sha256
from pathlib import Path

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from onnx import numpy_helper
from torch import nn

from fundusforge.detector.networks.training.architecture import Network
from fundusforge.errors import InputError


def is_network(path: Path) -> bool:
    """Whether a file is a network that `train` wrote."""
    try:
        return "training" in {entry.key for entry in onnx.load_from_string(path.read_bytes()).metadata_props}
    except DecodeError:
        return False


@torch.no_grad()
def load_weights(network: Network, path: Path) -> dict[str, object]:
    """Give ``network`` the layers that it shares with an ONNX file, and return what that file is.

    Export folded each batch normalisation into its convolution, so those become a bare gain and bias.
    """
    if not path.is_file() or not is_network(path):
        raise InputError(f"{path} is not a Fundusforge network")
    content, layers = path.read_bytes(), dict(network.named_modules())
    model = onnx.load_from_string(content)
    for name, (kernel, bias) in _convolutions(model.graph).items():
        if (layer := layers.get(name)) is None:
            continue
        fixed = slice(0 if layer.bias is None else 1, None)  # A head may have another number of outputs.
        if layer.weight.shape[fixed] != kernel.shape[fixed]:
            raise InputError(f"{path} has layers of other widths, so this network cannot start from it")
        if layer.bias is None:
            norm, gains = layers[name.removesuffix("0") + "1"], kernel.flatten(1).norm(dim=1) + 1e-8
            layer.weight.copy_(kernel / gains.view(-1, 1, 1, 1))
            norm.weight.copy_(gains * (1 + norm.eps) ** 0.5)
            norm.bias.copy_(bias)
        else:  # Networks of the same widths begin with the same masks.
            shared = min(len(kernel), len(layer.weight))
            layer.weight[:shared], layer.bias[:shared] = kernel[:shared], bias[:shared]
    (record,) = (json.loads(entry.value) for entry in model.metadata_props if entry.key == "training")
    return {"sha256": sha256(content).hexdigest(), **record}


def _convolutions(graph: onnx.GraphProto) -> dict[str, tuple[torch.Tensor, torch.Tensor]]:
    """The float kernel and bias of each convolution, by the name of its module."""
    values = {tensor.name: numpy_helper.to_array(tensor).astype(np.float32) for tensor in graph.initializer}
    found = {}
    for node in graph.node:
        known = [values[name] for name in node.input if name in values]
        if node.op_type == "Conv":
            kernel, *bias = map(torch.tensor, known)  # Export leaves out a bias that is all zero.
            found[node.input[1].partition(".weight")[0]] = (
                kernel,
                bias[0] if bias else torch.zeros(len(kernel)),
            )
        elif len(known) == len(node.input) and node.op_type in ("Cast", "Mul", "DequantizeLinear"):
            # Whole numbers, then a scale for each filter. Weights have no zero point.
            values[node.output[0]] = known[0] if len(known) == 1 else (known[0].T * known[1].ravel()).T
    return found


@torch.no_grad()
def measure_normalisation(network: Network, pictures: torch.Tensor) -> None:
    """Give each batch normalisation the statistics of these pictures, and leave what it computes alone."""

    def adopt(norm: nn.BatchNorm2d, inputs: tuple[torch.Tensor]) -> None:
        variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
        gains = norm.weight / (norm.running_var + norm.eps).sqrt()
        norm.bias += gains * (mean - norm.running_mean)
        norm.weight.copy_(gains * (variance + norm.eps).sqrt())
        norm.running_mean.copy_(mean)
        norm.running_var.copy_(variance)

    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
    hooks = [norm.register_forward_pre_hook(adopt) for norm in norms]
    network.eval()(pictures)
    network.train()
    for hook in hooks:
        hook.remove()
