"""Several guides under one supervisor."""

import re
import tomllib
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from trocar.core import (
    Action,
    Alarm,
    Composite,
    Decision,
    Input,
    InputError,
    Kind,
    Output,
    Sample,
    Severity,
    State,
    Supervisor,
)
from trocar.formats.recording import Recording
from trocar.runtime import Rig
from trocar.runtime.station import open_station

QUARTER_TURN = np.array([[0, -1, 0, 10], [1, 0, 0, 20], [0, 0, 1, 30], [0, 0, 0, 1.0]])


class Relay:
    """Commands the newest point that it is given, and keeps what it saw."""

    inputs = (Input(name="given", kind=Kind.POINT, frame="Tracker", max_age_s=0.05),)
    outputs = (Output(name="sent", kind=Kind.POINT, frame="Tracker"),)

    def __init__(self, tick_s):
        self.tick_s, self.seen, self.alarms, self.withholds = tick_s, [], [], False

    def step(self, now, inputs):
        self.seen.append((now, inputs))
        sample = None if self.withholds else inputs.latest.get("given")
        return Decision({}, {"sent": sample and sample.value}, self.alarms, {"sent": np.zeros(3)})


class Bench:
    def __init__(self, first_tick_s=0.01, second_tick_s=0.01, transforms=None):
        self.first, self.second = Relay(first_tick_s), Relay(second_tick_s)
        transforms = {"SecondTrackerToFirstTracker": QUARTER_TURN} if transforms is None else transforms
        guides = {"first": self.first, "second": self.second}
        self.supervisor = Supervisor(Composite(guides, {"second.given": "first.sent"}, transforms))
        self.ticks = 0
        self.step(Action("enable"))

    def step(self, *actions, ticks=1):
        for _ in range(ticks):
            now, self.ticks = self.ticks * self.supervisor.guide.tick_s, self.ticks + 1
            samples = [Sample("first.given", now, np.array([11.0, 22, 33]))]
            outcome = self.supervisor.step(now, samples, [Action("hold"), *actions])
        return outcome


def test_a_wire_carries_a_point_into_the_other_frame():
    assert Bench().step().commands["second.sent"] == pytest.approx([2, -1, 3])


def test_two_frames_with_no_transform_are_refused():
    with pytest.raises(InputError, match="FirstTrackerToSecondTracker"):
        Bench(transforms={})


@pytest.mark.parametrize("slow_s", [0.04, 0.025])
def test_each_guide_keeps_its_own_tick_and_misses_no_sample(slow_s):
    bench = Bench(first_tick_s=slow_s)
    bench.step(ticks=1000)
    assert len(bench.second.seen) == 1001
    assert len(bench.first.seen) == pytest.approx(10 / slow_s, abs=2)
    times_s = [sample.time_s for _, inputs in bench.first.seen for sample in inputs.new["given"]]
    assert times_s == pytest.approx(0.01 * np.arange(len(times_s)))
    assert sum("given" in inputs.new for _, inputs in bench.second.seen) == len(bench.first.seen)


def test_one_fault_stops_all_at_once_and_a_slow_guide_hears_of_it():
    bench = Bench(second_tick_s=1.0)
    bench.step(ticks=5)
    bench.first.alarms = [Alarm(Severity.FAULT, "jam", "It is jammed", "Free it")]
    outcome = bench.step()
    assert (outcome.state, outcome.alarms[0].code) == (State.FAULT, "first.jam")
    assert not outcome.commands["second.sent"].any()
    bench.step()
    assert bench.second.seen[-1][1].state is State.FAULT


def test_a_guide_that_raises_leaves_the_others_their_retreat():
    bench = Bench()
    bench.first.step = lambda now, inputs: 1 / 0
    outcome = bench.step()
    assert (outcome.state, outcome.commands["first.sent"]) == (State.FAULT, None)
    assert list(outcome.commands["second.sent"]) == [0, 0, 0]


def test_a_withdrawn_output_pauses_the_guide_that_needs_it():
    bench = Bench()
    bench.first.withholds = True
    outcome = bench.step()
    assert (outcome.state, outcome.alarms[0].code) == (State.PAUSED, "second.stale:given")
    assert "given" not in bench.second.seen[-1][1].latest


RIG = """
[guides.liver]
procedure = "breathing"
[guides.lung]
procedure = "breathing"
settings = { tick_s = 0.05 }
[wires]
lung.fix = "liver.target"
[transforms]
LiverTrackerToLungTracker = "identity"
[devices.bench]
type = "phantom"
"""


