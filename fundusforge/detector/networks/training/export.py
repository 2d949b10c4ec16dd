"""A trained network as one small ONNX file."""

import json
import logging
import warnings
from collections.abc import Mapping

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from fundusforge.detector.networks.specification import COARSEST_STRIDE, VESSEL, Specification
from fundusforge.detector.networks.training.architecture import Network

LEAST_PACKED_WEIGHTS = 20_000  # smaller layers stay float: they are the sensitive ones, and cost little


def to_onnx(network: Network, specification: Specification, record: Mapping[str, object]) -> bytes:
    """The network for pictures of any size, with 8-bit weights and ``record`` in its metadata."""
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
    _pack_weights(graph)
    helper.set_model_props(model, {"network": specification.name, "training": json.dumps(record)})
    return model.SerializeToString()


def _pack_weights(graph: onnx.GraphProto) -> None:
    """Store each large kernel as int8 and a scale per filter. The runtime unpacks them once, on loading."""
    for tensor in list(graph.initializer):
        weights, name = numpy_helper.to_array(tensor), tensor.name
        if weights.ndim != 4 or weights.size < LEAST_PACKED_WEIGHTS:
            continue
        scale = np.abs(weights).max(axis=(1, 2, 3), keepdims=True) / 127 + np.float32(1e-12)
        tensor.CopyFrom(numpy_helper.from_array(np.rint(weights / scale).astype(np.int8), f"{name}.levels"))
        graph.initializer.append(numpy_helper.from_array(scale, f"{name}.scale"))
        graph.node.insert(0, helper.make_node("Mul", [f"{name}.float", f"{name}.scale"], [name]))
        cast = helper.make_node("Cast", [f"{name}.levels"], [f"{name}.float"], to=onnx.TensorProto.FLOAT)
        graph.node.insert(0, cast)
