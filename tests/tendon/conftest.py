import copy
import functools

import numpy as np
import pytest

from trocar.core.guide import Action
from trocar.core.supervisor import Supervisor
from trocar.formats.tables import read_table
from trocar.phantoms import rehearse
from trocar.procedures import build_guide, tendon


class Rig:
    """The supervised guide on a phantom. `tamper` may change the samples on their way to it."""

    def __init__(self, phantom, calibration, settings):
        self.phantom, self.guide = phantom, build_guide(calibration, settings)
        self.supervisor = Supervisor(self.guide)
        self.now, self.tamper, self.outcomes, self.tips = 0.0, lambda sample: sample, [], []

    def run(self, seconds, *actions):
        """Returns the last outcome. Each action is a name, or a name and a value, for the first tick."""
        for _ in range(round(seconds / 0.01)):
            samples = filter(None, map(self.tamper, self.phantom.read(self.now)))
            acts = [Action(each) if isinstance(each, str) else Action(*each) for each in ("hold", *actions)]
            self.outcomes.append(self.supervisor.step(self.now, list(samples), acts))
            self.phantom.write(self.now, self.outcomes[-1].commands)
            self.tips.append(self.phantom.truth()["tip_mm"])
            self.now, actions = self.now + 0.01, ()
        return self.outcomes[-1]

    def start(self, seconds=2.0):
        self.run(0.1)
        assert self.run(seconds, "enable").state == "enabled", self.outcomes[-1].alarms
        return self

    def inject(self, fault):
        self.phantom.inject(self.now, fault)

    @property
    def codes(self):
        return [alarm.code for alarm in self.outcomes[-1].alarms]

    def rmse_mm(self, seconds, axes=2):
        ticks = round(seconds / 0.01)
        wanted = [outcome.readings["wanted_mm"] for outcome in self.outcomes[-ticks:]]
        return np.sqrt(np.mean(np.sum((np.array(self.tips[-ticks:]) - wanted)[:, :axes] ** 2, axis=1)))

    def top_speed_mm_s(self):
        return np.linalg.norm(np.diff(self.tips, axis=0), axis=1).max() / 0.01

    def sent(self):
        return np.array(
            [each.commands["servo"] for each in self.outcomes if each.commands["servo"] is not None]
        )


@pytest.fixture(scope="session")
def rehearsal():
    return rehearse("tendon", 7)


@pytest.fixture(scope="session")
def model(rehearsal):
    return tendon.Model.from_calibration(rehearsal.calibration)


@pytest.fixture
def rig(rehearsal):
    """`rig(**settings)` is a fresh rig with those settings changed."""
    return lambda calibration=rehearsal.calibration, **changes: Rig(
        copy.deepcopy(rehearsal.phantom), calibration, {**rehearsal.settings, **changes}
    )


@pytest.fixture(scope="session")
def dvrk(data):
    """`dvrk(name)` is one of the real runs."""

    @functools.cache
    def log(name):
        table = read_table(data / "tendon" / "dvrk-hwang2020" / f"{name}.csv")
        return tendon.log_to_fit(table, "cmd_*", "tip_*", tendon.load_tool("dvrk-psm"))

    return log
