"""Collecting a calibration, judged by the phantom's truth. The guards go by the numbers of their hazards."""

import copy
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from trocar.core.errors import InputError
from trocar.core.samples import Kind, Sample
from trocar.core.supervisor import Tick
from trocar.formats.recording import Recording
from trocar.formats.tables import read_table
from trocar.models.tendon.excitation import plan
from trocar.procedures import build_guide, tendon
from trocar.procedures.tendon.collected import collected
from trocar.procedures.tendon.collection import as_calibration
from trocar.robot import load_chain

TOOL = "micro-iges-like"
PLAN = plan(TOOL, {}, 0.85, 8, 1)
UNNAMED = PLAN.model_copy(update={"tool": None})


@pytest.fixture
def collecting(rig):
    def start(planned=PLAN, **settings):
        bench = rig(as_calibration(planned), **settings)
        step, bench.ticks = bench.supervisor.step, []

        def noted(now, samples, actions):
            bench.ticks.append(Tick(samples, actions, (), step(now, samples, actions)))
            return bench.ticks[-1].outcome

        bench.supervisor.step = noted
        return bench

    return start


def finish(bench):
    while (outcome := bench.run(0.1)).readings["progress"] < 1:
        assert (outcome.state, bench.now < 30) == ("enabled", True), outcome.alarms
    return bench


def log_of(bench, **inputs):
    return collected(bench.ticks, SimpleNamespace(inputs=inputs), PLAN).columns


def tip_times_s(bench):
    columns = log_of(bench)
    return columns["time_s"][np.isfinite(columns["tip_x_mm"])]


def test_every_waypoint_is_visited_across_a_pause_and_the_log_has_what_the_tool_did(collecting):
    bench = collecting().start(1)
    bench.inject("tracker_outliers")
    bench.run(0.5, "pause")
    bench.run(0.1, "enable")
    sent = finish(bench).sent()
    assert max(np.abs(sent - point).max(axis=1).min() for point in PLAN.waypoints) < 1e-3
    assert np.abs(np.diff(sent, 2, axis=0)).max() < 0.2 * 0.01 * max(PLAN.speed) + 1e-9
    log = tendon.log_to_fit(log_of(bench), tool=load_chain(TOOL))
    ticks = np.round(log.time_s / 0.01).astype(int)
    np.testing.assert_allclose(log.motors, [bench.ticks[tick].samples[0].value for tick in ticks], atol=1e-9)
    errors_mm = np.linalg.norm(log.tips_mm - np.array(bench.tips)[ticks], axis=1)
    assert np.isfinite(errors_mm).sum() > 50 * (bench.now - 2)
    assert np.nanmedian(errors_mm) < 0.18  # The tracker's noise alone gives 0.154.


def test_a_motor_with_no_range_stays_where_it_is(collecting):
    bench = collecting(plan(TOOL, {"gripper": (0.41, 0.41)}, 0.2, 3, 0))
    assert np.ptp(finish(bench.start(0.1)).sent()[:, 5]) == 0


def test_a_late_pose_is_logged_with_the_motors_of_its_own_moment(collecting):
    bench, pose = collecting().start(1), np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec([0, 0, 2 * np.arcsin(0.6)]).as_matrix()
    assert log_of(bench, pose=Kind.POSE).keys() == log_of(bench).keys() > {"tip_x_mm"}  # It has sent nothing.
    bench.ticks[90].samples.append(Sample("pose", 0.805, pose))
    columns = log_of(bench, pose=Kind.POSE)
    (row,) = np.flatnonzero(np.isfinite(columns["tip_qw"]))
    around = [tick.samples[0].value[1] for tick in bench.ticks[80:82]]
    found = [columns[name][row] for name in ("time_s", "tip_qw", "tip_qz", "cmd_elbow1_rad")]
    assert (found, np.ptp(around) > 1e-4) == (pytest.approx([0.805, 0.8, 0.6, np.mean(around)]), True)


@pytest.mark.parametrize(("planned", "seconds"), [(PLAN, 4), (UNNAMED, 20)], ids=["tool", "no tool"])
def test_11_the_tip_keeps_to_its_speed(collecting, planned, seconds):
    assert 4 < collecting(planned, max_tip_speed_mm_s=10).start(seconds).top_speed_mm_s() < 10


def test_11_a_tip_that_is_faster_than_the_named_tool_allows_pauses(collecting):
    bench = collecting()
    bench.tamper = lambda sample: sample._replace(value=sample.value * (9 if sample.stream == "tip" else 1))
    assert (bench.start(0.1).run(2).state, bench.codes) == ("paused", ["speed"])


def test_11_moves_turn_back_inside_the_workspace_and_do_not_start_outside_it(collecting):
    bench = finish(collecting(workspace_mm=[[-10, -10, 0], [10, 10, 60]]).start(0.1))
    assert 5 < np.abs(bench.tips)[:, :2].max() < 10
    assert bench.outcomes[-1].readings["cut_short"] > 0
    outside = collecting(workspace_mm=[[5, 5, 0], [20, 20, 60]])
    outside.run(0.2)
    assert (outside.run(0.1, "enable").state, outside.codes) == ("disabled", ["workspace"])


