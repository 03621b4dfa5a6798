"""Time that no one column gives: seconds beside nanoseconds, a sensor's ticks, or a rate above the header."""

import re
from dataclasses import replace

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.units import factor, unit_named
from trocar.formats.tables.preamble import stated_rate_hz
from trocar.formats.tables.table import Table

_STAMP = re.compile(r"|t|tv|ts|.*(?:stamp|time)")
_COUNTERS = ("frame", "frame_number", "packet_counter", "counter", "sample", "sample_number")
_XSENS_TICKS_S = (1e-6, 1e-4)  # Of DOT sensors, and of MT sensors.
_XSENS_USUAL_HZ = 80.0


def with_clock(table: Table) -> Table:
    """With `time_s` added where the time must be worked out. Stamps come before any rate."""
    rate_hz = stated_rate_hz(table.preamble)
    if (time_s := _split_stamps(table)) is not None or (time_s := _ros_stamps(table)) is not None:
        return timed(table, time_s)
    if (name := table.find("sample_time_fine")) and name in table.numeric_names and len(table) > 1:
        ticks = _unwrapped(table.numbers([name])[:, 0], 2**32)
        if (step := np.median(np.diff(ticks))) > 0:
            tick_s = min(_XSENS_TICKS_S, key=lambda s: abs(np.log(step * s * (rate_hz or _XSENS_USUAL_HZ))))
            return timed(
                table, ticks * tick_s, f"Column {name} is the time, in steps of {tick_s * 1e6:g} us."
            )
    if rate_hz is None or _has_usable_stamps(table, rate_hz):
        return table
    note = f"The times come from the rate above the header, {rate_hz:g} Hz."
    return timed(table, _sample_numbers(table) / rate_hz, note)


def timed(table: Table, time_s: Floats, note: str = "") -> Table:
    return replace(table.with_columns({"time_s": time_s}, note), stated_time="time_s")


def _split_stamps(table: Table) -> Floats | None:
    """Whole seconds beside their fraction, as in `sec,nanosec` or `stamp.secs,stamp.nsecs`."""
    parts: dict[str, dict[str | None, str]] = {}
    for name, heading in table.headings.items():
        stem, unit = (heading.stem, heading.unit) if heading.unit else ("", unit_named(heading.stem))
        if _STAMP.fullmatch(stem):
            parts.setdefault(stem, {}).setdefault(unit, name)
    for _, columns in sorted(parts.items(), key=lambda part: "header" not in part[0]):
        small = next((unit for unit in ("ns", "us", "ms") if unit in columns), None)
        if small and "s" in columns and "min" not in columns:
            whole, counts = table.numbers([columns["s"], columns[small]]).T
            fraction = counts * factor(small, "s")
            if not np.any(whole % 1 > 0) and not np.any(fraction >= 1) and np.any(whole + fraction > 0):
                return np.asarray(whole + fraction)
    return None


def _ros_stamps(table: Table) -> Floats | None:
    """`rostopic` gives the time of arrival first. The header's stamp, if it is set, is that of measuring."""
    if not any(name.casefold().startswith("field.") for name in table.names):
        return None
    for name in filter(None, map(table.find, ("field.header.stamp", "time"))):
        nanoseconds = table.numbers([name])[:, 0]
        if not table.unit(name) and nanoseconds[-1] - nanoseconds[0] > 1e6:
            return nanoseconds / 1e9
    return None


def _has_usable_stamps(table: Table, rate_hz: float) -> bool:
    """Not if the column only counts the samples, or has too few digits for a rate that it bears out."""
    if (name := table.time_name) is None or not any(table.text(name)):
        return False
    if (
        len(table) < 2
        or name not in table.numeric_names
        or (table.heading(name).stated and not table.unit(name))
    ):
        return True
    steps_s = np.diff(table.time_s())
    counts = not table.unit(name) and np.median(steps_s) == 1 and rate_hz != 1
    rounded = steps_s.min() == 0 and abs(steps_s.mean() * rate_hz - 1) < 1e-3
    return not (counts or rounded)


def _sample_numbers(table: Table) -> Floats:
    """From a counter where there is one, so that a lost row leaves a gap."""
    name = table.find(*_COUNTERS) or table.time_name
    if name is None or name not in table.numeric_names or table.unit(name) or len(table) < 2:
        return np.arange(len(table), dtype=float)
    counts = _unwrapped(table.numbers([name])[:, 0], 2**16)
    if sub_frame := table.find("sub_frame"):  # Vicon counts frames from 1, on one clock for all sections.
        within = table.numbers([sub_frame])[:, 0]
        return np.asarray((counts - 1) * (np.nanmax(within) + 1) + within)
    return counts - counts[0] if np.median(np.diff(counts)) == 1 else np.arange(len(table), dtype=float)


def _unwrapped(counts: Floats, period: int) -> Floats:
    return counts + period * np.cumsum(np.diff(counts, prepend=counts[:1]) < -0.9 * period)
