"""With `-s` these print the figures on real cuts that docs/results.md quotes."""

import csv
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pytest

from trocar.models.ablation.curve import tabulate
from trocar.models.ablation.depth_model import fit_unscored
from trocar.models.ablation.tracking import CutTracker
from trocar.procedures.laser import Cuts, Setting, fit, load


def test_table_2_leaving_out_each_cell_through_the_commands(data, trocar, tmp_path):
    header, *rows = (data / "laser/fichera-2016-tables/table2_scan_agar.csv").read_text().splitlines()
    cuts, cell, model, found = (
        tmp_path / name for name in ("cuts.csv", "cell.csv", "model.json", "found.csv")
    )
    errors_mm = []
    for row in rows:
        cuts.write_text("\n".join([header, *(other for other in rows if other != row)]))
        cell.write_text(f"{header}\n{row}\n")
        assert trocar("laser", "fit", cuts, "-o", model).code == 0
        assert trocar("laser", "predict", model, cell, "-o", found).code == 0
        (answer,) = csv.DictReader(found.read_text().splitlines())
        errors_mm.append(float(answer["depth_mm"]) - float(answer["mean_depth_mm"]))
    rmse_mm = np.sqrt(np.mean(np.square(errors_mm)))
    print(f"Table 2, leave one out: {rmse_mm:.4f} mm")
    assert rmse_mm <= 0.092


def test_the_papers_linear_model_of_table_2_and_the_built_in_copy(data):
    path = data / "laser/fichera-2016-tables/table2_scan_agar.csv"
    assert fit(path, "linear").held_out["rmse_mm"] == pytest.approx(0.098, abs=0.001)
    own, built_in = (model.estimate(4.5, scan_time_ms=70) for model in (fit(path), load("fichera-agar-scan")))
    assert own[:3] == pytest.approx(built_in[:3])


def test_table_1_gives_both_lines_and_cw_cuts_deeper_than_rp(data):
    path, setting = data / "laser/fichera-2016-tables/table1_spot_agar.csv", Setting(power_w=2, pulse_s=0.5)
    lines, default = (fit(path, name, **setting.stated()) for name in ("linear", "monotone"))
    for mode, times_s, depths_mm in (
        ("cw", [3, 5, 7.5], [1.619, 2.215, 3.075]),
        ("rp", [6, 10, 15], [1.410, 1.869, 2.241]),
    ):
        expected_mm = np.polyval(np.polyfit(times_s, depths_mm, 1), times_s)
        assert [lines.estimate(time_s, mode=mode).value for time_s in times_s] == pytest.approx(expected_mm)
    for model in (lines, default, load("fichera-agar-spot")):
        for energy_j in (6, 10, 15):
            assert model.estimate(energy_j / 2, mode="cw").value > model.estimate(energy_j, mode="rp").value
    assert "beam on for at most 7.5 s" in default.estimate(10, mode="cw").reason


def oct_logs(folder):
    """Each log's month, and its cumulative exposures with the depths measured after them."""
    for path in sorted(folder.rglob("*.csv")):
        _, first, _, *rows = filter(None, csv.reader(path.read_text().splitlines()))
        exposures_s = accumulate(map(float, [first[1], *(row[4] for row in rows[:-1])]))
        yield rows[0][0][:7], np.array(list(exposures_s)), np.array([float(row[1]) for row in rows])


def test_the_next_oct_depth_is_predicted_from_the_earlier_ones(data):
    logs, errors_mm, inside = list(oct_logs(data / "laser/iit-oct-laser-depth")), [], 0
    for log in logs:
        month, exposures_s, depths_mm = log
        others = np.hstack([other[1:] for other in logs if other is not log and other[0] == month])
        model = fit_unscored(Cuts.of(others[1], others[0]))
        # The baseline scores all 18 depths, so the two logs that outlast the others are not refused here.
        reach = dict.fromkeys(["longest_exposure_s", "longest_beam_on_s"], max(*others[0], exposures_s[-1]))
        model = replace(model, coverage=model.coverage.model_copy(update=reach))
        tracker = CutTracker(tabulate(model, Setting()), model.form.scatter)
        for row in range(1, len(depths_mm)):
            tracker.measure(exposures_s[row - 1], depths_mm[row - 1], sd_mm=0.02)
            depth_mm, low_mm, high_mm = (
                np.interp(exposures_s[row], tracker.curve.beam_on_s, part) for part in tracker.curve.band
            )
            errors_mm.append(depth_mm - depths_mm[row])
            inside += low_mm <= depths_mm[row] <= high_mm
    rmse_mm = np.sqrt(np.mean(np.square(errors_mm)))
    print(f"Next OCT depth: {rmse_mm:.4f} mm, {inside} of {len(errors_mm)} inside the interval")
    assert len(errors_mm) == 18
    assert rmse_mm <= 0.070
    assert inside >= 15
