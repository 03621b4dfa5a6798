"""The control loop's process. However it is ended, the devices' last commands are the safe ones."""

import gc
import math
import signal
import socket
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from trocar.core.alarms import Alarm, Severity
from trocar.core.device import Commands
from trocar.core.errors import DeviceError, TrocarError
from trocar.core.guide import Action
from trocar.core.interrupts import on_ending
from trocar.core.samples import Sample
from trocar.core.streams import Health
from trocar.core.supervisor import Outcome
from trocar.formats.recording import Status, StreamStatus
from trocar.runtime.channel import Channel
from trocar.runtime.clock import PhantomClock, RealClock, claim_priority
from trocar.runtime.devices import PATIENCE_S
from trocar.runtime.ending import Ending
from trocar.runtime.loop import run_loop
from trocar.runtime.perception import Perceiver
from trocar.runtime.recorder import RecorderLine
from trocar.runtime.session import FRAME_S, Frame
from trocar.runtime.station import Station
from trocar.runtime.switches import PREFIX

_VIEWER_PATIENCE_S = 2.0


class Job(NamedTuple):
    open_station: Callable[[], Station]
    record: Path | None = None
    seconds: float = math.inf
    paced: bool = True
    """False runs a phantom as fast as it computes."""
    priority: bool = True
    """Whether a loop on real devices asks for real-time priority."""
    only_with: tuple[str, ...] = ()
    """If given, only the ticks that have any of these readings are recorded."""


def control(job: Job, viewer_end: socket.socket, recorder_end: socket.socket | None) -> None:
    """The process's body. It sends the viewer the Run, Frames, and any TrocarError that ended it."""
    viewer = Channel(viewer_end)
    ending = Ending()
    on_ending(ending.request)
    try:
        station = job.open_station()
        # The devices close first, so that no safe command stays queued while the disk is waited for.
        with ExitStack() as afterwards, closing(station.devices):
            recorder = None
            if recorder_end and job.record:
                recorder = RecorderLine(recorder_end, job.record, station.run)
                afterwards.callback(recorder.finish)
            loop = ControlLoop(station, job, viewer, recorder, ending)
            if station.real_time and job.priority:
                claim_priority()
            loop.run()
        loop.raise_lasting_trouble()
    except TrocarError as error:
        viewer.put(error)
    except (Exception, KeyboardInterrupt) as error:
        traceback.print_exc()
        cause = f"the control loop failed with {type(error).__name__}: {error}"
        viewer.put(TrocarError(cause, "Keep the recording and report this"))
    on_ending(signal.SIG_IGN)  # Python drops its own handlers as it exits.
    viewer.drain(_VIEWER_PATIENCE_S)


