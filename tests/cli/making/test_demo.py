import csv


def test_demo_scores_three_algorithms_and_leaves_a_gallery_and_a_report(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("fundusforge.benchmark.demo.EYES", 2)  # Its docstring's example is the whole demo.
    monkeypatch.setattr("fundusforge.benchmark.demo.GALLERY", [("drive", "amd")])
    folder = tmp_path / "demo"
    assert cli("demo", folder, "--camera", "drive").returncode == 0
    assert {"eyes.h5", "gallery.png", "report.html"} < {path.name for path in folder.iterdir()}
    with (folder / "per_image.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["algorithm"] for row in rows} == {"segment", "detect"}
    assert "mean shape" in (folder / "baseline.csv").read_text()
    assert min(float(row["vessels_dice"]) for row in rows if row["algorithm"] == "segment") > 0.5
    assert ".tmp" not in (folder / "report.html").read_text("utf-8")
    assert "already exists" in cli("demo", folder).stderr
