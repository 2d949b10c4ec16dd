"""The examples in docstrings run in an empty folder, with ``fundusforge`` imported."""

from importlib.util import find_spec

import pytest

import fundusforge

collect_ignore = ["fundusforge/__main__.py"]
if not (find_spec("torch") and find_spec("onnx")):
    collect_ignore.append("fundusforge/detector/networks/training")


@pytest.fixture(autouse=True)
def _example_setting(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("doctest_namespace")["fundusforge"] = fundusforge
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
