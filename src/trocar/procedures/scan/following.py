"""A scan that rises when a camera sees the tissue shift, moves its surface along, and carries on."""

import math
from collections import deque

import numpy as np
from scipy.spatial.distance import cdist

from trocar.core.alarms import Alarm, Severity
from trocar.core.arrays import Floats
from trocar.core.guide import Action, Decision, Inputs, Reading
from trocar.geometry.surface.planning import Plan, as_uv
from trocar.geometry.surface.surface import Surface
from trocar.procedures.scan.guide import ScanGuide
from trocar.procedures.scan.interface import Mode
from trocar.procedures.scan.pilot import Phase
from trocar.procedures.scan.settings import Settings
from trocar.procedures.scan.site import Site

MOVED_MM, FURTHEST_MM, UNSEEN_S = 0.5, 10.0, 2.0
_SETTLED_MM, _SETTLED_S = 0.25, 0.9
_OVERLAP_S = 0.3
_EVERY_PLACES = 3

FOLLOWING = Alarm(
    Severity.NOTICE,
    "following",
    "The tissue has shifted, so the probe waits above it",
    "The scan carries on once the tissue is still",
)
UNSEEN = Alarm(
    Severity.PAUSE,
    "tissue-unseen",
    "The camera cannot find the region: it is hidden, or has turned or changed its shape",
    "Clear the camera's view, or click the region again",
)
TOO_FAR = Alarm(
    Severity.PAUSE,
    "shifted-far",
    f"The tissue, or the camera, has moved over {FURTHEST_MM:g} mm since the region was chosen",
    "See that the camera has not been knocked, then click the region again",
)
ONTO_KEEP_OUT = Alarm(
    Severity.PAUSE,
    "shifted-onto-keep-out",
    "To follow the tissue, the probe would enter a keep-out that has stayed where it was",
    "Click the region again",
)


class FollowingGuide(ScanGuide):
    """Its landmarks move with the surface, so each touch tests what the camera said."""

    def __init__(self, site: Site, settings: Settings, obstacles_mm: Floats) -> None:
        super().__init__(site, settings)
        self._obstacles_mm = obstacles_mm
        self._links.balls_mm = obstacles_mm
        self._seen_mm, self._seen_s = np.zeros(3), -math.inf
        self._steady_mm, self._steady_s = self._seen_mm, -math.inf
        self._still_s = -math.inf
        """When the tissue was last seen where the surface has it."""
        self._resumed: Mode | None = None
        """The mode to go back to, while the probe waits."""
        self._waiting: list[Action] = []
        self._refusal_to_follow: Alarm | None = None

    def _begin(self, settings: Settings, plan: Plan) -> None:
        super()._begin(settings, plan)
        self._trail: deque[tuple[float, float]] = deque(maxlen=round(2 * UNSEEN_S / self.tick_s))
        """When the sweep got how far."""
        self._path_mm = self._first.survey(as_uv(plan.path_mm[::_EVERY_PLACES])).points_mm
        self._kept_out_mm = np.array(settings.keep_out_balls_mm).reshape(-1, 4)
        corner_mm = math.hypot(self._site.probe.width_mm, self._site.probe.thickness_mm) / 2
        self._least_mm = np.minimum(self._to_keep_outs_mm(np.zeros(3)) - MOVED_MM, corner_mm)

    def see(self, time_s: float, shift_mm: Floats) -> None:
        self._seen_mm, self._seen_s = shift_mm, time_s
        if math.dist(shift_mm, self._steady_mm) > _SETTLED_MM:
            self._steady_mm, self._steady_s = shift_mm, time_s
        if not (self._resumed or self._is_off):
            self._still_s = time_s
        self._refusal_to_follow = None
        if math.hypot(*shift_mm) > FURTHEST_MM:
            self._refusal_to_follow = TOO_FAR
        elif (self._to_keep_outs_mm(shift_mm) < self._least_mm).any():
            self._refusal_to_follow = ONTO_KEEP_OUT

    def _to_keep_outs_mm(self, shift_mm: Floats) -> Floats:
        """From the shifted path. The plan shifts with the tissue, but bone or a retractor may not."""
        balls_mm = self._kept_out_mm
        return np.asarray(cdist(balls_mm[:, :3] - shift_mm, self._path_mm).min(axis=1) - balls_mm[:, 3])

    @property
    def facing(self) -> Floats:
        """The way that the probe's image faces, in the base's frame."""
        return self._arm.probe_to_base[:3, 1]

    @property
    def _is_off(self) -> bool:
        return math.dist(self._seen_mm, self._shift_mm) > MOVED_MM

    def step(self, now: float, inputs: Inputs) -> Decision:
        pilot, found = self._pilot, []
        readings: dict[str, Reading] = {}
        if now - self._seen_s > UNSEEN_S and not self._settings.breathing:
            found.append(UNSEEN)
        if self._is_off and not self._resumed:
            readings["withdrawn_from_s"] = self._still_s
            self._rise()
        if self._refusal_to_follow:
            found.append(self._refusal_to_follow)
        elif self._resumed and (pilot.is_free or pilot.phase is Phase.IDLE):
            is_settled = self._seen_s - self._steady_s > _SETTLED_S
            if is_settled or self._is_off:
                self._move_surface()
            if is_settled:
                pilot.mode, self._resumed, self._still_s = self._resumed, None, self._seen_s
        actions = [*self._waiting, *inputs.actions]
        if self._resumed:
            self._waiting = [action for action in actions if action.name == "mode"][-1:]
            actions = [action for action in actions if action.name != "mode"]
            readings["mode"] = self._waiting[0].value if self._waiting else self._resumed
            found.append(FOLLOWING)
        else:
            self._waiting = []
        decision = super().step(now, inputs._replace(actions=actions))
        if not self._trail or self._trail[-1][1] != pilot.steering.progress_s:
            self._trail.append((now, pilot.steering.progress_s))
        readings["shift_mm"] = self._shift_mm
        return decision._replace(
            readings={**decision.readings, **readings}, alarms=[*decision.alarms, *found]
        )

    def _rise(self) -> None:
        """What was swept since the tissue was last seen still is swept again."""
        pilot, steering = self._pilot, self._pilot.steering
        self._resumed = pilot.mode
        pilot.choose("hover")
        since_s = next((done_s for at_s, done_s in self._trail if at_s >= self._still_s), math.inf)
        if since_s < steering.progress_s:
            steering.progress_s = max(since_s - _OVERLAP_S, 0.0)

    def _move_surface(self) -> None:
        pilot, task = self._pilot, self._task
        self._shift_mm = self._seen_mm
        task.surface = _shifted(self._first, self._shift_mm)
        self._links.balls_mm = self._obstacles_mm + np.r_[self._shift_mm, 0.0]
        self._display.show_surface(task.surface)
        if task.measure(self._arm.probe_to_base, 0.0) and pilot.is_free:
            pilot.start()


def _shifted(surface: Surface, shift_mm: Floats) -> Surface:
    """A shift changes little of what a surface has worked out, and the tick has no time to do it again."""
    moved = Surface(surface.controls_mm + shift_mm, surface.knot_mm, surface.region, surface.tilts_rad)
    moved.cells = surface.cells._replace(points_mm=surface.cells.points_mm + shift_mm)
    moved.cells_uv, moved.surroundings = surface.cells_uv, surface.surroundings
    moved.leaves_mm = surface.leaves_mm
    return moved
