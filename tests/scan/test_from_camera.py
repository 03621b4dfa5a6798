"""A scan with no mesh: the surface comes from a camera, and follows the tissue."""

import itertools
import tomllib

import numpy as np
import pytest
from scan.watched import clicked_scan, shifted_sweep, tumour_error_mm, watched

from trocar.core import frames
from trocar.core.calibration import Calibration
from trocar.core.guide import Action
from trocar.core.interface import interface_of
from trocar.core.states import State
from trocar.formats.plus.config import write_transform
from trocar.formats.recording import Label, Run
from trocar.formats.recording.writer import RecordingWriter
from trocar.procedures import build_guide, scan
from trocar.procedures.scan.choosing import build
from trocar.procedures.scan.perception import Recovered
from trocar.procedures.scan.withdrawal import without_withdrawn
from trocar.runtime.loop import simulate
from trocar.runtime.replay import check_replay
from trocar.runtime.rig import Rig
from trocar.runtime.wiring import wire

ASLANT = np.array([0.7, 0.4, 0.59])
BRISK = {"speed_mm_s": 16, "max_drift_n_s": 0}


def codes(tick):
    return [alarm.code for alarm in tick.outcome.alarms]


def until(ticks, condition):
    return next(tick for tick in ticks if condition(tick))


def in_phase(phase):
    return lambda tick: tick.outcome.readings["phase"] == phase


def test_from_stereo_alone_the_tumour_stays_in_place_through_a_shift():
    phantom, settings = watched("stereo", 3, **BRISK)
    phantom.phantom.tissue.rising = ASLANT
    ticks = list(shifted_sweep(phantom, clicked_scan(phantom, settings, 45), 0.25))
    last = ticks[-1].outcome
    assert last.state is State.ENABLED and last.readings["progress"] == 1
    assert last.readings["coverage"] > 0.95
    assert np.linalg.norm(last.readings["shift_mm"] - phantom.shift_mm()) < 0.3
    assert np.linalg.norm(tumour_error_mm(phantom, scan.volume_of(ticks))) < 1


@pytest.fixture(scope="module")
def jolted():
    """A depth camera sees the tissue drop by 0.9 mm just after a frame, while the probe sweeps."""
    phantom, settings = watched("depth", 1, 10, **BRISK)
    guide = build(phantom.site.calibration(), settings)
    ticks, jolt_s = [], None
    for tick in clicked_scan(phantom, guide, 25):
        ticks.append(tick)
        readings = tick.outcome.readings
        if (
            not jolt_s
            and readings.get("progress", 0) > 0.3
            and any(s.stream == "shift" for s in tick.samples)
        ):
            jolt_s = tick.outcome.time_s
        if jolt_s:
            phantom.phantom.raised_mm = -0.9 * min((tick.outcome.time_s - jolt_s) / 0.2, 1)
        if readings["phase"] == "sweep" and readings["shift_mm"].any():
            break
    return phantom, settings, guide, ticks, jolt_s


def test_frames_since_the_tissue_was_last_seen_still_are_left_out_and_swept_again(jolted):
    *_, ticks, jolt_s = jolted
    rising_s = until(ticks, lambda tick: "following" in codes(tick)).outcome.time_s

    def doubtful(among):
        return [
            t
            for t in among
            if jolt_s < t.outcome.time_s <= rising_s and "image_to_mesh" in t.outcome.readings
        ]

    assert doubtful(ticks) and not doubtful(without_withdrawn(ticks))
    at_jolt = until(ticks, lambda tick: tick.outcome.time_s == jolt_s).outcome.readings["progress"]
    assert ticks[-1].outcome.readings["phase"] == "sweep"
    assert 0 < ticks[-1].outcome.readings["progress"] <= at_jolt


