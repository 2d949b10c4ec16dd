"""What a profile, a model or a key holds. Each is opened whole, so that damage shows."""

import json
from pathlib import Path
from typing import Any

from fundusforge.datasets.export.blinding import is_key, read_key
from fundusforge.datasets.formats.archives import archive_kind
from fundusforge.errors import InputError

_SIZE = ("camera.width_px", "camera.height_px")


def describe_file(path: Path) -> dict[str, Any] | None:
    """The facts of a profile, model, network or key, as JSON values; None for anything else."""
    if not path.is_file():
        from fundusforge.generator.loading import BUNDLED

        return _profile(BUNDLED[str(path)]) if str(path) in BUNDLED and not path.exists() else None
    kind = archive_kind(path) or {".profile": "profile", ".model": "detector model"}.get(path.suffix)
    if kind == "profile":
        return _profile(path)
    if kind:
        from fundusforge.detector.paper.model import load_model

        return {"kind": kind, **load_model(path).record}
    if path.suffix == ".onnx":
        return _network(path)
    return _key(path) if is_key(path) else None


def _profile(path: Path) -> dict[str, Any]:
    from fundusforge.generator.loading import load_profile

    profile = load_profile(path)
    pixels = "holds tiles of real photographs" if profile.real_tiles else "statistics only"
    return {
        "kind": "profile",
        "content": pixels,
        "size": "x".join(
            f"{profile.camera[key]:.0f}" for key in _SIZE if isinstance(profile.camera.get(key), float)
        ),
        "um_per_px": profile.um_per_px,
        "photographs": len(profile.photographs),
        "model_labelled": list(profile.model_labelled),
        "observer": profile.observer and vars(profile.observer),
        "sources": list(map(dict, profile.sources)),
        "hash": profile.hash,
    }


def _network(path: Path) -> dict[str, Any]:
    from fundusforge.detector.networks.runtime import load_network
    from fundusforge.detector.networks.specification import NETWORKS

    if path.stem not in NETWORKS:
        raise InputError(f"{path} is not one of our networks, whose files are named {', '.join(NETWORKS)}")
    metadata = load_network(NETWORKS[path.stem], path.parent).get_modelmeta().custom_metadata_map
    return {"kind": f"{path.stem} network", **json.loads(metadata.get("training", "{}"))}


def _key(path: Path) -> dict[str, Any]:
    """Without the seed and the IDs, so that the output can be shown."""
    key = read_key(path)
    recipe = key.description.get("recipe", {})
    return {
        "kind": "key to a blind copy; keep it private",
        "samples": len(key.ids),
        **{name: recipe.get(name) for name in ("population", "camera")},
        "revision": key.description.get("revision"),
    }
