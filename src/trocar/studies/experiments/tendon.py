"""The paper's two tasks, healthy and with Elbow 1 locked at 10 degrees without the controller's knowledge."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from trocar.formats.report import Plot, Report
from trocar.studies.runner import run_trials
from trocar.studies.tendon.trials import CIRCLE, LAP_S, Condition, Outcome, run_tool

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TOOLS, TUNING_TOOLS = 20, 2
METHODS = ("fixed", "feedback", "paper", "default")
FEEDBACK_GAINS = (0.15, 0.3, 0.5, 0.75, 1.0, 1.4)


def run(seed: int, tools: int = TOOLS) -> Report:
    gain = _tuned_gain(seed)
    conditions = [
        Condition(*each, gain)
        for each in itertools.product(("circle", "teleoperated"), (False, True), METHODS)
    ]
    by_tool = run_trials(run_tool, [conditions] * tools, seed)
    outcomes = dict(zip(conditions, zip(*by_tool, strict=True), strict=True))
    locked = {method: outcomes[Condition("circle", True, method, gain)] for method in METHODS}
    figures = {f"locked_circle_{method}_rmse_mm": _rmse_mm(locked[method]) for method in METHODS}
    return Report(
        "Tracking with a tendon-driven tool whose elbow locks",
        "simulated",
        {"tools": tools, **figures, "feedback_gain": gain},
        {"conditions": [_row(condition, found) for condition, found in outcomes.items()]},
        [
            "Each seed is another tool, calibrated from two minutes of excitation. The elbow locks at a "
            f"random moment. The error is the true tip's, in x and y, over the {LAP_S:.1f} s lap that begins "
            f"a quarter of a lap later, at {CIRCLE.speed_mm_s:g} mm/s. Teleoperated, it includes the lag.",
            "All methods share one controller. Fixed and feedback use the default model; paper uses the "
            "paper's network, calibrated for ten minutes, and its adaptation. The feedback gain was the best "
            f"of {FEEDBACK_GAINS} on other tools.",
            "Only the default also holds the tip's height and can be stopped by a guard: both harm the rest.",
            "Pace is the share of the set speed that was kept, as the paper's method waits to converge.",
        ],
        [Plot("One tool's circle with the elbow locked part of the way round", lambda f: _draw(f, locked))],
    )


def _tuned_gain(seed: int) -> float:
    conditions = [Condition("circle", True, "feedback", gain) for gain in FEEDBACK_GAINS]
    by_tool = run_trials(run_tool, [conditions] * TUNING_TOOLS, seed + 1_000_000)
    return FEEDBACK_GAINS[int(np.argmin([_rmse_mm(found) for found in zip(*by_tool, strict=True)]))]


def _rmse_mm(found: Sequence[Outcome]) -> float:
    return float(np.mean([outcome.rmse_mm for outcome in found]))


def _row(condition: Condition, found: Sequence[Outcome]) -> dict[str, Any]:
    teleoperated, errors_mm = condition.path == "teleoperated", [outcome.rmse_mm for outcome in found]
    return {
        "path": condition.path,
        "elbow": "locked" if condition.locked else "healthy",
        "method": condition.method,
        "rmse_mm": _rmse_mm(found),
        "median_mm": np.median(errors_mm),
        "worst_mm": max(errors_mm),
        "lag_ms": 1e3 * np.median([outcome.lag_s for outcome in found]) if teleoperated else None,
        "pace": None if teleoperated else np.mean([outcome.pace for outcome in found]),
        "stopped": sum(not outcome.finished for outcome in found),
        "named_elbow1": sum(outcome.named for outcome in found) if condition.method == "default" else None,
    }


def _draw(figure: "Figure", locked: Mapping[str, Sequence[Outcome]]) -> None:
    for axes, (method, (first, *_)) in zip(
        figure.subplots(1, len(locked), sharex=True, sharey=True), locked.items(), strict=True
    ):
        axes.plot(*first.wanted_mm.T, color="0.6", linewidth=3, label="wanted")
        axes.plot(*first.actual_mm.T, linewidth=1, label="actual")
        axes.set(title=method, xlabel="x, mm", aspect="equal")
    figure.axes[0].set_ylabel("y, mm")
    figure.axes[0].legend(frameon=False)