def test_11_only_a_mechanism_can_keep_the_remote_centre():
    port = {"remote_centre": {"link": "shaft", "point_mm": [0, 0, 0]}}
    build_guide(as_calibration(plan("dvrk-psm", {}, 0.5, 20, 0)), port)
    with pytest.raises(InputError, match="off its remote centre"):
        build_guide(as_calibration(PLAN), {"remote_centre": {"link": "wrist", "point_mm": [0, 0, 20]}})


def test_5_motors_outside_the_plan_will_not_enable(collecting):
    bench = collecting(plan(TOOL, {"elbow1": (0.3, 0.6)}, 0.5, 8, 0))
    bench.run(0.1)
    assert (bench.run(0.1, "enable").state, bench.codes) == ("disabled", ["range"])
    assert "'elbow1' is at" in bench.outcomes[-1].alarms[0].cause


@pytest.mark.parametrize(("fault", "code"), [("tip_load", "touching"), ("tracker_stuck", "tracker")])
def test_1_and_9_a_touch_or_a_stuck_tracker_pauses_and_stays_out_of_the_log(collecting, fault, code):
    bench = collecting().start(1)
    bench.inject(fault)
    while bench.run(0.1).state == "enabled":
        assert bench.now < 6
    assert (bench.run(0.2).commands["servo"], bench.codes[0]) == (None, code)
    bench.phantom.take_back(mended_s := bench.now, fault)
    bench.run(0.6)
    assert bench.run(0.5, "enable").state == "enabled"
    times_s = tip_times_s(bench)
    assert times_s.max() > mended_s
    assert not np.any((times_s > 1.1) & (times_s < mended_s + 0.3))


@pytest.mark.parametrize(("share", "code"), [(0, "motors"), (0.1, "tracking")])
def test_12_motors_that_do_not_follow_are_a_fault(collecting, share, code):
    bench = collecting()
    write, home = bench.phantom.write, copy.copy(bench.phantom.motors)
    bench.phantom.write = lambda now, sent: write(
        now, {"servo": None if sent["servo"] is None else home + share * (sent["servo"] - home)}
    )
    assert (bench.start(0.1).run(3).state, bench.codes) == ("fault", [code])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('procedure = "laser"', "not the rig of a tendon tool"),
        ('procedure = "tendon"', "no motors are named"),
        ('procedure = "tendon"\nsettings.collect.tool = "arm.urdf"', "lab/arm.urdf"),
        ('procedure = "tendon"\nsettings.collect = { tool = "dvrk-psm", share = 2 }', "collect.share"),
        ('procedure = "tendon"\nsettings.collect.tool = "dvrk-psm"\noutputs.servo = "box"', "needs a switch"),
    ],
)
def test_a_rig_that_cannot_collect_is_refused_before_a_device_is_opened(trocar, tmp_path, text, message):
    (rig_file := tmp_path / "lab" / "rig.toml").parent.mkdir()
    rig_file.write_text(f"{text}\ndevices.box = {{ type = 'serial', port = '{tmp_path}/absent' }}")
    result = trocar("tendon", "collect", rig_file, "--headless")
    assert (result.code, message in result.err) == (2, True), result.err


def test_excite_takes_every_name_that_fit_does():
    assert tendon.excite("DVRK_PSM", seconds=20).names[2] == f"{load_chain('dvrk-psm').names[2]}_mm"
    for name in ("constant-curvature", "constant-curvature:60,62.5"):
        assert tendon.excite(name, {"a_mm": (0, 5), "b_mm": (-5, 0)}, seconds=9).names == ["a_mm", "b_mm"]
        with pytest.raises(InputError, match="--range"):
            tendon.excite(name)


def test_three_commands_lead_from_the_served_phantom_to_a_tracked_circle(trocar, tmp_path):
    serve = [sys.executable, "-m", "trocar", "phantom", "tendon", "--pedal", "--seed=31", "-o", tmp_path]
    rig_file, log, run = tmp_path / "rig.toml", tmp_path / "log.csv", tmp_path / "run.mcap"
    with subprocess.Popen(serve, stdout=subprocess.PIPE) as phantom:
        try:
            phantom.stdout.readline()
            (calibration := tmp_path / "phantom-calibration.json").unlink()
            collect = [*serve[:3], "tendon", "collect", rig_file, "--headless", "-o", log]
            said = subprocess.run(collect, capture_output=True, text=True, timeout=240, check=True).stdout
            assert f"Next: trocar tendon fit {log} --tool {TOOL} -o {calibration}" in said
            assert trocar("tendon", "fit", log, "--tool", TOOL, "-o", calibration).code == 0
            assert trocar("run", rig_file, "--headless", "--seconds=8", "--record", run).code == 0
        finally:
            phantom.terminate()
    assert "identical" in trocar("replay", next(tmp_path.glob("runs/*.mcap")), "--check").out
    table = read_table(run)
    laps = table.numbers(["reading_laps"])[:, 0]
    assert np.nanmax(laps) > 1
    first_lap = (laps > 0) & (laps <= 1)  # Later the phantom locks an elbow.
    off_mm = np.linalg.norm(table.numbers(["tip_x_mm", "tip_y_mm"])[first_lap], axis=1) - 6
    assert np.sqrt(np.nanmean(off_mm**2)) < 0.25
    assert Recording(run).run.calibration.fitted_from[0].name == "log.csv"
