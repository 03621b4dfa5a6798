"""`trocar report` and `trocar export` to CSV, on runs whose every figure is known in closed form."""

import csv
import json
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trocar.core.alarms import Alarm, Severity
from trocar.core.estimate import Estimate
from trocar.core.samples import Kind, Sample
from trocar.core.states import State
from trocar.core.streams import Health
from trocar.core.supervisor import Outcome, Tick
from trocar.formats.recording import Label, Run, Status, StreamStatus
from trocar.formats.recording.quantities import Quantity
from trocar.formats.recording.writer import RecordingWriter
from trocar.formats.tables import read_table
from trocar.studies import report_runs
from trocar.studies.recorded.plots import _extremes

CAUSE = "=1+1 <script>alert(1)</script>"


def write(path, procedure, readings, truth=lambda tick: {}, label=Label.SIMULATED, ticks=400):
    """100 ticks a second: enabled, but paused by an alarm from 2 to 3 s, while `reference` is stale."""
    run = Run(
        procedure=procedure, calibration=None, label=label, tick_s=0.01, inputs={"reference": Kind.POINT}
    )
    with path.open("wb") as file:
        writer = RecordingWriter(file, run)
        for tick in range(ticks):
            now, paused = tick / 100, 200 <= tick < 300
            alarms = [Alarm(Severity.PAUSE, "lost", f"{CAUSE} {tick}", "Wait")] * paused
            health = {"reference": Health.STALE if paused else Health.OK}
            state = State.PAUSED if paused else State.ENABLED
            outcome = Outcome(now, state, readings(tick), {}, alarms, health, None, False)
            samples = [Sample("reference", now, np.array([tick, 0.0, 0.0]))]
            samples += [Sample("reference", 1e4, np.full(3, 99.0))] * (tick == 5)  # A wild stamp.
            streams = {"reference": StreamStatus(100.0, tick + 1, {"repeated": 2}, "")}
            writer.add(Tick(samples, [], [], outcome), Status(streams, {}, truth(tick), 0))
        writer.finish()
    return path


def breathing(path, off_mm=1.0, **more):
    """The target is `off_mm` off on three ticks in four, and three times that on the fourth."""

    def readings(tick):
        shown = np.array([tick, off_mm * (3 if tick % 4 == 0 else 1), 0.0])
        target = Estimate.withheld("lost") if 200 <= tick < 300 else Estimate.within(shown, 2.0)
        return {"target_mm": target, "gate": tick % 100 < 10, "breathing": "exhaling"}

    return write(path, "breathing", readings, lambda tick: {"target_mm": np.array([tick, 0.0, 0.0])}, **more)


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_run_gives_its_known_figures_in_json_csv_and_a_page(tmp_path, trocar):
    result = trocar("report", breathing(tmp_path / "run.mcap"), "-o", tmp_path / "out.html", "--json")
    found = json.loads(result.out)
    assert (found["evidence"], found["gate_openings"], found["target_shown_percent"]) == ("simulated", 4, 75)
    expected = {"samples": 300, "withheld": 100, "rmse": 3**0.5, "worst": 3, "inside_bound_percent": 75}
    assert {name: found["errors"][0][name] for name in expected} == pytest.approx(expected)
    assert [row["total_s"] for row in found["states"]] == pytest.approx([0, 3, 1, 0])
    (alarm,) = found["alarms"]
    assert (alarm["from_s"], alarm["lasted_s"], alarm["cause"]) == (2, 1, f"{CAUSE} 200")
    (stream,) = found["streams"]
    assert (stream["healthy_percent"], stream["outages"], stream["dropped"]) == (pytest.approx(75), 1, 2)

    files = tmp_path / "out_files"
    assert float(rows_of(files / "errors.csv")[0]["rmse"]) == pytest.approx(3**0.5)
    assert rows_of(files / "alarms.csv")[0]["cause"].startswith("'=")
    assert "<script>" not in (tmp_path / "out.html").read_text()
    words = set(ElementTree.parse(files / "target_mm.svg").getroot().itertext())
    assert {"truth", "95% bound", "Time, s"} <= words


def test_runs_are_compared_with_their_spread(tmp_path, trocar):
    paths = [tmp_path / folder / "run.mcap" for folder in ("Ann Smith", "Bo Jones")]
    for path, off_mm, label in zip(paths, (1, 3), (Label.SIMULATED, Label.LIVE), strict=True):
        path.parent.mkdir()
        breathing(path, off_mm, label=label)
    result = trocar("report", *paths, "-o", tmp_path / "both.html", "--figures", "pdf", "--json")
    found = json.loads(result.out)
    assert found["evidence"] == "real and simulated"
    (rmse,) = (row for row in found["across_runs"] if row["figure"] == "target_mm_rmse")
    assert (rmse["mean"], rmse["sd"]) == pytest.approx((2 * 3**0.5, 6**0.5))
    assert (tmp_path / "both_files" / "timeline.pdf").read_bytes().startswith(b"%PDF")
    assert "Smith" not in result.out + (tmp_path / "both.html").read_text()


def test_a_recorded_stream_is_the_truth_only_for_what_was_shown_before_it(tmp_path):
    def copy(tick):
        return {"place_mm": np.array([tick, 0.0, 0.0])}

    report = report_runs(write(tmp_path / "run.mcap", "absent", copy), truths={"place_mm": "reference"})
    assert [report.tables["errors"][0][name] for name in ("rmse", "samples")] == [1, 399]
    assert "not installed" in report.notes[0]


