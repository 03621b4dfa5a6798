"""The live guide on its phantom."""

import numpy as np

from trocar.phantoms.breathing.rehearsal import rehearsal
from trocar.procedures import build_guide
from trocar.runtime.loop import simulate


def run(seconds, fault=None, at_s=12.0, seed=0, fix_interval_s=10.0, actions=(), **settings):
    """Each tick's outcome, with the true target."""
    phantom, calibration, defaults, _ = rehearsal(
        seed, fix_interval_s=fix_interval_s, tracked_s=0, with_tools=False
    )

    def script(now):
        due = abs(now - at_s) < 0.005
        if due and fault:
            phantom.inject(now, fault)
        return actions if due else ()

    ticks = simulate(build_guide(calibration, {**defaults, **settings}), phantom, seconds, script)
    return [(tick.outcome, phantom.truth()["target_mm"]) for tick in ticks]


def is_open(outcome):
    return bool(outcome.commands["gate"][0])


def between(ticks, start_s, end_s):
    return [outcome for outcome, _ in ticks if start_s <= outcome.time_s < end_s]


def assert_safe(ticks, reaction_ticks=5):
    """The gate is never open for more than 50 ms with the true target out of tolerance."""
    for (_, true_mm), (outcome, _) in zip(ticks, ticks[reaction_ticks:], strict=False):
        if is_open(outcome):
            assert np.linalg.norm(true_mm - outcome.readings["aim_mm"]) <= outcome.readings["tolerance_mm"]
