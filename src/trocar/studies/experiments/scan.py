"""`trocar study scan`: the paper's tracking of leaves, then force, touch-down and hazards on the phantom."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from trocar.estimation.scores import rms
from trocar.formats.report import Plot, Report
from trocar.phantoms.scan.bench import Setup, set_up
from trocar.phantoms.scan.tissue import KINDS, TissueKind
from trocar.studies.runner import run_trials
from trocar.studies.scan import hazards
from trocar.studies.scan.reports import draw_forces
from trocar.studies.scan.simulation import Log, run_scan, scores
from trocar.studies.scan.subjects import Subject, anatomy_folder, provenance, subject

Row = dict[str, Any]

PAPER_D_RMSE_MM = 0.369
_LEAVES_MM = {"abdomen": (0.0, 50.0, -50.0), "brain": (10.0, -5.0)}
_FORCES_N = {"brain": 1.0, "abdomen": 5.0}
_OURS, _PAPER, _FIXED = "trocar", "paper: fixed d, no feedforward", "fixed d, with feedforward"
_VARIANTS: dict[str, dict[str, Any]] = {
    "trocar, pose output": {"output": "pose"},
    "trocar, torque output": {"output": "torque"},
    "trocar, no forecast": {"breathing": False, "max_surface_error_mm": 20, "max_shift_mm": 20},
}
_ROBOT = "fr3"
_NO_TISSUE = TissueKind(stiffness_n_mm=0.0, breathing_mm=0.0)
_LEAF_S, _VARIANT_S, _TOUCH_DOWN_S = 20.0, 30.0, 6.0
_NOTES = (
    "All else is simulated. The controller's settings were chosen on these surfaces and phantom.",
    f"Leaves are tracked with no tissue, for the first {_LEAF_S:g} s of a raster. The paper prints "
    f"{PAPER_D_RMSE_MM} mm in d, from its own simulation, which is context and no comparison.",
    "Sweeps and touch-downs are on an FR3 that takes joint positions, with its delay and its noise. Leaves, "
    "hazards and the rows for a fixed d, poses and torques are on the built-in arm, with a quiet sensor.",
    "A fixed d keeps our gains, and is the one that suits the mean stiffness "
    f"and the surface's offset. Rows without a coverage are the first {_VARIANT_S:g} s.",
    "The axis is compared with the true mesh's mean normal under the probe's face.",
    "With frozen encoders an arm that takes torques is told to hold, so it does not unload.",
)


def run(seed: int) -> Report:
    subjects = {name: subject(name) for name in _FORCES_N}  # A cluster's workers may lack the real meshes.
    jobs: list[tuple[str, Callable[[int], Any]]] = [
        ("sweeps", partial(_sweep, name, subjects[name], method))
        for name in reversed(_FORCES_N)
        for method in (_OURS, _PAPER, _FIXED, *_VARIANTS)
        if KINDS[name].breathing_mm or "breathing" not in _VARIANTS.get(method, ())
    ]
    jobs += [
        ("leaves", partial(_leaf, name, subjects[name], d_mm))
        for name, each in _LEAVES_MM.items()
        for d_mm in each
    ]
    jobs += [
        ("touch_down", partial(_touch_down, name, subjects[name], off_mm))
        for name in _FORCES_N
        for off_mm in (-2.0, 2.0)
    ]
    jobs += [("hazards", partial(hazards.ending, hazard)) for hazard in hazards.HAZARDS]
    tables: dict[str, list[Row]] = {name: [] for name in ("leaves", "sweeps", "touch_down", "hazards")}
    # Every job meets the same phantom, so that methods are compared like for like.
    found = run_trials(_call, [partial(job, seed) for _, job in jobs], seed)
    for (table, _), row in zip(jobs, found, strict=True):
        tables[table].append(row)
    sweeps = {(row["surface"], row["method"]): row for row in tables["sweeps"]}
    logs: dict[tuple[str, str], Log] = {key: row.pop("log") for key, row in sweeps.items()}
    ours = [sweeps[name, _OURS] for name in _FORCES_N]
    figures = {
        "surfaces": "real" if anatomy_folder() else "synthetic",
        "worst_d_rmse_mm": max(row["d_rmse_mm"] for row in tables["leaves"]),
        "worst_uv_rmse_mm": max(max(row["u_rmse_mm"], row["v_rmse_mm"]) for row in tables["leaves"]),
        **{f"{name}_force_rmse_n": sweeps[name, _OURS]["force_rmse_n"] for name in _FORCES_N},
        **{f"{name}_paper_force_rmse_n": sweeps[name, _PAPER]["force_rmse_n"] for name in _FORCES_N},
        "worst_overshoot_percent": max(row["overshoot_percent"] for row in tables["touch_down"]),
        "worst_contact_s": max(row["contact_s"] for row in tables["touch_down"]),
        "worst_axis_rms_deg": max(row["axis_rms_deg"] for row in ours),
        "least_speed_mm_s": min(row["speed_mm_s"] for row in ours),
        "least_coverage_percent": min(row["coverage_percent"] for row in ours),
    }
    plots = [
        Plot(
            f"True force on the {name}",
            partial(draw_forces, {each: logs[name, each] for each in (_PAPER, _OURS)}),
        )
        for name in _FORCES_N
    ]
    return Report("Robotic ultrasound scanning", "simulated", figures, tables, [provenance(), *_NOTES], plots)


def _call(job: Callable[[], Row], _: int) -> Row:
    return job()


def _leaf(name: str, site: Subject, d_mm: float, seed: int) -> Row:
    row: Row = {"surface": name, "d_mm": d_mm}
    reach_mm = min(*_LEAVES_MM[name]) - 1, max(*_LEAVES_MM[name]) + 2
    for prefix, feedforward in (("", True), ("no_feedforward_", False)):
        settings = {"leaf_mm": d_mm, "feedforward": feedforward, "max_depth_mm": 60}
        bench = set_up(Setup(*site, settings, _NO_TISSUE, leaves_mm=reach_mm), seed)
        log = run_scan(bench, seconds=_LEAF_S)
        sweep = log.during("sweep")
        true = np.array([bench.patch.surface.locate(tip) for tip in log.stack("x_mm", "y_mm", "z_mm")[sweep]])
        errors = true - log.stack("set_u_mm", "set_v_mm", "set_d_mm")[sweep]
        row |= {f"{prefix}{axis}_rmse_mm": rms(error) for axis, error in zip("uvd", errors.T, strict=True)}
    return row


def _sweep(name: str, site: Subject, method: str, seed: int) -> Row:
    force_n = _FORCES_N[name]
    settings = {"force_n": force_n, **_VARIANTS.get(method, {})}
    if method in (_PAPER, _FIXED):
        d_mm = -force_n / KINDS[name].stiffness_n_mm - Setup.surface_error_mm
        settings |= {"leaf_mm": d_mm, "feedforward": method == _FIXED, "stop_force_n": 60}
    robot = None if "leaf_mm" in settings or "output" in settings else _ROBOT
    bench = set_up(Setup(*site, settings, name, robot=robot), seed)
    log = run_scan(bench, seconds=None if method == _OURS else _VARIANT_S)
    found = scores(bench, log)
    return {
        "surface": name,
        "force_n": force_n,
        "method": method,
        **{key: found[key] for key in ("force_rmse_n", "peak_force_n", "axis_rms_deg", "speed_mm_s")},
        "coverage_percent": found["coverage_percent"] if method == _OURS else None,
        **(_within_intervals(log) if method == _OURS else {}),
        "alarm": log.alarm and log.alarm.code,
        "log": log,
    }


def _within_intervals(log: Log) -> Row:
    """How often the truth was inside the 95% intervals that the operator saw."""
    found = {}
    for name, true in (("force", "force_n"), ("stiffness", "stiffness_n_mm")):
        low, value, high = log.stack(f"low95_{true}", true, f"high95_{true}")[log.during("sweep")].T
        found[f"{name}_in_interval_percent"] = 100 * np.mean((low <= value) & (value <= high))
    return found


def _touch_down(name: str, site: Subject, off_mm: float, seed: int) -> Row:
    """The worst of four moments of the breath."""
    setup = Setup(*site[:2], 12.0, {"force_n": _FORCES_N[name]}, name, surface_error_mm=off_mm, robot=_ROBOT)
    benches = (set_up(setup, seed + each) for each in range(4 if KINDS[name].breathing_mm else 1))
    found = [scores(bench, run_scan(bench, seconds=_TOUCH_DOWN_S)) for bench in benches]
    worst = {key: max(each[key] for each in found) for key in ("overshoot_percent", "contact_s")}
    return {"surface": name, "recovered_too_high_mm": off_mm, **worst}
