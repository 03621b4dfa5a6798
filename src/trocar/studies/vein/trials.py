"""One patient on the phantom, from first look until the infusion ends or the robot gives up."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from trocar.core.guide import Action
from trocar.core.states import State
from trocar.phantoms.vein.bench import Setup, set_up
from trocar.procedures.vein import alarms
from trocar.procedures.vein.steps import AT_REST, Step
from trocar.runtime.loop import simulate
from trocar.studies.vein.policies import STEADIED_MM_S, Policy, guide_for

_LONGEST_S = 90.0
ACCESS_ONLY = {"draw_ul": 0, "infuse_ul": 0}
"""Settings that end a trial as soon as access is known."""
_ENOUGH = 0.95
"""Of the volume asked for, by the phantom's count."""


class Patient(NamedTuple):
    setup: Setup
    policy: Policy = "both"
    retry: bool = True
    """Whether the operator allows another attempt after a failed one."""
    fault: str = ""
    """Injected as the first needle reaches the skin."""


class Attempt(NamedTuple):
    access: bool
    """Whether the bevel truly lay open in a vein, whose back wall was whole, at the guide's verdict."""
    believed: bool
    score: float
    drop_n: float
    was_redirected: bool = False
    """Whether the tip was drawn back under the skin and advanced again."""


class Result(NamedTuple):
    attempts: list[Attempt]
    drew: bool
    infused: bool
    arterial_punctures: int
    first_ending: str
    """`done`, or the code of the first alarm that stopped the robot."""
    access_s: float
    watched_s: float
    """How long sudden motion was looked for."""
    motion_stops: int
    artery_gap_mm: float = math.inf
    other_sites: int = 0
    """How often the operator was asked to accept another site, and did."""

    @property
    def first_stick(self) -> bool:
        return bool(self.attempts) and self.attempts[0].access and self.attempts[0].believed

    @property
    def accessed(self) -> bool:
        return any(attempt.access and attempt.believed for attempt in self.attempts)


def cannulate(patient: Patient, seed: int) -> Result:
    setup = patient.setup
    if patient.policy in ("ultrasound alone", "no imaging"):
        setup = setup._replace(tissue=setup.tissue._replace(restless_mm_s=STEADIED_MM_S))
    bench = set_up(setup, seed)
    phantom, guide = bench.phantom, guide_for(patient.policy, bench, np.random.default_rng([seed, 1]))
    workflow, wishes, fault = guide.workflow, list[Action](), patient.fault

    def operator(now: float) -> Sequence[Action]:
        return [wishes.pop()] if wishes else []

    attempts, before, ending, access_s, stops = list[Attempt](), Step.MAP, "", math.nan, 0
    other_sites, was_enabled, infused_ul = 0, False, dict[int, float]()
    for tick in simulate(guide, phantom, _LONGEST_S, operator):
        outcome, step = tick.outcome, workflow.step
        if fault and workflow.needle_used:
            phantom.inject(outcome.time_s, fault)
            fault = ""
        if (
            before in (Step.INSERT, Step.CHECK)
            and step not in (Step.INSERT, Step.CHECK)
            and workflow.needle_used
        ):
            truth, puncture = phantom.truth(), workflow.insertion.puncture
            access = bool(truth["in_vein"] and not truth["through"] and not phantom.line.blocked)
            drop_n, redirected = max(puncture.drops_n, default=0), workflow.insertion.was_redirected
            attempts.append(Attempt(access, step is Step.DRAW, puncture.score, drop_n, redirected))
            access_s = outcome.time_s if access and step is Step.DRAW else access_s
        stops += guide.measured.saw_frame and guide.measured.forearm.suddenness >= 1
        before, infused_ul[phantom.needles] = step, phantom.line.infused_ul
        if workflow.completed:
            ending = ending or "done"
            break
        if was_enabled and outcome.state is not State.ENABLED:
            cause = next(alarm for alarm in outcome.alarms if alarm is not alarms.RETREATING)
            other_sites += cause is alarms.OTHER_SITE
            if cause is not alarms.OTHER_SITE:
                ending = ending or cause.code
                again = patient.retry and outcome.state is State.PAUSED and workflow.needle_used
                if not again or workflow.is_out_of_attempts:
                    break
        was_enabled = outcome.state is State.ENABLED
        if outcome.state is State.FAULT:
            break
        if outcome.state is State.PAUSED and step in AT_REST:
            wishes[:] = [Action("again" if workflow.awaits_again else "enable")]
    final: Any = phantom.truth()
    drew = phantom.all_drawn_ul >= _ENOUGH * bench.settings.draw_ul
    infused = sum(infused_ul.values()) >= _ENOUGH * bench.settings.infuse_ul
    arterial = int(final["arterial_punctures"])
    return Result(
        attempts,
        drew,
        infused,
        arterial,
        ending or "timeout",
        access_s,
        outcome.time_s,
        stops,
        final["artery_gap_mm"],
        other_sites,
    )


def compare(patients: Sequence[Patient], seed: int) -> list[Result]:
    """On the same limb, making the same movements."""
    return [cannulate(patient, seed) for patient in patients]
