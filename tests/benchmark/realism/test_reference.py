import numpy as np
import pytest

from fundusforge import phantoms, validate
from fundusforge.benchmark.realism.comparison import values_of
from fundusforge.benchmark.realism.measures.eyes import HRF_FIELD_PX
from fundusforge.benchmark.realism.records import measure_sample
from fundusforge.benchmark.realism.reference import REFERENCE_CHECKS, reference_records
from fundusforge.datasets.sources import open_dataset

# Mean and SD on the healthy HRF photographs, from a separate calculation.
INDEPENDENT = {
    "vessel_share": (0.110, 0.011),
    "skeleton_px": (66_300, 5_700),
    "junctions": (341, 65),
    "tips": (293, 76),
    "width_median_px": (7.8, 1.0),
    "width_p90_px": (18.7, 1.2),
    "width_p99_px": (27.6, 1.6),
    "clearance_median_px": (21.4, 2.3),
    "clearance_p95_px": (71.8, 10.3),
    "band_1": (0.63, 0.07),
    "band_2": (0.47, 0.04),
    "band_4": (0.56, 0.06),
    "band_8": (0.54, 0.07),
    "band_16": (0.51, 0.07),
    "band_32": (0.57, 0.07),
    "contrast_thin": (0.104, 0.023),
    "contrast_medium": (0.225, 0.030),
    "contrast_thick": (0.353, 0.044),
    "noise_variance": (0.0200, 0.0065),
}


@pytest.mark.parametrize("name", INDEPENDENT)
def test_the_bundled_figures_agree_with_an_independent_calculation(name):
    values, (mean, sd) = values_of(reference_records(), name), INDEPENDENT[name]
    assert values.mean() == pytest.approx(mean, rel=0.012)
    assert np.std(values, ddof=1) == pytest.approx(sd, rel=0.08)


def test_the_bundled_figures_are_what_the_code_measures(real_data):
    sample = open_dataset(real_data / "HRF")["01_h"]
    measured = measure_sample(sample, HRF_FIELD_PX, REFERENCE_CHECKS).values
    assert measured["noise_variance"] == pytest.approx(0.017, abs=0.0005)
    assert measured == pytest.approx(reference_records()[0].values, rel=0.002)


def test_default_phantoms_match_the_bundled_figures(tmp_path, monkeypatch):
    """Six eyes cannot show that a row passes, but they do show one that lies well outside its limits."""
    monkeypatch.setattr("fundusforge.benchmark.realism.report.plot", lambda *_, **__: "")
    result = validate(phantoms(6, seed=0), checks=["noise", "measures"], output=tmp_path, workers=1)
    outside = {
        row.name: round(row.result.value, 2)
        for row in result.rows
        if not (row.result.interval[0] <= row.limits[1] and row.result.interval[1] >= row.limits[0])
    }
    assert result.fitted
    assert "Phantoms alone" in (tmp_path / "report.html").read_text("utf-8")
    assert not outside
