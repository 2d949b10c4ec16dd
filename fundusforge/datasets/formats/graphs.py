"""A vessel graph as a JSON file."""

import json
from pathlib import Path

import numpy as np

from fundusforge.errors import InputError
from fundusforge.geometry.graph import ARTERY, UNKNOWN, VEIN, VesselGraph

Arch = tuple[np.ndarray, np.ndarray]

MAX_GRAPH_BYTES = 2**28
_KIND_NAMES = {UNKNOWN: "unknown", ARTERY: "artery", VEIN: "vein"}
_DECIMALS = 4  # of a pixel


def write_graph(path: Path, graph: VesselGraph, arch: Arch | None = None) -> None:
    """Write nodes as [x, y], and each segment's nodes, kind and points as [x, y, width_px]."""
    points = _listed(np.column_stack([graph.points, graph.widths]))
    segments = [
        {"nodes": nodes, "kind": _KIND_NAMES[kind], "points": points[graph.span(index)]}
        for index, (nodes, kind) in enumerate(zip(graph.nodes.tolist(), graph.kinds.tolist(), strict=True))
    ]
    document = {"nodes": _listed(graph.node_points()), "segments": segments}
    if arch is not None:
        document["arch"] = [_listed(vein) for vein in arch]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, separators=(",", ":")), encoding="utf-8")


def read_graph(path: Path) -> tuple[VesselGraph, Arch | None]:
    """The graph in a file, and the whole venous arch if the file has it."""
    if path.stat().st_size > MAX_GRAPH_BYTES:
        raise InputError(f"{path}: is larger than the limit of {MAX_GRAPH_BYTES:,} bytes for a graph")
    try:
        document = json.loads(path.read_bytes())
        graph = _graph(document["segments"])
        if "arch" not in document:
            return graph, None
        superior, inferior = (np.array(vein, float).reshape(-1, 2) for vein in document["arch"])
        return graph, (superior, inferior)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: is not a vessel graph ({type(error).__name__}: {error})") from error


def _graph(segments: list[dict]) -> VesselGraph:
    codes = {name: code for code, name in _KIND_NAMES.items()}
    lines = [np.array(segment["points"], np.float32) for segment in segments]
    if any(line.ndim != 2 or len(line) < 2 or not np.isfinite(line).all() for line in lines):
        raise ValueError("each segment needs two or more points [x, y, width_px]")
    points = np.concatenate([np.empty((0, 3), np.float32), *lines])
    ends = np.array([segment["nodes"] for segment in segments]).reshape(len(segments), 2)
    return VesselGraph(
        np.ascontiguousarray(points[:, :2]),
        np.ascontiguousarray(points[:, 2]),
        np.cumsum([0, *map(len, lines)]).astype(np.int32),
        np.unique(ends, return_inverse=True)[1].reshape(-1, 2).astype(np.int32),
        np.array([codes[segment.get("kind", "unknown")] for segment in segments], np.uint8),
    )


def _listed(values: np.ndarray) -> list:
    return values.astype(np.float64).round(_DECIMALS).tolist()
