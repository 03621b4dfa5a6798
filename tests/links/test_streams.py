"""Clocks, joins, conversions and pacing, on an injected clock and with no transport."""

import time

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from links.benches import pose, reads, writes
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from trocar.core.errors import InputError
from trocar.core.ports import OFF, ON
from trocar.core.samples import Kind
from trocar.geometry.rotations import pose_from, quaternion_of
from trocar.links.convention import Convention
from trocar.links.inbox import Inbox
from trocar.links.outbox import Outbox
from trocar.links.settings import UnitSettings
from trocar.links.spikes import SpikeGuard
from trocar.links.tally import Tally
from trocar.links.values import Report

seeds = st.integers(0, 10**6)


def inbox(*wires, flipped=False, **settings):
    checked, tally = UnitSettings(**settings), Tally()
    box = Inbox(wires or [reads("x", Kind.SIGNAL)], checked, checked.convention(flipped=flipped), tally, 1e-3)
    box.tally = tally
    return box


def report(name="x", *numbers, stamp_s=None, kind=None, sequence=None):
    return Report(name, kind, np.array(numbers or [1], float), stamp_s, sequence)


def times(box, arrivals):
    """Each sample's time, or None where it was dropped."""
    found = [box.take(now, [report(stamp_s=stamp_s)]) for now, stamp_s in arrivals]
    return [samples[0].time_s if samples else None for samples in found]


@given(seeds, st.floats(-1e9, 2e9), st.floats(-5e-4, 5e-4))
def test_stamps_remove_the_jitter_of_delivery(seed, offset_s, drift):
    measured = np.arange(400) / 100
    arrived = np.maximum.accumulate(measured + np.random.default_rng(seed).exponential(0.005, 400))
    found = np.array(times(inbox(), zip(arrived, offset_s + measured * (1 + drift), strict=True)))
    assert np.abs(found - measured)[100:].max() < 0.002
    assert (np.diff(found) > 0).all()


@pytest.mark.parametrize("jump_s", [-3600, -1, 1, 3600])
def test_a_clock_that_jumps_costs_at_most_two_samples(jump_s):
    found = times(inbox(), [(step / 10, 5000 + step / 10 + jump_s * (step >= 5)) for step in range(12)])
    assert found.count(None) == (2 if jump_s < 0 else 0)
    assert_allclose(found[7:], np.arange(7, 12) / 10, atol=1e-9)


def test_repeated_and_reordered_stamps_are_dropped_and_counted():
    box = inbox()
    stamps = [10.0, 10.2, 10.1, 10.3, 10.3, 10.3, 10.3, 10.3]
    found = times(box, [(step / 10, stamp) for step, stamp in enumerate(stamps)])
    assert [time_s is not None for time_s in found] == [True, True, False, True, False, False, False, False]
    assert +box.tally.counters == {"out of order": 1, "repeated stamp": 4}
    box.forget_clocks()
    assert times(box, [(9.0, 10.3)]) == [None]


def test_a_backlog_keeps_its_age():
    box = inbox()
    assert times(box, [(0.0, 70.0), (3.0, 70.1)]) == pytest.approx([0, 0.1], abs=0.004)
    assert box.tally.counters["late"] == 1


def test_bursts_are_spread_and_latency_is_taken_off():
    stamped = inbox(latency_s={"x": 0.19}).take(5.0, [report(stamp_s=stamp) for stamp in (1.0, 1.5, 2.0)])
    assert_allclose([sample.time_s for sample in stamped], [3.81, 4.31, 4.81])
    box = inbox()
    box.take(1.0, [report()])
    assert_allclose([sample.time_s for sample in box.take(1.03, [report()] * 3)], [1.01, 1.02, 1.03])


def test_a_shared_clock_shows_the_whole_delay():
    box = inbox(clock="shared")
    assert box.take(100.0, [report(stamp_s=time.time() - 30)])[0].time_s < 70.001
    assert box.take(100.0, [report(stamp_s=time.time() + 1000)]) == []


def markers(frames, order="ABC", skip=0, **port):
    box = inbox(reads("skin", Kind.SIGNAL, "A", "B", "C", **port))
    reports = [
        report(name, frame[name], stamp_s=1 + index / 20)
        for index, frame in enumerate(frames)
        for name in order
        if name in frame
    ]
    return [sample for each in reports[skip:] for sample in box.take(each.stamp_s, [each])], box.tally


def test_joined_markers_come_from_one_frame_wherever_listening_began():
    found, _ = markers([dict.fromkeys("ABC", index) for index in range(20)], skip=1)
    assert len(found) >= 17
    assert all(len(set(sample.value)) == 1 for sample in found[1:])


def test_one_silent_or_frozen_marker_stops_the_joined_signal():
    silent, _ = markers([dict.fromkeys("ABC" if index < 5 else "AB", index) for index in range(20)])
    assert len(silent) == 5
    frames = [{"A": index, "B": min(index, 5), "C": index} for index in range(20)]
    frozen, tally = markers(frames, frozen_after_s=0.22)
    assert [sample.valid for sample in frozen] == [True] * 10 + [False] * 10
    assert "'B' frozen" in str(tally.problems)


