"""An absolute goal, from a device or from another guide, judged by the phantoms' truths."""

import tomllib
from pathlib import Path

import numpy as np
import pytest
from manual import pages

from trocar.core.samples import Sample
from trocar.formats.recording import Recording
from trocar.runtime import Rig, open_station, simulate

FOLLOWING = Path(__file__).parents[2] / "examples" / "following.toml"


def give_goal(bench, goal):
    """`goal(time_s)` is a point, or None while it is withdrawn."""
    read = bench.phantom.read

    def with_goal(now):
        point = goal(now)
        return read(now) + ([] if point is None else [Sample("goal", now, np.array(point, dtype=float))])

    bench.phantom.read = with_goal
    return bench


def swinging(time_s):
    return [5 * np.sin(3 * time_s), 4, 34]


def test_a_goal_takes_the_place_of_the_path_and_is_led_by_the_servos_delay(rig):
    bench = give_goal(rig(axes="xyz"), swinging).start(7)
    times_s, x_mm = 0.01 * np.arange(400, 700), np.array(bench.tips)[400:700, 0]
    lags_s = np.arange(-0.05, 0.05, 0.002)
    lag_s = lags_s[np.argmin([np.std(x_mm - 5 * np.sin(3 * (times_s - lag))) for lag in lags_s])]
    assert abs(lag_s) < 0.012  # The phantom's servo and tendons alone take 30 ms.
    assert bench.rmse_mm(3, axes=3) < 0.3


def test_11_a_goal_that_leaps_is_approached_gently_and_not_passed(rig):
    bench = give_goal(rig(circle=None), lambda time_s: [8 * (time_s > 1), 0, 36]).start(3)
    x_mm = np.array(bench.tips)[:, 0]
    assert 3 < x_mm[150] < 5
    assert x_mm.max() == pytest.approx(8, abs=0.4)


def test_11_a_goal_outside_the_workspace_is_not_followed_there(rig):
    bench = rig(workspace_mm=[[-20, -20, 0], [3, 20, 50]])
    assert give_goal(bench, lambda time_s: [4 * time_s, 0, 36]).start(0.2).run(2).state == "paused"
    assert 2 < max(tip[0] for tip in bench.tips) < 3.5


@pytest.mark.parametrize(("required", "state"), [(True, "paused"), (False, "enabled")])
def test_1_a_withdrawn_goal_stops_the_tip_and_pauses_if_it_is_required(rig, required, state):
    bench = give_goal(rig(require_goal=required), lambda time_s: [15, 0, 33] if time_s < 0.6 else None)
    assert (bench.start(0.2).run(1.5).state, bench.codes) == (state, ["stale:goal"])
    assert 4 < bench.tips[-1][0] < 6.5


def test_7_a_goal_does_not_take_the_tool_from_a_person(rig):
    bench = give_goal(rig(circle=None), lambda time_s: [6, 0, 36] if time_s > 0.5 else None).start(0.2)
    start_mm = bench.run(0.1, ("pointer", [0, 0, 0]), ("pointer", None)).readings["wanted_mm"]
    np.testing.assert_array_equal(bench.run(0.5).readings["wanted_mm"], start_mm)
    np.testing.assert_allclose(bench.run(1.5, ("teleoperate", False)).readings["wanted_mm"], [6, 0, 36])


def test_the_tool_follows_the_breathing_lesion_within_a_millimetre_until_a_cough_stops_it():
    content = tomllib.loads(FOLLOWING.read_text())
    content["devices"]["bench"]["seed"] = 104  # Its straight tool is slow to draw its tip back at the start.
    rig = Rig.parse(content)
    station, (x, y, z, _) = open_station(rig), rig.matrices()["LiverTrackerToToolTracker"][:, 3]
    tips_mm, lesions_mm, states = [], [], []
    for tick in simulate(station.supervisor.guide, station.devices, 14):
        truth = station.devices.truth()
        tips_mm.append(truth["tool.tip_mm"])
        lesions_mm.append(truth["liver.target_mm"] + [x, y, z])
        states.append(tick.outcome.state)
        if len(states) == 1200:
            station.devices.inject(tick.outcome.time_s, "liver.cough")
    tips_mm, lesions_mm = np.array(tips_mm), np.array(lesions_mm)
    assert np.ptp(lesions_mm[400:1200], axis=0).max() > 6
    assert np.sqrt(np.mean(np.sum((tips_mm - lesions_mm)[400:1200] ** 2, axis=1))) < 1
    assert 1200 < states.index("paused") < 1240
    assert tick.outcome.commands["tool.servo"] is None
    # The tendons creep for half a second after a stop at speed.
    assert np.ptp(tips_mm[1260:], axis=0).max() < 0.1 < 1 < np.ptp(lesions_mm[1260:], axis=0).max()
    assert np.ptp(tips_mm[1300:], axis=0).max() < 0.05


def test_the_pair_records_and_replays_whole(trocar, tmp_path):
    path = tmp_path / "run.mcap"
    assert trocar("run", FOLLOWING, "--headless", "--seconds=2", "--record", path).code == 0
    assert "identical" in trocar("replay", path, "--check").out
    enabled = [tick.outcome for tick in Recording(path).ticks() if tick.outcome.state == "enabled"]
    assert enabled[-1].commands["tool.servo"] is not None
    assert len(enabled) > 100


def test_the_manual_shows_the_examples_rig():
    assert ("toml", FOLLOWING.read_text()) in pages.blocks(pages.ROOT / "docs" / "guides" / "composing.md")