class ControlLoop:
    """Joins a station to the viewer and the recorder, and never waits for either."""

    def __init__(
        self, station: Station, job: Job, viewer: Channel, recorder: RecorderLine | None, ending: Ending
    ) -> None:
        self._station = station
        self._job = job
        self._viewer = viewer
        self._recorder = recorder
        self._ending = ending
        tick_s = station.run.tick_s
        self._clock = RealClock(tick_s) if station.real_time else PhantomClock(tick_s, job.paced)
        self._sources = {
            wire.port.name: f"{device}:{','.join(wire.remote)}"
            for device, wiring in station.devices.wirings.items()
            for wire in wiring.reads
        }
        self._perceiver = Perceiver(station.supervisor, station.real_time)
        self._switch_samples: list[Sample] = []
        self._sent: dict[str, Sample] = {}
        self._shown: Outcome | None = None

    def run(self) -> None:
        station, recorder, perceiver = self._station, self._recorder, self._perceiver
        # A full collection of everything that was imported would take many ticks.
        gc.freeze()
        ticks = run_loop(station.supervisor, self, self._clock, self._actions, self._alarms, perceiver)
        with threadpool_limits(1), closing(ticks):
            self._viewer.put(station.run)
            self._viewer.drain(_VIEWER_PATIENCE_S)
            for tick in ticks:
                self._ending.tick_began_s = math.inf
                is_last = self._ending.is_complete(tick.outcome, station.supervisor.safe_commands)
                is_shown = is_last or self._frame_is_due(tick.outcome)
                status = self._publish(tick.outcome, is_last) if is_shown else None
                self._viewer.flush()
                if recorder and self._is_kept(tick.outcome):
                    recorder.add(tick, status, at_once=bool(self._job.only_with))
                    if not (station.real_time or self._job.paced):
                        recorder.keep_pace()
                if is_last:
                    break

    def raise_lasting_trouble(self) -> None:
        """A run that lost its recording, or never heard an input that it needs, has not gone well."""
        for alarm in self._recorder.alarms if self._recorder else ():
            raise TrocarError(alarm.cause, alarm.remedy, file=self._job.record)
        if self._shown and self._shown.time_s >= PATIENCE_S and self._station.real_time:
            for alarm in self._shown.alarms:
                if alarm.severity >= Severity.PAUSE and alarm.code.startswith(f"{Health.WAITING}:"):
                    raise DeviceError(alarm.cause, alarm.remedy)

    def read(self, now: float) -> Sequence[Sample]:
        # A phantom's time can wait, so compiling its kernels or loading a network does not count as hung.
        self._ending.tick_began_s = time.monotonic() if self._station.real_time else math.inf
        samples = self._station.devices.read(now)
        self._perceiver.catch_up()
        self._ending.tick_began_s = min(self._ending.tick_began_s, time.monotonic())
        if self._station.switches is None:
            return samples
        self._switch_samples = [sample for sample in samples if sample.stream.startswith(PREFIX)]
        return [sample for sample in samples if not sample.stream.startswith(PREFIX)]

    def write(self, now: float, commands: Commands) -> None:
        supervisor = self._station.supervisor
        # Commands that sat out a stall rest on old samples. The supervisor faults on the next tick.
        expired = self._clock.read() - now > supervisor.max_gap_s
        self._station.devices.write(now, supervisor.safe_commands if expired else commands)

    def close(self) -> None:
        self._station.devices.close()

    def _actions(self, now: float) -> list[Action]:
        station = self._station
        actions = [*station.script(now)] if station.script else []
        if station.switches:
            actions += station.switches.step(now, self._switch_samples)
        for request, *details in self._viewer.take():
            if request == "inject":
                station.devices.inject(now, *details)
            elif request == "take_back":
                station.devices.take_back(now, *details)
            elif request == "operate":
                station.devices.operate(now, *details)
            elif request == "end":
                self._ending.requested = True
            # Where the rig names an operator, a console may watch and make things safer, but no more.
            elif station.switches is None or details[0].name in ("pause", "stop"):
                actions.append(details[0])
        if self._ending.requested or self._viewer.ended or now >= self._job.seconds:
            self._ending.begin(now)
            actions.append(Action("stop", None, "trocar"))
        return actions

    def _alarms(self, now: float) -> list[Alarm]:
        alarms = self._station.devices.alarms(now)
        for part in (self._station.switches, self._recorder):
            alarms += part.alarms if part else ()
        return alarms

    def _is_kept(self, outcome: Outcome) -> bool:
        return not self._job.only_with or any(name in outcome.readings for name in self._job.only_with)

    def _frame_is_due(self, outcome: Outcome) -> bool:
        shown = self._shown
        return (
            shown is None
            or outcome.state is not shown.state
            or outcome.time_s - shown.time_s >= FRAME_S - self._station.run.tick_s / 2
        )

    def _publish(self, outcome: Outcome, is_last: bool) -> Status:
        self._shown = outcome
        devices, monitors = self._station.devices, self._station.supervisor.streams
        devices.show(outcome)
        streams = {
            name: StreamStatus(
                0.0 if outcome.health[name] is Health.STALE else monitor.present_rate_hz(outcome.time_s),
                monitor.accepted,
                dict(monitor.dropped),
                self._sources.get(name, "perception" if monitor.port.perceived else "not wired"),
            )
            for name, monitor in monitors.items()
        }
        status = Status(streams, devices.statuses, devices.truth(), self._clock.missed_ticks)
        # A viewer that has not taken the last frame misses this one.
        if not self._viewer.backlog or is_last:
            # An image may stand for many frames, so each sample is sent once and the session keeps it.
            unsent = {
                name: monitor.latest
                for name, monitor in monitors.items()
                if monitor.latest and monitor.latest is not self._sent.get(name)
            }
            self._sent |= unsent
            frame = Frame(outcome, streams, unsent, status.devices, status.truth, status.missed_ticks)
            self._viewer.put(frame._replace(injected=devices.injected))
        return status
