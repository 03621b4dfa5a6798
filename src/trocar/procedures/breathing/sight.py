"""From the operator's click to fixes: which sightings count, and what they add to the radius."""

import math
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from trocar.core.alarms import Alarm, Severity
from trocar.core.arrays import Floats
from trocar.core.estimate import Estimate
from trocar.core.guide import Inputs, Reading
from trocar.core.ports import Input
from trocar.core.samples import Kind, Sample
from trocar.models.respiration.margins import AGREEING_MM, AGREEING_S
from trocar.models.respiration.parameters import Parameters
from trocar.models.respiration.tracker import FIX_SPACING_S, MAX_FIX_DELAY_S, Tracker
from trocar.procedures.breathing.click_offset import ClickOffset
from trocar.procedures.breathing.off_plane import OffPlane
from trocar.procedures.breathing.perception import FOLLOWED, STATES
from trocar.procedures.breathing.probe import POSE_GAP_S, Probe
from trocar.procedures.breathing.settings import ProbeCalibration, Settings

_AGE_S = 0.5
PORTS = (
    Input(
        name="ultrasound",
        kind=Kind.IMAGE,
        required=False,
        max_age_s=_AGE_S,
        frozen_after_s=_AGE_S,
        label="ultrasound",
    ),
    Input(
        name="probe",
        kind=Kind.POSE,
        frame="Tracker",
        required=False,
        max_age_s=_AGE_S,
        frozen_after_s=1,
        label="probe's marker",
    ),
    Input(name="sighting", kind=Kind.SIGNAL, size=5, required=False, perceived=True),
)
ELSEWHERE = Alarm(
    Severity.WARNING,
    "elsewhere",
    "The picture and the estimate disagree: the target has moved, or a look-alike is being followed",
    "Click the target again",
)
_KEPT_S = 2.0
_SETTLING_S = 1.0


class _Moment(NamedTuple):
    time_s: float
    estimate_mm: Floats
    without_pictures_mm: Floats
    radius_mm: float


