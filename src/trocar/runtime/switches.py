"""A footswitch or a button box as the operator."""

from collections.abc import Iterable, Sequence

from trocar.core.alarms import Alarm, Severity
from trocar.core.guide import Action
from trocar.core.ports import Input
from trocar.core.samples import Kind, Sample
from trocar.core.streams import Health, StreamMonitor

PREFIX = "operator."
MAX_SILENCE_S = 0.5
"""Five missed levels from a switch that reports ten times a second."""

_NAME = "switches"


def switch_port(name: str) -> Input:
    return Input(name=PREFIX + name, kind=Kind.SWITCH, max_age_s=MAX_SILENCE_S)


class SwitchOperator:
    """Holds the lease for as long as every switch keeps reporting its level.

    `stop` acts while it is down and `enable` pauses while it is up. Otherwise a switch acts only as it goes
    down, having been seen up just before, so a pedal that is held or stuck can never rearm.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._monitors = {PREFIX + name: StreamMonitor(switch_port(name)) for name in names}
        self._holding = False
        self.alarms: list[Alarm] = []

    def step(self, now: float, samples: Sequence[Sample]) -> list[Action]:
        """`samples` are those of the switches."""
        pedal = self._monitors[PREFIX + "enable"].latest
        names = [name for sample in samples if (name := self._action_of(now, sample))]
        button = any(
            sample.stream == PREFIX + "pause" and sample.value[0] for sample in samples if sample.valid
        )
        if "enable" in names and not button and not (pedal and pedal.value[0]):
            # A pedal that reports faster than the loop ticks was up and then down. That is one press.
            pressed = names.index("enable")
            names = [name for name in names[:pressed] if name != "pause"] + names[pressed:]
        # Between two of its reports a stop is still down, and a pedal pressed just then must not enable.
        if (stop := self._monitors.get(PREFIX + "stop")) and stop.latest and stop.latest.value[0]:
            names.append("stop")
        self.alarms = [
            Alarm(
                Severity.PAUSE,
                f"{health}:{stream}",
                f"The operator's switch '{stream.removeprefix(PREFIX)}' does not report its level",
                "Check its cable, then release the pedal and press it again",
            )
            for stream, monitor in self._monitors.items()
            if (health := monitor.health(now)) is not Health.OK
        ]
        was_holding, self._holding = self._holding, not self.alarms
        if self._holding:
            return [Action(name, None, _NAME) for name in ("hold", *names)]
        safer = [name for name in names if name in ("stop", "pause")]
        return [Action(name, None, _NAME) for name in safer + ["release"] * was_holding]

    def _action_of(self, now: float, sample: Sample) -> str | None:
        monitor = self._monitors[sample.stream]
        before = monitor.latest
        if not monitor.accept(now, sample):
            return None
        name = sample.stream.removeprefix(PREFIX)
        if not sample.value[0]:
            return "pause" if name == "enable" else None
        seen_up = before is not None and not before.value[0] and now - before.time_s <= MAX_SILENCE_S
        return name if seen_up else None
