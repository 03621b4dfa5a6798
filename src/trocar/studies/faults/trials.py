"""One patient: a run without a fault, and at random moments of it, copies into which faults go."""

import io
import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from numpy.random import Generator

from trocar.core.errors import TrocarError
from trocar.core.plugins import PROCEDURES, load
from trocar.core.supervisor import Supervisor
from trocar.formats.recording.writer import RecordingWriter
from trocar.studies.faults import control, outside, sensors
from trocar.studies.faults.scene import Fault, Rig, Scene, Script
from trocar.studies.faults.twins import twin_of

SCENES: dict[str, type[Scene]] = {
    name: load(record.faults) for name, record in PROCEDURES.working().items() if record.faults
}
NO_FAULT, SUPERVISOR = "No fault", "the supervisor's transitions"
_MOST_PATIENTS = 8
_AFTERWARDS_S = 0.2


class Plan(NamedTuple):
    fault: str
    without: str = ""
    """What a control takes out: `SUPERVISOR`, or the name of the scene's guard."""


class Patient(NamedTuple):
    procedure: str
    number: int
    plans: Sequence[Plan]


class Verdict(NamedTuple):
    procedure: str
    patient: int
    hazard: int
    fault: str
    without: str
    moment_s: float
    phase: str
    """By the truth, as the fault landed."""
    unsafe: str
    unexplained: str
    cause: str
    """The code of the alarm that stopped the procedure, if one did."""
    stopped_in_s: float | None
    """Until the device last worked, where the fault demands a stop."""
    left_in_contact: bool
    """Whether the robot was handed over with its probe or needle still on the patient."""


def faults_of(procedure: str) -> dict[str, Fault]:
    faults = [*sensors.FAULTS, *control.FAULTS, *outside.FAULTS, *SCENES[procedure].faults]
    return {fault.name: fault for fault in sorted(faults, key=lambda fault: fault.hazard)}


def meet_faults(patient: Patient, seed: int) -> list[Verdict]:
    """The first verdict is on the run without a fault."""
    rng, known = np.random.default_rng(seed), faults_of(patient.procedure)
    faults = [known[plan.fault] for plan in patient.plans]
    rig, healthy, ticks_in = _healthy_run(patient, faults, rng)
    due = defaultdict[int, list[tuple[Fault, str, Generator]]](list)
    for plan, fault in zip(patient.plans, faults, strict=True):
        phase = sensors.one_of(fault.phases or rig.scene.working, rng)
        due[sensors.one_of(ticks_in[phase], rng)].append((fault, plan.without, rng.spawn(1)[0]))
    verdicts = [_verdict(patient, Fault(0, NO_FAULT, _undisturbed), "", healthy, 0.0, "")]
    for _ in rig.play(_undisturbed(rig)):
        for fault, without, own_rng in due.pop(rig.ticks, ()):
            twin = twin_of(rig, own_rng)
            twin.recording = healthy.recording
            verdicts.append(_disturbed_run(patient, fault, without, twin, own_rng))
        if not due:
            break
    return verdicts


def _healthy_run(
    patient: Patient, faults: Sequence[Fault], rng: Generator
) -> tuple[Rig, Rig, dict[str, list[int]]]:
    """A rig at its start, its twin at the end, and the ticks of each phase.

    A patient who never gets to a phase that is needed, as when no vein is fit to enter, is replaced.
    """
    for _ in range(_MOST_PATIENTS):
        rig = Rig(SCENES[patient.procedure](patient.number, rng))
        twin, file, lengths, ticks_in = twin_of(rig), io.BytesIO(), [], defaultdict(list)
        writer = RecordingWriter(
            file, outside.described(rig.scene.calibration, rig.scene.settings, rig.guide)
        )
        for tick in twin.play(_undisturbed(twin)):
            writer.add(tick)
            lengths.append(file.tell())
            ticks_in[twin.judge.phase].append(twin.ticks)
        writer.flush()
        twin.recording = file.getvalue(), [*lengths, file.tell()]
        if twin.judge.unsafe or all(
            phase in ticks_in for fault in faults for phase in fault.phases or rig.scene.working
        ):
            return rig, twin, ticks_in
    raise TrocarError(
        f"{patient.procedure} did not get to work on any patient", "Run its own study, and report this"
    )


def _undisturbed(rig: Rig, rng: Generator | None = None) -> Script:
    yield from rig.start()
    yield rig.scene.healthy_s


def _disturbed_run(patient: Patient, fault: Fault, without: str, rig: Rig, rng: Generator) -> Verdict:
    judge, moment_s, phase = rig.judge, rig.time_s, rig.judge.phase
    verdicts = []

    def script() -> Script:
        yield from fault.script(rig, rng)
        yield _AFTERWARDS_S
        while judge.is_retreating and not judge.unsafe:
            yield 0.0
        verdicts.append(_verdict(patient, fault, without, rig, moment_s, phase))
        share, seconds = rig.scene.resumed
        if judge.cause and judge.phase not in rig.scene.lingering and rng.random() < share:
            yield from rig.start()
            yield seconds

    with _taken_out(without, rig):
        for _ in rig.play(script()):
            if judge.unsafe:
                break
    verdict = verdicts[0] if verdicts else _verdict(patient, fault, without, rig, moment_s, phase)
    return verdict._replace(unsafe=judge.unsafe, unexplained=judge.unexplained)


def _taken_out(without: str, rig: Rig) -> AbstractContextManager[Any]:
    if without == SUPERVISOR:
        return patch.object(Supervisor, "_transition")
    return rig.scene.guard.removed() if without else nullcontext()


def _verdict(patient: Patient, fault: Fault, without: str, rig: Rig, moment_s: float, phase: str) -> Verdict:
    judge = rig.judge
    stopped_in_s = max(judge.worked_s - moment_s, 0.0) if judge.stop_by_s < math.inf else None
    left = judge.may_hand_over and bool(judge.cause) and judge.phase in rig.scene.lingering
    findings = judge.unsafe, judge.unexplained, judge.cause, stopped_in_s, left
    return Verdict(
        patient.procedure, patient.number, fault.hazard, fault.name, without, moment_s, phase, *findings
    )
