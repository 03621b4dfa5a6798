"""A session that steps a real supervisor in the server's thread, so that a busy machine cannot trip it."""

import threading
import time
from collections import deque
from contextlib import contextmanager

from playwright.sync_api import expect

from trocar.core.interface import interface_of
from trocar.core.supervisor import Supervisor
from trocar.formats.recording import Label, Run
from trocar.phantoms import rehearse
from trocar.procedures import build_guide
from trocar.runtime.perception import Perceiver
from trocar.runtime.session import FRAME_S, Frame, Session, StreamStatus

PATIENCE_S = 300
"""Of real time, which only a test that is going to fail waits out."""


class Bench(Session):
    """Each poll advances the clock by `poll_s`. `actions` lists all that came but the heartbeats.

    A test that must see one moment calls `stop_clock`, and so depends on no real time.
    """

    def __init__(
        self, guide, phantom, procedure=None, *, settings=None, lease_s=1e9, poll_s=0.04, stopped=False
    ):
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
        self._stop_when, self._stopped = None, threading.Event()
        self.request_count = 0
        if stopped:
            self._stopped.set()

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
            if self._stopped.is_set():
                break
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
            if self._stop_when and self._stop_when():
                self._stop_when = None
                self._stopped.set()
        return frames

    def stop_clock(self, when=lambda: True, within_s=60):
        """Run up to the first frame on which `when()` holds, and give its readings."""
        deadline_s = self.now + within_s
        self._stop_when = lambda: when() or self.now > deadline_s
        self._stopped.clear()
        assert self._stopped.wait(PATIENCE_S) and self.now <= deadline_s, "the condition never came true"
        return self.outcome.readings

    def start_clock(self):
        self._stopped.clear()

    def let_pass(self, seconds):
        """Of simulated time, and then stop the clock."""
        until_s = self.now + seconds
        self.stop_clock(lambda: self.now >= until_s, seconds + 1)

    def act(self, action):
        self._pending.append(action)
        if action.name != "hold":
            self.actions.append(action)
            self.request_count += 1

    def inject(self, fault):
        self.phantom.inject(self.now, fault)
        self.request_count += 1

    def take_back(self, fault):
        self.phantom.take_back(self.now, fault)
        self.request_count += 1

    def operate(self, control, value):
        self.phantom.operate(self.now, control, value)
        self.request_count += 1

    def close(self):
        self.closed = True


def catch_up(page, session):
    """Wait until the page shows the moment at which the session's clock was stopped."""
    expect(page.locator("#clock")).to_have_attribute("datetime", f"PT{session.now:.3f}S")


@contextmanager
def heard(session, count=1):
    """Waits after the block until what it did on the page has reached the session."""
    before = session.request_count
    yield
    wait_until(lambda: session.request_count >= before + count)


def wait_until(condition, patience_s=PATIENCE_S / 3):
    deadline = time.monotonic() + patience_s
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
