"""A session that steps a real supervisor in the server's thread, so that a busy machine cannot trip it."""

import time
from collections import deque

from trocar.core.interface import interface_of
from trocar.core.supervisor import Supervisor
from trocar.formats.recording import Label, Run
from trocar.phantoms import rehearse
from trocar.procedures import build_guide
from trocar.runtime.perception import Perceiver
from trocar.runtime.session import FRAME_S, Frame, Session, StreamStatus


class Bench(Session):
    """Each poll advances the clock by `poll_s`. `actions` lists all that came but the heartbeats."""

    def __init__(self, guide, phantom, procedure=None, *, settings=None, lease_s=1e9, poll_s=0.04):
        self.phantom, self.poll_s = phantom, poll_s
        self.supervisor = Supervisor(guide, lease_s=lease_s)
        self._perceiver = Perceiver(self.supervisor)
        self.run = Run(
            procedure=procedure,
            calibration=None,
            settings=settings or {},
            label=Label.SIMULATED,
            tick_s=guide.tick_s,
            inputs={port.name: port.kind for port in guide.inputs},
            faults=phantom.faults,
            controls=phantom.controls,
        ).declaring(interface_of(guide))
        self.now, self.outcome, self.actions, self.closed = 0.0, None, [], False
        self._pending = deque()

    @classmethod
    def rehearsing(cls, procedure, **options):
        """A procedure's own guide on its own phantom."""
        phantom, calibration, settings, _ = rehearse(procedure)
        return cls(build_guide(calibration, settings), phantom, procedure, settings=settings, **options)

    @property
    def running(self):
        return not self.closed

    def poll(self):
        frames = []
        for _ in range(round(self.poll_s / FRAME_S)):
            for _ in range(max(1, round(FRAME_S / self.run.tick_s))):
                self.now += self.run.tick_s
                actions = [self._pending.popleft() for _ in range(len(self._pending))]
                samples = [*self.phantom.read(self.now), *self._perceiver.results()[0]]
                self.outcome = self.supervisor.step(self.now, samples, actions)
                self._perceiver.show(self.outcome)
                self.phantom.write(self.now, self.outcome.commands)
            monitors = self.supervisor.streams.items()
            streams = {
                name: StreamStatus(m.rate_hz, m.accepted, m.dropped, "phantom") for name, m in monitors
            }
            latest = {name: m.latest for name, m in monitors if self.outcome.health[name] == "ok"}
            injected = frozenset(getattr(self.phantom, "injected", ()))
            frames.append(Frame(self.outcome, streams, latest, {}, self.phantom.truth(), 0, injected))
        return frames

    def act(self, action):
        self._pending.append(action)
        if action.name != "hold":
            self.actions.append(action)

    def inject(self, fault):
        self.phantom.inject(self.now, fault)

    def take_back(self, fault):
        self.phantom.take_back(self.now, fault)

    def operate(self, control, value):
        self.phantom.operate(self.now, control, value)

    def close(self):
        self.closed = True


def wait_until(condition, patience_s=30):
    deadline = time.monotonic() + patience_s
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
