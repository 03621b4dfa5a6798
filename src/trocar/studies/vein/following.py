"""The robot keeps its probe over a vein while the arm wanders, and perhaps is jerked."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.states import State
from trocar.phantoms.vein.bench import Setup, set_up
from trocar.phantoms.vein.phantom import VeinPhantom
from trocar.phantoms.vein.tissues import Tissue
from trocar.procedures.vein.poses import vector_of
from trocar.procedures.vein.steps import Step
from trocar.runtime.loop import simulate
from trocar.studies.vein.policies import guide_for

_SETTLE_S, _LOCK_S, _EASING_S = 1.0, 0.4, 2.0
_LONGEST_START_S = 10.0
_AT_REST_MM_S = 0.3


class Wandering(NamedTuple):
    tissue: Tissue
    speed_mm_s: float
    seconds: float
    """At full speed."""
    settings: Mapping[str, Any] = {}
    recurrent: bool = True
    jerk: tuple[float, float] | None = None
    """A size in millimetres and a duration, for a jerk at the end."""


class Followed(NamedTuple):
    errors: Floats
    """For each tick: the probe's error across, along and down in mm, and its turn in degrees."""
    places_mm: Floats
    """For each tick: (2, 3), where the probe was in the base and where it should have been."""
    steps_mm: Floats
    """For each frame: (2, 3), the site's estimated and true motion since the last."""
    suddenness: Floats
    """For each frame before any jerk."""
    after_jerk: list[float]
    """The same, for each frame taken after a jerk began, until the robot stopped."""
    stopped_by: str
    """The alarm that ended the run, if any did."""


def follow(run: Wandering, seed: int) -> Followed:
    """Errors count from where the probe settled on the resting arm, and across from the vein's axis."""
    tissue = run.tissue._replace(restless_mm_s=_AT_REST_MM_S)
    bench = set_up(Setup(tissue, {"mode": "track", **run.settings}), seed)
    phantom, guide = bench.phantom, guide_for("both", bench, np.random.default_rng(seed), run.recurrent)
    arm, began_s, jerked_s = guide.senses.arm, math.inf, math.inf
    settled, errors, places, steps, calm, after = (list[Any]() for _ in range(6))
    site_to_arm, sites_mm, last_mm, stopped_by = np.eye(4), {}, None, ""
    for tick in simulate(guide, phantom, _LONGEST_START_S + run.seconds):
        now = tick.outcome.time_s
        began_s = min(began_s, now) if guide.workflow.step is Step.FOLLOW else began_s
        since_s = now - began_s - _SETTLE_S
        if -_LOCK_S < since_s <= 0:
            settled.append(phantom.probe_to_arm)
            site_to_arm = phantom.probe_to_arm.copy()
            site_to_arm[:3, 3] = np.mean(settled, axis=0)[:3, 3]
        elif since_s > 0:
            phantom.arm.speed_mm_s = run.speed_mm_s
            sites_mm[round(now, 3)] = frames.apply(phantom.arm.to_base, site_to_arm[:3, 3])
        if since_s > _EASING_S and now < jerked_s:
            errors.append(_error(phantom, site_to_arm))
            places.append((phantom.robot.probe_to_base[:3, 3], sites_mm[round(now, 3)]))
        taken_s = next((sample.time_s for sample in tick.samples if sample.stream == "skin"), -math.inf)
        if taken_s > jerked_s:
            after.append(arm.suddenness)
        elif (true_mm := sites_mm.get(round(taken_s, 3))) is not None:
            calm.append(arm.suddenness)
            steps += [] if last_mm is None else [(arm.step_mm, true_mm - last_mm)]
            last_mm = true_mm
        if tick.outcome.state in (State.PAUSED, State.FAULT):
            stopped_by = tick.outcome.alarms[0].code
            break
        if since_s >= _EASING_S + run.seconds and jerked_s == math.inf:
            if run.jerk is None:
                break
            jerked_s = now + np.random.default_rng(seed).uniform(0, 0.06)  # At any moment between two frames.
            phantom.arm.jerk(jerked_s, *run.jerk)
        if now > jerked_s + 1:
            break
    places_mm, steps_mm = (np.reshape(each, (-1, 2, 3)) for each in (places, steps))
    return Followed(np.reshape(errors, (-1, 4)), places_mm, steps_mm, np.array(calm), after, stopped_by)


def _error(phantom: VeinPhantom, site_to_arm: Floats) -> tuple[float, ...]:
    offset = vector_of(np.linalg.inv(site_to_arm) @ phantom.probe_to_arm)
    across_mm = min((section.across_mm for section in phantom.flesh.sections(math.inf)), key=abs)
    return -across_mm, offset[1], offset[2], math.degrees(math.hypot(*offset[3:]))
