"""The phantoms of several guides as one device, under the names that a composite guide uses."""

from collections.abc import Mapping, Sequence
from typing import Any

from trocar.core.composite import qualified, qualified_samples, share_of
from trocar.core.device import Commands
from trocar.core.guide import Action, Reading
from trocar.core.samples import Sample
from trocar.phantoms import Mendable, Rehearsal


class CompositePhantom:
    def __init__(self, rehearsals: Mapping[str, Rehearsal]) -> None:
        self._phantoms = {guide: rehearsal.phantom for guide, rehearsal in rehearsals.items()}
        self._scripts = {
            guide: rehearsal.script for guide, rehearsal in rehearsals.items() if rehearsal.script
        }
        self.faults: dict[str, str] = {}
        self.controls: dict[str, str] = {}
        for guide, phantom in self._phantoms.items():
            self.faults |= qualified(guide, phantom.faults)
            self.controls |= qualified(guide, phantom.controls)

    def read(self, now: float) -> Sequence[Sample]:
        return [
            sample
            for guide, phantom in self._phantoms.items()
            for sample in qualified_samples(guide, phantom.read(now))
        ]

    def write(self, now: float, commands: Commands) -> None:
        for guide, phantom in self._phantoms.items():
            phantom.write(now, share_of(guide, commands))

    def close(self) -> None:
        for phantom in self._phantoms.values():
            phantom.close()

    def inject(self, now: float, fault: str) -> None:
        guide, _, name = fault.partition(".")
        self._phantoms[guide].inject(now, name)

    @property
    def injected(self) -> set[str]:
        mendable = {guide: each for guide, each in self._phantoms.items() if isinstance(each, Mendable)}
        return {f"{guide}.{fault}" for guide, phantom in mendable.items() for fault in phantom.injected}

    def take_back(self, now: float, fault: str) -> None:
        guide, _, name = fault.partition(".")
        if isinstance(phantom := self._phantoms[guide], Mendable):
            phantom.take_back(now, name)

    def operate(self, now: float, control: str, value: Any) -> None:
        guide, _, name = control.partition(".")
        self._phantoms[guide].operate(now, name, value)

    def truth(self) -> Mapping[str, Reading]:
        truths = [qualified(guide, phantom.truth()) for guide, phantom in self._phantoms.items()]
        return {name: value for truth in truths for name, value in truth.items()}

    def script(self, now: float) -> Sequence[Action]:
        return [
            action._replace(name=f"{guide}.{action.name}")
            for guide, script in self._scripts.items()
            for action in script(now)
        ]
