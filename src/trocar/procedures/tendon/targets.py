"""Where the tip should be: along a path, at a goal, or wherever a person steers it."""

import math
from collections.abc import Sequence

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.samples import Sample
from trocar.procedures.tendon.settings import Settings

MAX_MASTER_JUMP_MM = 50.0
"""No hand goes this far between two samples, so the master has been swapped or has glitched."""
_CIRCLE_POINTS = 360
_GOAL_SMOOTHING_S = 0.1
"""The time constant of a goal's velocity: long beside a sample's noise, and short beside a breath."""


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
        return min(self.travelled_mm / self.length_mm, math.inf if self._closed else 1.0)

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
        step_mm = position - last[1]
        return None if math.hypot(*step_mm) > MAX_MASTER_JUMP_MM else self.scale * step_mm


class Target:
    """The wanted point. It moves at a bounded speed, and gently on the way to a path's start or to a goal."""

    def __init__(self, settings: Settings) -> None:
        points = path_points(settings)
        self.route = None if points is None else Route(points)
        self.clutch = Clutch(settings.scale)
        self.teleoperating, self._mode_is_chosen = self.route is None, False
        self._settings = settings
        self._goal: Sample | None = None
        self._goal_mm_s: Floats = np.zeros(3)
        self.start(np.full(3, np.nan))

    def start(self, tip_mm: Floats) -> None:
        """Begin from where the tip is, forgetting what was asked before."""
        self.wanted_mm, self._destination_mm = tip_mm, tip_mm
        self._arrived = False
        self.clutch.release()

    def teleoperate(self, on: bool) -> bool:
        """False if there is nothing else to follow."""
        if allowed := on or self.route is not None or self._goal is not None:
            self.teleoperating, self._mode_is_chosen = on, True
            self.start(self.wanted_mm)
        return allowed

    def steer(self, source: str, master_mm: Sequence[float] | Floats) -> bool:
        """False if the master has leapt."""
        self._mode_is_chosen, step_mm = True, self.clutch.follow(source, master_mm)
        if step_mm is not None:
            self._destination_mm = self._destination_mm + step_mm
        return step_mm is not None

    def set_goal(self, goal: Sample) -> None:
        """A goal takes the place of a path for good, but never takes the tool from a person."""
        last, self._goal, self.route = self._goal, goal, None
        self.teleoperating &= self._mode_is_chosen
        if last is None:
            self._arrived, self._goal_mm_s = False, np.zeros(3)
        elif (elapsed_s := goal.time_s - last.time_s) > 0:
            velocity = np.subtract(goal.value, last.value) / elapsed_s
            velocity *= math.hypot(*velocity) <= self._settings.max_tip_speed_mm_s  # A leap has no velocity.
            self._goal_mm_s += (velocity - self._goal_mm_s) * -math.expm1(-elapsed_s / _GOAL_SMOOTHING_S)

    def drop_goal(self) -> bool:
        """Whether one was being followed."""
        last, self._goal = self._goal, None
        return last is not None and not self.teleoperating

    def advance(self, waiting: bool, lead_s: float) -> Floats:
        """Move on by one tick. Returns the point to aim at, which leads a path or a goal by `lead_s`."""
        settings, speed_mm_s = self._settings, self._settings.max_tip_speed_mm_s
        route, goal = (None, None) if self.teleoperating else (self.route, self._goal)
        if route:
            route.travelled_mm += settings.speed_mm_s * settings.tick_s * (self._arrived and not waiting)
            self._destination_mm = route.point()
            speed_mm_s = speed_mm_s if self._arrived else settings.speed_mm_s
        elif goal:
            self._destination_mm = np.asarray(goal.value)
            if not self._arrived:  # The approach waits for a tip that falls behind, as from a straight tool.
                closing_mm_s = 0.0 if waiting else settings.speed_mm_s + math.hypot(*self._goal_mm_s)
                speed_mm_s = min(speed_mm_s, closing_mm_s)
        distance_mm, reach_mm = math.dist(self._destination_mm, self.wanted_mm), speed_mm_s * settings.tick_s
        self._arrived = bool(route or goal) and distance_mm <= reach_mm
        share = reach_mm / distance_mm if distance_mm > reach_mm else 1.0
        self.wanted_mm = self.wanted_mm + (self._destination_mm - self.wanted_mm) * share
        if not self._arrived or waiting:
            return self.wanted_mm
        return (
            route.point(settings.speed_mm_s * lead_s) if route else self.wanted_mm + self._goal_mm_s * lead_s
        )
