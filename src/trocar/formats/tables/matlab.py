"""Vectors and matrices in MATLAB and HDF5 files."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError, unknown_name
from trocar.formats.tables.layout import no_rows
from trocar.formats.tables.table import Table

_HDF5_SIGNATURE = b"\x89HDF"
_MATLAB_PREFIX_BYTES = 512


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
    columns = {
        name if values.shape[1] == 1 else f"{name}_{number}": column
        for name, values in variables.items()
        for number, column in enumerate(values.T, start=1)
    }
    return Table.from_columns(path, columns)


def _variables(path: Path) -> dict[str, Floats]:
    """Each real vector or matrix, with samples along its longer side."""
    with path.open("rb") as file:
        start = file.read(_MATLAB_PREFIX_BYTES + len(_HDF5_SIGNATURE))
    is_hdf5 = start.startswith(_HDF5_SIGNATURE) or start.endswith(_HDF5_SIGNATURE)
    variables = {}
    for name, value in _hdf5_arrays(path) if is_hdf5 else _matlab_arrays(path):
        array = np.squeeze(value)
        if array.dtype.kind in "biuf" and array.ndim in (1, 2) and array.size:
            matrix = array.reshape(len(array), -1).astype(float)
            variables[name] = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    if not variables:
        raise no_rows(path)
    return variables


def _matlab_arrays(path: Path) -> Iterator[tuple[str, Any]]:
    from scipy.io import matlab

    def fields(struct: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for name, value in struct.items():
            if isinstance(value, dict):
                yield from fields(value, f"{prefix}{name}.")
            elif isinstance(value, np.ndarray) and not name.startswith("__"):
                yield prefix + name, value

    try:
        return fields(matlab.loadmat(path, simplify_cells=True), "")
    except (matlab.MatReadError, ValueError, TypeError, IndexError, OSError, zlib.error) as error:
        raise InputError(f"this is no whole MATLAB file ({error})", "Save it again", file=path) from None


def _hdf5_arrays(path: Path) -> Iterator[tuple[str, Any]]:
    import h5py

    with h5py.File(path, "r") as file:
        names: list[str] = []
        file.visit(names.append)
        for name in names:
            item = file[name]
            is_text = item.attrs.get("MATLAB_class") == b"char"
            if isinstance(item, h5py.Dataset) and item.ndim <= 2 and not is_text and not name.startswith("#"):
                yield name.replace("/", "."), item[()]
