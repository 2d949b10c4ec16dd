import json
import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[3]
GUIDE = (ROOT / "docs" / "stress.md").read_text(encoding="utf-8")
SMALLER = ("-n", 1, "--camera", "160x128", "--worst", 0, "--workers", 1)


def test_the_commands_of_the_guide(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for plot in ("effect_plot", "response_plot"):  # They would take most of the time, and have other tests.
        monkeypatch.setattr(f"fundusforge.benchmark.stress.report.{plot}", lambda *_: "")
    Path("examples").symlink_to(ROOT / "examples")
    Path("mine.toml").write_text(GUIDE.split("```toml")[1].split("```")[0], encoding="utf-8")
    Path("mine.py").write_text("def grade(image):\n    return {'dr_grade': 0}")
    commands = re.findall(r"^fundusforge (stress .*)", GUIDE, re.MULTILINE)
    assert len(commands) == 6
    for command in commands:
        words = shlex.split(command)
        done = cli(*words, *SMALLER, *([] if "--factor" in words else ["--factor", "haze"]))
        assert done.returncode == 0, done.stderr
        assert "Breaks at" in done.stdout
    document = json.loads(Path("own/stress.json").read_text(encoding="utf-8"))
    assert {factor["name"] for factor in document["factors"]} == {"cataract", "vessels.contrast"}


def test_the_guide_lists_the_bundled_factors():
    from fundusforge.benchmark.stress.factors import chosen_factors

    for factor in chosen_factors(["all"]):
        levels, span = ", ".join(factor.level_names), factor.range_text.removesuffix(f" {factor.unit}")
        assert f"| `{factor.name}` | `{factor.key}` | {levels} | {span}" in GUIDE


def test_bad_input_is_one_line_and_writes_nothing(cli, tmp_path):
    done = cli("stress", "detect", "-o", tmp_path / "out", "--compare", "diabetik")
    assert done.returncode == 2
    assert "diabetic" in done.stderr
    assert not list(tmp_path.iterdir())
