"""The line between the loop and a phantom, with the watchdog that a real device has."""

from collections.abc import Sequence

from trocar.core.device import Commands
from trocar.core.samples import Sample
from trocar.phantoms import Phantom


class Cable:
    """Between the loop and the phantom, which lives on while the loop stalls."""

    def __init__(self, phantom: Phantom, safe: Commands, watchdog_s: float) -> None:
        self._phantom, self._safe, self._watchdog_s = phantom, safe, watchdog_s
        self._arrived: list[Sample] = []
        self._time_s = self._fed_s = 0.0
        self.delivered = safe
        self.ahead_s = 0.0
        """Of the loop's clock, against true time."""

    def advance(self, time_s: float) -> None:
        self._time_s = time_s
        if time_s - self._fed_s > self._watchdog_s:
            self._deliver(self._safe)
        self._arrived += self._phantom.read(time_s)

    def read(self, now: float) -> Sequence[Sample]:
        samples, self._arrived = self._arrived, []
        if self.ahead_s:
            return [sample._replace(time_s=sample.time_s + self.ahead_s) for sample in samples]
        return samples

    def write(self, now: float, commands: Commands) -> None:
        self._deliver(commands)

    def _deliver(self, commands: Commands) -> None:
        self.delivered, self._fed_s = commands, self._time_s
        self._phantom.write(self._time_s, commands)
