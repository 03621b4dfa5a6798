"""Simulated sweeps on each maker's arm, of real meshes at random centres that no setting was chosen on.

python scan_robots.py [SWEEPS OF EACH] [abdomen brain admittance stops flex]
"""

import sys
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
from scan_flex import flex_bench
from timing import DATA

from trocar.core.guide import Action
from trocar.formats.meshes import read_mesh
from trocar.formats.report import cell
from trocar.phantoms.scan import Setup, belly, cortex, set_up
from trocar.phantoms.scan.drivers import DRIVERS, DriverKind
from trocar.robot.contact.force import Regulator, Stiffness, TissueMotion
from trocar.robot.contact.set_point import SetPoint
from trocar.studies.scan.simulation import run_scan, scores

SEED, RADIUS_MM, COMPARED_S, STOPPED_S = 1700, 12, 11.0, 5.5
SLOW = DriverKind(rate_hz=125, delay_s=(0.01, 0.01), smoothing_s=(0.01, 0.02), force_noise_n=0.05)
GAINS_MM_S_N = {"ur5e": (14, 20, 28, 40), "fr3": (28, 40, 56, 80), "iiwa14": (8.5, 12, 17, 24)}


def bench_of(name, robot, force_n, number, **settings):
    mesh, seed = read_mesh(DATA / "anatomy" / f"{name}.ply"), SEED + number
    away_mm = np.linalg.norm(mesh.vertices_mm - mesh.vertices_mm.mean(axis=0), axis=1)
    centre_mm = np.random.default_rng(seed).choice(mesh.vertices_mm[away_mm < np.median(away_mm)])
    return set_up(Setup(mesh, centre_mm, RADIUS_MM, {"force_n": force_n, **settings}, robot=robot), seed)


def abdomen_of(robot, number, **settings):
    number += 100 * list(DRIVERS).index(robot)
    return bench_of("anatomy-hra/abdomen_male_patch", robot, 5, number, **settings)


def report(heading, benches):
    errors_n, peaks_n, alarms = [], [], []
    for bench in benches:
        log = run_scan(bench)
        found = scores(bench, log)
        errors_n.append(found["force_rmse_n"] or np.nan)
        peaks_n.append(found["peak_force_n"])
        alarms.append(log.alarm.code if log.alarm else log.columns["phase"][-1] != "hover" and "unfinished")
    figures = {
        "mean_rmse_n": np.nanmean(errors_n),
        "worst_rmse_n": np.nanmax(errors_n),
        "peak_n": max(peaks_n),
    }
    stopped = {number: alarm for number, alarm in enumerate(alarms) if alarm}
    print(f"{heading}: {len(alarms) - len(stopped)} of {len(alarms)}, {cell(figures)} {stopped}", flush=True)


def abdomen(count):
    for robot in DRIVERS:
        report(f"{robot}, abdomen, 5 N", (abdomen_of(robot, number) for number in range(count)))


def brain(count):
    name = "brain-spl/cerebrum_envelope"
    report("Brain, 1 N, 125 Hz", (bench_of(name, SLOW, 1, number) for number in range(count)))


def first_seconds_n(bench):
    return scores(bench, run_scan(bench, seconds=COMPARED_S))["force_rmse_n"] or np.inf


def plain_n(robot, gain_mm_s_n):
    """Speed in proportion to the force's error: no integral, ripple, forecast, lead or guard."""
    ahead = SetPoint.ahead
    unguarded = {"stop_force_n": 60, "max_tissue_speed_mm_s": 200, "max_stiffness_n_mm": 200}
    with ExitStack() as stack:
        for part, method, instead in (
            (Regulator, "speed", lambda _, excess_n, *__: gain_mm_s_n * excess_n),
            (Stiffness, "ripple", lambda *_: (0.0, 0.0)),
            (TissueMotion, "update", lambda *_: 0.0),
            (SetPoint, "ahead", lambda point, _, risen_mm: ahead(point, 0.0, risen_mm)),
        ):
            stack.enter_context(patch.object(part, method, instead))
        return first_seconds_n(abdomen_of(robot, 0, **unguarded))


def admittance(_):
    """The plain controller's gain is chosen on the very sweep that it is scored on."""
    for robot, gains in GAINS_MM_S_N.items():
        plain = {f"gain {gain:g}": plain_n(robot, gain) for gain in gains}
        print(
            f"{robot}: trocar {first_seconds_n(abdomen_of(robot, 0)):.3f} N; plain {cell(plain)}", flush=True
        )


def stopped(robot, mesh, tissue, how):
    bench = set_up(Setup(mesh, (0, 0, 0), RADIUS_MM, {"force_n": 5}, tissue, robot=robot), SEED)
    write = bench.phantom.write
    if how == "dead loop":
        bench.phantom.write = lambda now, commands: now < STOPPED_S and write(now, commands)

    def script(now):
        if round(now, 4) == STOPPED_S and how in bench.phantom.faults:
            bench.phantom.inject(now, how)
        return [Action("pause")] * (round(now, 4) == STOPPED_S and how == "pause")

    log = run_scan(bench, script, STOPPED_S + (4.0 if how == "dead loop" else 2.2))
    after = log.columns["time_s"] >= STOPPED_S
    tips_mm = log.stack("x_mm", "y_mm", "z_mm") + np.outer(log.columns["risen_mm"], rising_of(bench))
    moved_mm, axis = tips_mm[after] - tips_mm[after][0], log.stack("axis_x", "axis_y", "axis_z")[after][0]
    return {
        "across_mm": np.linalg.norm(np.cross(moved_mm, axis), axis=1).max(),
        "down_mm": -(moved_mm @ axis).min(),
        "peak_n": log.columns["force_n"][after].max(),
        "last_n": log.columns["force_n"][-1],
    }


def rising_of(bench):
    return bench.phantom.tissue_to_mesh[:3, :3] @ bench.phantom.tissue.rising


def stops(_):
    for robot in DRIVERS:
        for how in ("pause", "encoders", "dead loop"):
            print(f"{robot}, {how}, breathing: {cell(stopped(robot, belly(), 'abdomen', how))}", flush=True)
    print(f"iiwa14, dead loop, still: {cell(stopped('iiwa14', cortex(), 'muscle', 'dead loop'))}", flush=True)


def flex(_):
    for robot in DRIVERS:
        report(f"{robot}, flex block, 5 N", [flex_bench(robot, SEED)])


if __name__ == "__main__":
    for name in sys.argv[2:] or ("abdomen", "brain", "admittance", "stops", "flex"):
        globals()[name](int(sys.argv[1]) if sys.argv[1:] else 40)
