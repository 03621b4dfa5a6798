"""Perception beside the loop."""

import threading

import numpy as np
from runtime.toy import wait_for

from trocar.core.alarms import Severity
from trocar.core.guide import Decision
from trocar.core.ports import Input
from trocar.core.samples import Kind, Sample
from trocar.core.supervisor import Supervisor
from trocar.runtime.perception import Perceiver


class Looking:
    tick_s, outputs = 0.01, ()
    inputs = (Input(name="image", kind=Kind.IMAGE), Input(name="mean", kind=Kind.SIGNAL, perceived=True))

    def __init__(self):
        self.may_finish, self.seen_s = threading.Event(), []

    def step(self, now, inputs):
        return Decision({})

    def perception(self):
        return self

    def see(self, frames, readings):
        self.may_finish.wait(60)
        frame = frames["image"]
        self.seen_s.append(frame.time_s)
        return [Sample("mean", frame.time_s, np.array([1 / int(frame.value.max())]))]


def show(supervisor, perceiver, time_s, level=1, valid=True):
    perceiver.show(supervisor.step(time_s, [Sample("image", time_s, np.full((2, 2), level), valid)]))


def test_in_real_time_the_loop_never_waits_and_only_the_newest_good_frame_is_looked_at():
    supervisor = Supervisor(guide := Looking())
    perceiver = Perceiver(supervisor, real_time=True)
    for time_s in (0.01, 0.02, 0.03):
        show(supervisor, perceiver, time_s)
        assert perceiver.results() == ((), ())
    guide.may_finish.set()
    wait_for(lambda: perceiver.results()[0])
    show(supervisor, perceiver, 0.04, valid=False)
    wait_for(lambda: perceiver.results()[0])
    assert guide.seen_s == [0.01, 0.03]


def test_only_a_phantoms_loop_catches_up():
    supervisor = Supervisor(guide := Looking())
    show(supervisor, live := Perceiver(supervisor, real_time=True), 0.01)
    live.catch_up()
    assert not guide.seen_s
    show(supervisor, simulated := Perceiver(supervisor), 0.02)
    threading.Timer(0.02, guide.may_finish.set).start()
    simulated.catch_up()
    assert 0.02 in guide.seen_s


def test_an_exception_in_perception_is_a_fault():
    supervisor = Supervisor(guide := Looking())
    guide.may_finish.set()
    show(supervisor, perceiver := Perceiver(supervisor), 0.01, level=0)
    samples, (alarm,) = perceiver.results()
    assert (samples, alarm.severity, "ZeroDivisionError" in alarm.cause) == ((), Severity.FAULT, True)
