"""One simulated tool, calibrated and then driven by each method."""

import copy
import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.guide import Action
from trocar.core.states import State
from trocar.estimation.scores import rms
from trocar.models.tendon.adaptation import NO_TIP, Observation, Verdict
from trocar.models.tendon.retraining import PaperLearner
from trocar.phantoms.tendon.phantom import STEP_S, TendonPhantom
from trocar.phantoms.tendon.rehearsal import CALIBRATION_S, SETTINGS, TOOL, record_calibration
from trocar.procedures.tendon import Adapter, fit
from trocar.procedures.tendon.guide import Settings, TendonGuide
from trocar.procedures.tendon.targets import Route, path_points
from trocar.runtime.loop import simulate
from trocar.studies.tendon.feedback import FeedbackLearner

CIRCLE = Settings.model_validate(SETTINGS)
LAP_S = Route(np.asarray(path_points(CIRCLE))).length_mm / CIRCLE.speed_mm_s
SETTLING_S = LAP_S / 4
NETWORK_CALIBRATION_S = 600.0
"""With no nominal chain to lean on, the paper's network needs five times the default's data."""
PAPER_THRESHOLD_MM = 0.15
"""The best that we tried on other tools, as were its memory and damping."""
_HAND_REACH_MM = 16.5
_LONGEST_LAG_TICKS = 40


class Condition(NamedTuple):
    path: str
    """`circle` or `teleoperated`."""
    locked: bool
    method: str
    """`fixed`, `feedback`, `paper` or `default`."""
    gain: float = 0.0
    """Of the feedback."""


class Outcome(NamedTuple):
    rmse_mm: float
    """In x and y, over the lap that begins a quarter of a lap after the lock."""
    lag_s: float
    finished: bool
    """False if a guard stopped it. The error is then measured against the last wanted point."""
    pace: float
    """The share of the set speed that was kept, as the paper's method waits until it has converged."""
    named: bool
    """Whether the last diagnosis named the locked joint."""
    wanted_mm: Floats
    actual_mm: Floats


class _Unguarded(Adapter):
    """A baseline learns from every measurement, so that our guards never stop it early."""

    def watch(self, features: Floats, tip_mm: Floats) -> tuple[list[float], Verdict]:
        return self.model.tip_at(features).tolist(), Verdict.DOUBTED

    def observe(self, features: Floats, tip_mm: Floats = NO_TIP, revisiting: bool = False) -> Observation:
        step = self.learner.step(features, tip_mm, math.inf, math.inf, revisiting)
        return Observation(step.adapted_mm, step.expected_mm, Verdict.OK)


def run_tool(conditions: Sequence[Condition], seed: int) -> list[Outcome]:
    phantom, rng = TendonPhantom(seed), np.random.default_rng(seed)
    log = record_calibration(phantom, NETWORK_CALIBRATION_S, seed)
    short = log.rows(slice(round(CALIBRATION_S / STEP_S)))
    hybrid = fit(short, TOOL).model
    network = functools.cache(lambda: fit(log, TOOL, "paper").model)
    lock_s, hand = rng.uniform(2.0, 2.0 + LAP_S), _hand(rng)

    def adapter(condition: Condition) -> Adapter:
        if condition.method == "paper":
            return _Unguarded(network(), functools.partial(PaperLearner, threshold_mm=PAPER_THRESHOLD_MM))
        if condition.method == "feedback":
            return _Unguarded(hybrid, functools.partial(FeedbackLearner, gain=condition.gain))
        return _Unguarded(hybrid) if condition.method == "fixed" else Adapter(hybrid)

    return [_run(copy.deepcopy(phantom), adapter(each), each, lock_s, hand) for each in conditions]


def _hand(rng: np.random.Generator) -> Callable[[float], Floats]:
    """A wandering curve that no calibration has seen, with a little tremor."""
    hertz = np.vstack([rng.uniform(0.08, 0.35, (3, 2)), [9.0, 10.0]])
    phases = rng.uniform(0, 2 * math.pi, hertz.shape)
    sizes = np.array([[0.5], [0.3], [0.2], [0.005]]) * _HAND_REACH_MM

    def hand(time_s: float) -> Floats:
        x, y = (sizes * np.sin(2 * math.pi * hertz * time_s + phases)).sum(axis=0) * min(1.0, time_s)
        return np.array([x, y, 0.0])

    return hand


def _run(
    phantom: TendonPhantom,
    adapter: Adapter,
    condition: Condition,
    lock_s: float,
    hand: Callable[[float], Floats],
) -> Outcome:
    changes: dict[str, object] = {"adapt": condition.method != "fixed"}
    if condition.method != "default":
        # Holding the height as well makes the baselines worse, so they are spared it, and never stopped.
        changes |= {"aims": ("limits",), "tolerance_mm": 1e3}
    if condition.path == "teleoperated":
        phantom.hand, changes["circle"] = hand, None

    def script(now: float) -> Sequence[Action]:
        if condition.locked and now >= lock_s:
            phantom.inject(now, "lock_elbow1")
        return ()

    wanted, actual, laps = [np.full(3, np.nan)], [], []
    guide = TendonGuide(adapter, CIRCLE.model_copy(update=changes))
    for tick in simulate(guide, phantom, lock_s + SETTLING_S + LAP_S, script):
        point = tick.outcome.readings.get("wanted_mm")
        wanted.append(wanted[-1] if point is None else np.asarray(point))
        actual.append(np.asarray(phantom.truth()["tip_mm"]))
        laps.append(tick.outcome.readings.get("laps"))
    scored = round(LAP_S / STEP_S)
    wanted_mm, actual_mm = np.array(wanted[1:])[:, :2], np.array(actual)[:, :2]
    rmse_by_lag = [
        rms(np.linalg.norm(actual_mm[-scored:] - wanted_mm[-scored - lag :][:scored], axis=1))
        for lag in range(_LONGEST_LAG_TICKS)
    ]
    first, last = np.array([laps[-scored - 1], laps[-1]], dtype=float)
    return Outcome(
        rmse_by_lag[0],
        STEP_S * int(np.argmin(rmse_by_lag)),
        tick.outcome.state is State.ENABLED,
        float(last - first),
        adapter.diagnosis is not None and adapter.diagnosis.joint == "elbow1",
        wanted_mm,
        actual_mm,
    )
