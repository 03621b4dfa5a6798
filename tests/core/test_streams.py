import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trocar.core.ports import Input
from trocar.core.samples import Kind, Sample
from trocar.core.streams import Health, StreamMonitor, stream_alarm

GOOD = {
    Kind.SIGNAL: np.array([1.0, 2.0]),
    Kind.SWITCH: np.ones(1),
    Kind.POINT: np.ones(3),
    Kind.POSE: np.eye(4),
    Kind.ORIENTATION: np.array([0.5, 0.5, 0.5, 0.5]),
    Kind.IMU: np.ones(6),
    Kind.JOINTS: np.ones(4),
    Kind.WRENCH: np.ones(6),
}


def monitor(kind=Kind.SIGNAL, **limits):
    return StreamMonitor(Input(name="s", kind=kind, **limits))


def feed(stream, times, value=None):
    return [stream.accept(at, Sample("s", at, np.array([at]) if value is None else value)) for at in times]


def test_a_stream_expires_when_nothing_arrives():
    stream = monitor(max_age_s=0.1)
    assert stream.health(0.0) is Health.WAITING
    feed(stream, [1.0])
    assert [stream.health(now) for now in (1.09, 1.11)] == [Health.OK, Health.STALE]


def test_a_stream_is_slow_below_its_rate_and_an_outage_does_not_count():
    stream = monitor(max_age_s=0.5, min_rate_hz=20)
    feed(stream, np.arange(20) / 10)
    assert stream.health(1.9) is Health.SLOW
    feed(stream, 5 + np.arange(20) / 50)
    assert stream.health(5.4) is Health.OK
    assert stream.rate_hz == pytest.approx(50)


def test_a_repeated_value_freezes_a_stream_until_it_changes():
    stream = monitor(frozen_after_s=0.2)
    feed(stream, np.arange(30) / 100, np.ones(1))
    assert stream.health(0.3) is Health.FROZEN
    feed(stream, [0.31])
    assert stream.health(0.31) is Health.OK


@pytest.mark.parametrize("kind", GOOD)
@pytest.mark.parametrize("poison", [math.nan, math.inf, -math.inf])
def test_a_value_with_any_field_not_finite_is_dropped(kind, poison):
    stream = monitor(kind)
    for index in range(GOOD[kind].size):
        value = GOOD[kind].copy()
        value.flat[index] = poison
        assert feed(stream, [index], value) == [False]
    assert stream.dropped == {"not finite": GOOD[kind].size}
    assert feed(stream, [20.0], GOOD[kind]) == [True]


def test_a_hidden_marker_is_not_a_pose():
    stream = monitor(Kind.POSE)
    assert not stream.accept(0.0, Sample("s", 0.0, np.eye(4), valid=False))
    assert stream.latest is None


@pytest.mark.parametrize(
    ("kind", "value", "reason"),
    [
        (Kind.POSE, np.zeros((4, 4)), "not rigid"),
        (Kind.POSE, np.diag([1e3, 1e3, 1e3, 1.0]), "not rigid"),
        (Kind.POSE, np.diag([-1.0, 1.0, 1.0, 1.0]), "not rigid"),
        (Kind.ORIENTATION, np.array([0.5, 0.5, -1.5, 0.5]), "not a unit quaternion"),
        (Kind.ORIENTATION, np.zeros(4), "not a unit quaternion"),
        (Kind.POINT, np.ones(2), "wrong size"),
        (Kind.POINT, "1 2 3", "wrong type"),
        (Kind.SWITCH, np.array([0.5]), "neither 0 nor 1"),
    ],
)
def test_a_malformed_value_is_dropped(kind, value, reason):
    stream = monitor(kind)
    assert feed(stream, [0.0], value) == [False]
    assert stream.dropped == {reason: 1}


@given(st.permutations([*range(12), 3, 3, 7]))
def test_shuffled_and_repeated_stamps_come_out_rising(order):
    stream = monitor()
    kept = [at for at in order if stream.accept(12.0, Sample("s", at, np.ones(1)))]
    assert kept == sorted(set(kept))
    assert stream.dropped == {"time did not advance": len(order) - len(kept)}


@pytest.mark.parametrize("stamp", [1e9, math.nan, math.inf, -math.inf])
def test_a_wild_stamp_cannot_keep_a_stream_fresh_or_shut_out_later_samples(stamp):
    stream = monitor()
    assert not stream.accept(0.0, Sample("s", stamp, np.ones(1)))
    assert feed(stream, [0.1]) == [True]


def test_a_frame_that_is_polled_twice_counts_once_but_a_counter_may_wrap():
    stream = monitor()
    frames = [65534, 65534, 65535, 65533, 0, 1]
    kept = [stream.accept(at, Sample("s", at, np.ones(1), sequence=frame)) for at, frame in enumerate(frames)]
    assert kept == [True, False, True, False, True, True]


def test_a_stream_that_may_rest_has_no_rate_once_it_is_silent():
    stream = monitor()
    feed(stream, np.arange(20) * 0.03)
    assert [stream.present_rate_hz(now) for now in (0.6, 2.0)] == [pytest.approx(1 / 0.03), 0]
    assert stream.health(2.0) is Health.OK


def test_an_alarm_names_the_source_as_an_operator_would_and_only_a_marker_must_be_in_view():
    force = stream_alarm(Input(name="wrench", kind=Kind.WRENCH), Health.STALE)
    probe = stream_alarm(Input(name="a.p", kind=Kind.POSE, frame="ATracker", label="probe"), Health.STALE)
    assert force.cause.startswith("The force sensor has gone") and "view" not in force.remedy
    assert probe.cause.startswith("a: The probe has gone") and "in view" in probe.remedy
