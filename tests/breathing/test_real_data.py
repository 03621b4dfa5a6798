import json

import numpy as np
import pytest

from benchmarks import left_out_breathing as accuracy
from trocar.formats.tables import read_table


@pytest.mark.parametrize(("first_fix", "baseline_mm", "limit_mm"), [(0, 1.59, 1.5), (-1, 2.37, 2.2)])
def test_real_livers(data, first_fix, baseline_mm, limit_mm):
    scores = []
    for name, record in accuracy.livers(data):
        estimate = accuracy.tracked(*record, accuracy.known_rows(len(record[0]), first_fix))
        ours = accuracy.organ_score(name, record, first_fix, lambda *_, made=estimate: made)
        plain = accuracy.organ_score(name, record, first_fix, accuracy.least_squares)
        scores.append((ours.rmse_mm, ours.inside, estimate.radius95_mm[300:].mean(), plain.rmse_mm))
    rmse_mm, inside, radius_mm, baseline = np.mean(scores, axis=0)
    assert baseline == pytest.approx(baseline_mm, abs=0.01)
    assert rmse_mm < limit_mm
    assert 0.92 < inside < 0.98
    assert np.min(scores, axis=0)[1] > 0.85
    assert radius_mm < 2.2 * rmse_mm


@pytest.mark.parametrize("shift_mm", [0, 8])
def test_another_day_s_calibration_opens_the_gate_only_once_fixes_agree(data, shift_mm):
    records = dict(accuracy.livers(data))
    time_s, surrogate, target_mm = records["091"]
    run = accuracy.calibrated(*records["092"]), time_s, surrogate, target_mm + np.array([shift_mm, 0, 0])
    assert len(accuracy.open_misses_mm(*run, fix_rows=())) == 0
    misses_mm = accuracy.open_misses_mm(*run, fix_rows=range(0, len(time_s), 50))
    assert len(misses_mm) > 600
    assert np.mean(misses_mm > 5) < 0.005


@pytest.mark.parametrize(("steps", "limit_mm"), [(2, 0.61), (5, 1.30), (10, 2.25)])
def test_real_marker_forecasts(data, steps, limit_mm):
    scores = [accuracy.forecast_score(name, 10, record, steps) for name, record in accuracy.markers(data)]
    rmse_mm, inside = np.mean([(each.rmse_mm, each.inside) for each in scores], axis=0)
    assert rmse_mm < limit_mm
    assert 0.92 < inside < 0.98


def test_real_mri_with_unsynchronised_clocks(data):
    paths = sorted((data / "breathing/rofl-liver-mri").glob("*.mat"))
    assert np.mean([accuracy.mri_error_mm(path) for path in paths]) < 1.3


def test_a_marker_file_with_a_corrupt_stamp_and_a_last_row_of_zeros(trocar, data, tmp_path):
    path = data / "breathing/extmarker/201205181211-LAC-1-N-320-6.csv"
    result = json.loads(
        trocar("breathing", "forecast", path, "--horizon", 0.5, "-o", tmp_path / "o.csv", "--json").out
    )
    assert result["rmse_mm"] < 1.5  # Holding the last sample gives 4.2.
    assert "corrupt time" in " ".join(result["notes"])
    assert len(read_table(tmp_path / "o.csv")) == len(read_table(path))


def test_a_patient_s_two_files_as_they_are(trocar, data, tmp_path):
    stem = data / "breathing/interact-liver-lung/liver/Test_motion_091"
    files = (f"{stem}_resp.txt", "--target-file", f"{stem}.txt", "--target", "2-4")
    result = json.loads(trocar("breathing", "fit", *files, "-o", tmp_path / "cal.json", "--json").out)
    assert result["verdict"]["good"]
    assert (result["lag_s"], result["drift"]) == (0, 0)
    assert result["held_out_rmse_mm"] < 0.35 * result["held_out_target_spread_mm"]
