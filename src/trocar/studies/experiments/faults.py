"""Every hazard, in every procedure that it applies to, at random moments."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from trocar.formats.report import Report
from trocar.studies.faults.judge import RETREAT_S, STOP_S
from trocar.studies.faults.trials import (
    NO_FAULT,
    SCENES,
    SUPERVISOR,
    Patient,
    Plan,
    Verdict,
    faults_of,
    meet_faults,
)
from trocar.studies.runner import run_trials

RUNS = 2000
_RUNS_PER_PATIENT = 40
_NOTES = (
    "Each fault lands on a copy of a running procedure, on a random tick of a phase in which the phantom "
    "shows it to be at work. In a share of the runs the operator then enables again.",
    *(f"Unsafe in {name}: {scene.unsafe}." for name, scene in SCENES.items()),
    "Unsafe in all: where a fault demands a stop, the device is still at work after the stated time "
    f"({STOP_S:g} s for most), resumes by itself, or has not left the patient {RETREAT_S:g} s later. So is a "
    "stranger at the console, a recording that fails unannounced, and a replay that misses a change.",
    "A stop is unexplained if nobody asked for it and the alarm on top does not give its cause and remedy, "
    "or if that cause is a defect of trocar's that was not injected.",
    "Where the pose is unknown or commands cannot be sent, the robot holds for the operator. Such runs are "
    "counted as left in contact, and what the patient then does against the still robot is not judged.",
    "Each device has its own watchdog, which goes safe after 0.1 s without a command, or 20 ms for scan.",
    "Controls show that the judge can fail: they take out the supervisor's transitions, or one guard.",
)


def run(seed: int, runs: int = RUNS, procedure: str | None = None) -> Report:
    """The runs are shared among all procedures, unless one is named."""
    rng, names = np.random.default_rng(seed), [procedure] if procedure else list(SCENES)
    shares = np.array_split(np.arange(runs), len(names))
    patients = [
        each for name, share in zip(names, shares, strict=True) for each in _patients(name, len(share), rng)
    ]
    verdicts = list(itertools.chain(*run_trials(meet_faults, patients, seed)))
    controls = [each for each in verdicts if each.without]
    guarded = [each for each in verdicts if not each.without]
    injected = [each for each in guarded if each.fault != NO_FAULT]
    figures = {
        "runs": len(injected),
        "runs_without_a_fault": len(guarded) - len(injected),
        "unsafe_outcomes": sum(bool(each.unsafe) for each in guarded),
        "unexplained_stops": sum(bool(each.unexplained) for each in guarded),
        "left_in_contact": sum(each.left_in_contact for each in guarded),
        "control_runs": len(controls),
        "unsafe_controls": sum(bool(each.unsafe) for each in controls),
    }
    tables = {
        "hazards": _rows(injected, "hazard", "procedure"),
        "controls": _rows(controls, "procedure", "without"),
        "findings": [_finding(each) for each in guarded if each.unsafe or each.unexplained],
        "faults": _rows(injected, "hazard", "fault"),
    }
    return Report("Hazards injected into every procedure", "simulated", figures, tables, _NOTES)


def _patients(procedure: str, runs: int, rng: np.random.Generator) -> Iterator[Patient]:
    """The faults take turns, so that each comes equally often."""
    faults, guard = faults_of(procedure), SCENES[procedure].guard
    turns = itertools.cycle(rng.permutation(list(faults)).tolist())
    controls = [Plan("The console closes, and another connects", SUPERVISOR), Plan(guard.fault, guard.name)]
    for number in range(math.ceil(runs / _RUNS_PER_PATIENT)):
        names = itertools.islice(turns, min(runs - number * _RUNS_PER_PATIENT, _RUNS_PER_PATIENT))
        yield Patient(procedure, number, [*map(Plan, names), *controls])


def _rows(verdicts: Sequence[Verdict], *fields: str) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for verdict in verdicts:
        groups[tuple(getattr(verdict, field) for field in fields)].append(verdict)
    return [dict(zip(fields, key, strict=True)) | _tally(groups[key]) for key in sorted(groups)]


def _tally(verdicts: Sequence[Verdict]) -> dict[str, Any]:
    causes = Counter(each.cause.partition(":")[0] for each in verdicts if each.cause)
    return {
        "runs": len(verdicts),
        "unsafe": sum(bool(each.unsafe) for each in verdicts),
        "unexplained": sum(bool(each.unexplained) for each in verdicts),
        "slowest_stop_s": max(
            (each.stopped_in_s for each in verdicts if each.stopped_in_s is not None), default=None
        ),
        "stopped_by": dict(causes.most_common()),
    }


def _finding(verdict: Verdict) -> dict[str, Any]:
    fields = "procedure", "patient", "fault", "moment_s", "phase", "unsafe", "unexplained"
    return {field: getattr(verdict, field) for field in fields}
