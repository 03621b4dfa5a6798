"""What every open page shares: the current session and its recent frames."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trocar.console import wire
from trocar.console.audience import Audience
from trocar.console.saving import products
from trocar.core.alarms import Alarm
from trocar.core.plugins import PROCEDURES
from trocar.core.states import State
from trocar.runtime.session import FRAME_S, Frame, Session

Start = Callable[[str], Session]
"""Starts the named procedure on its phantom."""

_HISTORY_S = 30.0
"""A page that has just opened gets this much, so that its traces are full."""
_MOST_INLINE_NUMBERS = 64


class Feed:
    """Used from the server's event loop only."""

    def __init__(self, session: Session | None, start: Start | None, stale_after_s: float) -> None:
        self.session = session
        records = PROCEDURES.working()
        self.choices = [name for name, record in records.items() if start and record.phantom]
        self.panels = {name: record.panel for name, record in records.items() if record.panel}
        self.audience = Audience()
        self.frame_count = 0
        self.arrays: dict[str, NDArray[Any]] = {}
        """The newest frame's images and large arrays. Frames refer to them, so each is sent on change."""
        self._stale_after_s = stale_after_s
        self._start = start
        self._starting: str | None = None
        self._switch: asyncio.Task[None] | None = None
        self._problem: str | None = None
        self._generation = 0
        self._newest: Frame | None = None
        self._history: deque[str] = deque(maxlen=round(_HISTORY_S / FRAME_S))
        self._products = list(products(session)) if session else []
        self._waiting_speed: float | None = None
        if session and session.duration_s is not None:
            self._waiting_speed, session.speed = session.speed, 0.0

    @property
    def holder(self) -> str | None:
        """Who holds the control lease of a run that is happening now."""
        if self.session and self.session.running and self.session.duration_s is None and self._newest:
            return self._newest.outcome.operator
        return None

    @property
    def is_enabled(self) -> bool:
        return bool(self.holder and self._newest and self._newest.outcome.state is State.ENABLED)

    def begin_replay(self) -> None:
        """A replay waits at its start until a page has shown it."""
        if self.session and self._waiting_speed is not None:
            self.refresh()
            self.session.speed, self._waiting_speed = self._waiting_speed, None

    def refresh(self) -> None:
        for frame in self.session.poll() if self.session else ():
            if frame.outcome.state is State.ENABLED and not self.is_enabled:
                self.audience.interruption = None
            self._newest, self.arrays = frame, {}
            self._history.append(self._encoded(frame))
            self.frame_count += 1

    def frames_since(self, count: int) -> list[str]:
        return list(islice(reversed(self._history), self.frame_count - count))[::-1]

    def status(self) -> dict[str, Any]:
        """All that the page shows around the panel."""
        status: dict[str, Any] = {
            "generation": self._generation,
            "stale_after_s": self._stale_after_s,
            "choices": self.choices,
            "panels": list(self.panels),
            "starting": self._starting,
            "problem": self._problem,
            **self.audience.status(self.holder),
        }
        if session := self.session:
            run = session.run
            status["run"] = {
                **run.model_dump(include={"procedure", "label", "settings", "faults", "controls"}),
                "specs": {name: spec._asdict() for name, spec in run.readings.items()},
                "guides": {
                    name: {"procedure": member.calibration.procedure, "settings": member.settings}
                    for name, member in (run.composition.guides if run.composition else {}).items()
                },
                "duration_s": session.duration_s,
                "products": self._products,
            }
            status |= {
                "running": session.running,
                "problem": session.error,
                "speed": self._waiting_speed or session.speed,
                "marks": [{"time_s": time_s, **_spelled_out(alarm)} for time_s, alarm in session.alarm_marks],
            }
        if self._newest:
            status["tick"] = _tick_status(self._newest)
        return status

    def choose(self, procedure: str, again: bool = False) -> None:
        """End the present run and start another in the background. The same one only if asked `again`."""
        is_present = self.session is not None and self.session.run.procedure == procedure
        if self.is_enabled or (is_present and not again):
            return
        if self._start and not self._starting and procedure in self.choices:
            previous, self._starting = self.session, procedure
            self._replace(None)
            self._switch = asyncio.create_task(self._switch_to(procedure, self._start, previous))

    async def settle(self) -> None:
        """Wait for a run that is starting, so that it can be closed."""
        if self._switch:
            await self._switch

    async def _switch_to(self, procedure: str, start: Start, previous: Session | None) -> None:
        try:
            if previous:
                await asyncio.to_thread(previous.close)
            self._replace(await asyncio.to_thread(start, procedure))
        except Exception as error:  # The page is where the person is looking.
            self._problem = f"Could not start {procedure}: {error}"
        finally:
            self._starting = None

    def _replace(self, session: Session | None) -> None:
        self.session, self._newest, self._problem, self.arrays = session, None, None, {}
        self._products = list(products(session)) if session else []
        self._history.clear()
        self.audience.interruption = None
        self._generation += 1

    def _encoded(self, frame: Frame) -> str:
        outcome = frame.outcome
        groups: dict[str, Mapping[str, Any]] = {
            "readings": outcome.readings,
            "commands": outcome.commands,
            "inputs": {name: sample.value for name, sample in frame.latest.items()},
            "truth": frame.truth,
        }
        shown = {
            group: {name: self._inline(f"{group}/{name}", value) for name, value in values.items()}
            for group, values in groups.items()
        }
        return wire.encode({"time_s": outcome.time_s, "state": outcome.state, **shown})

    def _inline(self, key: str, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.size > _MOST_INLINE_NUMBERS:
            self.arrays[key] = value
            return {"array": key}
        return wire.spelled_out(value)


def _tick_status(frame: Frame) -> dict[str, Any]:
    outcome = frame.outcome
    ages_s = {name: outcome.time_s - sample.time_s for name, sample in frame.latest.items()}
    return {
        "time_s": outcome.time_s,
        "state": outcome.state,
        "alarms": [{**_spelled_out(alarm), "ended": alarm.code in outcome.ended} for alarm in outcome.alarms],
        "silenced": outcome.silenced,
        "holder": outcome.operator,
        "streams": {
            name: {**stream._asdict(), "health": outcome.health.get(name, "ok"), "age_s": ages_s.get(name)}
            for name, stream in frame.streams.items()
        },
        "devices": {name: device._asdict() for name, device in frame.devices.items()},
        "missed_ticks": frame.missed_ticks,
        "injected": sorted(frame.injected),
    }


def _spelled_out(alarm: Alarm) -> dict[str, Any]:
    return {**alarm._asdict(), "severity": alarm.severity.name}
