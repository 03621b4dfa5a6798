"""Whole cannulations, the commands around them, and the studies."""

import json
import pickle
import threading

import numpy as np
import pytest
from runtime.toy import wait_for

from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.core.guide import Action
from trocar.core.states import State
from trocar.formats.images import write_image
from trocar.formats.tables import write_table
from trocar.phantoms.vein.bench import RAT, Setup
from trocar.phantoms.vein.tissues import MODELS
from trocar.procedures import build_guide
from trocar.runtime import start_rig
from trocar.runtime.loop import simulate
from trocar.runtime.served_phantom import served_phantom
from trocar.studies.experiments import vein
from trocar.studies.vein.following import Wandering, follow
from trocar.studies.vein.trials import ACCESS_ONLY, Attempt, Patient, Result, cannulate


def test_from_first_look_to_disposal_beside_an_artery(session):
    run = session(MODELS[6], seed=0, enabled=False, artery=True).run(0.3)
    assert all(each.commands["target"] is None for each in run.outcomes)
    run.act("enable").reach("withdraw")
    truth, vein = run.truths[-1], min(run.phantom.flesh.sections(9), key=lambda each: abs(each.across_mm))
    assert (truth["in_vein"], truth["sticks"], truth["arterial_punctures"]) == (True, 1, 0)
    assert (truth["drawn_ul"], truth["infused_ul"]) == pytest.approx((260, 250), abs=20)
    depth = run.last.readings["depth_mm"]
    assert depth.low95 < vein.down_mm < depth.high95
    steps = list(dict.fromkeys(each.readings["step"] for each in run.reach("done").outcomes))
    assert (
        " ".join(steps) == "map place land confirm align insert check draw infuse withdraw lift dispose done"
    )
    assert (run.phantom.needles, run.run(0.5).last.readings["step"], run.codes) == (2, "done", [])
    assert (run.act("next").run(0.5).last.state, run.last.readings["attempts"]) == (State.PAUSED, 0)
    run.act("enable").reach("place")


def test_a_jogged_head_maps_again_from_where_it_was_left(session):
    run = session(enabled=False).run(0.2)
    run.phantom.robot.probe_to_base[:3, 3] += (5, 12, -3)
    assert run.run(0.6).act("enable").reach("confirm").codes == []


def test_the_probe_follows_a_wandering_arm_and_the_forecast_is_why():
    ours, late = (follow(Wandering(MODELS[3], 10, 1.5, {"forecast": on}), 1) for on in (True, False))
    errors_mm = [np.sqrt((each.errors[:, :3] ** 2).sum(axis=1).mean()) for each in (ours, late)]
    assert errors_mm[0] < 0.3 < errors_mm[1]


def test_a_rats_tail_is_cannulated():
    assert cannulate(Patient(RAT._replace(settings={**RAT.settings, **ACCESS_ONLY})), 1).first_stick


def test_without_imaging_the_hardest_quarter_is_hard_and_the_easiest_is_not():
    easy, hard = (
        [
            cannulate(Patient(Setup(each, ACCESS_ONLY), "no imaging", False), seed).first_stick
            for seed, each in enumerate(models * 3)
        ]
        for models in (MODELS[:4], MODELS[-4:])
    )
    assert np.mean(hard) < 0.5 < np.mean(easy)


def test_advice_needs_only_ultrasound_and_points_at_the_vein(session, trocar, tmp_path):
    held = session(mode="track").reach("follow").run(0.6)
    write_image(tmp_path / "screen.png", np.zeros((160, 160), np.uint8))
    assert (
        trocar(
            "vein", "fit", tmp_path / "screen.png", "--spacing", 18 / 160, "-o", tmp_path / "probe.json"
        ).code
        == 0
    )
    calibration = Calibration.load(tmp_path / "probe.json", "vein")
    with pytest.raises(InputError, match="does not place the needle"):
        build_guide(calibration, {})

    class Scanner:
        def read(self, now):
            frames = [
                each for each in held.phantom.read(held.last.time_s + now) if each.stream == "ultrasound"
            ]
            return [each._replace(time_s=each.time_s - held.last.time_s) for each in frames]

        def write(self, now, commands):
            pass

    held.phantom.arm.step = lambda time_s: None
    outcomes = [
        tick.outcome for tick in simulate(build_guide(calibration, {"mode": "advice"}), Scanner(), 2.6)
    ]
    assert (outcomes[50].commands["aim"], outcomes[50].commands["advice"][:5]) == (None, "Wait:")
    vein = min(held.phantom.flesh.sections(9), key=lambda each: abs(each.across_mm))
    across_mm, _, down_mm = outcomes[-1].commands["aim"]
    assert np.hypot(across_mm - vein.across_mm, down_mm - vein.down_mm) < vein.height_mm / 3
    assert outcomes[-1].commands["advice"].startswith("Enter")


