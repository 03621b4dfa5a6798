"""A table in memory. Columns stay text until someone asks for them as numbers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trocar.core.arrays import Bools, Floats, Ints
from trocar.core.errors import InputError, blamed_on, unknown_name
from trocar.core.units import UNITS, factor, unit_named
from trocar.formats.tables import times
from trocar.formats.tables.cells import DecimalMark, is_value, to_floats, unit_in, why_unread
from trocar.formats.tables.names import Group, Heading, groups, heading, headings, plain
from trocar.formats.tables.preamble import stated_units
from trocar.formats.tables.selection import matching

_LEADING_COLUMNS = 4
_NDI_MISSING = -3.69e28
_SAMPLE_ROWS = 200
_MOST_DEVICES = 32


@dataclass(frozen=True, eq=False)
class Table:
    """What `read_table` returns: a file's cells, whose columns are found by name and converted on demand."""

    path: Path
    cells: pl.DataFrame
    lines: Ints
    """Where each row is in the file, counted from 1."""
    row_word: str = "line"
    decimal_mark: DecimalMark = "."
    has_header: bool = True
    preamble: Sequence[Sequence[str]] = ()
    """The rows above the header, such as a title or a block of settings."""
    notes: Sequence[str] = ()
    """What was left out or assumed while reading, as sentences for the user."""
    stated_time: str | None = None
    """The time column, where the user chose it."""
    unflagged: "Table | None" = None
    """The table before a status column emptied any cells, for columns that no tracker measured."""
    _parsed: dict[str, tuple[Floats, Bools]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_columns(
        cls, path: Path, columns: Mapping[str, NDArray[Any] | Sequence[Any]], notes: Sequence[str] = ()
    ) -> "Table":
        cells = pl.DataFrame(dict(columns), nan_to_null=True)  # An array has no other way to be empty.
        return cls(path, cells, np.arange(1, cells.height + 1), row_word="row", notes=notes)

    def __len__(self) -> int:
        return self.cells.height

    @property
    def names(self) -> list[str]:
        return self.cells.columns

    def place(self, row: int) -> str:
        return f"{self.row_word} {self.lines[row]}"

    @cached_property
    def headings(self) -> dict[str, Heading]:
        return headings(self.names)

    @cached_property
    def groups(self) -> list[Group]:
        """The vectors and quaternions, whatever the order of their columns."""
        return groups(self.headings)

    def heading(self, name: str) -> Heading:
        return self.headings.get(name) or heading(name)

    def in_order(self, names: Sequence[str]) -> list[str]:
        """As x, y, z or w, x, y, z if the names are those of one group, and otherwise as given."""
        return next((g.ordered() for g in self.groups if {*g.columns.values()} == {*names}), list(names))

    def vectors(self, kind: str) -> list[list[str]]:
        """The ordered columns of each group of one `Group.kind`, such as `length` or `quaternion`."""
        return [group.ordered() for group in self.groups if group.kind == kind]

    def unit(self, name: str, like: str | None = None) -> str | None:
        """The key of `core.units.UNITS` that the column's name, its first cell or the preamble states.

        A preamble speaks of quantities. `like` is a unit of the column's, where its name does not show it.
        """
        stated = self._stated(name, like)
        return stated if stated in UNITS else None

    def stem(self, name: str) -> str:
        """The name in lower case without its unit: `Scan Time (ms)` gives `scan_time`."""
        return self.heading(name).stem

    def output_name(self, name: str, unit: str) -> str:
        """The user's own spelling, unless converting the column to `unit` makes it false."""
        stated = self.unit(name, unit) if name in self.cells else heading(name).unit
        return name if stated in (None, unit) else f"{self.heading(name).label}_{unit.replace('/', '_')}"

    def find(self, *stems: str) -> str | None:
        """The column whose name without its unit is one of `stems`. Earlier stems are preferred."""
        for given in stems:
            wanted = plain(given).replace("_", "")
            if name := self._by_stem.get(wanted):
                return name
        return None

    @cached_property
    def _by_stem(self) -> dict[str, str]:
        """The first column of each stem. A name may also be asked for whole, as `row_px`."""
        spelt = [*((self.stem(name), name) for name in self.names), *((plain(n), n) for n in self.names)]
        return {stem.replace("_", ""): name for stem, name in reversed(spelt)}

    def select(self, columns: str) -> list[str]:
        """The columns named by a comma-separated list of names, patterns and numbers counted from 1."""
        if columns in self.names:
            return [columns]
        chosen = []
        for item in filter(None, map(str.strip, columns.split(","))):
            if not (found := matching(item, self.headings)):
                raise unknown_name("column", item, self.names, file=self.path)
            chosen += found
        if not chosen:
            raise unknown_name("column", columns, self.names, file=self.path)
        return list(dict.fromkeys(chosen))

    def text(self, name: str) -> list[str]:
        """A column's cells as text, empty where they are missing."""
        return self._column(name).cast(pl.String).str.strip_chars().fill_null("").to_list()

    def numbers(self, names: Sequence[str], unit: str | None = None) -> Floats:
        """Rows by columns, NaN where a cell is empty. A column that states a unit is converted to `unit`."""
        result = np.empty((len(self), len(names)))
        for index, name in enumerate(names):
            values, unread = self._floats(name)
            self._refuse_unread(name, unread, "a number")
            np.multiply(values, self._factor(name, self._stated(name, unit), unit), out=result[:, index])
        return result

    @cached_property
    def numeric_names(self) -> list[str]:
        """The columns that hold mostly numbers. A stray word in one is an error when it is read."""
        counts = {name: self._floats(name) for name in self.names}
        return [name for name, (values, unread) in counts.items() if np.isfinite(values).sum() > unread.sum()]

    @cached_property
    def time_name(self) -> str | None:
        """The column named as time, else one of dates, else a rising first column under no header."""
        if name := self.stated_time or self.find(*times.STEMS):
            return name
        first = self.names[0]
        for name in self.names[:_LEADING_COLUMNS]:
            if (
                times.WORDS.search(self.stem(name)) or (name == first and times.named_unit(name))
            ) and self._rises(name):
                return name
        dated = next(filter(self._holds_moments, self.names), None)
        return dated or (
            first if not self.has_header and len(self.names) > 1 and self._rises(first) else None
        )

    def time_unit(self, name: str) -> str | None:
        """The unit that a time column is read in; None for dates."""
        if self._holds_moments(name):
            return None
        stated = times.named_unit(name) or self._stated(name, "s")
        return stated or times.unstated_unit(self.stem(name), self._floats(name)[0])

    def time_s(self, name: str | None = None) -> Floats:
        """Seconds on the file's own clock, NaN where the cell is empty. Their order is not checked."""
        name = name or self.time_name
        if name is None:
            raise InputError(
                "there is no time column",
                f"Name one time_s, or state the rate as in {self.path.name}@10Hz",
                file=self.path,
            )
        if unit := self.time_unit(name):
            return self.numbers([name])[:, 0] * self._factor(name, unit, "s")
        if not self._holds_moments(name):
            return times.serial_days_s(self.numbers([name])[:, 0])
        column = self._column(name)
        seconds = times.moments_s(column)
        self._refuse_unread(name, np.isnan(seconds) & column.is_not_null().to_numpy(), "a date and time")
        return seconds

    @cached_property
    def device_name(self) -> str | None:
        """The text column that says which of several interleaved devices each row is from."""
        for name in self.names:
            column = self.cells[name].head(_SAMPLE_ROWS)
            if (
                len(column) >= _MOST_DEVICES
                and column.dtype == pl.String
                and not column.has_nulls()
                and 1 < column.n_unique() <= min(_MOST_DEVICES, len(column) // 8)
                and not any(is_value(cell.strip()) for cell in column.unique())
                and column.rle_id()[-1] > len(column) / 4
                and not re.search("stat(?:us|e)|valid|visib|tracked", self.stem(name))
                and self.time_name
            ):
                return name
        return None

    def rows(self, keep: Bools) -> "Table":
        unflagged = None if self.unflagged is None else self.unflagged.rows(keep)
        return replace(
            self, cells=self.cells.filter(pl.Series(keep)), lines=self.lines[keep], unflagged=unflagged
        )

    def with_columns(self, columns: Mapping[str, Floats], note: str = "") -> "Table":
        """A copy with these columns replaced, or added at the end."""
        added = [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]
        notes = [*self.notes, note] if note else self.notes
        return replace(self, cells=self.cells.with_columns(added), notes=notes)

    def _column(self, name: str) -> pl.Series:
        if name not in self.cells:
            raise unknown_name("column", name, self.names, file=self.path)
        return self.cells[name]

    def _floats(self, name: str) -> tuple[Floats, Bools]:
        if name not in self._parsed:
            column = self._column(name)
            if column.dtype == pl.String:
                suffix = unit_in(self._first_text(name))
                if suffix and unit_named(suffix) == self.unit(name):
                    column = column.str.strip_chars().str.strip_suffix(suffix)
                parsed, unread = (part.to_numpy() for part in to_floats(column, self.decimal_mark))
            else:
                parsed, unread = column.cast(pl.Float64).to_numpy(), np.zeros(len(self), dtype=bool)
            self._parsed[name] = np.where(parsed < _NDI_MISSING, np.nan, parsed), unread
        return self._parsed[name]

    def _stated(self, name: str, like: str | None) -> str | None:
        """A unit that cannot be used comes in quotes."""
        _, unit, spelt = self.heading(name)
        if own := unit or unit_named(unit_in(self._first_text(name))) or (spelt and repr(spelt)):
            return own
        if not self._preamble_units:
            return None
        kind = next((group.kind for group in self.groups if name in group.columns.values()), "")
        stated = self._preamble_units.get(UNITS[key].quantity if (key := unit_named(like or "")) else kind)
        return stated if stated is None or stated in UNITS else repr(stated)

    @cached_property
    def _preamble_units(self) -> dict[str, str]:
        return stated_units(self.preamble)

    def _factor(self, name: str, stated: str | None, wanted: str | None) -> float:
        with blamed_on(self.path, f"column {name!r}"):
            if stated and wanted and stated not in UNITS:
                example = f"{self.heading(name).label} ({wanted})"
                remedy = f"Convert it, or name the unit that it is in, as in {example!r}"
                raise InputError(f"the unit {stated} is unknown or ambiguous", remedy)
            return factor(stated, wanted) if stated and wanted else 1.0

    def _refuse_unread(self, name: str, unread: Bools, kind: str) -> None:
        if unread.any():
            row = int(unread.argmax())
            cause, remedy = why_unread(self.cells[name][row].strip(), name, kind)
            raise InputError(cause, remedy, file=self.path, place=self.place(row))

    def _holds_moments(self, name: str) -> bool:
        return times.looks_like_moment(self._first_text(name))

    def _first_text(self, name: str) -> str:
        filled = self._column(name).head(_SAMPLE_ROWS).drop_nulls()
        return str(filled[0]) if filled.dtype == pl.String and len(filled) else ""

    def _rises(self, name: str) -> bool:
        steps = np.diff(self._floats(name)[0])
        return len(steps) > 0 and bool(np.mean(steps > 0) > 0.9)
