"""Tables as instruments export them, with values that are known from how each file was made."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from trocar.formats.tables import read_table

CASES = Path(__file__).parent


@pytest.fixture
def run(trocar, tmp_path, monkeypatch):
    """A command line in a case's folder, with its output in `out`. It gives the JSON."""

    def in_case(case, line):
        monkeypatch.chdir(CASES / case)
        output = [] if line.startswith(("inspect", "calibrate")) else ["-o", tmp_path / "out"]
        result = trocar(*line.split(), *output, "--json")
        assert result.code == 0, result.err
        return json.loads(result.out)

    return in_case


@pytest.mark.parametrize("name", ["sec", "min", "millisec", "labchart"])
def test_biopac_and_labchart(run, name):
    table = read_table(CASES / "biopac-text" / f"{name}.txt")
    np.testing.assert_allclose(table.time_s(), np.arange(600) / 20, atol=1e-4)
    fitted = run("biopac-text", f"breathing fit {name}.txt --surrogate 2 --target 3")
    assert fitted["breaths_per_min"] == pytest.approx(14, abs=0.1)


def test_biopac_channels_go_by_number_or_label_and_their_counts_are_no_sample():
    table = read_table(CASES / "biopac-text" / "min.txt@20Hz")
    assert table.select("CH1") == table.select("rsp") and table.unit(*table.select("CH2")) == "mm"
    assert len(table) == 600 and np.abs(table.numbers(table.select("CH1"))).max() < 1.2


@pytest.mark.parametrize(
    ("unit", "expected"), [("cm", [0.560755, 0.458937, 0.662572]), ("um", [0.560932, 0.495014, 0.626851])]
)
def test_a_spread_takes_the_unit_of_its_quantity(run, tmp_path, unit, expected):
    found = []
    for name in (unit, f"{unit}_stated"):
        run("laser-sd-unit", f"laser fit {name}.csv")
        run("laser-sd-unit", f"laser predict {(tmp_path / 'out').rename(tmp_path / name)} settings.csv")
        found.append(read_table(tmp_path / "out").numbers(["depth_mm", "low95_mm", "high95_mm"])[0])
    np.testing.assert_allclose(found[0], found[1])
    np.testing.assert_allclose(found[0], expected, atol=0.01)


def test_laser_tables(trocar, tmp_path):
    from trocar.procedures.laser.cut_tables import read_cuts

    folder = CASES / "laser-tables"
    refused = trocar("laser", "fit", folder / "plus_minus.csv", "-o", tmp_path / "out")
    assert refused.code == 2 and "line 2" in refused.err and "±" in refused.err
    cuts, _ = read_cuts(read_table(folder / "millijoules.csv"))
    assert (len(cuts), cuts.shots.exposure_s.max()) == (8, 4)
    cuts, _ = read_cuts(read_table(folder / "duty_percent.csv"))
    np.testing.assert_allclose(cuts.shots.duty, 0.2)


@pytest.mark.parametrize("name", ["type0", "type99", "typebig"])
def test_a_damaged_matlab_file_does_not_crash(trocar, name):
    result = trocar("inspect", CASES / "mat-bad-type" / f"{name}.mat")
    assert result.code == 2 and "damaged" in result.err


def test_motive_lengths_are_in_the_unit_of_its_first_line(run, tmp_path):
    run("motive-csv", "breathing track belt.csv --target-file body_cm.csv --target 7-9 --sync none")
    track = read_table(tmp_path / "out")
    np.testing.assert_allclose(
        track.numbers(track.names[:4])[498], [24.9, 101.489, 905.955, 50.744], atol=0.01
    )


def test_motive_position_is_told_from_rotation(run, tmp_path):
    run("motive-csv", "breathing fit belt.csv --target-file body.csv --sync none")
    assert "Tool Position Y" in (tmp_path / "out").read_text()
    pivot = run("motive-csv", "calibrate pivot pivot.csv")
    np.testing.assert_allclose(pivot["translation_mm"], [5, -3, 160], atol=0.01)


def test_a_name_that_the_output_encoding_lacks(tmp_path):
    line = ["-m", "trocar", "laser", "fit", CASES / "output-encoding" / "cuts.csv", "-o", tmp_path / "out"]
    done = subprocess.run(
        [sys.executable, *line],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0 and b"agar 50 " in done.stdout


@pytest.mark.parametrize("part", ["", ":tool"])
def test_a_recording_has_a_row_for_each_frame(part):
    table = read_table(CASES / "recording-keeps-repeated-frames" / f"polled.mcap{part}")
    assert table.numbers(table.names[1:2]).ravel().tolist() == list(range(10, 30))


@pytest.mark.parametrize(
    ("path", "rows", "rate_hz"),
    [
        ("motive-csv/body_numeric_id.csv", 600, 20),
        ("time-columns/sec_nanosec.csv", 600, 20),
        ("time-columns/xsens_dot.csv", 300, 60),
        ("time-columns/vicon.csv", 600, 20),
        ("time-columns/vicon_two_sections.csv:Devices", 400, 100),
        ("time-columns/vicon_two_sections.csv:Trajectories", 80, 20),
        ("time-columns/markers.trc", 600, 20),
        ("time-unit-spelling/microseconds.csv", 600, 1000),
        ("time-unit-spelling/nanoseconds.csv", 600, 1000),
        ("time-unit-spelling/hours.csv", 600, 20),
    ],
)
def test_time_wherever_it_is_stated(run, path, rows, rate_hz):
    streams = run("", f"inspect {path}")["streams"]
    assert {stream["samples"] for stream in streams} == {rows}
    assert streams[0]["rate_hz"] == pytest.approx(rate_hz, rel=1e-4)


@pytest.mark.parametrize(
    "arguments",
    [
        "sec_nanosec.csv --surrogate belt --target x_mm",
        "vicon.csv --surrogate 3-5 --target 6-8",
        "vicon.csv",
        "markers.trc",
    ],
)
def test_breathing_from_exports(run, arguments):
    assert run("time-columns", f"breathing fit {arguments}")["breaths_per_min"] == pytest.approx(14, abs=0.1)


def test_trc_is_in_metres_and_xsens_counters_are_no_signals(run, tmp_path):
    markers = read_table(CASES / "time-columns" / "markers.trc")
    assert markers.numbers(markers.select("lesion*"), "mm")[0].tolist() == [100, 900, 50]
    run("time-columns", "breathing forecast xsens_dot.csv --horizon 0.2")
    assert not {"PacketCounter", "SampleTimeFine"} & {*read_table(tmp_path / "out").names}


def test_rows_that_the_tracker_flagged_are_not_fitted(run):
    flagged, emptied = (
        run("tracker-status-column", f"breathing fit {name}.csv") for name in ("status", "status_empty")
    )
    assert flagged["held_out_rmse_mm"] == emptied["held_out_rmse_mm"] < 0.2
    assert "160 row" in str(flagged["notes"])


@pytest.mark.parametrize("option", ["", "--surrogate orientation.*"])
def test_a_quaternion_keeps_its_w(run, option):
    dotted = run("w-read-as-watts", f"breathing fit imu_dotted.csv {option}")
    joined = run("w-read-as-watts", "breathing fit imu_joined.csv")
    assert dotted["held_out_rmse_mm"] == joined["held_out_rmse_mm"] < 0.02


@pytest.mark.parametrize("name", ["joined", "underscore", "rostopic"])
def test_poses_keep_their_w(run, name):
    pivot = run("w-read-as-watts", f"calibrate pivot {name}.csv")
    np.testing.assert_allclose(pivot["translation_mm"], [5, -3, 160], atol=0.01)