def test_a_composed_rig_records_and_replays_whole(trocar, tmp_path):
    (tmp_path / "rig.toml").write_text(RIG)
    path = tmp_path / "run.mcap"
    assert trocar("run", tmp_path / "rig.toml", "--headless", "--seconds=1", "--record", path).code == 0
    assert "identical" in trocar("replay", path, "--check").out
    last = [tick.outcome for tick in Recording(path).ticks() if tick.outcome.state is State.ENABLED][-1]
    assert last.readings["lung.target_mm"].value is not None
    assert last.readings["liver.target_mm"].value is not None


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('LiverTrackerToLungTracker = "identity"', "", "wires.lung.fix: this joins the frames"),
        ('"identity"', "[[1000, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]", "not a rigid"),
        ("liver.target", "liver.gate", "gives a switch"),
        ("liver.target", "liver.taget", "Did you mean 'liver.target'"),
        ("tick_s", "tick", "guides.lung.settings"),
        ("[wires]", '[inputs]\nlung.fix = "bench"\n[wires]', "a wire feeds this input already"),
    ],
)
def test_a_wrong_rig_is_refused_with_its_place(right, wrong, message):
    with pytest.raises(InputError, match=re.escape(message)):
        open_station(Rig.parse(tomllib.loads(RIG.replace(right, wrong))))


def test_a_device_in_another_frame_needs_a_transform_which_is_applied_both_ways(tmp_path, monkeypatch):
    written = []
    link = SimpleNamespace(
        read=lambda now: [Sample("fix", now, np.array([1.0, 2, 3]))],
        write=lambda now, commands: written.append(commands["target"]),
        close=lambda: None,
    )
    monkeypatch.setattr("trocar.runtime.station.open_link", lambda *_: link)
    open_station(Rig.on_phantom("breathing")).run.calibration.save(tmp_path / "patient.json")
    route = {"device": "plus", "frame": "Reference"}
    rig = {
        "procedure": "breathing",
        "calibration": tmp_path / "patient.json",
        "devices": {"plus": {"type": "igtl"}},
    }
    rig |= {"inputs": {"surrogate": "plus", "fix": route}, "outputs": {"target": route}}
    with pytest.raises(InputError, match="ReferenceToTracker"):
        open_station(Rig.parse(rig))
    station = open_station(Rig.parse(rig | {"transforms": {"ReferenceToTracker": QUARTER_TURN.tolist()}}))
    with closing(station.devices) as devices:
        assert devices.read(0.0)[0].value == pytest.approx([8, 21, 33])
        devices.write(0.0, {"target": np.array([8.0, 21, 33])})
    assert written[0] == pytest.approx([1, 2, 3])


def test_a_held_guide_is_paused_alone_and_a_resting_one_wakes_with_its_last_samples():
    bench = Bench()
    guides = bench.supervisor.guide
    guides.held.add("second")
    outcome = bench.step()
    assert (outcome.state, bench.second.seen[-1][1].state) == (State.ENABLED, State.PAUSED)
    assert outcome.commands["first.sent"].any() and not outcome.commands["second.sent"].any()
    guides.resting |= {"first", "second"}
    steps = len(bench.first.seen)
    assert bench.step(ticks=100).commands["first.sent"] is None and len(bench.first.seen) == steps
    guides.resting.clear()
    bench.step()
    assert len(bench.first.seen[-1][1].new["given"]) == 17


def test_guides_take_their_turns_on_ticks_of_their_own():
    guides = {"fast": Relay(0.002), "early": Relay(0.01), "late": Relay(0.01)}
    supervisor = Supervisor(Composite(guides, turns_s={"early": 0.002, "late": 0.006}))
    for tick in range(20):
        supervisor.step(0.002 * tick)
    assert [round(1e3 * now) for now, _ in guides["early"].seen] == [0, 2, 12, 22, 32]
    assert [round(1e3 * now) for now, _ in guides["late"].seen] == [0, 6, 16, 26, 36]


def test_a_composed_rig_with_no_scan_refuses_a_robot():
    rig = {"guides": {"liver": {"procedure": "breathing"}}}
    with pytest.raises(InputError, match="no choice of robot"):
        open_station(Rig.parse(rig | {"devices": {"bench": {"type": "phantom", "robot": "ur5e"}}}))
