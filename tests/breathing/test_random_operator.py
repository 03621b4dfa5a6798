import math

import numpy as np
import pytest
from random_operator import play_at_random, pressing

from trocar.core.states import State
from trocar.studies.faults import sensors
from trocar.studies.faults.breathing import Breathing


def watching(rig, rng):
    yield from rig.start()
    yield 5.0


@pytest.mark.parametrize("seed", range(1, 4))
def test_what_is_shown_is_in_force_and_the_gate_is_never_open_on_a_miss(seed):
    """`play_at_random` fails on a miss."""
    entering = pressing("entry", lambda rig, rng: rng.uniform([-20, 30, -5], [20, 70, 5]).tolist())
    faults = [fault.script for fault in (*Breathing.faults, *sensors.FAULTS)]
    moves = [*faults, *[entering, watching] * 8]
    guide, covered = None, []
    for rig in play_at_random(Breathing, seed, moves, seconds=120):
        shown, commands = rig.shown, rig.tick.outcome.commands
        if rig.guide is not guide:  # A new run.
            guide, entry_mm = rig.guide, rig.scene.settings["entry_mm"]
        for action in rig.tick.actions:
            if action.name == "entry" and "entry" not in [alarm.code for alarm in rig.alarms]:
                entry_mm = action.value
        assert shown["entry_mm"].tolist() == entry_mm
        target = shown["target_mm"]
        if commands["target"] is not None:
            assert np.array_equal(commands["target"], target.value)
        if rig.supervisor.state is State.ENABLED:
            assert bool(commands["gate"][0]) == shown["gate"]
        else:
            assert not commands["gate"][0]
        if shown["azimuth_rad"].value is not None:
            azimuth, elevation = shown["azimuth_rad"].value, shown["elevation_rad"].value
            way = np.array([math.cos(azimuth), math.sin(azimuth), -math.tan(elevation)]) * math.cos(elevation)
            assert math.dist(entry_mm + way * shown["depth_mm"].value, target.value) < 1e-6
        if shown["gate"] and not rig.scene.is_unseen:
            covered.append(math.dist(target.value, rig.scene.phantom.truth()["target_mm"]) <= target.radius95)
    assert len(covered) > 100
    assert np.mean(covered) > 0.9
