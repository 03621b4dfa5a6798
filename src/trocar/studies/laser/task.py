"""The paper's task, to cut 0.85 mm deep, done by a modelled operator through the real guide."""

import math
from typing import NamedTuple, cast

import numpy as np

from trocar.core.estimate import Estimate
from trocar.models.ablation.depth_model import fit_unscored
from trocar.phantoms.laser.rig import INTERLOCK_LATENCY_S, LaserPhantom
from trocar.procedures.laser import DepthModel
from trocar.procedures.laser.guide import LaserGuide, Settings
from trocar.runtime.loop import simulate
from trocar.studies.laser.bench import muscle_cuts

TARGET_MM = 0.85
OPERATOR = (
    "The operator is our model, not a person. Unassisted, they misjudge depth by a log-normal factor "
    "with 0.5 as the SD of its logarithm. With the gauge they read it exactly. They lift their foot "
    "0.25 s (SD 0.05) after deciding to, and anticipate 60% (SD 25%) of that delay."
)
PAPER_USERS = (
    "On real muscle the paper's three users had an RMSE of 0.34 to 0.71 mm unassisted, and 0.03 to "
    "0.10 mm with the gauge."
)
_PRESS_S = 0.2
_LONGEST_S = 15.0
_SETTLE_S = 0.15
NO_THRESHOLD_MM = 10.0


class Aid(NamedTuple):
    gauge: bool = True
    auto_stop: bool = False
    measurement: bool = False
    """One OCT measurement, when the gauge shows half the target."""


AIDS = {
    "unassisted": Aid(gauge=False),
    "gauge": Aid(),
    "automatic stop": Aid(auto_stop=True),
    "automatic stop, one measurement": Aid(auto_stop=True, measurement=True),
}


class Cut(NamedTuple):
    true_mm: float
    shown: Estimate


def calibrate_and_attempt(specimens: int, seed: int) -> dict[str, list[Cut]]:
    """All cuts made with a calibration share its error, so a fair score takes many calibrations."""
    random = np.random.default_rng(seed)
    model = fit_unscored(muscle_cuts(random))
    seeds = random.integers(2**31, size=specimens).tolist()
    return {name: [attempt(model, aid, specimen) for specimen in seeds] for name, aid in AIDS.items()}


def attempt(model: DepthModel, aid: Aid, seed: int) -> Cut:
    """The same seed gives the same specimen, whatever the aid."""
    random = np.random.default_rng([seed, 1])
    misjudgement = random.lognormal(0.0, 0.5)
    reaction_s = max(random.normal(0.25, 0.05), 0.1)
    foresight_s = reaction_s * random.normal(0.6, 0.25)
    latency_s = INTERLOCK_LATENCY_S if aid.auto_stop else None
    phantom = LaserPhantom(seed, field_mm=(6.5, 1.5), interlock_latency_s=latency_s, video=False)
    settings = Settings(
        target_mm=TARGET_MM,
        threshold_mm=NO_THRESHOLD_MM,
        auto_stop=aid.auto_stop,
        interlocked=aid.auto_stop,
        latency_s=INTERLOCK_LATENCY_S,
        field_mm=6.5,
    )
    phantom.operate(_PRESS_S, "footswitch", True)
    to_measure, end_s = aid.measurement, math.inf
    for tick in simulate(LaserGuide(model, settings), phantom, _LONGEST_S):
        now, shown = tick.outcome.time_s, cast("Estimate", tick.outcome.readings["depth_mm"])
        shown_mm = math.inf if shown.value is None else float(shown.value)
        if to_measure and shown_mm >= TARGET_MM / 2:
            phantom.operate(now, "oct", True)
            to_measure = False
        if now >= end_s:
            break
        if now <= _PRESS_S or end_s < math.inf:
            continue
        believed_mm = shown_mm if aid.gauge else phantom.depth_mm * misjudgement
        if aid.auto_stop:
            done = not np.any(tick.outcome.commands["permit"])
        else:
            done = believed_mm * (1 + foresight_s / (now - _PRESS_S)) >= TARGET_MM
        if done:
            phantom.operate(now + reaction_s, "footswitch", False)
            end_s = now + reaction_s + _SETTLE_S
    return Cut(phantom.depth_mm, shown)
