import os
import shutil
import subprocess
import sys
from pathlib import Path

import fundusforge
from fundusforge import caches


def test_the_command_and_the_package_give_one_version(cli):
    assert cli("--version").stdout == f"fundusforge {fundusforge.__version__}\n"


def test_every_command_prints_its_help(cli):
    from fundusforge.cli import app

    for command in app.registered_commands:
        outcome = cli(command.name, "--help")
        assert (outcome.returncode, outcome.stdout[:6]) == (0, "Usage:")


def test_compiled_code_runs_where_neither_the_package_nor_the_home_can_be_written(tmp_path):
    """Files stand where the cache folders would be made, since permissions do not stop root."""
    package = tmp_path / "site" / "fundusforge"
    package.mkdir(parents=True)
    for name in ("__init__.py", "__init__.pyi", "caches.py"):
        shutil.copy(Path(fundusforge.__file__).with_name(name), package)
    (package / "kernel.py").write_text("import numba\n@numba.njit(cache=True)\ndef two():\n    return 2\n")
    (package / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    program = "import numba; from fundusforge.kernel import two; print(two())"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=package.parent, env=environment)
    assert printed.strip() == b"2"
    assert list(tmp_path.glob("fundusforge-numba-*/*/*.nbi"))


def test_a_cache_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    first = caches._private_temporary_folder()
    assert caches._private_temporary_folder() == first
    Path(first).chmod(0o777)
    assert caches._private_temporary_folder() != first


def test_info_describes_the_bundled_profiles_and_networks(cli):
    assert "size: 565x584\n" in cli("info", "drive").stdout
    network = Path(fundusforge.__file__).parent / "detector" / "bundled" / "vessels.onnx"
    assert cli("info", network).stdout.startswith("kind: vessels network\n")
