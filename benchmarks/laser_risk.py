"""Cuts in 1,000 that pass the laser's threshold on the phantom, with the beam on as long as the gauge allows.

Takes a few minutes. The argument is a seed.
"""

import sys

import numpy as np

from trocar.phantoms import rehearse
from trocar.procedures.laser import DepthModel
from trocar.studies.laser.risk import Case, calibrated, chance_of_passing

CALIBRATIONS, CUTS_EACH = 200, 20
random = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0)


def report(name, models, case, cuts_each=CUTS_EACH):
    passing = [1000 * chance_of_passing(model, case, cuts_each, random) for model in models]
    error = np.std(passing, ddof=1) / len(passing) ** 0.5
    print(f"{name}, {case}: {np.mean(passing):.2f} (standard error {error:.2f})", flush=True)


for count in (12, 54):
    models = [calibrated(count, random) for _ in range(CALIBRATIONS)]
    for case in (Case(), Case(measured=True)):
        report(f"{count} cuts", models, case)
demos = [
    DepthModel.from_calibration(rehearse("laser", int(seed)).calibration)
    for seed in random.integers(1000, size=20)
]
for case in (Case(1.8), Case(1.3, length_mm=16.0), Case(1.8, measured=True)):
    report("The demo's 120 cuts", demos, case, 100)
