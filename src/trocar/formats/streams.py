"""What every recorded file comes down to: named streams of timed samples."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Bools, Floats
from trocar.core.errors import InputError, unknown_name
from trocar.core.samples import Kind, Sample
from trocar.estimation.poses import is_known


@dataclass(frozen=True, eq=False)
class Stream:
    """The timed samples of one sensor, tool or topic in a file."""

    name: str
    kind: Kind | None
    """None where the samples are counted but their meaning is not known."""
    time_s: Floats
    """On the file's own clock, in the order recorded. NaN where the file does not say."""
    valid: Bools
    values: Callable[[], Iterable[Any]]
    """One value per sample, laid out as `Kind` says. Images are decoded as they are reached."""
    shape: tuple[int, ...] = ()
    unit: str | None = None
    components: tuple[str, ...] = ()
    """The name of each number in a value, where the file gives them, as for joints."""

    @classmethod
    def of(
        cls,
        name: str,
        kind: Kind,
        time_s: Floats,
        values: Floats,
        valid: Bools | None = None,
        unit: str | None = None,
    ) -> "Stream":
        """A stream of numbers. Samples that are not finite are invalid, and invalid samples hold NaN."""
        usable = is_known(values) if valid is None else is_known(values) & valid
        values = values.copy()
        values[~usable] = np.nan
        unit = "mm" if kind in (Kind.POSE, Kind.POINT) else unit
        return cls(name, kind, time_s, usable, lambda: values, values.shape[1:], unit)

    def __len__(self) -> int:
        return len(self.time_s)

    def array(self) -> NDArray[Any]:
        """Every value at once, which for a long video may not fit in memory."""
        values = self.values()
        return values if isinstance(values, np.ndarray) else np.array(list(values))

    def samples(self) -> Iterator[Sample]:
        for time_s, value, valid in zip(self.time_s, self.values(), self.valid, strict=True):
            yield Sample(self.name, float(time_s), value, bool(valid))


@dataclass(frozen=True, eq=False)
class Source:
    """What `open_source` returns: a file's streams, and what else it says of itself."""

    path: Path
    format: str
    frames: int
    """Images where there are any; otherwise rows, messages or samples."""
    streams: Sequence[Stream]
    spacing_mm: tuple[float, ...] | None = None
    """The size of a pixel across and down, or None where the file does not give one that can be trusted."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Facts that are particular to the format. Never anything that identifies a patient."""
    notes: Sequence[str] = ()

    def of_kind(self, *kinds: Kind) -> list[Stream]:
        return [stream for stream in self.streams if stream.kind in kinds]

    @property
    def numeric(self) -> list[Stream]:
        return [stream for stream in self.streams if stream.kind not in (Kind.IMAGE, Kind.TEXT, None)]

    def stream(self, name: str | None, *kinds: Kind) -> Stream:
        """The stream of this name among those of `kinds`; without a name, the only one."""
        found = {stream.name: stream for stream in (self.of_kind(*kinds) if kinds else self.streams)}
        noun = " ".join([*kinds[: len(kinds) == 1], "stream"]).strip()
        if name is not None:
            spelt = {known.casefold().strip("/"): stream for known, stream in found.items()}
            if (stream := found.get(name, spelt.get(name.casefold().strip("/")))) is None:
                raise unknown_name(noun, name, found, file=self.path)
            return stream
        if len(found) == 1:
            return next(iter(found.values()))
        if found:
            raise InputError(
                f"there is more than one {noun}", f"Name one of: {', '.join(found)}", file=self.path
            )
        raise InputError(f"there is no {noun}", "See what it holds with 'trocar inspect'", file=self.path)

    def timed(self, stream: Stream) -> Stream:
        """`stream`, for uses that need its times."""
        if not np.isfinite(stream.time_s).any():
            remedy = "Record time stamps, or state the rate after the file's name, as in @25Hz"
            raise InputError(f"{stream.name} has no times", remedy, file=self.path)
        return stream
