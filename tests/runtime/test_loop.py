import socket
import time
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
from runtime import toy

from trocar.core.guide import Action
from trocar.core.ports import OFF, ON
from trocar.core.samples import Sample
from trocar.core.states import State
from trocar.core.supervisor import Supervisor
from trocar.runtime import clock
from trocar.runtime.channel import Channel
from trocar.runtime.control import ControlLoop, Job
from trocar.runtime.ending import WIND_DOWN_S, Ending
from trocar.runtime.loop import AttentiveOperator, run_loop, simulated_clock
from trocar.runtime.switches import SwitchOperator


@pytest.fixture
def fake_time(monkeypatch):
    """The clocks' time, which passes only when they sleep or look, or when a test adds to `now`."""
    fake = SimpleNamespace(now=0.0)

    def passed(seconds=1e-5):
        fake.now += seconds
        return fake.now

    monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=passed, sleep=passed))
    return fake


@pytest.mark.parametrize("stage", ["read", "operator", "alarms"])
def test_an_exception_in_any_stage_leaves_the_device_safe(stage):
    supervisor, phantom = Supervisor(toy.Guide()), toy.Phantom()
    stages = {"read": phantom.read, "operator": AttentiveOperator(supervisor), "alarms": lambda now: ()}
    working = stages[stage]
    stages[stage] = lambda now: working(now) if now < 0.5 else 1 / 0
    phantom.read = stages["read"]
    with pytest.raises(ZeroDivisionError):
        list(run_loop(supervisor, phantom, simulated_clock(0.01, 1), stages["operator"], stages["alarms"]))
    assert [commands["power"][0] for commands in phantom.written[-2:]] == [1, 0]


def test_the_real_clock_skips_and_counts_missed_ticks(fake_time):
    real = clock.RealClock(0.001)
    ticks = iter(real)
    assert list(islice(ticks, 3)) == pytest.approx([0, 0.001, 0.002], abs=5e-5)
    fake_time.now += 0.0105
    assert list(islice(ticks, 3)) == pytest.approx([0.0125, 0.013, 0.014], abs=1e-4)
    assert real.missed_ticks == 9


def test_the_phantom_clock_does_not_race_to_make_up_a_long_stall(fake_time):
    ticks = iter(clock.PhantomClock(0.01))
    next(ticks)
    fake_time.now += 60
    assert list(islice(ticks, 100))[-1] == pytest.approx(1.0)
    assert fake_time.now == pytest.approx(60.9, abs=0.02)


def run_in_this_process(station, seconds, requests=()):
    """The frames of a run, to which a console sends `requests`."""
    console, viewer = map(Channel, socket.socketpair())
    for request in requests:
        console.put(request)
    console.flush()
    ControlLoop(station, Job(None, seconds=seconds), viewer, None, Ending()).run()
    messages = []
    while taken := console.take():
        messages += taken
    console.close()
    viewer.close()
    return messages[1:]


def test_commands_that_sat_out_a_stall_are_not_sent(fake_time, monkeypatch):
    station = toy.station(real_time=True)
    station.script._script = lambda now: [Action("stall", 0.4)] if 0.095 < now < 0.105 else []
    monkeypatch.setattr(toy, "time", SimpleNamespace(sleep=clock.time.sleep, monotonic=time.monotonic))
    frames = run_in_this_process(station, 0.6)
    assert [commands["power"][0] for commands in station.devices._phantom.written[:12]] == [0] + [1] * 9 + [
        0,
        0,
    ]
    assert (frames[-1].outcome.state, frames[-1].missed_ticks) == (State.FAULT, 39)


