import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_commands_of_the_guide(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    guide = (ROOT / "docs" / "scoring.md").read_text(encoding="utf-8").replace("-n 20", "-n 2")
    commands = re.findall(r"^fundusforge (.*)", guide, re.MULTILINE)
    assert len(commands) == 5
    for command in commands:
        done = cli(*shlex.split(command), "--workers", 1)
        assert done.returncode == 0, done.stderr
    assert "leaderboard" in (tmp_path / "report" / "report.html").read_text(encoding="utf-8")
