import pytest

from trocar.core.guide import Action
from trocar.core.states import State
from trocar.core.supervisor import Supervisor
from trocar.phantoms.vein.bench import Setup, set_up
from trocar.phantoms.vein.tissues import MODELS
from trocar.procedures import build_guide
from trocar.runtime.loop import run_loop, simulated_clock


class Session:
    """A guide on its phantom. `tamper` may change or drop each sample, and `act` plays the operator."""

    def __init__(self, tissue=MODELS[1], seed=1, enabled=True, artery=False, pictures="good", **settings):
        bench = set_up(Setup(tissue, settings, artery, pictures), seed)
        self.phantom, self.guide = bench.phantom, build_guide(bench.calibration, settings)
        self.tamper, self.attentive, self._actions = lambda sample: sample, True, []
        self.outcomes, self.truths = [], []
        self._ticks = run_loop(Supervisor(self.guide), self, simulated_clock(0.02, 600), self._operator)
        self.until(lambda outcome: not outcome.alarms)
        if enabled:
            self.act("enable")

    def read(self, now):
        return [kept for sample in self.phantom.read(now) if (kept := self.tamper(sample)) is not None]

    def write(self, now, commands):
        self.phantom.write(now, commands)

    def _operator(self, now):
        actions, self._actions = self._actions, []
        return [*actions, Action("hold")] if self.attentive else []

    @property
    def last(self):
        return self.outcomes[-1]

    @property
    def codes(self):
        return [alarm.code for alarm in self.last.alarms]

    def act(self, name, value=None):
        self._actions.append(Action(name, value))
        return self.run(0.04)

    def inject(self, fault):
        self.phantom.inject(self.last.time_s, fault)

    def until(self, condition, seconds=40):
        for _ in range(round(seconds / 0.02)):
            self.outcomes.append(next(self._ticks).outcome)
            self.truths.append(self.phantom.truth())
            if condition(self.last):
                return self
        raise AssertionError(f"still in {self.last.readings.get('step')}, with {self.codes}")

    def run(self, seconds):
        end_s = self.last.time_s + seconds - 1e-6
        return self.until(lambda outcome: outcome.time_s >= end_s)

    def reach(self, step):
        return self.until(lambda outcome: outcome.readings["step"] == step)

    def pause(self):
        """And wait until the robot has left the patient, and a site could have been seen."""
        return self.act("pause").reach("map").run(0.6)

    def enter_skin(self):
        return self.until(lambda _: self.phantom.flesh.in_skin)

    def stop(self):
        return self.until(lambda outcome: outcome.state is not State.ENABLED)


@pytest.fixture
def session():
    return Session