def test_it_replays_without_perception(jolted, tmp_path):
    phantom, settings, guide, ticks, _ = jolted
    run = Run(
        procedure="scan",
        calibration=phantom.site.calibration(),
        settings=settings.model_dump(mode="json"),
        label=Label.SIMULATED,
        tick_s=guide.tick_s,
        inputs={port.name: port.kind for port in guide.inputs},
    ).declaring(interface_of(guide))
    with (tmp_path / "run.mcap").open("wb") as file:
        writer = RecordingWriter(file, run)
        for tick in ticks:
            writer.add(tick)
        writer.finish()
    check = check_replay(tmp_path / "run.mcap")
    assert (check.ticks, check.first_difference) == (len(ticks), None)


@pytest.mark.parametrize("kind", ["stereo", "depth", "cloud"])
def test_the_surface_lies_on_the_tissue_and_the_probe_is_no_part_of_it(kind):
    phantom, settings = watched(kind, 2)
    ticks = list(clicked_scan(phantom, settings, 0.4))
    assert "no-region" in codes(ticks[0]) and ticks[-1].outcome.state is State.ENABLED
    answer = scan_answer(ticks)
    surface = answer.site.surface()
    to_tissue = np.linalg.inv(phantom.tissue_to_base)
    true_mm = phantom.phantom.tissue.samples.points_mm
    found_mm = frames.apply(to_tissue, surface.cells.points_mm[surface.region])[::5]
    assert np.linalg.norm(found_mm[:, None] - true_mm, axis=-1).min(axis=1).max() < 1.5
    seen_share = surface.region.sum() * surface.cell_mm**2 / (np.pi * 16**2)
    assert seen_share > 0.85 and answer.site.left_out_share == pytest.approx(1 - seen_share, abs=0.015)


def scan_answer(ticks):
    return Recovered.model_validate_json(
        next(s.value for t in ticks for s in t.samples if s.stream == "surface")
    )


def test_a_click_on_the_probe_or_on_nothing_makes_no_plan():
    phantom, settings = watched("depth", 0, 10)
    clicks = {0.1: (0.5, 0.1, 10), 0.4: (0.01, 0.01, 10)}
    guide = build(phantom.site.calibration(), settings)
    ticks = list(
        simulate(
            guide,
            phantom,
            0.7,
            lambda now: [Action("region", clicks[t]) for t in clicks if abs(t - now) < 1e-6],
        )
    )
    for tick in (ticks[190], ticks[-1]):
        assert tick.outcome.state is State.DISABLED
        assert any("no depth at that place" in alarm.cause for alarm in tick.outcome.alarms)


def test_a_region_where_a_link_would_meet_a_keep_out_is_refused():
    phantom, settings = watched("cloud", 0, 10)
    beside_mm = phantom.phantom.robot.probe_to_base[:3] @ (90, 0, 220, 1)
    settings = settings.model_copy(update={"keep_out_balls_mm": [(*beside_mm, 20.0)]})
    *_, last = clicked_scan(phantom, settings, 0.4)
    assert any("No plan: on this plan a link" in alarm.cause for alarm in last.outcome.alarms)


def test_a_click_while_enabled_is_ignored():
    phantom, settings = watched("cloud", 0, 10)
    guide, click = build(phantom.site.calibration(), settings), [Action("region", (0.5, 0.5, 10))]
    *_, last = simulate(guide, phantom, 0.7, lambda now: click * (round(now, 3) in (0.1, 0.4)))
    assert last.outcome.state is State.ENABLED and codes(last) == ["region-ignored"]


@pytest.mark.parametrize("fault", ["is_covered", "is_frozen"])
def test_a_camera_that_loses_the_tissue_pauses(fault):
    phantom, settings = watched("depth", 0, 10, mode="hover")
    ticks = clicked_scan(phantom, settings, 3.5)
    until(ticks, in_phase("hover"))
    setattr(phantom, fault, True)
    paused = until(ticks, lambda tick: tick.outcome.state is State.PAUSED)
    assert "tissue-unseen" in codes(paused)


