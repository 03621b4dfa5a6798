"""Where the tip should be: along a path, or wherever a person steers it."""

import math
from collections.abc import Sequence

import numpy as np

from trocar.core.arrays import Floats
from trocar.procedures.tendon.settings import Settings

MAX_MASTER_JUMP_MM = 50.0
"""No hand goes this far between two samples, so the master has been swapped or has glitched."""
_CIRCLE_POINTS = 360


def path_points(settings: Settings) -> Floats | None:
    if settings.circle is None:
        return None if settings.path is None else np.array(settings.path)
    angles = np.linspace(0, 2 * math.pi, _CIRCLE_POINTS + 1)
    ring = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    return np.asarray(settings.circle.centre_mm + settings.circle.radius_mm * ring)


class Route:
    """A path that is repeated if it ends where it began, and otherwise followed once."""

    def __init__(self, points_mm: Floats) -> None:
        self._along_mm = np.r_[0.0, np.cumsum(np.linalg.norm(np.diff(points_mm, axis=0), axis=1))]
        self._coordinates = points_mm.T.copy()
        self.length_mm = max(float(self._along_mm[-1]), 1e-9)
        self._closed = math.dist(points_mm[0], points_mm[-1]) < 1e-6
        self.travelled_mm = 0.0

    @property
    def laps(self) -> float:
        return (
            self.travelled_mm / self.length_mm
            if self._closed
            else min(1.0, self.travelled_mm / self.length_mm)
        )

    def point(self, ahead_mm: float = 0.0) -> Floats:
        along_mm = self.travelled_mm + ahead_mm
        along_mm = along_mm % self.length_mm if self._closed else along_mm
        return np.array([np.interp(along_mm, self._along_mm, values) for values in self._coordinates])


class Clutch:
    """Turns a master's positions into scaled steps. Engaging it never moves the tool."""

    def __init__(self, scale: float) -> None:
        self.scale = scale
        self._last: tuple[str, Floats] | None = None

    @property
    def holder(self) -> str | None:
        """The source that is steering."""
        return self._last and self._last[0]

    def release(self) -> None:
        self._last = None

    def follow(self, source: str, master_mm: Sequence[float] | Floats) -> Floats | None:
        """None for a leap, which moves nothing."""
        position, last = np.array(master_mm, dtype=float), self._last
        self._last = source, position
        if last is None or last[0] != source:
            return np.zeros(3)
        return (
            None if math.dist(position, last[1]) > MAX_MASTER_JUMP_MM else self.scale * (position - last[1])
        )


class Target:
    """The wanted point. It moves at a bounded speed, also on the way to a path's start."""

    def __init__(self, settings: Settings) -> None:
        points = path_points(settings)
        self.route = None if points is None else Route(points)
        self.clutch = Clutch(settings.scale)
        self.teleoperating = self.route is None
        self._path_step_mm = settings.speed_mm_s * settings.tick_s
        self._longest_step_mm = settings.max_tip_speed_mm_s * settings.tick_s
        self._speed_mm_s = settings.speed_mm_s
        self.start(np.full(3, np.nan))

    def start(self, tip_mm: Floats) -> None:
        """Begin from where the tip is, forgetting what was asked before."""
        self.wanted_mm, self._goal_mm = tip_mm, tip_mm
        self._on_path = False
        self.clutch.release()

    def steer(self, source: str, master_mm: Sequence[float] | Floats) -> bool:
        """False if the master has leapt."""
        step_mm = self.clutch.follow(source, master_mm)
        if step_mm is not None:
            self._goal_mm = self._goal_mm + step_mm
        return step_mm is not None

    def advance(self, waiting: bool, lead_s: float) -> Floats:
        """Move on by one tick. Returns the point to aim at, which on a path leads by the motors' delay."""
        following = self.route is not None and not self.teleoperating
        if self.route is not None and following:
            self.route.travelled_mm += self._path_step_mm * (self._on_path and not waiting)
            self._goal_mm = self.route.point()
        distance_mm = math.dist(self._goal_mm, self.wanted_mm)
        reach_mm = self._path_step_mm if following and not self._on_path else self._longest_step_mm
        self._on_path = following and distance_mm <= reach_mm
        self.wanted_mm = self.wanted_mm + (self._goal_mm - self.wanted_mm) * (
            reach_mm / max(distance_mm, reach_mm)
        )
        if self.route is None or not self._on_path or waiting:
            return self.wanted_mm
        return self.route.point(self._speed_mm_s * lead_s)
