"""The list of tuned numbers must keep up with the generator's source."""

import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from fundusforge import phantoms


@pytest.fixture
def knobs(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scripts" / "tuning")
    module = import_module("knobs")
    yield module
    module._literals.cache_clear()


def picture():
    return phantoms(1, seed=0, camera="400x300")[0].image


def test_knobs_change_the_picture_and_give_it_back(knobs):
    listed, before = knobs.read_knobs(), picture()
    try:
        knobs.set_values(listed, [knob.moved(knob.written(), 0.5) for knob in listed])
        assert not np.array_equal(picture(), before)
    finally:
        knobs.set_values(listed, [knob.written() for knob in listed])
    assert np.array_equal(picture(), before)


def test_written_values_are_read_back(knobs, monkeypatch, tmp_path):
    listed = knobs.read_knobs()
    moves = np.random.default_rng(0).uniform(-1, 1, len(listed))
    before = [knob.written() for knob in listed]
    for module in {knob.module for knob in listed}:
        shutil.copy(knobs._path(module), tmp_path / module)
    monkeypatch.setattr(knobs, "_path", lambda module: tmp_path / module)
    knobs.write_values(listed, list(map(knobs.Knob.moved, listed, before, moves)))
    knobs._literals.cache_clear()
    assert [
        knob.steps(old, knob.written()) for knob, old in zip(listed, before, strict=True)
    ] == pytest.approx(moves, abs=0.03)
