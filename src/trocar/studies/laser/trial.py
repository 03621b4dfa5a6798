"""The paper's task for a real person at the console: cuts by eye first, then cuts with the gauge."""

from typing import Any

import numpy as np

from trocar.core.alarms import Severity
from trocar.core.guide import Action
from trocar.estimation.scores import rms
from trocar.formats.report import Report
from trocar.runtime import Frame, Rig, Session
from trocar.studies.laser.task import NO_THRESHOLD_MM, PAPER_USERS, TARGET_MM

SETTINGS = {"target_mm": TARGET_MM, "threshold_mm": NO_THRESHOLD_MM, "auto_stop": False}
_PASSED_ON = ("hold", "release", "enable", "pause", "stop", "clear", "silence")
_SHOWN_UNASSISTED = ("target_mm", "path_mm", "firing", "site", "field_height_mm")


def trial_rig(seed: int) -> Rig:
    devices = {"phantom": {"type": "phantom", "seed": seed}}
    return Rig.parse({"procedure": "laser", "settings": SETTINGS, "devices": devices})


class Trial(Session):
    """Keeps from the page all that the person may not know, and scores each cut that they finish."""

    def __init__(self, session: Session, cuts_each: int = 3) -> None:
        self._session, self._cuts_each = session, cuts_each
        self.run = session.run.model_copy(update={"faults": {}, "controls": {"footswitch": "Footswitch"}})
        self.depths_mm: list[float] = []
        self._true_mm = 0.0

    @property
    def running(self) -> bool:
        return self._session.running and len(self.depths_mm) < 2 * self._cuts_each

    def poll(self) -> list[Frame]:
        frames = [self._censor(frame) for frame in self._session.poll()]
        self.error = self._session.error
        return frames

    def act(self, action: Action) -> None:
        if action.name in _PASSED_ON:
            self._session.act(action)
        elif action.name == "new_site" and self._true_mm > 0:
            self._session.act(action._replace(name="new_specimen"))

    def operate(self, control: str, value: Any) -> None:
        if control in self.run.controls:
            self._session.operate(control, value)

    def close(self) -> None:
        self._session.close()

    def report(self) -> Report:
        depths_mm = self.depths_mm[: 2 * self._cuts_each]
        cuts = [
            {"cut": index + 1, "gauge": index >= self._cuts_each, "depth_mm": depth_mm}
            for index, depth_mm in enumerate(depths_mm)
        ]
        halves = {"unassisted": depths_mm[: self._cuts_each], "gauge": depths_mm[self._cuts_each :]}
        figures = {
            f"{name}_rmse_mm": rms(np.array(half) - TARGET_MM) if half else None
            for name, half in halves.items()
        }
        notes = ["A real person on simulated tissue.", PAPER_USERS]
        return Report(f"Cutting {TARGET_MM} mm deep", "simulated", figures, {"cuts": cuts}, notes)

    def _censor(self, frame: Frame) -> Frame:
        readings, true_mm = dict(frame.outcome.readings), frame.truth["depth_mm"]
        assert isinstance(true_mm, float)
        if true_mm < self._true_mm:  # Tissue never heals, so this is a fresh specimen.
            self.depths_mm.append(self._true_mm)
        self._true_mm = true_mm
        number, alarms = len(self.depths_mm) + 1, frame.outcome.alarms
        if assisted := number > self._cuts_each:
            readings.pop("threshold_mm", None)
        else:
            readings = {name: readings.get(name) for name in _SHOWN_UNASSISTED}
            alarms = [alarm for alarm in alarms if alarm.severity >= Severity.PAUSE]
        stage = f"Cut {min(number, 2 * self._cuts_each)} of {2 * self._cuts_each}"
        readings |= {"trial": stage, "gauge_hidden": not assisted}
        if number > 2 * self._cuts_each:  # The page keeps the last frame.
            readings = {**readings, **self.report().figures, "trial_depths_mm": np.array(self.depths_mm)}
        return frame._replace(outcome=frame.outcome._replace(readings=readings, alarms=alarms), truth={})