def test_a_polled_frame_with_a_new_stamp_is_not_joined_again():
    box = inbox(reads("skin", Kind.SIGNAL, "A", "B"))
    found = [box.take(now, [report(name, stamp_s=now, sequence=4) for name in "AB"]) for now in (1.0, 1.01)]
    assert [len(samples) for samples in found] == [1, 0]
    assert box.tally.counters["repeated frame"] == 2


def test_the_glitches_of_a_bno055_are_rejected_and_real_steps_are_not():
    rest, top_bit = [0, 0, 9.8, 0, 0, 0], 32768
    rows = [rest, [0, top_bit / 100, 9.8, 0, 0, 0], rest, [0, 0, 9.8, np.radians(top_bit / 16), 0, 0], rest]
    rows += [[0, 0, 9.8, 6, 0, 0]] * 2
    box = inbox(reads("x", Kind.IMU))
    valid = [box.take(step / 100, [report("x", *row)])[0].valid for step, row in enumerate(rows)]
    assert valid == [True, False, True, False, True, False, True]

    level = [1, 0, 0, 0]
    rows = [level, [1, -2, 0, 0], [0, 0, 0, 0], [0, 1, 0, 0], level, [-1, 0, 0, 0]]
    box = inbox(reads("x", Kind.ORIENTATION))
    valid = [box.take(step / 100, [report("x", *row)])[0].valid for step, row in enumerate(rows)]
    assert valid == [True, False, False, False, True, True]


@given(seeds | st.sampled_from(["x", "y", "z"]))
def test_quaternions_agree_with_scipy(seed):
    matrix = (
        pose(seed) if isinstance(seed, int) else np.diag([1.0 if a == seed else -1.0 for a in "xyz"] + [1])
    )
    found = quaternion_of(matrix)
    assert_allclose(Rotation.from_quat(found, scalar_first=True).as_matrix(), matrix[:3, :3], atol=1e-12)
    assert_allclose(pose_from(matrix[:3, 3], found), matrix, atol=1e-12)


@given(seeds)
def test_ras_to_lps_moves_points_poses_and_orientations_alike(seed):
    wires = [
        reads(kind.value, kind, "tool") for kind in (Kind.POSE, Kind.POINT, Kind.ORIENTATION, Kind.SIGNAL)
    ]
    found = inbox(*wires, flipped=True, length_unit="m").take(0.0, [Report("tool", Kind.POSE, pose(seed))])
    whole, point, orientation, signal = (sample.value for sample in found)
    expected = np.diag([-1, -1, 1, 1]) @ pose(seed)
    expected[:3, 3] *= 1000
    assert_allclose(whole, expected)
    assert_allclose(pose_from(point, orientation), expected, atol=1e-9)
    assert_allclose(signal, point)


def test_units_and_quaternion_order_apply_to_bare_numbers():
    box = inbox(
        reads("imu", Kind.IMU, "x[1-6]"),
        reads("attitude", Kind.ORIENTATION, "x[7-10]"),
        acceleration_unit="g",
        turn_rate_unit="dps",
        quaternion_order="xyzw",
    )
    imu, attitude = box.take(0.0, [report("x", 0, 0, 1, 180, 0, 0, 0.6, 0, 0, 0.8)])
    assert_allclose(imu.value, [0, 0, 9.80665, np.pi, 0, 0])
    assert_allclose(attitude.value, [0.8, 0.6, 0, 0])


@pytest.mark.parametrize(
    ("remote", "cause"), [("x", "holds 2 numbers, but 'tip' needs 3"), ("x[1-3]", "3 is missing")]
)
def test_a_stream_of_the_wrong_size_is_explained(remote, cause):
    box = inbox(reads("tip", Kind.POINT, remote))
    assert not box.take(0.0, [report("x", 1, 2)])[0].valid
    assert cause in box.tally.problems[remote]


@pytest.mark.parametrize("remote", ["x[0]", "x[3-1]", "x[a]", "x[1", "x[]", "[1]", ""])
def test_a_bad_name_is_refused(remote):
    with pytest.raises(InputError):
        inbox(reads("tip", Kind.POINT, remote))


def test_commands_are_paced_but_safe_values_never_wait():
    wires = [writes("power", Kind.SIGNAL, safe=OFF), writes("target", Kind.POINT)]
    box = Outbox(wires, UnitSettings(max_rate_hz=10, repeat_s=0.5), Convention(), False, True)

    def sent(now, power, target):
        return [report.name for report in box.commanded(now, {"power": power, "target": target})]

    here = np.ones(3)
    assert sent(0.0, ON, here) == ["power", "target"]
    assert sent(0.001, 2 * ON, 2 * here) == []
    assert sent(0.002, np.zeros(1), None) == ["power", "target"]
    assert sent(0.2, OFF, here) == ["target"]
    assert sent(0.4, OFF, here.copy()) == []
    assert sent(0.7, OFF, here) == ["power", "target"]


def test_the_spike_guard_rejects_no_real_motion(data):
    checked = 0
    for path in (data / "breathing" / "broad-imu").glob("*.hdf5"):
        with h5py.File(path) as trial:
            rows = np.hstack([trial["imu_acc"], trial["imu_gyr"]])
        guard = SpikeGuard(Kind.IMU)
        assert all(guard.believes(index / 285.714, row) for index, row in enumerate(rows))
        checked += len(rows)
    assert checked == 107_454
