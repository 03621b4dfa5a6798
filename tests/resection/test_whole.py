"""Every stage, on the arm's own sweep. These are slow."""

import json

import numpy as np
from resection.bench import sweep_by_hand

from trocar.phantoms.resection.rehearsal import patient
from trocar.studies.resection.trials import Theatre


def test_the_demo_removes_its_lesion_shows_that_and_replays_identically(trocar, tmp_path):
    path = tmp_path / "run.mcap"
    assert trocar("demo", "resection", "--headless", "--fast", "--seconds", 99, "--record", path).code == 0
    assert json.loads(trocar("replay", path, "--check", "--json").out)["identical"]
    report = trocar("report", path, "-o", tmp_path / "run.html", "--json").out
    assert '"done"' in report and "true_lesion_removed_percent" in report


def test_oct_can_measure_in_the_cameras_place():
    theatre = Theatre(patient(0), measure="oct", measurement_sd_mm=0.05, last_scan=False)
    theatre.phantom.has_oct = True
    sweep_by_hand(theatre)
    result = theatre.finish()
    assert result.finished and result.score.is_safe and not result.stops
    assert result.score.lesion_removed > 0.99 and result.score.floor_rmse_mm < 0.4


def test_the_study_reports_its_measures_and_each_comparison(trocar):
    report = json.loads(trocar("study", "resection", "--set", "patients=1", "--json").out)
    assert (report["trials"], report["unsafe"]) == (1, 0) and report["lesion_removed"] > 0.95
    errors_mm = {row["condition"]: row["floor_rmse_mm"] for row in report["comparisons"]}
    assert len(errors_mm) == 7 and np.isfinite([*errors_mm.values()]).all()
    assert report["floor_rmse_mm"] < errors_mm["none of the three"] / 2
