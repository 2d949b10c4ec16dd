"""Small text documents: TOML that people write, and JSON that reports leave."""

import json
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from fundusforge.errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel

Model = TypeVar("Model", bound="BaseModel")


def read_toml(path: Path) -> dict[str, Any]:
    """A TOML file's table, unchecked."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from None


def read_checked_toml(path: Path, model: type[Model]) -> Model:
    """A TOML file as ``model``. Every key that does not fit is named."""
    from pydantic import ValidationError

    try:
        return model.model_validate(read_toml(path))
    except ValidationError as error:
        faults = (
            ": ".join(filter(None, (".".join(map(str, fault["loc"])), fault["msg"])))
            for fault in error.errors()
        )
        raise InputError(f"{path}: {'; '.join(faults)}") from error


def json_text(document: object) -> str:
    """Strict JSON, with null for NaN and the infinities."""
    return json.dumps(json.loads(json.dumps(document), parse_constant=lambda _: None), indent=1)
