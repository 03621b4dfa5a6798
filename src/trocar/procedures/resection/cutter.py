"""Steering the beam along a route, counting its dose, and deciding whether it may fire."""

import math
from collections import deque

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.samples import Sample
from trocar.models.ablation import BeamMeter, Crater
from trocar.procedures.resection.route import STEP_S, Route
from trocar.procedures.resection.settings import Settings
from trocar.procedures.resection.tissue_frame import Fibre

PEDAL_SILENCE_S = 0.1
OLDEST_POSE_S = 0.08
_STEADYING = 0.15
"""The share of each tracked direction that goes into the one for aiming."""
_KEPT = 100

OFF_PATH = "The beam is off its path"
AT_LIMIT = "The depth's upper bound is at the accepted volume"
UNTRACKED = "The fibre is not tracked"


class Cutter:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._meter = BeamMeter(
            interlocked=True,
            latency_s=settings.latency_s,
            max_latency_s=settings.max_latency_s,
            silence_s=PEDAL_SILENCE_S,
        )
        self._history: deque[tuple[float, float, int]] = deque(maxlen=_KEPT)
        """At each step: the time, the beam time so far, and the place on the route."""
        self._lead = round(settings.latency_s / STEP_S)
        self._route = Route(np.zeros((1, 3)), np.zeros(1, bool))
        self._place, self._is_on_its_way = 0, False
        self._direction: Floats = np.array([0.0, 0.0, -1.0])
        self._dosed_s = 0.0
        self._has_room: bool | None = None
        """None once a new pose has come."""
        self.fibre: Fibre | None = None
        self.spot_mm: Floats | None = None
        self.off_path_mm = math.inf

    @property
    def pedal_is_down(self) -> bool:
        return self._meter.down

    @property
    def is_on_path(self) -> bool:
        return self.off_path_mm <= self._settings.path_tolerance_mm

    @property
    def is_at_end(self) -> bool:
        return self._place == len(self._route.spots_mm) - 1

    def follow(self, route: Route) -> None:
        self._route, self._place, self._is_on_its_way, self.off_path_mm = route, 0, False, math.inf
        self._history = deque(((time_s, beam_s, 0) for time_s, beam_s, _ in self._history), _KEPT)

    def go_to(self, spot_mm: Floats) -> None:
        self.follow(Route(spot_mm[None], np.zeros(1, bool)))

    def pedal(self, sample: Sample) -> None:
        self._meter.pedal(sample.time_s, bool(sample.value[0]))

    def permit(self, now: float, given: bool) -> None:
        self._meter.permit(now, given)

    def advance(self, now: float, moving: bool) -> None:
        """Once under way it does not wait for a tool that strays: the next layer cuts what is missed."""
        self._is_on_its_way |= self.is_on_path
        if moving and self._is_on_its_way and not self.is_at_end:
            self._place += 1
        self._history.append((now, self._meter.read(now).likely_s, self._place))

    def goal_mm(self) -> Floats | None:
        """The place for the tip, at its present height, from which the beam would meet the route."""
        if self.fibre is None:
            return None
        spot_mm = self._route.spots_mm[self._place]
        return Fibre(0.0, spot_mm, self._direction).spot_mm(self.fibre.tip_mm.item(2))

    def track(self, fibre: Fibre, crater: Crater | None) -> None:
        """Take a pose, and put the dose since the last one where the beam truly went."""
        last, self.fibre, self._has_room = self.fibre, fibre, None
        self._direction = self._direction + _STEADYING * (fibre.direction - self._direction)
        beam_s, place = self._as_of(fibre.time_s)
        wanted_mm = self._route.spots_mm[place]
        self.spot_mm = fibre.spot_mm(wanted_mm.item(2))
        self.off_path_mm = math.dist(self.spot_mm.tolist(), wanted_mm.tolist())
        dose_s, self._dosed_s = beam_s - self._dosed_s, max(beam_s, self._dosed_s)
        if crater and last and dose_s > 1e-6:
            # The beam goes off as soon as poses are missed, so it was where it was last seen.
            end = fibre if 0 < fibre.time_s - last.time_s <= OLDEST_POSE_S else last
            seconds = max(end.time_s - last.time_s, dose_s)
            crater.expose(np.array([last.tip_mm, end.tip_mm]), end.direction, seconds, dose_s / seconds)

    def wants_beam(self) -> bool:
        cutting = self._route.cutting
        return self._is_on_its_way and bool(cutting[min(self._place + self._lead, len(cutting) - 1)])

    def objection(self, now: float, crater: Crater, limit_mm: Floats) -> str:
        """Why the beam may not be on until the next decision can take effect."""
        if self.fibre is None or now - self.fibre.time_s > OLDEST_POSE_S:
            return UNTRACKED
        if not self.is_on_path:
            return OFF_PATH
        if self._has_room is None:
            self._has_room = self._room_mm(now, self.fibre, crater, limit_mm) > 0
        return "" if self._has_room else AT_LIMIT

    def _room_mm(self, now: float, fibre: Fibre, crater: Crater, limit_mm: Floats) -> float:
        """For the dose that is not yet counted, and for what follows until the beam can surely be off."""
        spots_mm, cutting = self._route
        then, ahead_s = self._as_of(fibre.time_s)[1], 2 * STEP_S + self._settings.max_latency_s
        counting = self._history[-1][1] > self._dosed_s
        first = then if counting else min(self._place + self._lead, len(spots_mm) - 1)
        last = min(self._place + round(ahead_s / STEP_S), len(spots_mm) - 1)
        moves_mm = (spots_mm[[first, last]] - spots_mm[then]) * (1, 1, 0)
        seconds = STEP_S * max(int(cutting[first:last].sum()), 1)
        return crater.room_mm(fibre.tip_mm + moves_mm, fibre.direction, seconds, limit_mm)

    def _as_of(self, time_s: float) -> tuple[float, int]:
        """The beam time and the place on the route."""
        later = None
        for entry in reversed(self._history):
            if entry[0] <= time_s:
                share = (time_s - entry[0]) / (later[0] - entry[0]) if later else 0.0
                return entry[1] + share * ((later or entry)[1] - entry[1]), entry[2]
            later = entry
        return self._dosed_s, self._place
