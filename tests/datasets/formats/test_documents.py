import json
import math

import pytest
from pydantic import BaseModel

from fundusforge import InputError
from fundusforge.datasets.formats.documents import json_text, read_checked_toml


class Box(BaseModel):
    sides: list[int]
    name: str


def test_json_is_strict():
    text = json_text({"values": (0.1, math.nan, -math.inf), "name": "NaN"})
    assert json.loads(text) == {"values": [0.1, None, None], "name": "NaN"}


def test_toml_may_start_with_a_byte_order_mark_and_every_fault_is_named(tmp_path):
    path = tmp_path / "box.toml"
    path.write_text('sides = [1]\nname = "é"', encoding="utf-8-sig")
    assert read_checked_toml(path, Box) == Box(sides=[1], name="é")
    path.write_text('sides = [1, "long"]')
    with pytest.raises(InputError, match=r"box\.toml: sides\.1: .*integer.*; name: Field required"):
        read_checked_toml(path, Box)
