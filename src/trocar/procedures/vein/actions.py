"""What the operator's actions do. One that cannot be done changes nothing, and is answered with an alarm."""

from typing import Any

from trocar.core.alarms import Alarm, Lingering, Severity
from trocar.core.guide import Inputs
from trocar.core.states import State
from trocar.procedures.vein import alarms
from trocar.procedures.vein.display import Display
from trocar.procedures.vein.senses import Senses
from trocar.procedures.vein.steps import AT_REST, WORKING, Step
from trocar.procedures.vein.workflow import Workflow


class Actions:
    def __init__(self, senses: Senses, workflow: Workflow, display: Display) -> None:
        self._senses, self._workflow, self._display = senses, workflow, display
        self._refusal = Lingering()

    def take(self, now: float, inputs: Inputs) -> list[Alarm]:
        workflow, found = self._workflow, list[Alarm]()
        for name, value, _ in inputs.actions:
            if not (act := {"site": self._site, "again": self._again, "next": self._next}.get(name)):
                continue
            if refusal := act(value):
                cause = f"'{name}' was not taken: {refusal[0]}"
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

    def _site(self, pixel: Any) -> tuple[str, str] | None:
        sites, arm = self._workflow.sites, self._senses.arm
        if self._workflow.step is not Step.MAP:
            return "a site can be chosen only while the arm is being mapped", "Pause, then choose it"
        if pixel is None:
            sites.start_afresh()
            return None
        if not _is_pixel(pixel):
            return (
                f"{pixel!r:.40} is no column and row",
                "Give two numbers, or no value for an automatic site",
            )
        if not arm.is_tracked:
            return "there is no map of the arm yet", "Wait for the veins to show, then click one"
        place_mm = self._display.place_at(pixel)
        if place_mm is None or not sites.choose(arm, place_mm):
            return "no vein there is within reach and runs along the needle", "Click on another marked vein"
        return None

    def _again(self, value: Any) -> tuple[str, str] | None:
        workflow = self._workflow
        if value is not None:
            return "it takes no value", "Send it without one"
        if workflow.completed:
            return "this patient's draw and dose are complete", "For a new patient, press 'Next patient'"
        if workflow.step in WORKING or not workflow.attempts:
            return "no attempt has ended", "Use it once a needle has been withdrawn"
        if workflow.is_out_of_attempts:
            return "no attempt is left", "Hand over to a clinician"
        workflow.allow_another_needle()
        return None

    def _next(self, value: Any) -> tuple[str, str] | None:
        if value is not None:
            return "it takes no value", "Send it without one"
        if self._workflow.step not in AT_REST:
            return "the robot has not left this patient", "Pause, and wait until the probe has lifted"
        self._workflow.next_patient()
        return None


def _is_pixel(value: Any) -> bool:
    is_pair = isinstance(value, list | tuple) and len(value) == 2
    return is_pair and all(
        isinstance(n, int | float) and not isinstance(n, bool) and abs(n) < 1e5 for n in value
    )