@pytest.mark.parametrize(("lift_s", "expected_s"), [(0.3, 0.4), (99, WIND_DOWN_S)])
def test_an_ending_waits_for_a_guide_that_takes_time_to_go_safe(fake_time, lift_s, expected_s):
    station = toy.station()
    guide, step = station.supervisor.guide, station.supervisor.guide.step

    def lifting(now, inputs):
        return step(now, inputs)._replace(safe_commands={"motor": min(now, 0.2 + lift_s) * ON})

    guide.step = lifting
    frames = run_in_this_process(station, 0.195)
    written = station.devices._phantom.written
    assert frames[-1].outcome.time_s == pytest.approx(0.2 + expected_s, abs=0.02)
    assert written[-2]["motor"] == pytest.approx(0.2 + min(lift_s, expected_s), abs=0.02)
    assert not any(each["power"][0] for each in written[20:])
    assert written[-1]["motor"] is None
    assert frames[-1].outcome.state is State.DISABLED


def test_a_console_cannot_enable_a_rig_that_names_its_operator(fake_time):
    switches = SimpleNamespace(step=lambda now, samples: [], alarms=[])
    station = toy.station(scripted=False)._replace(switches=switches)
    frames = run_in_this_process(station, 0.1, [("act", Action("enable"))])
    assert {frame.outcome.state for frame in frames} == {State.DISABLED}


def states_under(**levels):
    """The state after each tenth of a second. A level is 1 for down, 0 for up and - for silence."""
    supervisor, phantom, operator = Supervisor(toy.Guide()), toy.Phantom(), SwitchOperator(levels)
    states = ""
    for tick in range(10 * len(levels["enable"])):
        now = tick / 100
        samples = [
            Sample(f"operator.{name}", now, ON if level[tick // 10] == "1" else OFF)
            for name, level in levels.items()
            if tick % 10 == 0 and level[tick // 10] != "-"
        ]
        actions = operator.step(now, samples)
        outcome = supervisor.step(now, phantom.read(now), actions, operator.alarms)
        states += outcome.state[0] if tick % 10 == 9 else ""
    return states


def test_a_pedal_enables_while_it_is_down():
    assert states_under(enable="0011001") == "ddeeppe"


def test_a_pedal_that_is_held_from_the_start_enables_nothing():
    assert states_under(enable="11101") == "dddde"


def test_a_held_pedal_cannot_rearm_after_a_stop():
    assert states_under(enable="0111101", stop="0010000") == "dedddde"


def test_a_held_stop_wins_over_a_fresh_press():
    assert states_under(enable="01011", stop="11110") == "ddddd"


def test_a_pedal_that_falls_silent_goes_safe_and_its_return_resumes_nothing():
    assert states_under(enable="01------1101") == "deeeeepppppe"
    assert states_under(enable="0-------11") == "dddddddddd"


def test_a_pedal_cannot_enable_between_two_reports_of_a_stop_that_is_down():
    assert states_under(enable="00111", stop="11--1") == "ddddd"


def test_a_stop_switch_that_falls_silent_goes_safe():
    assert states_under(enable="01111111", stop="0-------") == "deeeeppp"


def test_a_held_pedal_cannot_rearm_after_a_fault_is_cleared():
    assert states_under(enable="011111101", clear="000010000", **{"raise": "001000000"}) == "deffdddde"


def test_a_silent_pedal_gives_up_the_lease():
    operator = SwitchOperator(["enable"])
    assert [action.name for action in operator.step(0.0, [Sample("operator.enable", 0.0, ON)])] == ["hold"]
    assert [[action.name for action in operator.step(now, [])] for now in (0.6, 0.7)] == [["release"], []]


@pytest.mark.parametrize(
    ("before", "levels", "asked"),
    [(0, [0, 0, 1], {"enable"}), (0, [0, 1, 0], {"enable", "pause"}), (1, [0, 1], {"enable", "pause"})],
)
def test_a_pedal_that_reports_faster_than_the_tick_enables_and_no_release_is_lost(before, levels, asked):
    switches = SwitchOperator(["enable"])
    pedal = [
        Sample("operator.enable", 0.01 * index, np.array([each]))
        for index, each in enumerate([before, *levels])
    ]
    switches.step(0.0, pedal[:1])
    assert {action.name for action in switches.step(0.03, pedal[1:])} == {"hold", *asked}
