"""What changes too slowly for the force to show: the sensor's zero, and where the tissue lies."""

import numpy as np
import pytest

from trocar.core.guide import Action
from trocar.formats.recording import Recording
from trocar.phantoms.scan.anatomy import belly, cortex
from trocar.phantoms.scan.bench import Setup, set_up
from trocar.procedures.scan.imaging import steady_frames
from trocar.studies.scan.simulation import run_scan

LINE = {"pattern": "drawn", "path_uv_mm": [(0, -9), (0, 9)]}


def drifting(rate_n_s, **settings):
    bench = set_up(Setup(cortex(), (0, 0, 0), 14, settings))
    read, rate = bench.phantom.read, rate_n_s * np.eye(6)[2]
    bench.phantom.read = lambda now: [
        each._replace(value=each.value + rate * now) if each.stream == "wrench" else each
        for each in read(now)
    ]
    return bench


def shifting(bench, from_s, size_mm, more=lambda now: ()):
    """Over two seconds."""

    def script(now):
        bench.phantom.raised_mm = size_mm * np.clip((now - from_s) / 2, 0, 1)
        return more(now)

    return script


@pytest.mark.parametrize(
    ("rate_n_s", "settings"), [(0.05, {}), (-0.05, {"output": "pose", "mode": "hands-on"})]
)
def test_under_drift_the_true_force_stays_within_the_stated_bound_of_what_is_shown(rate_n_s, settings):
    log = run_scan(drifting(rate_n_s, **settings), seconds=11)
    working = log.during("sweep", "hands-on")
    true, shown, low, high = log.stack("force_n", "measured_force_n", "low95_force_n", "high95_force_n")[
        working
    ].T
    assert log.alarm is None
    assert working[-1]
    assert 0.2 < np.abs(true - shown).max() < 0.35
    assert np.mean((low <= true) & (true <= high)) > 0.95


def test_a_zero_that_moves_faster_than_stated_pauses():
    assert run_scan(drifting(0.1), seconds=6.5).alarm.code == "sensor-drift"


def test_a_cough_during_the_check_of_the_zero_pauses():
    bench = drifting(0.0)
    log = run_scan(
        bench, lambda now: (round(now, 4) == 5.7 and bench.phantom.inject(now, "cough")) or (), 6.5
    )
    assert log.columns["phase"][570] == "zero"
    assert log.alarm.code == "motion"


@pytest.mark.parametrize(("error_mm", "code"), [(-6, "misplaced"), (6, "too-deep")])
def test_a_patient_who_is_not_where_the_calibration_says_is_not_swept(error_mm, code):
    log = run_scan(set_up(Setup(cortex(), (0, 0, 0), 10, surface_error_mm=error_mm)), seconds=4.5)
    assert log.alarm.code == code
    assert log.columns["force_n"].max() < 0.6


def test_a_shift_in_mid_sweep_pauses_and_its_frames_stay_out_of_the_volume():
    bench = set_up(Setup(cortex(), (0, 0, 0), 14, {"speed_mm_s": 4}, images=True))
    log = run_scan(bench, shifting(bench, 7.5, -3.0))
    taken = steady_frames(log.frames)
    times_s = [tick.outcome.time_s for tick in log.frames if "image_to_mesh" in tick.outcome.readings]
    assert log.alarm.code == "shifted"
    assert times_s[len(taken.images) - 1] < 7.5 < times_s[-1]
    assert taken.left_out == len(times_s) - len(taken.images)


@pytest.mark.parametrize(("size_mm", "code"), [(0.0, None), (2.0, "shifted")])
def test_a_sweep_is_complete_only_once_its_first_place_is_found_unmoved(size_mm, code):
    bench = set_up(Setup(cortex(), (0, 0, 0), 12, LINE | {"speed_mm_s": 12}))
    log = run_scan(bench, shifting(bench, 3.5, size_mm))
    assert (log.alarm and log.alarm.code) == code


def test_an_error_of_the_surface_is_not_taken_for_a_shift():
    bench = set_up(Setup(cortex(), (0, 0, 0), 14))
    controls_mm = np.array(bench.calibration.parameters["controls_mm"])
    controls_mm[..., 2] += 0.07 * (controls_mm[..., 0] + controls_mm[..., 1])
    bench.calibration.parameters["controls_mm"] = controls_mm.tolist()
    log = run_scan(bench, seconds=18)
    went_back_s = log.columns["time_s"][log.during("hover")][-1]
    assert log.alarm is None
    assert 6 < went_back_s < log.columns["time_s"][log.during("sweep")][-1]


@pytest.mark.parametrize(("size_mm", "code"), [(0.0, None), (-3.0, "shifted")])
def test_a_breathing_patient_is_compared_at_the_bottom_of_a_breath(size_mm, code):
    bench = set_up(Setup(belly(), (0, 0, 0), 12, LINE | {"force_n": 5, "speed_mm_s": 2.2}))
    log = run_scan(bench, shifting(bench, 10, size_mm))
    assert (log.alarm and log.alarm.code) == code


def test_where_a_hand_leads_a_doubt_is_shown_and_holds_frames_back():
    bench = set_up(Setup(cortex(), (0, 0, 0), 14, {}, images=True))
    script = shifting(bench, 3.5, -3.0, lambda now: [Action("mode", "hands-on")] * (round(now, 4) == 5))
    last = run_scan(bench, script, 7.5).frames[-1].outcome
    assert [alarm.code for alarm in last.alarms] == ["may-have-shifted"]


def test_the_volume_of_a_recording_says_what_was_not_checked(trocar, tmp_path):
    trocar("demo", "scan", "--headless", "--fast", "--seconds", 5.5, "--record", tmp_path / "run.mcap")
    placed = sum(
        "image_to_mesh" in each.outcome.readings for each in Recording(tmp_path / "run.mcap").ticks()
    )
    assert f"the last {placed} frames" in " ".join(
        trocar("scan", "volume", tmp_path / "run.mcap", "-o", tmp_path / "v.mha").out.split()
    )
