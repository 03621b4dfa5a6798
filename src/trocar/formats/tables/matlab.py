"""Vectors and matrices in MATLAB and HDF5 files."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from trocar.core import limits
from trocar.core.arrays import Floats
from trocar.core.errors import InputError, unknown_name
from trocar.formats.array_files import read_arrays
from trocar.formats.tables.layout import no_rows
from trocar.formats.tables.table import Table


def read_groups(path: Path) -> dict[str, Table]:
    """A table for each set of variables with as many rows as each other, under their names: `M1,M2`."""
    groups: dict[int, dict[str, Floats]] = defaultdict(dict)
    for name, values in _variables(path).items():
        groups[len(values)][name] = values
    return {",".join(group): _table(path, group) for group in groups.values()}


def read_variables(path: Path, names: str | None) -> Table:
    """The named variables side by side, or all that are not scalars."""
    variables = _variables(path)
    if names is not None:
        spelt = {name.casefold(): name for name in variables} | {name: name for name in variables}
        chosen = {}
        for given in map(str.strip, names.split(",")):
            if (name := spelt.get(given) or spelt.get(given.casefold())) is None:
                raise unknown_name("variable", given, variables, file=path)
            chosen[name] = variables[name]
        variables = chosen
    if len(set(map(len, variables.values()))) > 1:
        sizes = ", ".join(f"{name} has {len(values)}" for name, values in variables.items())
        raise InputError(
            f"the variables differ in their number of rows ({sizes})",
            f"Name those that go together, and their rate, as in {path.name}:{next(iter(variables))}@10Hz",
            file=path,
        )
    return _table(path, variables)


def _table(path: Path, variables: Mapping[str, Floats]) -> Table:
    limits.TABLE_COLUMNS.check(sum(values.shape[1] for values in variables.values()), path)
    columns = {
        name if values.shape[1] == 1 else f"{name}_{number}": column
        for name, values in variables.items()
        for number, column in enumerate(values.T, start=1)
    }
    return Table.from_columns(path, columns)


def _variables(path: Path) -> dict[str, Floats]:
    """Each real vector or matrix, with samples along its longer side."""
    variables, cells = {}, 0
    for name, value in read_arrays(path).items():
        array = np.squeeze(value)
        if array.ndim in (1, 2) and array.size:
            limits.TABLE_CELLS.check(cells := cells + array.size, path)
            matrix = array.reshape(len(array), -1).astype(float)
            variables[name] = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    if not variables:
        raise no_rows(path)
    return variables
