"""Simulated sweeps of real meshes, at random centres that no setting was chosen on."""

import numpy as np
from timing import DATA

from trocar.core.errors import InputError
from trocar.formats.meshes import read_mesh
from trocar.formats.report import cell
from trocar.phantoms.scan.bench import Setup, set_up
from trocar.studies.runner import run_trials
from trocar.studies.scan.simulation import run_scan, scores

CASES = [
    ("brain-spl/cerebrum_envelope", 20, 0.5),
    ("brain-spl/cerebrum_envelope", 20, 1.0),
    ("brain-spl/cortex_folded", 20, 1.0),
    ("anatomy-hra/skin_male", 25, 5.0),
    ("anatomy-hra/skin_male", 25, 10.0),
    ("anatomy-hra/liver_male_anterior_patch", 20, 3.0),
    ("anatomy-hra/kidney_male_left_anterior_patch", 15, 2.0),
]
# Most vertices of the folded cortex are hidden in its folds. These take their centres from the envelope.
EXPOSED = [("brain-spl/cortex_folded", 20, 1.0, "brain-spl/cerebrum_envelope")] * 6
SHOWN = ("force_rmse_n", "axis_rms_deg", "speed_mm_s", "coverage_percent", "overshoot_percent")


def sweep(case, seed):
    name, radius_mm, force_n, *outer = case
    meshes = [read_mesh(DATA / "anatomy" / f"{each}.ply") for each in (name, *outer)]
    mesh, centre_mm = meshes[0], np.random.default_rng(seed).choice(meshes[-1].vertices_mm)
    heading = f"{name.split('/')[1]} at {centre_mm.round()}, {force_n:g} N:"
    try:
        bench = set_up(Setup(mesh, centre_mm, radius_mm, {"force_n": force_n}), seed)
    except InputError as error:
        return f"{heading} refused, {error.cause}"
    log = run_scan(bench)
    found = scores(bench, log)
    shown = {key: found[key] for key in SHOWN} | {"left_out_percent": 100 * bench.patch.left_out_share}
    return f"{heading} {cell(shown)}, alarm {log.alarm and log.alarm.code}"


if __name__ == "__main__":
    print("\n".join(run_trials(sweep, sorted(CASES * 3) + EXPOSED, seed=2026)))