def test_tissue_that_has_gone_far_is_not_followed():
    phantom, settings = watched("stereo", 0, 10, mode="hover")
    for tick in clicked_scan(phantom, settings, 4):
        phantom.phantom.raised_mm = -5 * max(tick.outcome.time_s - 0.5, 0)
        if tick.outcome.state is State.PAUSED:
            break
    assert "shifted-far" in codes(tick) and np.linalg.norm(tick.outcome.readings["shift_mm"]) <= 10


def test_the_plan_does_not_follow_the_tissue_onto_a_keep_out():
    phantom, settings = watched("stereo", 0, 14, mode="hover")
    aside = np.cross(phantom.phantom.robot.probe_to_base[:3, 3] - phantom.tissue_to_base[:3, 3], (0, 0, 1))
    aside /= np.linalg.norm(aside)
    ball = (*phantom.tissue_to_base[:3, 3] + 16 * aside, 4.0)
    phantom.phantom.tissue.rising = phantom.tissue_to_base[:3, :3].T @ aside
    for tick in clicked_scan(phantom, settings.model_copy(update={"keep_out_balls_mm": [ball]}), 3):
        phantom.phantom.raised_mm = min(4 * max(tick.outcome.time_s - 0.5, 0), 7)
        if tick.outcome.state is State.PAUSED:
            break
    assert "shifted-onto-keep-out" in codes(tick) and phantom.phantom.raised_mm > 1.5


@pytest.mark.parametrize(
    ("kind", "spoil", "cause"),
    [
        ("depth", lambda image: image / 1000, "mm away"),
        ("depth", lambda image: image[::2, ::2], "its centre is at"),
        ("cloud", lambda image: image.reshape(1, -1, 3), "has the shape"),
    ],
)
def test_frames_of_another_unit_or_size_fault_with_their_cause(kind, spoil, cause):
    phantom, settings = watched(kind, 0, 10)
    taken = phantom.photograph()
    phantom.photograph = lambda: {kind: spoil(taken[kind])}
    last = list(itertools.islice(clicked_scan(phantom, settings, 1), 3))[-1]
    assert last.outcome.state is State.FAULT and cause in last.outcome.alarms[0].cause


@pytest.fixture
def fit(trocar, tmp_path):
    write_transform(tmp_path / "camera.xml", "CameraToBase", np.eye(4), 0.0)
    return lambda *more: trocar(
        *("scan", "fit", "--radius", 15, "--arm", "trocar-7", "--camera-to-base", tmp_path / "camera.xml"),
        *("--probe-face", "15,12", "--probe-tip", "0,0,150", "--probe-mass", 0.15),
        *("-o", tmp_path / "site.json", "--rig", tmp_path / "rig.toml", *more),
    )


@pytest.mark.parametrize("kind", ["stereo", "depth", "cloud"])
def test_fit_writes_a_calibration_and_a_rig_with_no_mesh(fit, tmp_path, kind):
    lens = np.array([[500, 0, 320], [0, 500, 240], [0, 0, 1.0]])
    np.savez(
        tmp_path / "pair.npz", K1=lens, K2=lens, D1=np.zeros(5), D2=np.zeros(5), R=np.eye(3), T=[-5.0, 0, 0]
    )
    camera = {"stereo": [tmp_path / "pair.npz"], "depth": ["500,500,320,240"], "cloud": []}[kind]
    assert fit(f"--{kind}", *camera, "--keep-out", "500,0,100,10").code == 0
    content = tomllib.loads((tmp_path / "rig.toml").read_text())
    assert content["settings"]["keep_out_balls_mm"] == [[500, 0, 100, 10]]
    guide = build_guide(Calibration.load(tmp_path / "site.json", "scan"), content["settings"])
    reads = wire(Rig.parse(content), guide)["camera"].reads
    assert [each.port.name for each in reads] == (["left", "right"] if kind == "stereo" else [kind])


@pytest.mark.parametrize("more", [(), ("--cloud", "--depth", "1,1,1,1"), ("--cloud", "--center", "0,0,0")])
def test_fit_wants_one_source_of_the_surface(fit, tmp_path, more):
    result = fit(*more)
    assert result.code == 2 and "camera" in result.err and not (tmp_path / "site.json").exists()
