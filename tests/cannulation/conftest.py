import copy

import pytest

from trocar.core.guide import Action
from trocar.core.states import State
from trocar.core.supervisor import Supervisor
from trocar.phantoms.vein.bench import Setup, set_up
from trocar.phantoms.vein.tissues import MODELS
from trocar.procedures import build_guide
from trocar.runtime.loop import run_loop
from trocar.studies.faults.scene import _Punctual
from trocar.studies.faults.twins import twin_of

STEPS = ("place", "land", "confirm", "follow", "insert", "skin", "draw", "infuse")


class Session:
    """A guide on its phantom. `tamper` may change or drop each sample, and `act` plays the operator."""

    def __init__(self, tissue, seed, artery, pictures, settings):
        bench = set_up(Setup(tissue, settings, artery, pictures), seed)
        self.phantom, self.guide = bench.phantom, build_guide(bench.calibration, settings)
        self.tamper, self.attentive, self._actions = lambda sample: sample, True, []
        self.outcomes, self.truths, self._supervisor = [], [], Supervisor(self.guide)
        self._perceiver, self._ticks = _Punctual(self._supervisor), None
        self.until(lambda outcome: not outcome.alarms)

    def twin(self):
        bare = copy.copy(self)
        bare.outcomes = bare.truths = bare._ticks = None
        twin = twin_of(bare)
        twin.outcomes, twin.truths = [*self.outcomes], [*self.truths]
        return twin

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
        clock = (0.02 * index for index in range(len(self.outcomes), 30_000))
        self._ticks = self._ticks or run_loop(
            self._supervisor, self, clock, self._operator, perceiver=self._perceiver
        )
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


@pytest.fixture(scope="session")
def session():
    """Gives a run that has come as far as `at`: a step, or the needle's entering the `skin`.

    Tests that begin alike get copies of one lead-in.
    """
    lead_ins = {}

    def begin(tissue=MODELS[1], seed=1, enabled=True, artery=False, pictures="good", at=None, **settings):
        kept = lead_ins.setdefault((tissue, seed, artery, pictures, *settings.items()), {})
        if not kept:
            kept[None] = Session(tissue, seed, artery, pictures, settings)
        if at is None:
            return kept[None].twin().act("enable") if enabled else kept[None].twin()
        if at not in kept:
            before = [step for step in STEPS[: STEPS.index(at)] if step in kept]
            run = kept[before[-1]].twin() if before else kept[None].twin().act("enable")
            kept[at] = run.enter_skin() if at == "skin" else run.reach(at)
        return kept[at].twin()

    return begin
