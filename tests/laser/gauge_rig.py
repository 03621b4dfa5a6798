"""The guide and supervisor on the phantom, stepped by hand."""

from trocar.core.guide import Action
from trocar.core.supervisor import Supervisor


class GaugeRig:
    def __init__(self, guide, phantom):
        self.guide, self.phantom = guide, phantom
        self.supervisor, self.now, self.muted = Supervisor(guide), 0.0, set()
        self.run(0.1)
        self.run(0.1, Action("enable"))

    def run(self, seconds, *actions, samples=()):
        """Gives every alarm's code that came up."""
        codes = set()
        for _ in range(round(seconds / self.guide.tick_s)):
            self.now += self.guide.tick_s
            heard = [sample for sample in self.phantom.read(self.now) if sample.stream not in self.muted]
            self.outcome = self.supervisor.step(self.now, [*heard, *samples], [Action("hold"), *actions])
            self.phantom.write(self.now, self.outcome.commands)
            codes |= {alarm.code for alarm in self.outcome.alarms}
            actions = samples = ()
        return codes

    def pedal(self, down):
        self.phantom.operate(self.now + 0.0012, "footswitch", down)

    def cut(self, seconds):
        self.pedal(True)
        codes = self.run(seconds)
        self.pedal(False)
        return codes | self.run(0.2)

    @property
    def depth(self):
        return self.outcome.readings["depth_mm"]

    @property
    def permitted(self):
        return bool(self.outcome.commands["permit"][0])
