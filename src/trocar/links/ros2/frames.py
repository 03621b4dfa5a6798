"""tf: the pose of one named frame in another, chained through the transforms that have been heard."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.samples import Kind
from trocar.formats.ros_messages import numbers_of, stamp_of
from trocar.geometry.rotations import normalised, pose_from
from trocar.links.values import Report

SEPARATOR = " in "
"""A rig asks for `tool0 in base_link`."""
_HISTORY = 256
_MOST_FRAMES = 4096
_STATIC_REPEAT_S = 0.05
_MOST_NAMES_LISTED = 20


class _Edge:
    """A frame's recent poses in its parent, each as x, y, z and a quaternion. A static one has no time."""

    def __init__(self, parent: str, is_static: bool) -> None:
        self.parent, self.is_static = parent, is_static
        self.history: deque[tuple[float, Floats]] = deque(maxlen=1 if is_static else _HISTORY)

    def at(self, time_s: float) -> Floats | None:
        later_s, later = self.history[-1]
        if self.is_static:
            return pose_from(later[:3], later[3:])
        for stamp_s, numbers in reversed(self.history):
            if stamp_s <= time_s:
                share = (time_s - stamp_s) / (later_s - stamp_s) if later_s > stamp_s else 0.0
                # A quaternion and its negative are one rotation.
                turn = (1 - share) * numbers[3:] + math.copysign(share, numbers[3:] @ later[3:]) * later[3:]
                return pose_from((1 - share) * numbers[:3] + share * later[:3], turn / math.hypot(*turn))
            later_s, later = stamp_s, numbers
        return None


class FrameTree:
    def __init__(self, names: Iterable[str], problems: dict[str, str]) -> None:
        self._wanted = {name: [end.strip(" /") for end in name.split(SEPARATOR)] for name in names}
        for name, ends in self._wanted.items():
            if len(ends) != 2 or not all(ends) or ends[0] == ends[1]:
                raise InputError(f"{name!r} does not name two frames", "Write it like tool0 in base_link")
        self._problems = problems
        self._edges: dict[str, _Edge] = {}
        self._reported_s: dict[str, float] = {}
        self._looked_s = -math.inf
        self._has_news = False

    def add(self, transforms: Iterable[Any], is_static: bool) -> None:
        self._has_news = True
        for transform in transforms:
            child, parent = transform.child_frame_id.strip("/"), transform.header.frame_id.strip("/")
            stamp_s, numbers = stamp_of(transform) or 0.0, numbers_of(Kind.POSE, transform)
            numbers[3:] = normalised(numbers[3:])
            edge = self._edges.get(child)
            if edge is None and len(self._edges) >= _MOST_FRAMES:
                continue
            # A stamp from the past may be a clock that was set back. The link's own clock tells which.
            if (
                edge is None
                or (edge.parent, edge.is_static) != (parent, is_static)
                or stamp_s < edge.history[-1][0]
            ):
                edge = self._edges[child] = _Edge(parent, is_static)
            edge.history.append((stamp_s, numbers))

    def reports(self, now: float) -> Iterator[Report]:
        """A pose is as old as the oldest of its transforms, so one that falls silent makes it stale."""
        if is_due := abs(now - self._looked_s) >= _STATIC_REPEAT_S:
            self._looked_s = now
        has_news, self._has_news = self._has_news, False
        for name, (frame, reference) in self._wanted.items() if is_due or has_news else ():
            up, down = self._ancestors(frame), self._ancestors(reference)
            if (common := next((each for each in up if each in down), None)) is None:
                known = sorted({*self._edges, *(edge.parent for edge in self._edges.values())})
                listed = ", ".join(known[:_MOST_NAMES_LISTED])[:400] or "none"
                self._problems[name] = f"tf does not join {frame!r} to {reference!r}. Its frames: {listed}"
                continue
            sides = [[self._edges[each] for each in side[: side.index(common)]] for side in (up, down)]
            stamps = [edge.history[-1][0] for side in sides for edge in side if not edge.is_static]
            stamp_s = min(stamps, default=None)
            if not is_due if stamp_s is None else stamp_s == self._reported_s.get(name):
                continue
            pose, base = (_chained(side, stamp_s or 0.0) for side in sides)
            if pose is None or base is None:
                self._problems[name] = f"The transforms of {name!r} share no time. Give them one clock"
                continue
            if stamp_s is not None:
                self._reported_s[name] = stamp_s
            pose[:3, 3] -= base[:3, 3]
            pose[:3] = base[:3, :3].T @ pose[:3]
            yield Report(name, Kind.POSE, pose, stamp_s)

    def _ancestors(self, frame: str) -> list[str]:
        line = [frame]
        while (edge := self._edges.get(line[-1])) and edge.parent not in line:
            line.append(edge.parent)
        return line


def _chained(edges: list[_Edge], time_s: float) -> Floats | None:
    pose = np.eye(4)
    for edge in edges:
        if (step := edge.at(time_s)) is None:
            return None
        pose = step @ pose
    return pose
