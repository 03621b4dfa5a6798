"""One patient: scanned once, then cut by the whole robot, and on copies by less of it or through a mishap."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.guide import Action
from trocar.core.states import State
from trocar.core.supervisor import Supervisor, Tick
from trocar.geometry.mesh import Mesh
from trocar.phantoms import Rehearsal
from trocar.phantoms.resection.organ import ON_FIELD
from trocar.phantoms.resection.phantom import ResectionPhantom
from trocar.phantoms.resection.rehearsal import patient
from trocar.phantoms.resection.scoring import Score, score
from trocar.procedures.resection.guide import Settings, build
from trocar.procedures.resection.stages import WITH_TOOL, Stage
from trocar.runtime.loop import run_loop
from trocar.studies.faults.twins import twin_of

LIVER = "anatomy-hra/liver_male_anterior_patch.ply"
WHOLE = "the whole robot"
BREATHING, ADAPTATION, MEASUREMENT = (
    "breathing compensation",
    "tendon adaptation",
    "measurement between layers",
)
ABLATIONS = {
    **{f"no {part}": (part,) for part in (BREATHING, ADAPTATION, MEASUREMENT)},
    "none of the three": (BREATHING, ADAPTATION, MEASUREMENT),
}
MISHAPS = {"an elbow locks": "lock_elbow1", "a cough": "cough"}
MOST_STOPS = 5
_LONGEST_S, _LONGEST_STOP_S, _THINKING_S = 400.0, 20.0, 0.5
_RIGHT_LOBE_MM, _SITE_WITHIN_MM = (-70.0, 405.0, 75.0), 20.0


class Case(NamedTuple):
    mesh: Mesh | None
    """`LIVER`. Without it the organ is the phantom's own."""
    is_compared: bool
    """Whether it also gets the ablations, the mishaps and the last scan."""


class Result(NamedTuple):
    score: Score | None
    """None if no volume was accepted."""
    finished: bool
    stops: tuple[str, ...]
    """The code of the alarm on top at each."""
    layers: int
    seconds: float
    remaining: float | None
    """The share of the outline that the last scan found in place."""
    section_mm: Floats
    """The true lesion, the plan and the true crater, along x through the lesion's deepest point."""


