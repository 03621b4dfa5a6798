"""An hour at 100 Hz, read and written, against NumPy's own text reader and writer."""

import tempfile
from pathlib import Path

import numpy as np
from timing import compare

from trocar.formats.tables import read_table, write_table

NAMES = ["time_s", "surrogate", "x_mm", "y_mm", "z_mm"]


def read(path):
    return read_table(path).numbers(NAMES)


if __name__ == "__main__":
    values = np.random.default_rng(0).normal(size=(360_000, len(NAMES))).round(6)
    values[:, 0] = np.arange(len(values)) / 100
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "hour.csv"
        compare(
            "Writing 360,000 rows",
            lambda: write_table(path, dict(zip(NAMES, values.T, strict=True))),
            "numpy.savetxt",
            lambda: np.savetxt(path, values, "%.6f", ",", header=",".join(NAMES), comments=""),
            rounds=3,
        )
        compare(
            "Reading them",
            lambda: read(path),
            "numpy.loadtxt",
            lambda: np.loadtxt(path, delimiter=",", skiprows=1),
        )
        compare(
            "Reading them, where cells may be empty",
            lambda: read(path),
            "numpy.genfromtxt",
            lambda: np.genfromtxt(path, delimiter=",", skip_header=1),
            rounds=3,
        )
