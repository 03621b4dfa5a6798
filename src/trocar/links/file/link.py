"""Playing a sequence, DICOM cine, bag, recording or table at the pace at which it was recorded."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import PositiveFloat

from trocar.core.device import Commands
from trocar.core.errors import InputError
from trocar.core.samples import Kind, Sample
from trocar.core.units import UNITS, unit_named
from trocar.formats.sources import open_source
from trocar.formats.streams import Source, Stream
from trocar.links.contract import Link, LinkStatus, Wire, Wiring
from trocar.links.feeds import Feed, remotes_of
from trocar.links.file.track import Track
from trocar.links.settings import UnitSettings
from trocar.links.tally import Tally


class Settings(UnitSettings):
    """The units are those of a table's columns that state none."""

    path: Path
    start_s: float | None = None
    """The time in the file at which playing starts. Give files that share a clock the same one."""
    speed: PositiveFloat = 1.0
    loop: bool = False


def connect(settings: Settings, wiring: Wiring) -> Link:
    if wiring.as_device:
        raise InputError("a phantom cannot play a file", 'Rehearse over type = "igtl"')
    if wiring.writes:
        raise InputError(f"a file cannot take the output {wiring.writes[0].port.name!r}", "Wire it elsewhere")
    return FileLink(settings, open_source(settings.path), wiring.reads)


class FileLink:
    def __init__(self, settings: Settings, source: Source, wires: Sequence[Wire]) -> None:
        self._settings = settings
        self._tally = Tally()
        for stream in source.streams:
            self._tally.hear(stream.name, stream.kind or "not decoded")
        streams: dict[str, Stream] = {}
        self._feeds: list[Feed] = []
        for wire in wires:
            names = [remote.name for remote in remotes_of(wire)]
            streams |= {name: source.timed(_named(source, name, settings)) for name in names}
            self._feeds.append(Feed(wire, settings.convention(), self._tally))
        latency = settings.latency_s
        self._latency_s = latency if isinstance(latency, dict) else dict.fromkeys(streams, latency)
        self._tracks = [Track(stream, settings.loop) for stream in streams.values()]
        self._first_s = min((track.time_s[0] for track in self._tracks), default=0.0)
        self._lap_s = max((track.end_s for track in self._tracks), default=0.0) - self._first_s
        if settings.start_s is not None:
            self._first_s = settings.start_s
        self._started_s: float | None = None

    def read(self, now: float) -> Sequence[Sample]:
        if self._started_s is None:
            self._started_s = now
        speed = self._settings.speed
        until_s = self._first_s + (now - self._started_s) * speed
        due = [report for track in self._tracks for report in track.due(self._first_s, until_s, self._lap_s)]
        self._tally.counters["received"] += len(due)
        samples = []
        for file_s, report in sorted(due, key=lambda timed: timed[0]):
            time_s = (
                self._started_s + (file_s - self._first_s) / speed - self._latency_s.get(report.name, 0.0)
            )
            for feed in self._feeds:
                if report.name in feed.names and (sample := feed.take(report, min(time_s, now))):
                    samples.append(sample)
        return samples

    def write(self, now: float, commands: Commands) -> None:
        """A file takes no outputs."""

    def send(self, now: float, samples: Sequence[Sample]) -> None:
        """A file takes no outputs."""

    def status(self) -> LinkStatus:
        playing = not all(track.has_ended for track in self._tracks)
        problems = [*(track.problem for track in self._tracks), *self._tally.problems.values()]
        problem = next(filter(None, problems), "" if playing else "the file has ended")
        # Folders are often named for patients, and the address is shown and recorded.
        return LinkStatus(
            self._settings.path.name, playing, dict(self._tally.counters), self._tally.heard, problem
        )

    def close(self) -> None:
        for track in self._tracks:
            track.close()


def _named(source: Source, name: str, settings: Settings) -> Stream:
    """A stream, or the columns of a table that a list such as `accel_*` or `2-4` names, side by side."""
    if source.format != "table":
        return replace(source.stream(name, *Kind), name=name)
    from trocar.formats.tables import read_table

    for stream in source.of_kind(Kind.POSE, Kind.TEXT):
        if stream.name.casefold() == name.casefold():
            return replace(stream, name=name)
    table = read_table(settings.path)
    if table.device_name:
        devices = sorted(set(table.text(table.device_name)))
        raise InputError(
            "it holds several devices", f"Add one to the path: :{', :'.join(devices)}", file=table.path
        )
    # The settings' units are converted later, so a column that states another is brought to them first.
    assumed = (
        settings.length_unit,
        settings.angle_unit,
        settings.force_unit,
        settings.acceleration_unit,
        settings.turn_rate_unit,
    )
    units = {UNITS[unit_named(unit) or unit].quantity: unit for unit in assumed}
    columns = [
        table.numbers([column], units.get(UNITS[unit].quantity) if (unit := table.unit(column)) else None)
        for column in table.select(name)
    ]
    values = np.hstack(columns)
    # An empty row says that there is no sample, as between the fixes of a target.
    filled = ~np.isnan(values).all(axis=1)
    return replace(Stream.of(name, Kind.SIGNAL, table.time_s()[filled], values[filled]), kind=None)
