"""What the operator's actions do. One that cannot be done changes nothing, and is answered with an alarm."""

from trocar.core.alarms import Alarm, Lingering, Severity
from trocar.core.guide import Inputs
from trocar.core.states import State
from trocar.procedures.vein import alarms
from trocar.procedures.vein.display import Display
from trocar.procedures.vein.measurements import Measurements
from trocar.procedures.vein.steps import AT_REST, WORKING, Step
from trocar.procedures.vein.workflow import Workflow

_BUTTONS = {"site": "That site", "again": "Another needle", "next": "Next patient", "retract": "Retract"}


class Actions:
    def __init__(self, measured: Measurements, workflow: Workflow, display: Display) -> None:
        self._measured, self._workflow, self._display = measured, workflow, display
        self._refusal = Lingering()

    def take(self, now: float, inputs: Inputs) -> list[Alarm]:
        workflow, found = self._workflow, list[Alarm]()
        for name, pixel, _ in inputs.actions:
            if refusal := self._site(pixel) if name == "site" else getattr(self, f"_{name}")():
                cause = f"{_BUTTONS[name]} was not taken: {refusal[0]}"
                self._refusal.show(now, Alarm(Severity.WARNING, "refused", cause, refusal[1]))
            else:
                self._refusal.clear()
            if inputs.state is not State.ENABLED:
                continue
            # Whoever asks for another site, even in vain, has taken back the one that was accepted.
            if name == "site" and (workflow.step is Step.MAP or not workflow.needle_used):
                found.append(alarms.SITE_CHANGED)
            elif name == "next" and not refusal:
                found.append(alarms.NEXT)
        return [*found, *self._refusal.at(now)]

    def _site(self, pixel: tuple[float, float] | None) -> tuple[str, str] | None:
        sites, forearm = self._workflow.sites, self._measured.forearm
        if self._workflow.step is not Step.MAP:
            return "a site can be chosen only while the arm is being mapped", "Pause, then choose it"
        if pixel is None:
            sites.start_afresh()
            return None
        if not forearm.is_tracked:
            return "there is no map of the arm yet", "Wait for the veins to show, then click one"
        place_mm = self._display.place_at(pixel)
        if place_mm is None or not sites.choose(forearm, place_mm):
            return "no vein there is within reach and runs along the needle", "Click on another marked vein"
        return None

    def _again(self) -> tuple[str, str] | None:
        workflow = self._workflow
        if workflow.completed:
            return "this patient's draw and dose are complete", "For a new patient, press Next patient"
        if workflow.step in WORKING or not workflow.attempts:
            return "no attempt has ended", "Use it once a needle has been withdrawn"
        if workflow.is_out_of_attempts:
            return "no attempt is left", "Hand over to a clinician"
        workflow.allow_another_needle()
        return None

    def _retract(self) -> tuple[str, str] | None:
        if self._workflow.step is not Step.HELD:
            return "the robot is not holding", "To make it leave the patient, press Pause"
        if not self._workflow.retract():
            remedy = "Check the encoders, or nudge the head and the needle's carriage, then press Retract"
            return "the robot has reported no new position since it stopped", remedy
        return None

    def _next(self) -> tuple[str, str] | None:
        if self._workflow.step not in AT_REST:
            return "the robot has not left this patient", "Pause, and wait until the probe has lifted"
        self._workflow.next_patient()
        return None
