import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from PIL import Image

from fundusforge import Prediction, score
from fundusforge.benchmark.report.figures import plot
from fundusforge.benchmark.report.latex import latex_file
from fundusforge.benchmark.report.page import Cell, Section, Table, save_figures

NAMES = [
    "exact",
    "[50%_off] & $x$",
    "Müller 北京",
    "a-very-long-name-of-a-network-with-its-checkpoint-0123456789",
]


@pytest.fixture(scope="module")
def report(eyes, tmp_path_factory):
    def answer(eye, error):
        crae = eye.truth.measurements["crae_um"] * (1 - error / 20)
        return Prediction(cup=eye.truth.cup, measurements={"crae_um": crae, "crae_px": crae / 70})

    samples = [replace(e, truth=replace(e.truth, measurements=answer(e, 0).measurements)) for e in eyes]
    given = {name: {eye.id: answer(eye, error) for eye in eyes} for error, name in enumerate(NAMES)}
    folder = tmp_path_factory.mktemp("paper")
    score(replace(eyes, samples=samples), given, folder, name="Eyes", workers=1)
    return folder


def test_the_main_table_comes_first_in_words_and_with_the_best_in_bold(report):
    main = (report / "tables.tex").read_text("utf-8").split(r"\end{table}")[0]
    assert r"\label{tab:scores}" in main and "Scores on Eyes" in main and r"CRAE, $\mu$m" in main
    assert re.findall(r"textbf\{(0.*?)\}", main) == ["0.000"] and "0.050" in main
    everything = (report / "tables.md").read_text("utf-8")
    assert "crae" not in everything and "CRAE, px" not in everything


def test_figures_are_saved_for_print(report):
    assert b"/Type3" not in (report / "figures" / "measurements.pdf").read_bytes()
    with Image.open(report / "figures" / "measurements.png") as picture:
        assert picture.info["dpi"] == pytest.approx((300, 300), abs=0.1)


def test_any_text_names_a_figure_of_its_own_inside_the_folder(tmp_path):
    picture = plot([lambda axes: None], name="../Cup Size", panel_inches=(1, 1))
    save_figures(tmp_path, [Section("", [picture, replace(picture, name="cup/size")])])
    assert {path.name for path in tmp_path.glob("figures/*.pdf")} == {"cup-size.pdf", "cup-size--2.pdf"}


def large_table():
    rows = [[f"team {i}", *(Cell(f"{i}.{j:03}", "-0.123 to 0.456") for j in range(9))] for i in range(40)]
    return Table(["Team", *(f"Metric number {j}" for j in range(9))], rows, "Large")


def test_a_large_table_is_split_and_loses_no_cell():
    text = latex_file([large_table()] * 2)
    assert len(set(re.findall(r"& (\d+\.\d{3})", text))) == 40 * 9
    labels = re.findall(r"\\label\{(.*)\}", text)
    assert len(set(labels)) == len(labels) == text.count(r"\begin{table}") > 2


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_the_tables_compile_and_fit_the_page(report, tmp_path):
    tables = [(report / name).read_text("utf-8") for name in ("tables.tex", "supplement.tex")]
    opening = r"\documentclass[12pt]{article}\usepackage{booktabs}\begin{document}"
    text = "\n".join([opening, *tables, latex_file([large_table()]), r"\end{document}"])
    (tmp_path / "paper.tex").write_text(text, "utf-8")
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True
    )
    assert not done.returncode and not re.findall(rb"Overfull.*|Float too large.*", done.stdout)
