"""A table in memory means what the same table in a file does."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from trocar.core import InputError
from trocar.formats.tables import as_table

COLUMNS = {"Time (ms)": [0.0, 100, 200], "x_m": [0.001, np.nan, 0.003], "tissue": ["agar", None, "liver"]}
PANDAS = pd.DataFrame(COLUMNS)
UNTIMED = PANDAS.drop(columns="Time (ms)")


@pytest.mark.parametrize(
    "data",
    [
        COLUMNS,
        PANDAS,
        PANDAS.convert_dtypes(),
        PANDAS.set_index("Time (ms)"),
        UNTIMED.set_index(pd.to_timedelta(COLUMNS["Time (ms)"], "ms")),
        UNTIMED.set_index(pd.date_range("2026-03-01", periods=3, freq="100ms")),
        UNTIMED.set_index(pd.date_range("2026-03-01", periods=3, freq="100ms", tz="UTC")),
        pl.DataFrame(COLUMNS),
        np.array(list(zip(*COLUMNS.values(), strict=True)), list(zip(COLUMNS, "ddO", strict=True))),
    ],
)
def test_units_gaps_and_times_are_kept(data):
    table = as_table(data)
    assert table.time_s() - table.time_s()[0] == pytest.approx([0, 0.1, 0.2], abs=1e-6)
    assert table.numbers(["x_m"], "mm")[:, 0] == pytest.approx([1, np.nan, 3], nan_ok=True)
    assert table.text("tissue") == ["agar", "", "liver"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (np.zeros((3, 2)), "no named columns"),
        ({"a": [1, 2], "b": [1]}, "length"),
        ({"a": np.eye(2)}, "several"),
    ],
)
def test_what_is_no_table_is_refused(data, words):
    with pytest.raises(InputError, match=words):
        as_table(data)
