import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real photographs beside the checkout; the test is skipped without it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs real photographs in ../shared/data")
    return folder


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command in this process, and return its exit status and output."""
    from fundusforge.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fundusforge", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code or 0, *capsys.readouterr())

    return run
