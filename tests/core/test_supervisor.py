import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runtime import toy

from trocar.core.alarms import Severity
from trocar.core.guide import Action
from trocar.core.interface import ActionSpec, Interface
from trocar.core.samples import Sample
from trocar.core.states import State
from trocar.core.supervisor import LEASE_S, Supervisor


class Bench:
    """A supervised toy whose sensor works and whose operator holds on, unless a step says otherwise."""

    def __init__(self, enabled=True):
        self.guide = toy.Guide()
        self.supervisor = Supervisor(self.guide)
        self.now = 0.0
        if enabled:
            self.step("enable")
            assert is_driving(self.step())

    def step(self, *actions, sensor="working", hold=True, after_s=0.01, ticks=1):
        actions = [Action(action) if isinstance(action, str) else action for action in actions]
        for _ in range(ticks):
            self.now += after_s
            value = self.now if sensor == "working" else sensor
            samples = [] if value is None else [Sample("sensor", self.now, np.array([value]))]
            outcome = self.supervisor.step(self.now, samples, [Action("hold")] * hold + actions)
        return outcome


def is_driving(outcome):
    driving = bool(outcome.commands["power"][0])
    assert (outcome.commands["motor"] is not None) == driving
    return driving


def alarm(*severities_and_codes):
    return Action("alarm", severities_and_codes)


def test_it_starts_disabled_and_commands_nothing():
    outcome = Bench(enabled=False).step(ticks=5)
    assert outcome.state is State.DISABLED
    assert not is_driving(outcome)
    assert outcome.readings["level_mm"].value == pytest.approx(0.05)


@pytest.mark.parametrize(("sensor", "code"), [(None, "stale"), (math.nan, "stale"), (1.0, "frozen")])
def test_a_failing_sensor_goes_safe_and_blanks_the_reading(sensor, code):
    outcome = Bench().step(sensor=sensor, ticks=25)
    assert (outcome.state, outcome.alarms[0].code) == (State.PAUSED, f"{code}:sensor")
    assert not is_driving(outcome)
    assert outcome.readings["level_mm"].value is None


def test_a_slow_sensor_goes_safe():
    outcome = Bench().step(after_s=0.08, ticks=20)
    assert (outcome.state, outcome.alarms[0].code) == (State.PAUSED, "slow:sensor")


def test_the_guide_never_sees_a_bad_sample():
    bench = Bench()
    bench.step(sensor=math.nan)
    assert not bench.guide.seen[-1].new
    assert np.isfinite(bench.guide.seen[-1].latest["sensor"].value).all()


def test_a_sensor_that_recovers_resumes_nothing_and_its_alarm_stays():
    bench = Bench()
    bench.step(sensor=None, ticks=25)
    outcome = bench.step(ticks=25)
    assert (outcome.state, outcome.alarms[0].code) == (State.PAUSED, "stale:sensor")
    assert not bench.step("enable").alarms
    assert is_driving(bench.step())


@given(st.lists(st.tuples(st.sampled_from([None, *Severity]), st.booleans()), min_size=1, max_size=8))
def test_enable_is_accepted_just_when_every_alarm_that_would_bar_it_has_ended(events):
    bench = Bench()
    for severity, clears in events:
        raised = alarm((severity, "same code")) if severity else alarm()
        shown = bench.step(raised, "pause", *["clear"] * clears)
        barred = {each.code for each in shown.alarms if each.severity >= Severity.PAUSE} - shown.ended
        assert bool(barred) == (severity in (Severity.PAUSE, Severity.FAULT))
        is_accepted = bench.step(raised, "enable").state is State.ENABLED
        assert is_accepted == (not barred and shown.state is not State.FAULT)


def test_it_cannot_be_enabled_without_a_required_input():
    bench = Bench(enabled=False)
    assert bench.step("enable", sensor=None, ticks=3).state is State.DISABLED
    assert bench.step(ticks=3).state is State.DISABLED


@pytest.mark.parametrize(
    "command",
    [{"motor": np.array([math.nan])}, {"motor": np.ones(2)}, {"laser": np.ones(1)}, {"motor": 1.0}],
)
def test_a_bad_command_is_a_fault_and_is_not_sent(command):
    outcome = Bench().step(Action("command", command))
    assert outcome.state is State.FAULT
    assert not is_driving(outcome)
    assert "laser" not in outcome.commands


def test_an_exception_in_the_guide_is_a_fault_that_latches_and_clears_to_disabled():
    bench = Bench()
    outcome = bench.step("raise")
    assert (outcome.state, outcome.readings) == (State.FAULT, {})
    assert not is_driving(outcome)
    for action in ("enable", "stop", "pause", "silence"):
        outcome = bench.step(action, ticks=2)
        assert (outcome.state, outcome.alarms[0].code) == (State.FAULT, "exception")
    assert bench.step("clear", "enable").state is State.DISABLED
    assert bench.step().state is State.DISABLED


def test_a_fault_that_still_holds_cannot_be_cleared():
    bench = Bench()
    assert bench.step("clear", alarm((Severity.FAULT, "jam")), ticks=2).state is State.FAULT


