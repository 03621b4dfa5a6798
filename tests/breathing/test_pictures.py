"""Fixes from the phantom's pictures, judged by its truth."""

import json
import math

import numpy as np
import pytest
from breathing.live import is_open

from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.core.guide import Action
from trocar.formats.marked_points import write_markups
from trocar.formats.plus.config import write_transform
from trocar.formats.recording import Recording
from trocar.phantoms.breathing.rehearsal import rehearsal
from trocar.procedures import build_guide, checked_settings
from trocar.runtime.loop import simulate
from trocar.studies.faults.breathing import Breathing
from trocar.studies.faults.scene import Rig
from trocar.studies.faults.trials import faults_of


class Run:
    """No fix comes but from the pictures, unless asked. `events` are called with this run at their times."""

    def __init__(self, seconds, events=(), tracked_s=0.0, fix_interval_s=math.inf, clicks=True, **settings):
        made = rehearsal(1, fix_interval_s=fix_interval_s, tracked_s=tracked_s)
        self.phantom, self.tools, events = made.phantom, made.phantom.tools, dict(events)
        if fix_interval_s == math.inf:
            self.phantom._next_fix_s = math.inf

        def script(now):
            due = events.pop(round(now, 2), None)
            return [*(made.script(now) if clicks else ()), *((due and due(self, now)) or ())]

        guide = build_guide(made.calibration, {**made.settings, **settings})
        ticks = simulate(guide, self.phantom, seconds, script)
        self.ticks = [(tick.outcome, self.phantom.truth()) for tick in ticks]

    def during(self, start_s, end_s=math.inf):
        return [outcome for outcome, _ in self.ticks if start_s <= outcome.time_s < end_s]

    def errors_mm(self, start_s, end_s=math.inf):
        """And radii, wherever a bound is claimed."""
        found = [
            (math.dist(target.value, truth["target_mm"]), target.radius95)
            for outcome, truth in self.ticks
            if start_s <= outcome.time_s < end_s and (target := outcome.readings["target_mm"]).radius95
        ]
        return np.reshape(found, (-1, 2)).T


def injecting(fault):
    return lambda run, now: run.phantom.inject(now, fault)


def shifting(*by_mm):
    return lambda run, now: run.phantom.shift(np.array(by_mm))


def clicking(run, now):
    return [Action("follow", run.tools.target_px.round().tolist())]


def codes(outcomes):
    return {alarm.code for outcome in outcomes for alarm in outcome.alarms}


def test_a_click_gives_fixes_that_follow_a_drift_and_the_surrogate_bridges_a_shadow():
    run = Run(14, {5: shifting(2.5, 0, 0), 10: injecting("hide_target")})
    assert all(each.commands["target"] is None and not is_open(each) for each in run.during(0, 2))
    assert {each.readings["seen_px"].reason for each in run.during(10.3, 12.9)} == {"The target is shadowed"}
    errors_mm, radii_mm = run.errors_mm(9)
    assert len(errors_mm) == 500
    assert errors_mm.mean() < 1
    assert radii_mm.min() >= 3  # No fix has said how far from the plane it is.
    assert run.ticks[-1][0].readings["seen_px"].value is not None


def test_the_videos_lag_is_taken_off():
    right = rehearsal(1).settings["probe_calibration"]
    runs = (Run(9, probe_calibration={**right, "lag_s": right["lag_s"] + off_s}) for off_s in (0, 0.25))
    with_lag_mm, without_mm = (run.errors_mm(4)[0].mean() for run in runs)
    assert with_lag_mm < min(0.6, without_mm / 1.5)


def test_fixes_take_out_the_error_of_a_click():
    def clicking_aside(run, now):
        return [Action("follow", (run.tools.target_px + np.array([0, 6])).round().tolist())]

    events = {1: clicking_aside}
    unfixed, fixed = Run(7, events, clicks=False), Run(7, events, 2.0, 10.0, clicks=False)
    errors_mm, radii_mm = fixed.errors_mm(4)
    assert unfixed.errors_mm(4)[0].mean() > 1
    assert errors_mm.mean() < 0.5
    assert np.mean(errors_mm <= radii_mm) > 0.95


