import numpy as np
import pytest

from trocar.formats.tables import write_table
from trocar.phantoms.breathing.bench import Bench, Setup


@pytest.fixture(scope="session")
def recorded():
    return Bench(Setup(), seed=5).advance(100)


@pytest.fixture
def bellows():
    """Two minutes at 10 Hz of a target that follows the belt 0.2 s late, with truth for the first minute."""
    time_s = np.arange(1200) / 10

    def breath(at_s):
        return (1 + 0.2 * np.sin(0.23 * at_s)) * np.sin(0.75 * at_s + np.sin(0.11 * at_s)) ** 4

    true_mm = np.outer(breath(time_s - 0.2), [2.0, -12.0, 4.0]) + np.array([10.0, 20.0, 30.0])
    known_mm = np.where(time_s[:, None] < 60, true_mm, np.nan)
    columns = {"time_s": time_s, "belt": 500 + 40 * breath(time_s)}
    return columns | dict(zip(["x_mm", "y_mm", "z_mm"], known_mm.T, strict=True)), true_mm


@pytest.fixture
def saved(tmp_path):
    def save(columns, name="in.csv"):
        write_table(tmp_path / name, columns)
        return tmp_path / name

    return save
