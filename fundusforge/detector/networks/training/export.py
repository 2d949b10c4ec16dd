"""A trained network as one small, fast ONNX file."""

import json
import logging
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import SimpleNamespace

import onnx
import torch
from onnx import helper

from fundusforge.detector.networks.runtime import import_runtime
from fundusforge.detector.networks.specification import COARSEST_STRIDE, VESSEL, Specification
from fundusforge.detector.networks.training.architecture import Network

HEADS = ("masks.", "heat.", "votes.")  # stay float, so that probabilities and positions have no steps


def to_onnx(
    network: Network,
    specification: Specification,
    record: Mapping[str, object],
    batches: Iterable[torch.Tensor],
) -> bytes:
    """The network for pictures of any size, in 8-bit arithmetic, with ``record`` in its metadata.

    The range of each layer's values is measured on ``batches`` of pictures.
    """
    height, width = (COARSEST_STRIDE * torch.export.Dim(name, min=2) for name in ("rows", "columns"))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It remarks on every optional package.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # within the exporter
        program = torch.onnx.export(
            network.cpu().eval().to(memory_format=torch.contiguous_format),
            (torch.ones(1, VESSEL, 10 * COARSEST_STRIDE, 12 * COARSEST_STRIDE),),
            input_names=["picture"],
            dynamic_shapes=({2: height, 3: width},),
            external_data=False,
            verbose=False,
        )
    model = program.model_proto
    graph = model.graph
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # The exporter's notes hold the paths of the machine that trained.
    model = _quantised(model, batches)
    helper.set_model_props(model, {"network": specification.name, "training": json.dumps(record)})
    return model.SerializeToString()


def _quantised(model: onnx.ModelProto, batches: Iterable[torch.Tensor]) -> onnx.ModelProto:
    """The layers between the normalisation and the heads in integers, which run over twice as fast."""
    import_runtime()
    from onnxruntime import quantization

    nodes = list(model.graph.node)
    first = [node.op_type for node in nodes].index("Conv")
    body = [
        node.name
        for node in nodes[first:]
        if node.op_type in ("Conv", "Relu", "Add", "Resize") and not node.input[-1].startswith(HEADS)
    ]
    feeds = ({"picture": picture[None].cpu().contiguous().numpy()} for batch in batches for picture in batch)
    with tempfile.TemporaryDirectory() as folder:
        logging.disable(logging.WARNING)  # It advises a step that the exporter has taken already.
        try:
            quantization.quantize_static(
                model,
                Path(folder) / "network.onnx",
                SimpleNamespace(get_next=lambda: next(feeds, None)),
                nodes_to_quantize=body,
                per_channel=True,
                reduce_range=True,  # With full 8-bit weights, sums overflow on processors without VNNI.
                activation_type=quantization.QuantType.QUInt8,
            )
        finally:
            logging.disable(logging.NOTSET)
        model = onnx.load(Path(folder) / "network.onnx")
    del model.graph.value_info[:]
    return model