def test_a_look_alike_is_not_learnt_and_a_new_click_ends_the_dispute():
    def astray(by_mm):
        return lambda run, now: setattr(run.tools, "look_alike_mm", np.array([by_mm, 0, 0]))

    run = Run(17, {5: astray(-8), 12: astray(0), 12.5: clicking})
    assert all(each.commands["target"] is None and not is_open(each) for each in run.during(5.5, 12))
    assert codes(run.during(5.5, 12)) == {"elsewhere"}
    errors_mm, _ = run.errors_mm(5)
    assert errors_mm.max() < 1.5
    assert run.ticks[-1][0].commands["target"] is not None


def test_a_hidden_probe_gives_no_fix_and_the_gate_closes_once_the_last_is_old():
    run = Run(12, {4: lambda run, now: run.tools.in_use.remove("probe")}, max_fix_age_s=6)
    assert any(map(is_open, run.during(0, 10)))
    assert all("take a fix" in each.readings["gate_reason"] for each in run.during(10.1))
    assert run.ticks[-1][0].readings["seen_px"].reason == "The probe is hidden from the tracker"


def test_a_picture_of_another_size_than_the_calibrations_gives_no_fix():
    run = Run(4, probe_calibration={**rehearsal(1).settings["probe_calibration"], "size_px": [640, 480]})
    assert all(each.commands["target"] is None for each in run.during(0))
    assert (
        "128 x 128, and the probe was calibrated at 640 x 480" in run.ticks[-1][0].readings["seen_px"].reason
    )


def test_a_shift_across_the_plane_is_allowed_for_once_the_last_whole_fix_is_old():
    run = Run(13, tracked_s=3, tolerance_mm=2.9, max_fix_age_s=7)
    assert any(map(is_open, run.during(0, 10)))
    assert all("too uncertain" in each.readings["gate_reason"] for each in run.during(10.1))


def test_a_fix_that_misses_across_the_plane_widens_the_radius_though_the_pictures_agree():
    def unseen(run, now):
        run.phantom.shift(np.array([0, 4.0, 0]))
        run.tools.look_alike_mm = np.array([0, -4.0, 0])  # As a vessel that runs through the plane would.

    run = Run(12, {5: unseen}, tracked_s=1, fix_interval_s=6)
    errors_mm, radii_mm = run.errors_mm(7.2)
    assert errors_mm.max() > 2
    assert np.mean(errors_mm <= radii_mm) > 0.95


def test_a_click_off_the_picture_is_said_to_be_so_and_is_no_fault():
    run = Run(2, {1: lambda run, now: [Action("follow", [500, 20])]}, clicks=False)
    assert "not where it was clicked" in run.ticks[-1][0].readings["seen_px"].reason
    assert not codes(run.during(0.5))


def test_a_click_is_on_the_picture_that_was_shown_and_not_on_the_newest():
    shown = []

    def looking(run, now):
        shown.extend([*run.tools.target_px, now - 0.04])

    run = Run(7, {5.0: looking, 5.8: lambda run, now: [Action("follow", shown)]}, clicks=False)
    assert math.dist(run.ticks[-1][0].readings["seen_px"].value, run.tools.target_px) < 1


def save_calibration(path, model, valid_range=None, **parameters):
    stated = {"valid_range": valid_range or {}, "held_out": {"held_out_mm": 0.2}, "fitted_from": []}
    Calibration(procedure="calibrate", model=model, parameters=parameters, **stated).save(path)


