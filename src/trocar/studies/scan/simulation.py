"""A whole scan on the phantom, as fast as it computes, with a log of the truth."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from trocar.core import frames
from trocar.core.alarms import Alarm, Severity
from trocar.core.arrays import Bools, Floats
from trocar.core.progress import with_progress
from trocar.core.states import State
from trocar.core.supervisor import Tick
from trocar.estimation.scores import rms
from trocar.phantoms.scan.bench import Bench
from trocar.procedures.scan.guide import TICK_S, build
from trocar.runtime.loop import Operator, simulate

ROW_TICKS = 5
_SPARE_S = 40.0
_TOUCH_N = 0.02
_ABSENT = (None, None, None)


@dataclass(frozen=True)
class Log:
    columns: dict[str, Any]
    alarm: Alarm | None
    """What ended the scan early."""
    frames: list[Tick]
    """The ticks on which an image was placed, or the tissue's place was checked."""

    def stack(self, *names: str) -> Floats:
        return np.column_stack([self.columns[name] for name in names])

    def during(self, *phases: str) -> Bools:
        return np.isin(self.columns["phase"], phases)


def run_scan(bench: Bench, script: Operator | None = None, seconds: float | None = None) -> Log:
    """Until the probe has lifted, whether after the sweep or an alarm; or for `seconds`."""
    rows, phases, kept, alarm = [], [], [], None
    for index, tick in enumerate(_ticks(bench, script, seconds)):
        outcome = tick.outcome
        readings: Mapping[str, Any] = outcome.readings
        if "image_to_mesh" in readings or (kept and "tissue" in readings):
            kept.append(tick)
        if alarm is None and index > 1 and outcome.state is not State.ENABLED:
            alarm = next((each for each in outcome.alarms if each.severity >= Severity.PAUSE), None)
        if index % ROW_TICKS:
            continue
        truth: Mapping[str, Any] = bench.phantom.truth()
        phases.append(phase := readings.get("phase", "idle"))
        rows.append(_row(outcome.time_s, truth, readings))
        lifted = phase == "idle" if alarm else readings.get("progress") == 1 and truth["force_n"] == 0
        if lifted and seconds is None:
            break
    columns = {name: np.array([row[name] for row in rows], float).round(6) for name in rows[0]}
    return Log({"time_s": columns.pop("time_s"), "phase": phases, **columns}, alarm, kept)


def _row(time_s: float, truth: Mapping[str, Any], readings: Mapping[str, Any]) -> dict[str, float | None]:
    groups = (
        ("time_s force_n", (round(time_s, 6), truth["force_n"])),
        ("x_mm y_mm z_mm", truth["tip_mm"]),
        ("axis_x axis_y axis_z", truth["axis"]),
        ("normal_x normal_y normal_z", truth["normal"]),
        ("risen_mm stiffness_n_mm", (truth["risen_mm"], truth["stiffness_n_mm"])),
        *(
            (f"measured_{name} low95_{name} high95_{name}", readings.get(name, _ABSENT)[:3])
            for name in ("force_n", "stiffness_n_mm")
        ),
        ("u_mm v_mm d_mm", readings.get("uvd_mm", _ABSENT)),
        ("set_u_mm set_v_mm set_d_mm", readings.get("set_uvd_mm", _ABSENT)),
    )
    return {
        name: value for names, values in groups for name, value in zip(names.split(), values, strict=True)
    }


def _ticks(bench: Bench, script: Operator | None, seconds: float | None) -> Iterator[Tick]:
    limit_s = seconds or bench.plan.duration_s + _SPARE_S
    ticks = simulate(build(bench.calibration, bench.settings), bench.phantom, limit_s, script)
    # A second at a time, since drawing progress on every tick would cost more than the tick.
    for _ in with_progress(range(math.ceil(limit_s)), "Scanning"):
        yield from itertools.islice(ticks, round(1 / TICK_S))


def scores(bench: Bench, log: Log) -> dict[str, Any]:
    """From the phantom's truth. A figure is None where the scan did not get that far."""
    time_s, force_n, set_n = log.columns["time_s"], log.columns["force_n"], bench.settings.force_n
    sweep, touching = log.during("sweep"), force_n > _TOUCH_N
    found: dict[str, Any] = dict.fromkeys(
        ("force_rmse_n", "axis_rms_deg", "speed_mm_s", "contact_s", "overshoot_percent")
    )
    if touching.any():
        settled_s = time_s[sweep][0] + 0.5 if sweep.any() else math.inf
        found["contact_s"] = time_s[touching][0]
        found["overshoot_percent"] = 100 * max(force_n[time_s < settled_s].max() / set_n - 1, 0.0)
    if sweep.sum() > 1:
        axes, normals = (
            log.stack(*(f"{name}_{part}" for part in "xyz"))[sweep] for name in ("axis", "normal")
        )
        angles_deg = np.degrees(np.arccos(np.sum(axes * normals, axis=1).clip(-1, 1)))
        # Tenths of a second apart, so that the ripple does not count as travel.
        steps_mm = np.diff(log.stack("x_mm", "y_mm", "z_mm")[sweep][::10], axis=0)
        along_mm = np.linalg.norm(np.cross(steps_mm, axes[::10][1:]), axis=1)
        found["force_rmse_n"], found["axis_rms_deg"] = rms(force_n[sweep] - set_n), rms(angles_deg)
        found["speed_mm_s"] = along_mm.sum() / np.ptp(time_s[sweep])
    return found | {"coverage_percent": 100 * _coverage(bench), "peak_force_n": force_n.max()}


def _coverage(bench: Bench) -> float:
    """The share that an image passed through, of the true surface within the radius that faces upwards."""
    tissue = bench.phantom.tissue
    points_mm, normals, areas_mm2 = tissue.samples
    wanted = (np.linalg.norm(points_mm, axis=1) <= bench.radius_mm) & (normals[:, 2] > 0)
    in_mesh_mm = frames.apply(bench.phantom.tissue_to_mesh, points_mm)
    for *centre_mm, radius_mm in bench.settings.keep_out_balls_mm:
        wanted &= np.linalg.norm(in_mesh_mm - centre_mm, axis=1) > radius_mm
    return float(areas_mm2[wanted & tissue.imaged].sum() / areas_mm2[wanted].sum())
