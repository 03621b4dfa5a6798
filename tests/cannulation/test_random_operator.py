"""Any button at any moment, while faults land. The fault study's scene judges the site, sticks and dose."""

import numpy as np
import pytest
from random_operator import play_at_random

from trocar.studies.faults.sensors import one_of
from trocar.studies.faults.trials import faults_of
from trocar.studies.faults.vein import Vein, a_vein_px

FAULTS = (
    "The arm twitches",
    "The vein collapses",
    "The vein rolls",
    "The loop misses some ticks",
    "One sample in five is corrupt",
    "The plunger's position freezes",
    "The console closes, and another connects",
)


def clicking(rig, rng):
    value = one_of([a_vein_px(rig, rng), rng.uniform(-20, 280, 2).tolist(), None, "x"], rng)
    yield from rig.scene.consent.press(rig, "site", value)


def asking(rig, rng):
    yield from rig.scene.consent.press(rig, one_of(["again", "next"], rng))


def working_on(rig, rng):
    """Or a needle would seldom be reached."""
    yield from rig.start()
    step, until_s = one_of(["confirm", "insert", "draw", "infuse"], rng), rig.time_s + 12
    while (
        rig.supervisor.state == "enabled" and rig.shown["step"] not in (step, "done") and rig.time_s < until_s
    ):
        yield 0.0


def failing(rig, rng):
    yield from faults_of("vein")[one_of(FAULTS, rng)].script(rig, rng)


def play(seed, seconds):
    """The number of sticks."""
    moves, before_mm, sticks, drawn_ul, tally = (
        [clicking, asking, failing, *[working_on] * 3],
        None,
        0,
        0.0,
        0,
    )
    for rig in play_at_random(Vein, seed, moves, seconds=seconds, mean_wait_s=0.4):
        phantom, shown = rig.scene.phantom, rig.shown
        if shown["attempts"] < tally:  # The next patient.
            sticks, drawn_ul = phantom.flesh.sticks, phantom.all_drawn_ul
        tally = shown["attempts"]
        assert phantom.flesh.sticks - sticks <= tally <= 3
        assert shown["drawn_ul"] == pytest.approx(phantom.all_drawn_ul - drawn_ul, abs=30)
        assert shown["drawn_ul"] < 250 + 50 * tally or not tally
        assert shown["infused_ul"] == pytest.approx(rig.scene.consent.infused_ul, abs=30)
        assert not (phantom.flesh.in_skin and shown["step"] in ("map", "place", "land", "dispose", "done"))
        assert abs(phantom.robot.advancing_mm_s) < 40.1 and phantom.robot.joints[2] < 25
        assert phantom.robot.advancing_mm_s < 15.1 or not phantom.flesh.in_skin
        place_mm = phantom.robot.probe_to_base[:3, 3].copy()
        if before_mm is not None and rig.ticks == before_mm[0] + 1:
            assert np.linalg.norm(place_mm - before_mm[1]) / 0.02 < 100
        before_mm = rig.ticks, place_mm
    return phantom.flesh.sticks


def test_what_is_shown_is_in_force_and_no_limit_is_passed():
    assert sum(play(seed, 18) for seed in (1, 3)) > 1
