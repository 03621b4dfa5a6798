"""The laser gauge and its model, beside Gaussian mixture regression from the `gmr` package."""

import itertools
from functools import partial

import numpy as np
from gmr import GMM
from timing import compare

from trocar.core.guide import Inputs
from trocar.core.ports import OFF, ON
from trocar.core.samples import Sample
from trocar.core.states import State
from trocar.models.ablation.depth_model import fit_unscored
from trocar.procedures.laser import Cuts, Shots
from trocar.procedures.laser.guide import LaserGuide, Settings

STEPS, ROUNDS = 1000, 7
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
        lambda shots=shots: model.band_in_range(shots),
        "gmr predict, means only",
        lambda shots=shots: peer.predict(given, shots.exposure_s[:, None]),
        calls=5,
    )

varied = Cuts.of(
    cuts.depth_mm * (powers_w := np.resize([2, 3, 5], 54)) / 3, cuts.shots.exposure_s, power_w=powers_w
)
by_power = fit_unscored(varied)
peer_by_power = GMM(3, random_state=0).from_samples(np.c_[varied.shots.exposure_s, powers_w, varied.depth_mm])
for name, asked_w in (
    ("three powers", random.choice(powers_w, 10_000)),
    ("as many powers", random.uniform(2, 5, 10_000)),
):
    inputs = np.c_[random.uniform(0.5, 60, len(asked_w)), asked_w]
    compare(
        f"Predict 10000 rows at {name}",
        partial(by_power.band_in_range, Shots.of(inputs[:, 0], power_w=asked_w)),
        "gmr predict, means only",
        partial(peer_by_power.predict, np.array([0, 1]), inputs),
        calls=5,
    )

shots = Shots.of(random.uniform(0.5, 60, 1000), power_w=3, length_mm=4.6)
compare(
    "Predict 1000 rows",
    lambda: model.band_in_range(shots),
    "gmr with each row's variance",
    lambda: [peer.condition(given, row).to_mvn() for row in shots.exposure_s[:, None]],
    rounds=1,
)

# How many rounds either takes depends on the table.
for count, tables in ((54, 20), (2000, 3)):
    drawn = [cuts_of(count) for _ in range(tables)]
    compare(
        f"Fit {tables} tables of {count} cuts",
        lambda drawn=drawn: list(map(fit_unscored, drawn)),
        "gmr",
        lambda drawn=drawn: list(map(fit_peer, drawn)),
    )
