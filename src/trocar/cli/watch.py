"""Following a session, in the browser or in the terminal."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import numpy as np
import typer

from trocar.cli.app import printable
from trocar.core.errors import TrocarError
from trocar.core.estimate import Estimate
from trocar.core.guide import Reading
from trocar.core.interrupts import until_interrupted
from trocar.runtime import Frame, Session
from trocar.runtime.replay import ReplaySession

HeadlessOption = Annotated[bool, typer.Option("--headless", help="Show it in the terminal, with no browser.")]
SecondsOption = Annotated[
    float | None, typer.Option("--seconds", min=0, metavar="S", help="Stop after this long, not on Ctrl-C.")
]

_POLL_S = 0.1
_LINE_S = 1.0
_MOST_NUMBERS_SHOWN = 12  # Four markers.


def watch(
    start: Callable[[], Session],
    headless: bool,
    port: int,
    browser: bool,
    seconds: float | None,
    restart: Callable[[str], Session] | None = None,
) -> None:
    """Start a session, show it until it ends or is interrupted, close it, and raise what went wrong in it.

    With `restart` the page can start a procedure afresh.
    """
    if headless:
        session = start()
        with _display(session) as show:
            with until_interrupted(), session:
                _follow(session, show, math.inf if seconds is None else seconds)
            if not isinstance(session, ReplaySession):
                show(session.poll())
    else:
        from trocar.console import show as show_in_browser
        from trocar.console.server import bind

        # The port is taken first, so that a busy one costs no earlier recording.
        with bind(port) as listener, start() as session:
            show_in_browser(session, start=restart, port=listener, open_browser=browser, seconds=seconds)
    if session.error:
        raise TrocarError(session.error)


def _follow(session: Session, show: Callable[[list[Frame]], None], seconds: float) -> None:
    """A live run ends by itself. A replay is ended here, at its end or after `seconds` of it."""
    while session.running:
        frames = session.poll()
        if isinstance(session, ReplaySession):
            shown = [frame for frame in frames if frame.outcome.time_s <= seconds]
            if session.at_end or len(shown) < len(frames):
                session.close()
            frames = shown
        show(frames)
        time.sleep(_POLL_S)


@contextmanager
def _display(session: Session) -> Iterator[Callable[[list[Frame]], None]]:
    title = f"{session.run.procedure or 'recording'} [{session.run.label}]"
    if not sys.stdout.isatty():
        print(title, flush=True)
        yield _Lines().show
        return
    from rich.live import Live
    from rich.text import Text

    with Live(auto_refresh=False) as live:

        def show(frames: list[Frame]) -> None:
            if frames:
                live.update(Text(printable(_page(title, frames[-1]))), refresh=True)

        yield show


class _Lines:
    """For a pipe or a log: a line a second, and one for each change of state or of the top alarm.

    Each line has every estimate, and those other readings that have changed since the last.
    """

    def __init__(self) -> None:
        self._gist: tuple[object, ...] = ()
        self._shown: dict[str, str] = {}

    def show(self, frames: list[Frame]) -> None:
        for frame in frames:
            outcome = frame.outcome
            gist = (outcome.time_s // _LINE_S, outcome.state, *(alarm.code for alarm in outcome.alarms[:1]))
            if gist == self._gist:
                continue
            before, self._shown, self._gist = self._shown, _readings(frame), gist
            readings = [
                f"{name} {text}"
                for name, text in self._shown.items()
                if isinstance(outcome.readings[name], Estimate) or text != before.get(name)
            ]
            parts = [f"{outcome.time_s:7.2f} s", f"{outcome.state.upper():8}", *readings, *_top_alarm(frame)]
            print(printable(" | ".join(parts).replace("\n", " ")), flush=True)


def _readings(frame: Frame) -> dict[str, str]:
    """Estimates come first."""
    named = sorted(frame.outcome.readings.items(), key=lambda item: not isinstance(item[1], Estimate))
    return {name: _spelt(reading) for name, reading in named if _fits(reading)}


def _page(title: str, frame: Frame) -> str:
    outcome = frame.outcome
    rows = _readings(frame)
    for name, stream in frame.streams.items():
        dropped = "".join(f", {count} dropped: {reason}" for reason, count in stream.dropped.items())
        rows[f"input {name}"] = f"{outcome.health[name]}, {stream.rate_hz:.4g} Hz{dropped}"
    rows |= {f"device {name}": device.summary for name, device in frame.devices.items()}
    width = max(map(len, rows), default=0)
    return "\n".join(
        [
            f"{title}  {outcome.time_s:.1f} s  {outcome.state.upper()}  (Ctrl-C stops)",
            *(_top_alarm(frame) or ["No alarm"]),
            *(f"  {name:{width}}  {text}" for name, text in rows.items()),
        ]
    )


def _top_alarm(frame: Frame) -> list[str]:
    return [f"{alarm.severity.name}: {alarm.cause}. {alarm.remedy}." for alarm in frame.outcome.alarms[:1]]


def _fits(reading: Reading) -> bool:
    """Maps and curves are for the console."""
    value = reading.value if isinstance(reading, Estimate) else reading
    return not isinstance(value, np.ndarray) or value.size <= _MOST_NUMBERS_SHOWN or value.shape == (4, 4)


def _spelt(reading: Reading) -> str:
    if isinstance(reading, Estimate):
        if reading.value is None:
            return f"withheld ({reading.reason})"
        if reading.radius95 is not None:
            return f"{_spelt(reading.value)} +/- {_spelt(reading.radius95)}"
        if reading.low95 is None:
            return f"{_spelt(reading.value)} (unchecked)"
        return f"{_spelt(reading.value)} ({_spelt(reading.low95)} to {_spelt(reading.high95)})"
    if isinstance(reading, np.ndarray):
        numbers = reading[:3, 3] if reading.shape == (4, 4) else reading.ravel()
        return f"({', '.join(map(_spelt, numbers.tolist()))})"
    if isinstance(reading, bool | np.bool_):
        return "yes" if reading else "no"
    if isinstance(reading, float | np.floating):
        return f"{reading:.4g}"
    return "-" if reading is None else str(reading)
