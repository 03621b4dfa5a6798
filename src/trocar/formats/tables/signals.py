"""A table's columns as a signal in time."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Bools, Floats, Ints
from trocar.core.errors import InputError
from trocar.core.units import unit_named
from trocar.estimation.signals import Signal
from trocar.formats.tables.table import Table

_BOOKKEEPING = re.compile(
    r"n|no|unnamed|row|seq|sequence|count|(?:frame|sample)(?:s|_no|_number|_count)?|(?:\w+_)?(?:id|index|idx|counter)"
    r"|t|tv|ms|(?:hour|minute|second)s?|(?:\w+_)?(?:time|timestamp|stamp)"
    r"|is_\w+|(?:\w+_)?(?:valid|flag)|radius95"
    r"|sub_frame|packet_?counter|sampletimefine|(?:\w+_)?(?:seq|status|quality|marker_error|\w+_covariance\d+)"
    r"|face|port|tools|markers|error|validflag|ttlin|ttlout|mark|phase"  # Of NDI Track and Varian RPM.
)
_MOST_REPEATED_SHARE = 0.25
_STRAY_INTERVALS = 5
_LONGEST_STRAY_RUN = 3


class Timeline(NamedTuple):
    """The rows whose stamps can be used."""

    rows: Ints
    time_s: Floats
    notes: Sequence[str]

    def signal(self, values: Floats) -> Signal:
        """An infinite value counts as missing."""
        kept = values if len(values) == len(self.rows) else values[self.rows]
        return Signal(self.time_s, np.where(np.isinf(kept), np.nan, kept))

    def spread(self, values: Floats, table_rows: int) -> Floats:
        """One row per row of the table, with NaN on those that were set aside."""
        if len(self.rows) == table_rows:
            return values
        full = np.full((table_rows, *values.shape[1:]), np.nan)
        full[self.rows] = values
        return full


def is_bookkeeping(table: Table, name: str) -> bool:
    """Whether the name is that of a clock, a counter or a flag."""
    return bool(_BOOKKEEPING.fullmatch(table.stem(name)) or unit_named(name) in ("ns", "us") or name == "sec")


def signal_names(table: Table) -> list[str]:
    """The numeric columns, other than clocks, counters, flags and a recording's own decisions."""
    decided = ("command_", "reading_") if table.path.suffix.lower() == ".mcap" else ()
    names = [
        name
        for name in table.numeric_names
        if name != table.time_name
        and not name.startswith(decided)
        and not is_bookkeeping(table, name)
        and not _counts_rows(table, name)
    ]
    if not names:
        raise InputError("there is no column of measurements", "Name the columns to use", file=table.path)
    return names


def timeline(table: Table) -> Timeline:
    """Set aside repeated stamps and a few corrupt ones, and refuse time that runs backwards."""
    if table.device_name:
        cause = f"column {table.device_name!r} shows that rows of several devices are interleaved"
        raise InputError(
            cause, f"Pick one, as in {table.path.name}:{table.text(table.device_name)[0]}", file=table.path
        )
    time_s = table.time_s()
    if not (known := np.isfinite(time_s)).all():
        place = table.place(int(known.argmin()))
        raise InputError(
            "the time is missing or not a number", "Correct or delete the row", file=table.path, place=place
        )
    rows = np.arange(len(time_s))
    notes: list[str] = []
    if (np.diff(time_s) > 0).all():
        return Timeline(rows, time_s, notes)

    if (stray := _strays(time_s)).any():
        notes.append(
            f"Set aside {stray.sum()} row(s) with a corrupt time, from {table.place(int(stray.argmax()))}."
        )
    rows = rows[~stray]
    steps_s = np.diff(time_s[rows], prepend=-np.inf)
    if (steps_s < 0).any():
        at = int(np.argmax(steps_s < 0))
        cause = f"time runs backwards, by {-steps_s[at]:g} s"
        remedy = "Sort the rows by time, or split the file where the clock restarts"
        raise InputError(cause, remedy, file=table.path, place=table.place(rows[at]))
    if (repeated := steps_s == 0).any():
        place = table.place(rows[repeated.argmax()])
        if repeated.mean() > _MOST_REPEATED_SHARE:
            cause = f"time does not advance on {repeated.mean():.0%} of the rows"
            raise InputError(cause, "Save the time with more digits", file=table.path, place=place)
        notes.append(f"Set aside {repeated.sum()} row(s) that repeat the time before them, from {place}.")
    rows = rows[~repeated]
    return Timeline(rows, time_s[rows], notes)


def _strays(time_s: Floats) -> Bools:
    """Short runs of stamps far from two neighbours that agree, or a last one that falls back to zero."""
    stray = np.zeros(len(time_s), dtype=bool)
    if len(time_s) < 4 or (interval_s := np.median(np.diff(time_s))) <= 0:
        return stray
    for run in range(1, min(_LONGEST_STRAY_RUN, len(time_s) - 2) + 1):
        before_s, across_s = time_s[: -run - 1], time_s[run + 1 :] - time_s[: -run - 1]
        sound = ~stray[: -run - 1] & ~stray[run + 1 :]
        (starts,) = np.nonzero((across_s > 0) & (across_s < (run + 2) * interval_s) & sound)
        rows = starts[:, None] + np.arange(1, run + 1)
        away_s = np.abs(time_s[rows] - before_s[starts, None])
        stray[rows[(away_s > _STRAY_INTERVALS * interval_s).all(axis=1)]] = True
    stray[-1] = time_s[-1] == 0 < time_s[-2]
    return stray


def _counts_rows(table: Table, name: str) -> bool:
    head = table.numbers([name])[:50, 0]
    return len(head) > 10 and bool((np.diff(head) == 1).all())