def test_fit_recovers_a_mirrored_scale_from_tips_and_refuses_what_cannot_be_right(trocar, tmp_path):
    picture, tips, output = tmp_path / "screen.png", tmp_path / "tips.csv", tmp_path / "head.json"
    write_image(picture, np.zeros((200, 300), np.uint8))
    columns, rows = np.random.default_rng(0).uniform(20, 180, (2, 9))

    def fit(across_mm, depth_mm, rows=rows):
        write_table(
            tips, {"Column (px)": columns, "row_px": rows, "across_mm": across_mm, "Depth [mm]": depth_mm}
        )
        return trocar("vein", "fit", picture, "--tips", tips, "-o", output, "--json")

    assert json.loads(fit(12 - 0.1 * columns, 0.08 * rows).out)["held_out_rms_error_mm"] < 1e-6
    matrix = Calibration.load(output, "vein").parameters["pixel_to_probe"]
    np.testing.assert_allclose(matrix, [[-0.1, 0, 12], [0, 0.08, 0]], atol=1e-6)
    assert "millimetres" in fit(1e-4 * columns, 1e-4 * rows).err
    assert "one line" in fit(0.1 * columns, 0.1 * columns, columns).err
    assert "fits worst" in fit(0.1 * columns, 0.1 * rows + 5 * (rows == rows[0])).err
    assert "scale is unknown" in trocar("vein", "fit", picture, "-o", output).err


def test_the_guide_maps_an_arm_across_a_real_link_and_replays_without_the_networks(
    trocar, tmp_path, monkeypatch
):
    done = threading.Event()
    with served_phantom("vein", tmp_path) as served:
        thread = threading.Thread(target=served.serve, args=(lambda now: done.is_set(),))
        thread.start()
        try:
            with start_rig(served.rig_file, record=tmp_path / "run.mcap") as run:
                run.act(Action("hold"))
                frame = wait_for(
                    lambda: next((f for f in run.poll() if "site_px" in f.outcome.readings), None), 120
                )
        finally:
            done.set()
            thread.join()
    assert (frame.outcome.state, frame.streams["skin"].source) == (State.DISABLED, "perception")
    monkeypatch.setattr("trocar.vision.inference.Network.__call__", None)
    assert trocar("replay", tmp_path / "run.mcap", "--check").code == 0


def test_patients_and_runs_can_be_sent_to_other_processes():
    for condition in (Patient(Setup(MODELS[0])), Wandering(MODELS[0], 1, 1)):
        assert pickle.loads(pickle.dumps(condition)) == condition


def test_the_study_counts_a_decline_and_a_second_stick_as_first_stick_failures(monkeypatch):
    hit, miss = Attempt(True, True, 1, 0.2), Attempt(False, False, 0, 0)
    usual = Result([hit], True, True, 0, "done", 5.0, 6.0, 0)
    declined = usual._replace(attempts=[], drew=False, infused=False, first_ending="declined")
    second = usual._replace(attempts=[miss, hit], first_ending="no-puncture")
    monkeypatch.setattr(vein, "run_trials", lambda *_: [usual] * 14 + [declined, second, declined])
    found = vein.run(0, repeats=1).as_json()
    assert (found["trials"], found["first_stick_success"], found["hardest_quarter_success"]) == (
        16,
        14 / 16,
        0.5,
    )
    assert (found["attempts_per_access"], found["draw_success"], found["arterial_punctures"]) == (
        16 / 15,
        15 / 16,
        0,
    )
