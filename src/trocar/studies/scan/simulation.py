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
from trocar.phantoms.scan.bench import Bench
from trocar.procedures.scan.guide import TICK_S, build
from trocar.runtime.loop import Operator, simulate

ROW_TICKS = 5
_SPARE_S = 40.0
_TOUCH_N = 0.02
_ESTIMATES = ("force_n", "stiffness_n_mm")


@dataclass(frozen=True)
class Log:
    columns: dict[str, Any]
    alarm: Alarm | None
    """What ended the scan early."""
    frames: list[Tick]
    """The ticks on which an image went into the volume."""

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
        if "image_to_mesh" in readings:
            kept.append(tick)
        if alarm is None and index > 1 and outcome.state is not State.ENABLED:
            alarm = next((each for each in outcome.alarms if each.severity >= Severity.PAUSE), None)
        if index % ROW_TICKS:
            continue
        truth: Mapping[str, Any] = bench.phantom.truth()
        phases.append(phase := readings.get("phase", "idle"))
        estimates = (part for name in _ESTIMATES for part in readings.get(name, (None,) * 3)[:3])
        coordinates = (readings.get(name, (None,) * 3) for name in ("uvd_mm", "set_uvd_mm"))
        true = truth["force_n"], *truth["tip_mm"], *truth["axis"], *truth["normal"], truth["risen_mm"]
        true += (truth["stiffness_n_mm"],)
        rows.append((round(outcome.time_s, 6), *true, *estimates, *next(coordinates), *next(coordinates)))
        lifted = phase == "idle" if alarm else readings.get("progress") == 1 and truth["force_n"] == 0
        if lifted and seconds is None:
            break
    names = (
        "time_s force_n x_mm y_mm z_mm axis_x axis_y axis_z normal_x normal_y normal_z risen_mm "
        "stiffness_n_mm measured_force_n low95_force_n high95_force_n measured_stiffness_n_mm "
        "low95_stiffness_n_mm high95_stiffness_n_mm u_mm v_mm d_mm set_u_mm set_v_mm set_d_mm"
    )
    columns = dict(zip(names.split(), np.array(rows, float).T.round(6), strict=True))
    return Log({"time_s": columns.pop("time_s"), "phase": phases, **columns}, alarm, kept)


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


def rms(values: Floats) -> float:
    return math.sqrt(np.mean(np.square(values)))


def _coverage(bench: Bench) -> float:
    """The share that an image passed through, of the true surface within the radius that faces upwards."""
    tissue = bench.phantom.tissue
    points_mm, normals, areas_mm2 = tissue.samples
    wanted = (np.linalg.norm(points_mm, axis=1) <= bench.radius_mm) & (normals[:, 2] > 0)
    in_mesh_mm = frames.apply(bench.phantom.tissue_to_mesh, points_mm)
    for *centre_mm, radius_mm in bench.settings.keep_out_balls_mm:
        wanted &= np.linalg.norm(in_mesh_mm - centre_mm, axis=1) > radius_mm
    return float(areas_mm2[wanted & tissue.imaged].sum() / areas_mm2[wanted].sum())
