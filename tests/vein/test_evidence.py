import numpy as np
import pytest

from trocar.procedures.vein.evidence import Evidence, Sign
from trocar.procedures.vein.tracking import Tracker
from trocar.vision.vessels.labels import Label
from trocar.vision.vessels.regions import Region

TIMES = np.arange(31) / 10
BEAT = np.exp(-((((1.1 * TIMES) % 1 - 0.2) / 0.11) ** 2))


def kinds(times=TIMES, filled=0.0, speed=0.0, topped=0.0, roundness=1.0, area=100.0, odds=0.0):
    evidence, found = Evidence(), []
    for values in zip(*np.broadcast_arrays(times, filled, speed, topped, roundness, area, odds), strict=True):
        evidence.add(Sign(*values))
        found.append(evidence.verdict.kind)
    return found


def test_hazard_13_steady_flow_names_a_vein_only_after_a_whole_heartbeat():
    assert kinds(filled=0.8, speed=60, odds=-4) == [Label.UNKNOWN] * 15 + [Label.VEIN] * 16


@pytest.mark.parametrize("odds", [-9, 9])
def test_hazard_13_looks_alone_name_nothing(odds):
    assert set(kinds(odds=odds)) == {Label.UNKNOWN}


def test_hazard_13_a_pulse_overrules_the_network():
    pulsing = {"filled": 0.9, "speed": 40 + 120 * BEAT}
    assert Label.VEIN not in kinds(**pulsing, odds=-9)
    assert Label.VEIN not in kinds(**pulsing, roundness=1 - TIMES / 4, area=100 - 20 * TIMES, odds=-9)
    assert kinds(**pulsing, odds=3)[-1] == Label.ARTERY


def test_hazard_13_aliased_flow_may_hide_a_pulse():
    assert Label.VEIN not in kinds(filled=0.9, speed=130, topped=0.2 * BEAT)


def test_hazard_13_the_network_overrules_steady_flow():
    assert Label.VEIN not in kinds(filled=0.8, speed=60, odds=3)


@pytest.mark.parametrize("times", [np.arange(31) / 4, TIMES + 0.3 * (np.arange(31) // 2)])
def test_hazard_13_frames_that_could_miss_a_systole_name_nothing(times):
    assert set(kinds(times, filled=0.8, speed=60, odds=-4)) == {Label.UNKNOWN}


def test_without_doppler_compression_names_a_vein_and_a_beating_wall_an_artery():
    assert kinds(roundness=1 - TIMES / 4, area=100 - 20 * TIMES)[-1] == Label.VEIN
    assert Label.VEIN not in kinds(roundness=1 - TIMES / 4, area=100 + 20 * TIMES)
    assert kinds(area=100 + 6 * np.sin(7 * TIMES), odds=3)[-1] == Label.ARTERY
    assert kinds(area=np.random.default_rng(0).normal(100, 6, 31), odds=3)[-1] == Label.UNKNOWN


def at(column, diameter=10):
    return Region(
        (slice(0), slice(0)), np.zeros((0, 0), bool), (column, 20), diameter, diameter, diameter**2, 1
    )


def test_neighbours_keep_their_numbers_through_motion_and_a_gap():
    tracker = Tracker()
    tracker.follow([at(20), at(31)], 0)
    assert [track.number for track in tracker.follow([at(34), at(23)], 0.1)] == [2, 1]
    tracker.follow([], 0.2)
    assert [track.number for track in tracker.follow([at(25), at(80)], 0.6)] == [1, 3]
    assert [track.number for track in tracker.follow([at(25)], 5)] == [4]


def test_hazard_13_a_jump_forgets_what_was_known():
    tracker = Tracker()
    (track,) = tracker.follow([at(20)], 0)
    track.evidence.add(Sign(0, 1, 50, 0, 1, 100, -5))
    assert len(tracker.follow([at(21)], 0.1)[0].evidence.signs) == 1
    assert len(tracker.follow([at(30)], 0.2)[0].evidence.signs) == 0