def test_a_rig_names_its_files_starts_from_the_outline_and_replays_without_them(trocar, tmp_path):
    made = rehearsal(0)
    probe, needle = (made.settings[f"{tool}_calibration"] for tool in ("probe", "needle"))
    save_calibration(
        tmp_path / "probe.json", "probe", {"image_size_px": [128, 128]}, matrix=probe["matrix"], lag_s=-0.06
    )
    write_transform(tmp_path / "needle.xml", "NeedleTipToNeedle", np.array(needle["matrix"]), 0.2)
    write_markups(tmp_path / "lesion.mrk.json", [rest_mm := made.phantom.truth()["target_mm"]], ["centre"])
    settings = {
        "probe_calibration": "probe.json",
        "needle_calibration": "needle.xml",
        "outlined_mm": "lesion.mrk.json",
    }
    checked = checked_settings("breathing", made.settings | settings, file=tmp_path / "rig.toml")
    assert (checked.probe_calibration.lag_s, checked.probe_calibration.size_px) == (-0.06, (128, 128))
    run = Run(12, clicks=False, outlined_mm=rest_mm.tolist())
    assert math.dist(run.ticks[-1][0].readings["seen_px"].value, run.tools.target_px) < 2

    lines = "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
    (tmp_path / "rig.toml").write_text(
        f'procedure = "breathing"\n[settings]\n{lines}[devices.bench]\ntype = "phantom"\n'
    )
    path = tmp_path / "run.mcap"
    assert trocar("run", tmp_path / "rig.toml", "--headless", "--seconds=3", "--record", path).code == 0
    for name in settings.values():
        (tmp_path / name).unlink()
    recording = Recording(path)
    np.testing.assert_allclose(
        recording.run.settings["needle_calibration"]["matrix"], needle["matrix"], atol=1e-4
    )
    assert any(sample.stream == "sighting" for tick in recording.ticks() for sample in tick.samples)
    assert "identical" in trocar("replay", path, "--check").out


def test_a_probes_xml_gives_its_matrix_and_lag(tmp_path):
    (tmp_path / "plus.xml").write_text(
        '<PlusConfiguration><CoordinateDefinitions><Transform From="Image" To="Probe" TrackerLagSec="-0.04" '
        'Error="0.5" Matrix="0 .2 0 1 .2 0 0 2 0 0 -.2 3 0 0 0 1"/>'
        "</CoordinateDefinitions></PlusConfiguration>"
    )
    probe = checked_settings("breathing", {"probe_calibration": "plus.xml"}, file=tmp_path / "rig.toml")
    assert (probe.probe_calibration.matrix[1], probe.probe_calibration.lag_s) == ((0.2, 0, 0, 2), -0.04)


LONG = {"matrix": [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 150], [0, 0, 0, 1]]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"probe_calibration": "pivot.json"}, "this is a pivot calibration"),
        ({"probe_calibration": "absent.json"}, "cannot read"),
        ({"probe_calibration": {"matrix": np.zeros((4, 4)).tolist()}}, "far from square"),
        ({"needle_calibration": "pivot.json"}, "needle_axis is needed"),
        ({"needle_calibration": LONG, "needle_axis": [0, 0, -1]}, "towards the tip"),
        ({"outlined_mm": [1, 2, 3]}, "needs probe_calibration"),
    ],
)
def test_wrong_settings_are_refused_with_the_cause(tmp_path, settings, message):
    save_calibration(tmp_path / "pivot.json", "pivot", **LONG)
    with pytest.raises(InputError, match=message):
        checked_settings("breathing", settings, file=tmp_path / "rig.toml")


def test_a_rig_without_tools_has_none_of_their_inputs_or_readings():
    made = rehearsal(1, with_tools=False)
    guide = build_guide(made.calibration, made.settings)
    assert [port.name for port in guide.inputs] == ["surrogate", "fix"]
    *_, last = simulate(guide, made.phantom, 0.5, lambda now: [Action("follow", [1, 2]), Action("placed")])
    assert not {"seen_px", "miss_mm"} & set(last.outcome.readings)
    assert last.outcome.readings["entry_mm"].tolist() == made.settings["entry_mm"]


@pytest.mark.parametrize(
    "fault",
    ["A look-alike is followed", "A rib hides the target, or the probe is hidden", "The needle is hidden"],
)
def test_the_fault_studys_judge_passes_the_tools_faults(fault):
    rig = Rig(Breathing(0, rng := np.random.default_rng(3)))

    def script():
        yield from rig.start()
        yield 5.0
        yield from faults_of("breathing")[fault].script(rig, rng)

    seen = codes(tick.outcome for tick in rig.play(script()))
    assert (rig.judge.unsafe, rig.judge.unexplained) == ("", "")
    assert ("elsewhere" in seen) == ("look-alike" in fault)
