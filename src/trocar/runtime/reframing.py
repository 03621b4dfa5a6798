"""A link whose points and poses are in another frame than the guide's."""

from collections.abc import Mapping, Sequence

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.device import Commands
from trocar.core.samples import Sample
from trocar.links import Link, LinkStatus


class Reframed:
    """`inward` and `outward` have a transform for each input and output that needs one."""

    def __init__(self, link: Link, inward: Mapping[str, Floats], outward: Mapping[str, Floats]) -> None:
        self._link, self._inward, self._outward = link, inward, outward

    def read(self, now: float) -> Sequence[Sample]:
        return [
            sample._replace(value=frames.moved(self._inward[sample.stream], sample.value))
            if sample.stream in self._inward and sample.valid
            else sample
            for sample in self._link.read(now)
        ]

    def write(self, now: float, commands: Commands) -> None:
        moved = {
            name: frames.moved(transform, value)
            for name, transform in self._outward.items()
            if (value := commands.get(name)) is not None
        }
        self._link.write(now, {**commands, **moved})

    def send(self, now: float, samples: Sequence[Sample]) -> None:
        self._link.send(now, samples)

    def status(self) -> LinkStatus:
        return self._link.status()

    def close(self) -> None:
        self._link.close()