class Sight:
    def __init__(
        self, parameters: Parameters, settings: Settings, calibration: ProbeCalibration, tracker: Tracker
    ) -> None:
        self._settings, self._calibration, self._tracker = settings, calibration, tracker
        self._latency_s = parameters.sensor.latency_s
        self._probe, self._off_plane = Probe(calibration), OffPlane(parameters, settings.off_plane_mm)
        self._moments: deque[_Moment] = deque()
        self._waiting: deque[Sample] = deque()
        self._picture: Sample | None = None
        self._click: Floats | None = None
        self._offset = ClickOffset(settings.tolerance_mm)
        self._outlined_mm = None if settings.outlined_mm is None else np.array(settings.outlined_mm)
        self._sighting: Sample | None = None
        self._trouble = ""
        self._used_s, self._seen_within_mm = -math.inf, 0.0
        self._agreeing_since_s = math.inf
        self._has_agreed = False
        """Since the click. From then on a sighting far from the estimate is not learnt."""
        self.alarm: Alarm | None = None

    def follow(self, now: float, click: tuple[float, ...] | None) -> None:
        """Column and row, with the time of the picture unless it is the newest."""
        self._outlined_mm = self._sighting = None
        self._waiting.clear()
        self._offset = ClickOffset(self._settings.tolerance_mm)
        if click is None:  # What the pictures disputed stays so, until a fix agrees.
            self._click = None
            return
        shown_s = click[2] if len(click) > 2 else self._picture.time_s if self._picture else now
        self._click = np.array([now, *click[:2], shown_s])
        self._has_agreed, self._agreeing_since_s = False, math.inf

    def take(self, inputs: Inputs) -> None:
        self._probe.add(inputs.new.get("probe", ()))
        self._picture, self._trouble = inputs.latest.get("ultrasound"), ""
        wanted_px = self._calibration.size_px
        if self._picture is None:
            self._trouble = "No picture is arriving"
        elif wanted_px and (size_px := np.shape(self._picture.value)[1::-1]) != wanted_px:
            sizes = (" x ".join(map(str, each)) for each in (size_px, wanted_px))
            self._trouble = "The picture is {}, and the probe was calibrated at {}".format(*sizes)
        elif "probe" not in inputs.latest:
            self._trouble = "The probe is hidden from the tracker"
        for sample in inputs.new.get("fix", ()):
            then = self._moment_at(sample.time_s)
            self._off_plane.fix(sample, then.estimate_mm if then else None)
            if then:
                self._offset.fixed(sample.time_s, np.asarray(sample.value) - then.estimate_mm)
            if (
                self._click is None
                and then
                and math.dist(np.asarray(sample.value), then.estimate_mm) <= AGREEING_MM
            ):
                self.alarm = None
        for sample in inputs.new.get("sighting", ()):
            if self._click is not None and sample.value[0] == self._click[0]:
                self._sighting = sample
                if STATES[int(sample.value[1])] == FOLLOWED and not self._trouble:
                    self._waiting.append(sample._replace(time_s=sample.time_s + self._calibration.lag_s))
        while self._waiting and self._waiting[0].time_s < self._waiting[-1].time_s - _KEPT_S:
            self._waiting.popleft()
        while self._waiting and self._has_passed(self._waiting[0].time_s):
            self._use(self._waiting.popleft())

    def update(self, surrogate: Sample, estimate: Estimate) -> None:
        without_pictures_mm = self._off_plane.update(surrogate)
        if estimate.radius95 is None or without_pictures_mm is None:
            return
        time_s, moments = surrogate.time_s + self._latency_s, self._moments
        moments.append(_Moment(time_s, np.asarray(estimate.value), without_pictures_mm, estimate.radius95))
        while moments[0].time_s < surrogate.time_s - MAX_FIX_DELAY_S:
            moments.popleft()

    def start_from_outline(self, now: float) -> None:
        """Called while the target is at the gated end of its breath."""
        if self._outlined_mm is None or self._picture is None or self._trouble:
            return
        shown_s = self._picture.time_s
        if not (plane := self._probe.plane_at(shown_s + self._calibration.lag_s)):
            return
        pixel = plane.pixel(self._outlined_mm)
        is_inside = (pixel >= 0).all() and (pixel <= np.array(np.shape(self._picture.value)[1::-1]) - 1).all()
        if is_inside and math.dist(plane.point_mm(pixel), self._outlined_mm) <= self._settings.off_plane_mm:
            self.follow(now, (*pixel.tolist(), shown_s))

    def widened(self, radius_mm: float) -> float:
        if self._used_s == -math.inf:
            return radius_mm
        bounds_mm = self._off_plane.bound95_mm, self._seen_within_mm, self._calibration.error95_mm
        return math.hypot(radius_mm, *bounds_mm)

    def unwatched_mm(self, time_s: float) -> float:
        """How far the patient may have moved across the picture, once no recent fix says otherwise."""
        is_recent = time_s - self._off_plane.fixed_s <= self._settings.max_fix_age_s
        return 0.0 if is_recent or self._used_s == -math.inf else self._off_plane.widest_mm

    def readings(self, now: float) -> dict[str, Reading]:
        sighting = self._sighting
        if self._trouble:
            seen = Estimate.withheld(self._trouble)
        elif self._outlined_mm is not None:
            seen = Estimate.withheld("Waiting for the outlined point to come into the picture")
        elif self._click is None:
            seen = Estimate.withheld("Click the target in the picture")
        elif sighting is None or now - sighting.time_s > _AGE_S + POSE_GAP_S:
            seen = Estimate.withheld("Looking for the target")
        elif (state := STATES[int(sighting.value[1])]) != FOLLOWED:
            seen = Estimate.withheld(f"The target is {state}")
        else:
            seen = Estimate.within(np.asarray(sighting.value[2:4]), float(sighting.value[4]))
        picture_s = self._picture.time_s if self._picture else None
        return {"seen_px": seen, "click": self._click, "picture_s": picture_s}

    def _has_passed(self, time_s: float) -> bool:
        return self._probe.has_passed(time_s) and bool(self._moments) and self._moments[-1].time_s >= time_s

    def _moment_at(self, time_s: float) -> _Moment | None:
        after = None
        for before in reversed(self._moments):
            if before.time_s <= time_s:
                if after is None:
                    return before
                share = (time_s - before.time_s) / (after.time_s - before.time_s)
                pairs: Iterable[tuple[Any, Any]] = zip(before, after, strict=True)
                return _Moment(*(early + share * (late - early) for early, late in pairs))
            after = before
        return None

    def _use(self, sighting: Sample) -> None:
        time_s, found = sighting.time_s, np.asarray(sighting.value)
        if time_s < self._used_s + FIX_SPACING_S:
            return
        if not (plane := self._probe.plane_at(time_s)) or not (then := self._moment_at(time_s)):
            return
        seen_mm = plane.point_mm(found[2:4])
        self._offset.sighted(time_s, seen_mm - then.estimate_mm, plane.normal)
        seen_mm = seen_mm + self._offset.offset_mm
        fix_mm = self._off_plane.completed(seen_mm, plane.normal, then.without_pictures_mm)
        miss_mm = math.dist(fix_mm, then.estimate_mm)
        # The model learns any shift that lasts, so it would come to agree with a look-alike.
        if self._has_agreed and miss_mm > max(self._settings.tolerance_mm, then.radius_mm):
            self.alarm, self._agreeing_since_s = ELSEWHERE, math.inf
            return
        self._agreeing_since_s = min(self._agreeing_since_s, time_s) if miss_mm <= AGREEING_MM else math.inf
        if time_s - self._agreeing_since_s >= AGREEING_S:
            self.alarm = None
        self._has_agreed |= time_s - self._agreeing_since_s >= _SETTLING_S
        self._used_s, self._seen_within_mm = time_s, float(found[4]) * self._probe.pixel_mm
        self._tracker.add_sighting(time_s, fix_mm)
