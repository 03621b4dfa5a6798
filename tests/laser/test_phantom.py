import numpy as np
import pytest

from trocar.phantoms.laser.source import trial_cut
from trocar.phantoms.laser.tissue import CELL_MM, Material, Path, Specimen
from trocar.studies.experiments import laser as study


def test_without_losses_the_volume_removed_is_energy_over_the_heat_of_ablation():
    specimen = Specimen(Material(2.5, 0.0, 1.0, 0.0, 0.0, 0.0), (14, 3), np.random.default_rng(0))
    specimen.irradiate(0.0, 2.0, 3.0, Path.line(12.0), 0.1)
    assert specimen.depth_mm.sum() * CELL_MM**2 == pytest.approx(2 * 3 / 2.5, rel=0.03)


def test_a_beam_below_the_threshold_cuts_nothing():
    specimen = Specimen(Material(2.5, 0.02, 0.08, 0.0, 0.0, 0.0), (6, 2), np.random.default_rng(0))
    specimen.irradiate(0.0, 5.0, 0.1, Path.line(4.6), 0.1)
    assert not specimen.depth_mm.any()


def test_muscle_has_the_papers_rate_and_scatter():
    random = np.random.default_rng(0)
    depths_mm = [trial_cut(random, "chicken muscle", 0.85 / 0.28, 4.6) for _ in range(200)]
    assert np.mean(depths_mm) == pytest.approx(0.85, abs=0.025)
    assert np.std(depths_mm) == pytest.approx(0.10, abs=0.015)


def test_the_study_shows_the_papers_trends(tmp_path):
    report = study.run(seed=0, calibrations=1)
    report.save_html(tmp_path / "study.html")
    *_, continuous, pulsed = report.tables["delivery_mode"]
    assert continuous["mean_mm"] > pulsed["mean_mm"]
    assert pulsed["p"] < 0.05
    by_scan_time = np.reshape([cell["mean_mm"] for cell in report.tables["scan_time"]], (4, 3)).mean(axis=0)
    assert np.all(np.diff(by_scan_time) > 0)
    assert report.tables["muscle_models"][1]["rate_mm_s"] == pytest.approx(0.28, abs=0.03)
    assert report.figures["auto_stop_worst_miss_of_estimate_mm"] < 0.01