@pytest.mark.parametrize("jump_s", [0.3, -0.5, math.nan])
def test_a_clock_that_jumps_is_a_fault(jump_s):
    outcome = Bench().step(after_s=jump_s)
    assert (outcome.state, outcome.alarms[0].code) == (State.FAULT, "overrun")


def test_a_clock_that_runs_backwards_is_a_fault_even_while_disabled():
    bench = Bench(enabled=False)
    bench.step()
    assert bench.step(after_s=-5).state is State.FAULT


def test_an_enable_that_sat_out_a_stall_is_ignored():
    bench = Bench(enabled=False)
    bench.step()
    assert bench.step("enable", after_s=0.5).state is State.DISABLED


def test_an_expired_lease_goes_safe_and_reconnecting_resumes_nothing():
    bench = Bench()
    assert is_driving(bench.step(hold=False, ticks=round(LEASE_S * 100) - 2))
    outcome = bench.step(hold=False, ticks=4)
    assert (outcome.state, outcome.alarms[0].code, outcome.operator) == (State.PAUSED, "lease", None)
    assert not is_driving(bench.step(ticks=5))


def test_releasing_the_lease_goes_safe_even_if_another_takes_it_at_once():
    outcome = Bench().step("release", Action("hold", operator="other"))
    assert (outcome.state, outcome.operator) == (State.PAUSED, "other")


def test_a_second_operator_can_only_make_things_safer():
    bench = Bench()
    assert bench.step(Action("raise", operator="other")).state is State.ENABLED
    assert bench.step(Action("pause", operator="other")).state is State.PAUSED
    assert bench.step(Action("enable", operator="other")).state is State.PAUSED
    assert bench.step(Action("stop", operator="other")).state is State.DISABLED


@pytest.mark.parametrize("enabled", [False, True])
@pytest.mark.parametrize("order", list(itertools.permutations(["stop", "enable", "pause"])))
def test_stop_wins_in_any_order(order, enabled):
    outcome = Bench(enabled).step(*order)
    assert outcome.state is State.DISABLED
    assert not is_driving(outcome)


def test_the_most_severe_alarm_comes_first():
    outcome = Bench().step(alarm((Severity.NOTICE, "a"), (Severity.FAULT, "b"), (Severity.WARNING, "c")))
    assert [found.code for found in outcome.alarms] == ["b", "c", "a"]


def test_a_milder_alarm_with_the_same_code_does_not_hide_a_latched_fault():
    bench = Bench()
    bench.step(alarm((Severity.FAULT, "force")))
    assert [found.severity for found in bench.step(alarm((Severity.WARNING, "force"))).alarms] == [
        Severity.FAULT
    ]


@pytest.mark.parametrize(
    "then", [[(Severity.WARNING, "a"), (Severity.WARNING, "b")], [(Severity.PAUSE, "a")]]
)
def test_a_new_or_worse_alarm_ends_the_silence(then):
    bench = Bench()
    bench.step("silence", alarm((Severity.WARNING, "a")))
    assert bench.step(alarm((Severity.WARNING, "a"))).silenced
    assert not bench.step(alarm(*then)).silenced


STEPS = st.tuples(
    st.lists(st.sampled_from(["enable", "enable", "pause", "stop", "clear", "release", "raise"]), max_size=2),
    st.sampled_from(["working", "working", None]),
    st.sampled_from([0.01, 0.01, 0.2, 2.0]),
)


@given(st.lists(STEPS, max_size=40))
def test_whatever_happens_it_drives_only_when_all_is_well_and_has_been_asked_to(steps):
    bench, before = Bench(), State.ENABLED
    for actions, sensor, after_s in steps:
        outcome = bench.step(*actions, sensor=sensor, after_s=after_s)
        if is_driving(outcome):
            assert (outcome.state, outcome.health["sensor"]) == (State.ENABLED, "ok")
            assert not {"pause", "stop", "release", "raise"} & set(actions)
        if outcome.state is State.ENABLED and before is not State.ENABLED:
            assert "enable" in actions
            assert before is not State.FAULT
        assert all(found.cause and found.remedy for found in outcome.alarms)
        before = outcome.state


def test_a_pending_edit_holds_the_procedure_until_it_is_in_force():
    bench = Bench()
    held = bench.step(Action("hold", "Target"), ticks=3)
    assert not is_driving(held)
    assert bench.guide.seen[-1].state is State.PAUSED
    assert "Target" in held.alarms[0].cause
    assert is_driving(bench.step())


def test_only_the_operators_own_edit_holds_the_procedure():
    assert is_driving(Bench().step(Action("hold", "Target", "a watcher")))


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (Action("gian", 1.0), "Did you mean 'gain'"),
        (Action("gain", "1.0"), "valid number"),
        (Action("gain", math.nan), "finite"),
        (Action("gain", True), "valid number"),
        (Action("gain", object()), "JSON"),
    ],
)
def test_a_mistyped_action_or_value_never_reaches_the_guide_and_is_answered(action, words):
    bench = Bench()
    bench.guide.interface = Interface({}, {"gain": ActionSpec("Set the gain", float)})
    outcome = bench.step(action, Action("gain", np.float32(2)))
    assert bench.guide.seen[-1].actions == [Action("gain", 2.0)]
    assert is_driving(outcome)
    assert words in outcome.alarms[0].remedy