def test_laser_gives_each_site_as_it_was_left(tmp_path):
    def readings(tick):
        site, cut = divmod(tick, 100)
        depth_mm = 0.0 if site == 1 else cut / 99 * (site + 1)
        return {
            "site": site,
            "specimen": 1,
            "beam_on_s": depth_mm,
            "depth_mm": Estimate.between(depth_mm, 0, 9),
        }

    figures = report_runs(write(tmp_path / "run.mcap", "laser", readings)).figures
    assert figures["depth_mm"].tolist() == [1, 3, 4]


def test_vein_adds_up_its_patients_and_times_access_while_enabled(tmp_path):
    def readings(tick):
        return {"attempts": (0, 2, 0, 1)[tick // 100], "step": "draw" if tick >= 350 else "insert"}

    figures = report_runs(write(tmp_path / "run.mcap", "vein", readings)).figures
    assert (figures["needles"], figures["first_access_after_s"]) == (3, pytest.approx(2.5))


def test_scan_and_tendon_score_only_the_time_at_work(tmp_path):
    def scan(tick):
        force_n = 9.0 if 200 <= tick < 300 else 1.5
        return {"phase": "sweep", "force_n": Estimate.between(force_n, 0, 9), "set_force_n": 1.0}

    figures = report_runs(write(tmp_path / "scan.mcap", "scan", scan)).figures
    assert (figures["force_rmse_while_sweeping_n"], figures["highest_force_n"]) == (0.5, 9)
    tendon = write(tmp_path / "tendon.mcap", "tendon", lambda tick: {"error_mm": 2.0 if tick % 2 else None})
    assert report_runs(tendon).figures["tracking_rmse_mm"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--truth", "target_mm"], "not a reading and a stream"),
        (["--truth", "target=reference"], "target_mm"),
        (["--truth", "target_mm=referee"], "reference"),
        (["--truth", "gate=reference"], "no samples of 1 numbers"),
        (["-o", "out.pdf"], "web page"),
        (["run.mcap"], "named twice"),
    ],
)
def test_a_slip_is_explained(tmp_path, trocar, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = trocar("report", breathing(tmp_path / "run.mcap", ticks=5), *arguments)
    assert result.code == 2 and message in result.err


def test_a_released_or_truncated_recording_is_reported(tmp_path):
    assert report_runs(Path(__file__).parents[1] / "runtime/version1/run.mcap").figures["duration_s"] > 0
    path = breathing(tmp_path / "run.mcap")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    report = report_runs(path)
    assert 0 < report.figures["duration_s"] < 3.9 and "truncated" in report.notes[0]


def test_export_gives_a_table_that_reads_back(tmp_path, trocar):
    assert trocar("export", breathing(tmp_path / "run.mcap"), "-o", tmp_path / "run.CSV").code == 0
    rows = rows_of(tmp_path / "run.CSV")
    assert [row["state"] for row in rows[199:203]] == ["enabled", "enabled", "paused", "paused"]
    assert (float(rows[7]["truth_target_mm_1"]), rows[7]["reading_breathing"]) == (7, "exhaling")
    assert read_table(tmp_path / "run.CSV").numbers(["reference_x_mm"])[:, 0].tolist() == list(range(400))


def test_export_names_every_kind_of_file_that_it_writes(tmp_path, trocar):
    result = trocar("export", breathing(tmp_path / "run.mcap", ticks=5), "-o", tmp_path / "run.xlsx")
    assert result.code == 2 and ".csv, .igs.mha or .igs.nrrd" in result.err


def test_export_takes_other_files_of_streams(tmp_path, trocar):
    trocar("export", breathing(tmp_path / "run.mcap", ticks=20), "-o", tmp_path / "run.igs.mha")
    assert trocar("export", tmp_path / "run.igs.mha", "-o", tmp_path / "run.csv").code == 0
    assert [float(row["ReferenceToTracker_x_mm"]) for row in rows_of(tmp_path / "run.csv")] == list(range(20))


@given(st.lists(st.sampled_from([None, 0.0, 1.0, True, float("nan"), "text"]), min_size=1))
def test_keeping_only_changes_loses_nothing(values):
    quantity = Quantity()
    for tick, value in enumerate(values):
        quantity.add(tick, value)
    expected = [np.nan if value in (None, "text") else value for value in values]
    np.testing.assert_array_equal(quantity.at(np.arange(len(values))).value[:, 0], expected)


def test_a_quantity_may_begin_late_in_a_long_run_and_keeps_to_its_first_size():
    quantity, withheld = Quantity(), {"value": None, "low95": 1.0, "high95": None, "radius95": None}
    point = withheld | {"value": [1.0, "NaN"], "radius95": "Infinity"}
    for tick, value in enumerate([withheld] * 3000 + [point, [3.0], [4.0, 5.0], {"crc32": 0}] * 800):
        quantity.add(tick, value)
    value, low, _, radius = quantity.at(np.array([0, 3000, 3001, 6198, 6199]))
    absent = [np.nan] * 2
    np.testing.assert_array_equal(value, [absent, [1, np.nan], absent, [4, 5], absent])
    assert (low[0], radius[1], quantity.bounds_given) == (1, np.inf, ["low95", "radius95"])
    assert len(quantity.changes_s) == 3201


def test_thinning_a_long_trace_keeps_its_peak_and_its_gap():
    values = np.sin(np.arange(100_003) / 999)
    values[[777, 100_002]] = np.nan, 5.0
    kept = _extremes(values)
    assert len(kept) <= 4000 and {777, 100_002} <= set(kept.tolist())