class Theatre:
    """A supervised resection, with an operator who enables again after each of the first few stops."""

    def __init__(self, rehearsal: Rehearsal, **settings: object) -> None:
        assert isinstance(rehearsal.phantom, ResectionPhantom) and rehearsal.script
        self.phantom, self.surgeon = rehearsal.phantom, rehearsal.script
        self.guide = build(rehearsal.calibration, Settings.model_validate({**rehearsal.settings, **settings}))
        self.supervisor = Supervisor(self.guide)
        self.stops: list[str] = []
        self.wishes: list[Action] = []
        self.lifts_foot, self.has_rescanned = True, False
        self.last: Tick | None = None
        self._ticks, self._stopped_s = 0, -_THINKING_S

    @property
    def now(self) -> float:
        return self._ticks * self.guide.tick_s

    def ticks(self) -> Iterator[Tick]:
        """Until the end, or until the operator gives up. A copy may be made after any tick."""
        clock = (count * self.guide.tick_s for count in itertools.count(self._ticks))
        with closing(run_loop(self.supervisor, self.phantom, clock, self._operate)) as loop:
            for tick in loop:
                is_stopped = tick.outcome.state is not State.ENABLED
                if is_stopped and self.last and self.last.outcome.state is State.ENABLED:
                    self.stops.append(tick.outcome.alarms[0].code if tick.outcome.alarms else "")
                    self._stopped_s = self.now
                self.last, self._ticks = tick, self._ticks + 1
                yield tick
                gives_up = len(self.stops) > MOST_STOPS or self.now - self._stopped_s > _LONGEST_STOP_S
                if (
                    self.guide.workflow.stage is Stage.DONE
                    or self.now > _LONGEST_S
                    or (is_stopped and gives_up)
                ):
                    return

    def go_without(self, parts: Sequence[str]) -> None:
        workflow = self.guide.workflow
        workflow.cutting.measures_layers = MEASUREMENT not in parts
        workflow.frame.follows = BREATHING not in parts
        workflow.for_parts.append(Action("tool.adapt", ADAPTATION not in parts))

    def finish(self) -> Result:
        """Without the last scan."""
        for _ in self.ticks():
            if self.guide.workflow.has_cut:
                break
        return self.result()

    def result(self) -> Result:
        workflow, organ = self.guide.workflow, self.phantom.organ
        plan, remaining = workflow.review.prescription, workflow.review.shown.get("remaining")
        maps_mm = np.array([organ.lesion_mm[ON_FIELD], plan.wanted_mm, organ.tissue.depth_mm[ON_FIELD]])
        is_accepted = workflow.has_cut or workflow.stage in (Stage.BRING_TOOL, *WITH_TOOL)
        return Result(
            score(organ, plan.lesion_mm, plan.wanted_mm, plan.limit_mm, plan.margin_mm)
            if is_accepted
            else None,
            workflow.has_cut,
            tuple(self.stops),
            workflow.cutting.excavation.layers,
            self.now,
            remaining if isinstance(remaining, float) else None,
            maps_mm[:, maps_mm[0].max(axis=1).argmax()],
        )

    def _operate(self, now: float) -> Sequence[Action]:
        wishes, self.wishes = self.wishes, []
        if (
            not self.has_rescanned
            and self.last
            and "spared" in [each.code for each in self.last.outcome.alarms]
        ):
            self.has_rescanned = True
            wishes.append(Action("scan_again"))
        if self.supervisor.state is State.ENABLED:
            return [Action("hold"), *wishes, *self.surgeon(now)]
        if self.lifts_foot:
            self.phantom.operate(now, "footswitch", False)
        if now - self._stopped_s < _THINKING_S:
            return [Action("hold"), *wishes]
        # The tracker is in its place in every one of these runs, so a disagreement is the tool's.
        in_doubt = self.last is not None and self.last.outcome.readings.get("tool.in_doubt")
        return [Action("tool.accept" if in_doubt else "enable"), *wishes]


def resect(case: Case, seed: int) -> dict[str, Result]:
    """By condition."""
    rng = np.random.default_rng([seed, 1])
    site_mm = np.zeros(3) if case.mesh is None else _site_on(case.mesh, rng)
    theatre, midway = (
        Theatre(patient(seed, case.mesh, site_mm), last_scan=case.is_compared),
        rng.uniform(0.3, 0.6),
    )
    copies: dict[str, Theatre] = {}
    for tick in theatre.ticks():
        readings, stage = tick.outcome.readings, theatre.guide.workflow.stage
        if stage is Stage.REVIEW and any(alarm.code == "refused" for alarm in tick.outcome.alarms):
            break
        if case.is_compared and not copies and stage is Stage.BRING_TOOL:
            for name, parts in ABLATIONS.items():
                copies[name] = twin_of(theatre)
                copies[name].go_without(parts)
        if (
            len(copies) == len(ABLATIONS)
            and readings.get("firing")
            and np.asarray(readings.get("removed", 0.0)) > midway
        ):
            for name, fault in MISHAPS.items():
                copies[name] = twin_of(theatre)
                copies[name].phantom.inject(theatre.now, fault)
    return {WHOLE: theatre.result()} | {name: copy.finish() for name, copy in copies.items()}


def _site_on(liver: Mesh, rng: np.random.Generator) -> Floats:
    is_near = np.linalg.norm(liver.vertices_mm - _RIGHT_LOBE_MM, axis=1) < _SITE_WITHIN_MM
    return np.asarray(rng.choice(liver.vertices_mm[is_near]))
