"""The examples in docstrings run in an empty folder, with ``fundusforge`` imported."""

import pytest

import fundusforge


@pytest.fixture(autouse=True)
def _example_setting(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("doctest_namespace")["fundusforge"] = fundusforge
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
