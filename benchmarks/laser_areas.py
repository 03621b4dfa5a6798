"""A bowl removed from simulated tissue, measured and not: `laser_areas.py [SEED [SPECIMENS]]`."""

import sys

import numpy as np

from trocar.studies.laser.areas import Removal, calibrate, remove

seed, specimens = [*map(int, sys.argv[1:]), *[0, 20][len(sys.argv) - 1 :]]
models = [calibrate(np.random.default_rng([seed, number])) for number in range(4)]
for measured in (True, False):
    found = [
        remove(models[number % len(models)], np.random.default_rng([seed, 1, number]), measured=measured)
        for number in range(specimens)
    ]
    print("Measured after each layer" if measured else "Never measured")
    for name, values in zip(Removal._fields, np.transpose(found), strict=True):
        print(f"  {name:14} mean {values.mean():.3f}, from {values.min():.3f} to {values.max():.3f}")
