"""Any transform at any time, from a file's tracked poses and a configuration's fixed ones."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.frames import chain, frames_of, names_two_frames
from trocar.core.samples import Kind
from trocar.estimation.poses import poses_at
from trocar.formats.plus.config import PlusConfig
from trocar.formats.streams import Source, Stream


@dataclass(frozen=True)
class Tracking:
    source: Source
    config: PlusConfig | None = None
    renamed: Mapping[str, str] = field(default_factory=dict)
    """For files whose streams do not name their frames: `{"ProbeToTracker": "/ndi/probe"}`."""

    @property
    def streams(self) -> dict[str, Stream]:
        """The tracked transforms. A calibration in the configuration replaces one that was recorded."""
        found = {
            stream.name: stream for stream in self.source.of_kind(Kind.POSE) if names_two_frames(stream.name)
        }
        if any(name.startswith("ImageTo") for name in self.fixed):
            found = {name: found[name] for name in found if not re.match("ImageTo(?!CroppedImage)", name)}
        for name, stream in self.renamed.items():
            frames_of(name)
            found[name] = replace(self.source.stream(stream, Kind.POSE), name=name)
        return found

    @property
    def fixed(self) -> dict[str, Floats]:
        return self.config.transforms if self.config else {}

    @property
    def frames(self) -> set[str]:
        return {frame for name in (*self.streams, *self.fixed) for frame in frames_of(name)}

    def at(self, name: str, time_s: Floats) -> Floats:
        """A 4x4 matrix for each time, and NaN where a tool was hidden or its samples are too far apart."""
        links = _Links(self, time_s)
        try:
            poses = chain(links, name)
        except np.linalg.LinAlgError:
            cause = f"{links.used[-1]} is flat, so it cannot be inverted"
            raise InputError(cause, "Correct it", file=self.source.path) from None
        except InputError as error:
            if error.file is None:
                error.file, error.cause = self.source.path, self._missing(name) + error.cause
            raise
        return np.broadcast_to(poses, (len(time_s), 4, 4))

    def recorded(self, name: str | None) -> Stream:
        """A stream of this name, or else a chain of them at the times of the one nearest to its start."""
        known = [stream.name.casefold() for stream in self.source.of_kind(Kind.POSE)]
        if name is None or name.casefold() in known or not names_two_frames(name) or not self.streams:
            return self.source.stream(name, Kind.POSE)
        start = frames_of(name)[0]
        clock = max(self.streams.values(), key=lambda stream: (start in frames_of(stream.name), len(stream)))
        return Stream.of(name, Kind.POSE, clock.time_s, self.at(name, clock.time_s))

    def _missing(self, name: str) -> str:
        """The likely cause of a broken chain."""
        start, end = frames_of(name)
        tracked = {frame for stream in self.streams for frame in frames_of(stream)}
        if start not in self.frames:
            example = f"{start}To{'Probe' if 'Image' in start else 'Tracker'}"
            return f"a transform from {start}, such as {example}, is missing, so "
        if not tracked:
            return "tracked poses, such as ProbeToTracker, are missing, so "
        carriers = [frames_of(fixed)[1] for fixed in self.fixed if frames_of(fixed)[0] == start]
        return "".join(
            [f"{frame}ToTracker is missing, so " for frame in (*carriers, end) if frame not in tracked][:1]
        )


class _Links(Mapping[str, Floats]):
    """Interpolates and checks only the transforms that a chain turns out to need."""

    def __init__(self, tracking: Tracking, time_s: Floats) -> None:
        self._tracking, self._time_s = tracking, time_s
        self._streams, self._fixed = tracking.streams, tracking.fixed
        self.used: list[str] = []

    def __iter__(self) -> Iterator[str]:
        return iter(self._streams | self._fixed)

    def __len__(self) -> int:
        return len(self._streams | self._fixed)

    def __getitem__(self, name: str) -> Floats:
        self.used.append(name)
        source, config = self._tracking.source, self._tracking.config
        stream = self._streams.get(name)
        file = config.path if config and stream is None else source.path
        poses = self._fixed[name][None] if stream is None else stream.array()
        if stream is not None and not stream.valid.any():
            raise InputError(
                f"{name} is invalid in every frame", "Keep the tool in the tracker's view", file=file
            )
        if (np.linalg.det(np.nan_to_num(poses[:, :3, :3])) < -1e-12).any():
            remedy = (
                "Check the image orientation (MF, UF, ...) that it was calibrated in, and calibrate again"
            )
            raise InputError(f"{name} is mirrored: its determinant is negative", remedy, file=file)
        if stream is None or len(stream) == 1 or np.array_equal(stream.time_s, self._time_s, equal_nan=True):
            return poses
        return poses_at(self._time_s, source.timed(stream).time_s, poses)
