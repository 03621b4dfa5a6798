"""Time columns: dates, times of day, and counts whose unit the header leaves out."""

import re

import numpy as np
import polars as pl

from trocar.core.arrays import Floats
from trocar.core.units import UNITS, unit_named

STEMS = (
    *("t", "time", "times", "elapsed", "elapsed_time", "time_elapsed", "timestamp", "timestamps", "stamp"),
    *("date_time", "seconds", "sec", "secs", "millis", "ts", "unix_time", "epoch", "time_of_day"),
)
WORDS = re.compile(r"time|stamp|elapsed|^(?:zeit|temps|tiempo|tempo|x_value)$")
DAY_S = 86_400.0
_CLOCK = r"(\d+):(\d\d)(?::(\d\d))?([.,]\d+)?\s*([AaPp][Mm])?\s*(?:Z|UTC|([-+]\d\d):?(\d\d)?)?$"
_DATE_FORMATS = [
    *("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%Y%m%d"),
    *("%d-%B-%Y", "%B-%d-%Y", "%d-%b-%Y", "%b-%d-%Y"),
]
_EPOCH_UNITS = {"ns": 1e17, "us": 1e14, "ms": 1e11}
_SERIAL_OF_1970 = 25_569
_LONG_RECORDING_ROWS = 200


def named_unit(name: str) -> str | None:
    """The unit of a time column that is named for it alone, as `millis` or `min`."""
    unit = unit_named(name) if len(name) > 1 else None
    return unit if unit and UNITS[unit].quantity == "time" else None


def looks_like_moment(cell: str) -> bool:
    return re.search(_CLOCK, cell.strip()) is not None


def moments_s(cells: pl.Series) -> Floats:
    """Seconds since 1970 for dates with times, or since the first midnight for times alone. NaN if unread."""
    text = cells.str.strip_chars()
    parts = text.str.extract_groups(_CLOCK).struct.unnest()
    first, second, third, fraction, zone_h, zone_min = (
        parts[group].str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy() for group in "123467"
    )
    half = parts["5"].str.to_lowercase()
    hours = np.where(half.is_null(), first, first % 12 + 12 * half.eq_missing("pm").to_numpy())
    # A spreadsheet shows times with fractions as minutes and seconds: 46:04.2.
    stopwatch = np.isnan(third) & ~np.isnan(fraction)
    clock_s = np.where(stopwatch, first * 60 + second, hours * 3600 + second * 60 + np.nan_to_num(third))
    clock_s += np.nan_to_num(fraction)
    clock_s -= np.nan_to_num(zone_h) * 3600 + np.copysign(np.nan_to_num(zone_min), zone_h) * 60
    dates = text.str.replace(_CLOCK, "").str.strip_chars("T ,_").str.replace_all(r"[/., ]+", "-")
    if (dates.fill_null("") == "").all():
        return past_midnight(clock_s)
    return np.asarray(_days(dates) * DAY_S + clock_s)


def past_midnight(clock_s: Floats) -> Floats:
    """Times of day that go on rising when the day changes."""
    return clock_s + DAY_S * np.cumsum(np.diff(clock_s, prepend=clock_s[:1]) < -DAY_S / 2)


def _days(dates: pl.Series) -> Floats:
    """Of day-first and month-first, the reading that fits every row and keeps the recording shortest."""
    short_years = (dates.str.len_chars() <= 9).all() and not dates.str.contains(r"\d{4}").any()
    formats = [form.replace("%Y", "%y") for form in _DATE_FORMATS[1:]] if short_years else _DATE_FORMATS
    readings = (dates.str.to_date(form, strict=False).cast(pl.Float64).to_numpy() for form in formats)
    return min(
        readings,
        key=lambda days: (np.isnan(days).sum(), np.nansum(np.abs(np.diff(days)))),
    )


def serial_days_s(days: Floats) -> Floats:
    return (days - _SERIAL_OF_1970) * DAY_S


def unstated_unit(stem: str, counts: Floats) -> str | None:
    """The unit of a time column that states none: seconds, unless the numbers rule that out.

    None stands for the days that a spreadsheet counts.
    """
    known = counts[np.isfinite(counts)]
    if len(known) < 2:
        return "s"
    size, step = np.median(np.abs(known)), np.median(np.diff(known))
    for unit, least in _EPOCH_UNITS.items():
        if least < size < 100 * least:
            return unit
    if 3e4 < size < 8e4 and ("date" in stem or 0 < step < 1e-4):
        return None
    # Nobody samples motion every few seconds for hundreds of rows, but loggers count whole milliseconds.
    least_step = 2 if len(known) > _LONG_RECORDING_ROWS else 20 if "stamp" in stem else np.inf
    if step < least_step or np.mean(known == np.round(known)) < 0.9:
        return "s"
    return "ms" if step < 2e3 else "us" if step < 2e6 else "ns"
