"""The laser gauge and its model, beside Gaussian mixture regression from the `gmr` package."""

import itertools
import subprocess
import sys
import tempfile

import numpy as np
from gmr import GMM
from timing import compare

from trocar.core.guide import Inputs
from trocar.core.ports import OFF, ON
from trocar.core.samples import Sample
from trocar.core.states import State
from trocar.procedures.laser import Cuts, Shots
from trocar.procedures.laser.fitting import fit_unscored
from trocar.procedures.laser.guide import LaserGuide, Settings

STEPS, ROUNDS = 1000, 7
PEER_SCRIPT = """
import numpy as np
from gmr import GMM
cuts = np.loadtxt("cuts.csv", delimiter=",", skiprows=1)
mixture = GMM(n_components=3, random_state=0).from_samples(cuts)
np.savetxt("peer.csv", mixture.predict(np.array([0]), cuts[:, :1]))
"""
random = np.random.default_rng(0)


def cuts_of(count):
    exposure_s = np.linspace(0.5, 60, count)
    return Cuts.of(0.02 * exposure_s * random.lognormal(0, 0.1, count), exposure_s, power_w=3, length_mm=4.6)


def fit_peer(cuts):
    joint = np.column_stack([cuts.shots.exposure_s, cuts.depth_mm])
    return GMM(n_components=3, random_state=0).from_samples(joint)


def cutting(guide):
    """One long cut, with a footswitch sample on each tick, so that no step can reuse the last depth."""
    ticks = []
    for index in range(STEPS * ROUNDS + 2):
        sample = Sample("footswitch", index * guide.tick_s, ON if index else OFF)
        inputs = Inputs(State.ENABLED, {"footswitch": [sample]}, {"footswitch": sample})
        ticks.append((sample.time_s + 0.002, inputs))
    guide.step(*ticks[0])
    return itertools.starmap(guide.step, ticks[1:])


cuts = cuts_of(54)
model, peer, given = fit_unscored(cuts), fit_peer(cuts), np.array([0])
steps = cutting(LaserGuide(model, Settings(interlocked=True, auto_stop=True)))
one = np.array([[3.0]])
compare(
    "One guide step, depth map included",
    lambda: next(steps),
    "gmr predict",
    lambda: peer.predict(given, one),
    rounds=ROUNDS,
    calls=STEPS,
)

for rows in (1, 10_000):
    shots = Shots.of(random.uniform(0.5, 60, rows), power_w=3, length_mm=4.6)
    compare(
        f"Predict {rows} rows, with intervals and range checks",
        lambda shots=shots: model.predict(shots),
        "gmr predict, means only",
        lambda shots=shots: peer.predict(given, shots.exposure_s[:, None]),
        calls=5,
    )

for count in (54, 2000):
    cuts = cuts_of(count)
    compare(
        f"Fit {count} cuts", lambda cuts=cuts: fit_unscored(cuts), "gmr", lambda cuts=cuts: fit_peer(cuts)
    )

with tempfile.TemporaryDirectory() as folder:

    def python(*arguments):
        return lambda: subprocess.run(
            [sys.executable, *arguments], cwd=folder, check=True, capture_output=True
        )

    cuts = cuts_of(54)
    rows = np.column_stack([cuts.shots.exposure_s, cuts.depth_mm])
    np.savetxt(f"{folder}/cuts.csv", rows, delimiter=",", header="exposure_s,depth_mm", comments="")
    for command in ("fit cuts.csv -o model.json", "predict model.json cuts.csv -o depths.csv"):
        ours = python("-m", "trocar", "laser", *command.split())
        compare(
            f"trocar laser {command.split()[0]}", ours, "a gmr script", python("-c", PEER_SCRIPT), rounds=3
        )
